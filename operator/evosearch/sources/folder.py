"""A search in a run folder, which `evosearch run` may be writing to at the same time."""

import os
import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from evosearch.api.errors import read_spec
from evosearch.api.individual import Individual
from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.sources.download import download_into, output_path_of
from evosearch.sources.snapshot import Snapshot, as_the_runner_reads
from evosearch.sources.source import Notify

_FOLLOW_SECONDS = 0.5
_PIECE_BYTES = 2**20


class FolderSource:
    def __init__(self, path: Path) -> None:
        self._folder = RunFolder(path)

    def snapshot(self) -> Snapshot:
        # The lock is tried before the status is read. In the other order, a run that finished in between
        # would look abandoned.
        is_running = self._folder.is_running()
        stored = self._folder.search()
        spec = read_spec(stored.spec, stored.status)
        return Snapshot(
            stored.name,
            spec,
            stored.status,
            as_the_runner_reads(spec, self._folder.individuals()),
            datetime.now(UTC) if is_running else stored.saved_at,
            abandoned=not is_running and not stored.status.completion_time,
        )

    def log(self, individual: Individual, follow: bool = False) -> Iterator[bytes] | None:
        if not self._folder.log(individual.name).exists():
            return None
        return self._log_pieces(individual, follow)

    def files_location(self, individual: Individual) -> str | None:
        path = individual.status.output_path
        return str(self._folder.path / path) if path else None

    def download(self, individual: Individual, target: Path, notify: Notify) -> int:
        original = self._folder.path / output_path_of(individual)
        if target.resolve().is_relative_to(original.resolve()):
            raise UserError(f"{target}: lies inside the folder that is to be copied")
        return download_into(target, lambda copy: shutil.copytree(original, copy, symlinks=True))

    def _log_pieces(self, individual: Individual, follow: bool) -> Iterator[bytes]:
        with self._folder.log(individual.name).open("rb") as log:
            while True:
                # One more read follows the trainer's end, so that its last lines are not missed.
                goes_on = follow and self._folder.is_training(individual)
                # A log that was full has lost its middle, and goes on at its new end.
                log.seek(min(log.tell(), os.fstat(log.fileno()).st_size))
                while piece := log.read(_PIECE_BYTES):
                    yield piece
                if not goes_on:
                    return
                time.sleep(_FOLLOW_SECONDS)
