"""Searches in run folders, which a runner may be writing to at the same time."""

import os
import shlex
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from evosearch.api.base import Json
from evosearch.api.errors import SpecError, read_spec, suggestion
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.requests import Request
from evosearch.errors import UserError
from evosearch.local.driver import RUN_STOPPED
from evosearch.local.folder import RunFolder
from evosearch.local.inbox import Inbox
from evosearch.search import attempts
from evosearch.search.status import with_clocks
from evosearch.sources.score_file import FILE, ScoreFile, read_score_file
from evosearch.sources.snapshot import IndividualCache, Snapshot, State
from evosearch.sources.source import LOG_END_BYTES, Notify, Source, download_into, output_path_of

_FOLLOW_SECONDS = 0.5
_PIECE_BYTES = 2**20
_DEPTH = 3
# A runner renews its folder every second, unless it is planning.
_SILENCE = timedelta(seconds=15)
_PATIENCE_SECONDS = 3
T = TypeVar("T")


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
        # Nothing is known of the time since, so every clock stands there.
        status = with_clocks(stored.status, stored.saved_at, is_open=False)
        last = replace(live, status=status, time=stored.saved_at)
        return _silent(last) if is_running else _without_a_runner(last, self._folder.path)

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
        return ["--dir", _legible(self._folder.path)]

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


def _silent(search: Snapshot) -> Snapshot:
    message = (
        f"Its {_runner_of(search)} has been silent since {search.time.astimezone():%Y-%m-%d %H:%M:%S %Z}, and"
        " this is how things stood then. If it was paused with Ctrl-Z, `fg` lets it go on."
    )
    return replace(search, unattended=State(search.status.phase, Reason.SILENT, message, "Silent"))


def _without_a_runner(search: Snapshot, path: Path) -> Snapshot:
    """Its trainers ended with the run, whatever the status says."""
    command = f"evosearch run --dir {shlex.quote(_legible(path.absolute()))}"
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
    unattended = None if status.question else replace(state, phase="Suspended")
    return replace(search, status=status, abandoned=True, unattended=unattended)


def _as_resumed(search: Snapshot, individual: Individual) -> Individual:
    """A record that a killed run left as Running, as the next run will store it."""
    if individual.status.phase != "Running":
        return individual
    return attempts.interrupted(search.spec, individual, search.time, RUN_STOPPED.why, is_excused=True)


class FolderCatalog:
    """A search's name here is its folder's path from the root, since two runs may share a spec's name."""

    def __init__(self, root: Path) -> None:
        self._root, self.place = root, _legible(root)
        self._lock = threading.Lock()
        self._asked: dict[object, tuple[futures.Future[Any], float]] = {}

    def overviews(self) -> dict[str, Snapshot | str]:
        overviews: dict[str, Snapshot | str] = {}
        for name, path in self._folders().items():
            try:
                overviews[name] = self._promptly(_overview_of, path)
            except (UserError, SpecError, OSError) as error:
                overviews[name] = str(error)
        return overviews

    def source(self, name: str) -> Source:
        # A name is looked up and never joined to the root, so that it cannot lead outside.
        folders = self._folders()
        if name not in folders:
            raise UserError(f"{self.place}: has no run folder {name}{suggestion(name, list(folders))}")
        return FolderSource(folders[name])

    def _folders(self) -> dict[str, Path]:
        if not self._promptly(Path.is_dir, self._root):
            raise UserError(f"{self.place}: is not a folder")
        if self._root in (paths := sorted(self._run_folders(self._root, _DEPTH))):
            return {_legible(self._root.resolve().name): self._root}
        return {_legible(path.relative_to(self._root)): path for path in paths}

    def _run_folders(self, path: Path, depth: int) -> Iterator[Path]:
        """A folder that cannot be looked into may be one, and is listed so that its trouble is shown."""
        try:
            is_one = self._promptly(_holds_a_search, path)
            children = self._promptly(_children_of, path) if depth and not is_one else []
        except (UserError, OSError):
            is_one, children = True, []
        if is_one:
            yield path
        for child in children:
            yield from self._run_folders(child, depth - 1)

    def _promptly(self, ask: Callable[[Path], T], path: Path) -> T:
        """Ask in a thread, since a lost mount never answers. It is not asked again until it has."""

        def answer(future: futures.Future[T]) -> None:
            try:
                future.set_result(ask(path))
            except Exception as error:
                future.set_exception(error)

        with self._lock:
            if (ask, path) not in self._asked:
                future: futures.Future[T] = futures.Future()
                self._asked[ask, path] = future, time.monotonic() + _PATIENCE_SECONDS
                # An executor's threads would keep the process from exiting.
                threading.Thread(target=answer, args=[future], daemon=True).start()
            future, deadline = self._asked[ask, path]
        if not futures.wait([future], max(deadline - time.monotonic(), 0)).done:
            raise UserError(f"{_legible(path)}: does not answer")
        with self._lock:
            self._asked.pop((ask, path), None)
        return future.result()


def _overview_of(path: Path) -> Snapshot:
    return FolderSource(path).overview()


def _holds_a_search(path: Path) -> bool:
    return os.access(path / "search.json", os.F_OK)


def _children_of(path: Path) -> list[Path]:
    if not (os.access(path, os.R_OK | os.X_OK) and path.is_dir()):
        return []
    with os.scandir(path) as entries:
        # A link is not followed here, since it may lead to the lost mount.
        names = [entry.name for entry in entries if entry.is_symlink() or entry.is_dir()]
    return [path / name for name in names if not name.startswith(".")]


def _legible(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


@dataclass(frozen=True)
class _Place:
    """How far a journal has been read."""

    inode: int = 0
    offset: int = 0
    lines: int = 0
    last_line: bytes = b""

    def is_in(self, journal: BinaryIO) -> bool:
        """A run that resumes replaces the file, and a user may mend it in place."""
        journal.seek(self.offset - len(self.last_line))
        return _inode(journal) == self.inode and journal.read(len(self.last_line)) == self.last_line


class Journal:
    """Follows a journal. Each look reads only the lines that were added since the last."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._place, self._records = _Place(), IndividualCache()

    def records(self) -> IndividualCache:
        with self._lock:
            try:
                with self._folder.journal.open("rb") as journal:
                    if not self._place.is_in(journal):
                        self._place, self._records = _Place(_inode(journal)), IndividualCache()
                    self._read_on(journal)
            except FileNotFoundError:
                self._place, self._records = _Place(), IndividualCache()
            return self._records

    def _read_on(self, journal: BinaryIO) -> None:
        offset, count, last_line = self._place.offset, self._place.lines, self._place.last_line
        journal.seek(offset)
        # An individual has several lines, which begin with the same metadata. Only its last is parsed.
        latest: dict[bytes, tuple[int, bytes]] = {}
        for line in journal:
            if not line.endswith(b"\n"):
                break
            offset, count, last_line = offset + len(line), count + 1, line
            latest[line.partition(b'"spec"')[0]] = count, line
        for number, line in latest.values():
            self._records.put(self._folder.record(line, number))
        self._place = _Place(self._place.inode, offset, count, last_line)


def _inode(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_ino
