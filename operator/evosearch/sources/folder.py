"""A search in a run folder, which `evosearch run` may be writing to at the same time."""

import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.errors import read_spec
from evosearch.api.individual import Individual
from evosearch.api.requests import Request
from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.local.inbox import Inbox, with_changes
from evosearch.sources.download import download_into, output_path_of
from evosearch.sources.journal import Journal
from evosearch.sources.score_file import FILE, ScoreFile, read_score_file
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import LOG_END_BYTES, Notify
from evosearch.sources.steering import Steering

_FOLLOW_SECONDS = 0.5
_PIECE_BYTES = 2**20


class FolderSource(Steering):
    def __init__(self, path: Path) -> None:
        self._folder = RunFolder(path)
        self._inbox, self._journal = Inbox(self._folder), Journal(self._folder)

    def snapshot(self) -> Snapshot:
        overview = self.overview()
        return replace(overview, individuals=self._journal.records().as_read(overview.spec))

    def overview(self) -> Snapshot:
        # The lock is tried before the status is read. In the other order, a run that finished in between
        # would look abandoned.
        is_running = self._folder.is_running()
        # Likewise, a request's file goes only after its individual is stored.
        filed = tuple(self._inbox.requests())
        stored = self._folder.search()
        spec = read_spec(stored.spec, stored.status)
        return Snapshot(
            stored.name,
            spec,
            stored.status,
            [],
            datetime.now(UTC) if is_running else stored.saved_at,
            abandoned=not is_running and not stored.status.completion_time,
            filed_requests=filed,
        )

    def log(self, individual: Individual, follow: bool = False) -> Iterator[bytes] | None:
        if not self._folder.log(individual.name).exists():
            return None
        return self._log_pieces(individual, follow)

    def log_end(self, individual: Individual) -> bytes | None:
        try:
            with self._folder.log(individual.name).open("rb") as log:
                log.seek(max(os.fstat(log.fileno()).st_size - LOG_END_BYTES, 0))
                return log.read(LOG_END_BYTES)
        except FileNotFoundError:
            return None

    def test_scores(self) -> list[ScoreFile | str]:
        found: list[ScoreFile | str] = []
        for file in sorted(self._folder.path.glob(f"{RunFolder.output_path('*')}/{FILE}")):
            try:
                found.append(read_score_file(file).but(individual=file.parent.name))
            except (UserError, OSError) as error:
                found.append(str(error))
        return found

    def why_read_only(self) -> str | None:
        path = self._folder.path
        return None if os.access(path, os.W_OK) else f"You may not write to {path}."

    def files_location(self, individual: Individual) -> str | None:
        path = individual.status.output_path
        return str(self._folder.path / path) if path else None

    def download(self, individual: Individual, target: Path, notify: Notify) -> int:
        original = self._folder.path / output_path_of(individual)
        if target.resolve().is_relative_to(original.resolve()):
            raise UserError(f"{target}: lies inside the folder that is to be copied")
        return download_into(target, lambda copy: shutil.copytree(original, copy, symlinks=True))

    def _submit(self, request: Request, snapshot: Snapshot) -> None:
        self._inbox.put(request)

    def has_a_runner(self) -> bool:
        return self._folder.is_running()

    def _edit(self, changes: Json) -> None:
        # Refuses a bad limit at once, and not only when a runner gets to it.
        with_changes(self._folder.search(), changes)
        if self._folder.is_running():
            self._inbox.put_edit(changes)
            return
        with self._folder.locked():
            self._folder.save(with_changes(self._folder.search(), changes)[0])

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
