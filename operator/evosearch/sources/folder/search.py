"""A search in a run folder, which a runner may be writing to at the same time."""

import os
import shlex
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.errors import read_spec
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.requests import Request
from evosearch.errors import UserError
from evosearch.local.driver import RUN_STOPPED
from evosearch.local.folder import RunFolder
from evosearch.local.inbox import Inbox
from evosearch.search import attempts
from evosearch.search.status import with_clocks
from evosearch.sources.folder.journal import Journal
from evosearch.sources.score_file import FILE, ScoreFile, read_score_file
from evosearch.sources.snapshot import Snapshot, State
from evosearch.sources.source import LOG_END_BYTES, Notify, Source, download_into, output_path_of

_FOLLOW_SECONDS = 0.5
_PIECE_BYTES = 2**20
# A runner renews its folder every second, unless it is planning.
_SILENCE = timedelta(seconds=15)


class FolderSource(Source):
    def __init__(self, path: Path) -> None:
        self._folder = RunFolder(path)
        self._inbox, self._journal = Inbox(self._folder), Journal(self._folder)

    def snapshot(self) -> Snapshot:
        overview = self.overview()
        individuals = self._journal.records().as_read(overview.spec)
        if overview.abandoned:
            individuals = [_as_resumed(overview, individual) for individual in individuals]
        return replace(overview, individuals=individuals)

    def overview(self) -> Snapshot:
        # The lock is tried before the status is read. In the other order, a run that finished in between
        # would look abandoned.
        is_running = self._folder.is_running()
        # Likewise, a request's file goes only after its individual is stored.
        filed = tuple(self._inbox.requests())
        stored = self._folder.search()
        spec, now = read_spec(stored.spec, stored.status), datetime.now(UTC)
        live = Snapshot(stored.name, spec, stored.status, [], now, filed_requests=filed)
        if is_running and (stored.status.completion_time or now - stored.saved_at < _SILENCE):
            return live
        if is_running:
            advice = "If it was paused with Ctrl-Z, `fg` lets it go on."
            return live.silent(stored.saved_at, f"Its {_runner_of(live)}", advice)
        # Nothing is known of the time since, so every clock stands there.
        status = with_clocks(stored.status, stored.saved_at, is_open=False)
        return _without_a_runner(replace(live, status=status, time=stored.saved_at), self._folder.path)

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

    def arguments(self) -> list[str]:
        return ["--dir", legible(self._folder.path)]

    def has_a_runner(self) -> bool:
        return self._folder.is_running()

    def _edit(self, changes: Json) -> None:
        # Refuses a bad limit at once, and not only when a runner gets to it.
        self._folder.search().edited(changes)
        if self._folder.is_running():
            self._inbox.put_edit(changes)
            return
        with self._folder.locked():
            self._folder.save(self._folder.search().edited(changes)[0])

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


def _runner_of(search: Snapshot) -> str:
    return "`evosearch run`" if search.spec.trainer else "Study"


def _without_a_runner(search: Snapshot, path: Path) -> Snapshot:
    """Its trainers ended with the run, whatever the status says."""
    command = f"evosearch run --dir {shlex.quote(legible(path.absolute()))}"
    command += " --set suspend=false" if search.spec.suspend else ""
    advice = f"Go on with `{command}`." if search.spec.trainer else "Run its Study again to go on."
    search = search.reopened(f"a run. {advice}")
    status, counts = search.status, search.status.counts
    if status.completion_time:
        return search
    message = f"No {_runner_of(search)} is using this folder. {advice}"
    state = search.unattended or State(status.phase, Reason.INTERRUPTED, message, "Interrupted")
    status = status.but(
        counts=counts.but(running=0, pending=counts.pending + counts.running),
        latest=tuple(each for each in status.latest if each.phase != "Running"),
    )
    unattended = None if search.question else replace(state, phase="Suspended")
    return replace(search, status=status, abandoned=True, unattended=unattended)


def _as_resumed(search: Snapshot, individual: Individual) -> Individual:
    """A record that a killed run left as Running, as the next run will store it."""
    if individual.status.phase != "Running":
        return individual
    return attempts.interrupted(search.spec, individual, search.time, RUN_STOPPED.why, is_excused=True)


def legible(path: Path | str) -> str:
    """A path as text that can be printed, whatever bytes it holds."""
    return os.fsencode(path).decode(errors="backslashreplace")
