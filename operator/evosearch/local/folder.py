"""The run folder, which is to a local search what the API server is to one on a cluster.

    search.json          the format's version, the spec as written and as last applied, and the status
    individuals.jsonl    a line for each change to an Individual; the last line of each counts
    individuals/NAME/    the trainer's own folder
    files/NAME/          its `trainer.files`
    logs/NAME.log        the output of its attempts; NAME.node-1.log and so on are those of further nodes
    running/NAME.json    the newest record of a study's open trial, which has no log to be read again
    origin.json          where trainers start, and digests of their files
    requests/            what `try`, `stop` and `retry` have asked for, until a run has done it

search.json is replaced in one step and the journal only grows, so a kill can tear nothing but the journal's
last line. That line had not been acted on, and is passed over.
"""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from evosearch.api.base import Json, Record
from evosearch.api.errors import read_spec
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec, fingerprints, with_changes
from evosearch.api.status import SearchStatus
from evosearch.errors import UserError

FORMAT_VERSION = 1
_LOCK_TRIES, _LOCK_PAUSE = 10, 0.05


class FolderError(UserError):
    """A run folder that cannot be used as asked."""


class StoredSearch(Record):
    version: int
    name: str
    spec: Json
    last_applied: Json | None = None
    """The spec that a file or script last gave, without the edits that were made in the folder since."""
    status: SearchStatus
    saved_at: datetime
    """Renewed every second, so it also tells how long a killed run lasted."""

    def edited(self, changes: Json) -> tuple["StoredSearch", SearchSpec]:
        """The search with these changes, as `with_changes` takes them. A bad value is a SpecError."""
        written = with_changes(self.spec, changes)
        status = self.status.but(fingerprints=fingerprints(written))
        end = status.condition("Finished")
        if "parameters" in changes and end and end.reason == Reason.SPACE_EXHAUSTED:
            status = status.but(completion_time=None)
        return self.but(spec=written, status=status), read_spec(written, status)


class Origin(Record):
    working_directory: Path
    run_folder: Path
    digests: dict[str, str]
    """By path, which is relative where it lies in the working directory."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def _search_file(self) -> Path:
        return self.path / "search.json"

    @property
    def journal(self) -> Path:
        return self.path / "individuals.jsonl"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def files(self, name: str) -> Path:
        return self.path / "files" / name

    def write_files(self, name: str, files: dict[str, str]) -> None:
        for relative, text in files.items():
            path = self.files(name) / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            with _naming(path):
                path.write_bytes(text.encode())

    @staticmethod
    def output_path(name: str) -> str:
        return f"individuals/{name}"

    def output(self, name: str) -> Path:
        """Absolute, as a trainer is told it."""
        return (self.path / self.output_path(name)).resolve()

    def holds_a_search(self) -> bool:
        return self._search_file.exists() or self.journal.exists()

    def status_if_begun(self) -> SearchStatus | None:
        has_individuals = self.journal.exists() and self.journal.stat().st_size > 0
        return self.search().status if has_individuals else None

    def last_sign_of_life(self) -> float:
        """When the last run, or one of its trainers, last wrote here, by the file system's clock."""
        return max(path.stat().st_mtime for path in [self._search_file, *self.logs.iterdir()])

    def origin(self) -> Origin | None:
        """None until the search has begun, and for one that began before this was recorded."""
        file = self.path / "origin.json"
        if not file.exists() or not self.status_if_begun():
            return None
        try:
            return Origin.model_validate(json.loads(file.read_bytes()))
        except ValueError:
            raise FolderError(f"{file}: is damaged; delete it to go on from the current folder") from None

    def save_origin(self, origin: Origin) -> None:
        replace_file(
            self.path / "origin.json", json.dumps(origin.model_dump(by_alias=True), default=str, indent=1)
        )

    def search(self) -> StoredSearch:
        if not self._search_file.exists():
            raise FolderError(f"{self.path}: is not a run folder, since it has no search.json")
        try:
            stored = json.loads(self._search_file.read_bytes())
            if (version := stored["version"]) <= FORMAT_VERSION:
                return StoredSearch.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise FolderError(f"{self._search_file}: is damaged, or was not written by evosearch") from None
        raise FolderError(
            f"{self.path}: has format version {version}, and this release reads up to {FORMAT_VERSION};"
            " upgrade evosearch"
        )

    def individuals(self) -> list[Individual]:
        latest = {}
        with contextlib.suppress(FileNotFoundError), self.journal.open("rb") as journal:
            for number, line in enumerate(journal, 1):
                if not line.endswith(b"\n"):
                    break
                individual = self.record(line, number)
                latest[individual.index] = individual
        return list(latest.values())

    def record(self, line: bytes, number: int) -> Individual:
        """What the line of this number in the journal holds."""
        try:
            return Individual.model_validate_json(line)
        except ValueError:
            raise FolderError(
                f"{self.journal}: line {number} is damaged; delete that line to go on without it"
            ) from None

    def is_running(self) -> bool:
        try:
            with (self.path / "lock").open("rb") as lock:
                return not _flock(lock, "LOCK_SH")
        except (FileNotFoundError, FolderError):  # nothing can run in a folder that cannot be locked
            return False

    def is_training(self, individual: Individual) -> bool:
        """Whether this attempt of the individual is still running."""
        attempt = (individual.index, individual.attempt, "Running")
        return self.is_running() and any(
            (i.index, i.attempt, i.status.phase) == attempt for i in self.individuals()
        )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The right to write. The kernel takes it back from a process that dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("ab") as lock:
            # `is_running` holds the lock for an instant.
            for _ in range(_LOCK_TRIES):
                if _flock(lock, "LOCK_EX"):
                    break
                time.sleep(_LOCK_PAUSE)
            else:
                raise FolderError(f"{self.path}: another `evosearch run` or Study is using this folder")
            self.logs.mkdir(exist_ok=True)
            holder = os.getpid()
            try:
                yield
            finally:
                # Closing is not enough while a child that was forked meanwhile has the file open.
                if os.getpid() == holder:
                    _flock(lock, "LOCK_UN")

    def save(self, search: StoredSearch) -> None:
        replace_file(self._search_file, search.model_dump_json(by_alias=True, indent=1))

    def append(self, individuals: Sequence[Individual]) -> None:
        if not individuals:
            return
        with _naming(self.journal):
            self.journal.touch()
            size = self.journal.stat().st_size
            try:
                _write_through(self.journal, "a", _lines(individuals))
            except OSError:
                os.truncate(self.journal, size)  # or the next record would continue a torn line
                raise
        for individual in individuals:
            self._latest_report(individual).unlink(missing_ok=True)

    def save_latest_report(self, individual: Individual) -> None:
        """Keep a running individual's record for the case of a kill. This does not wait for the disk."""
        file = self._latest_report(individual)
        file.parent.mkdir(exist_ok=True)
        # One write over the old line is much quicker than a new file. Only the first line is ever read.
        with _naming(file), os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as stream:
            stream.write(_lines([individual]).encode())

    def with_latest_report(self, individual: Individual) -> Individual:
        """The journal's record, or the newer one that `save_latest_report` has kept of the same attempt."""
        if individual.status.phase == "Running":
            with contextlib.suppress(FileNotFoundError, ValueError):
                line, _, _ = self._latest_report(individual).read_bytes().partition(b"\n")
                latest = Individual.model_validate_json(line)
                return latest if latest.attempt == individual.attempt else individual
        return individual

    def _latest_report(self, individual: Individual) -> Path:
        return self.path / "running" / f"{individual.name}.json"

    def rewrite(self, individuals: Sequence[Individual]) -> None:
        """One line for each individual, which also leaves a torn line behind."""
        replace_file(self.journal, _lines(individuals))

    def remove_output(self, name: str) -> None:
        shutil.rmtree(self.path / self.output_path(name), ignore_errors=True)
        shutil.rmtree(self.files(name), ignore_errors=True)


def _flock(lock: IO[bytes], operation: str) -> bool:
    try:
        import fcntl  # only here, so that everything else works on Windows

        fcntl.flock(lock, getattr(fcntl, operation) | fcntl.LOCK_NB)
    except ImportError:
        raise FolderError("a run folder needs Linux or macOS; on Windows, use WSL or a cluster") from None
    except BlockingIOError:
        return False
    except OSError as error:
        raise FolderError(
            f"{Path(lock.name).parent}: cannot be a run folder, since its file system refuses the lock that"
            f" keeps a second run out (flock: {error.strerror}). Use a folder on another file system, or"
            " have this one mounted with flock."
        ) from None
    return True


def _lines(individuals: Sequence[Individual]) -> str:
    return "".join(i.model_dump_json(by_alias=True, exclude_defaults=True) + "\n" for i in individuals)


def replace_file(path: Path, text: str) -> None:
    """Write a file in one step, so that a kill or a full disk leaves the old one whole."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with _naming(path):
            _write_through(partial, "w", text)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
    partial.replace(path)


def _write_through(path: Path, mode: str, text: str) -> None:
    with path.open(mode, encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The error of a failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise
