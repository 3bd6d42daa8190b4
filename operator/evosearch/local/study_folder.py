"""A run folder that a study holds, and writes as `evosearch run` would."""

import contextlib
import sys
from datetime import datetime
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.history.budget import Verdict
from evosearch.local.folder import FolderError, RunFolder
from evosearch.local.inbox import Inbox
from evosearch.local.opening import open_search
from evosearch.local.pruning import Pruner
from evosearch.search import checked_spec, summarize
from evosearch.search.write_buffer import WriteBuffer


class StudyFolder:
    def __init__(self, path: Path, written: Json | None) -> None:
        """Locks the folder until `release`, and begins a search in it or takes up the one that is there.

        Without a spec as `written`, the search goes on under its stored one, which others may have edited.
        """
        self._folder = RunFolder(path)
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._folder.locked())
            if self._folder.holds_a_search() and self._folder.search().spec.get("trainer"):
                raise FolderError(
                    f"{path}: holds a search that has a trainer. Go on with it by `evosearch run`, read it"
                    " with evosearch.load(), or name another folder."
                )
            written = written or self._folder.search().spec
            spec = checked_spec(written, self._folder.status_if_begun())
            self.search, self._stored = open_search(self._folder, path.name, written, spec)
            self._lock = stack.pop_all()
        self.search.requests.remember(self._stored.status.refused_requests)
        self._unsaved, self._inbox = WriteBuffer(spec.objective), Inbox(self._folder)
        self.pruner = Pruner(self._folder, self.search)

    @property
    def active_seconds(self) -> float:
        return self._stored.status.active_seconds

    def deliver_mail(self) -> bool:
        """Hands requests and edits to the search, and says if there were any. They go at the next `save`."""
        edited = self._inbox.deliver(self.search, self._stored)
        self._stored = edited or self._stored
        return edited is not None

    def put(self, individuals: list[Individual], now: datetime) -> None:
        for individual in individuals:
            self._unsaved.put(individual, now)

    def store(self, now: datetime) -> None:
        """What has been put and is due goes to the disk in one write."""
        due = self._unsaved.due(now)
        self._folder.append(due)
        for individual in due:
            self._unsaved.stored(individual, now)

    def save(self, verdict: Verdict | None, seconds: float, since: datetime | None, now: datetime) -> None:
        """The search has been active for `seconds`, and again `since` that time."""
        before = self._stored.status.but(active_seconds=seconds, active_since=since)
        status = summarize(self.search, before, now, verdict)
        if not since:
            status = status.but(active_since=None)
        self._stored = self._stored.but(status=status, saved_at=now)
        self._folder.save(self._stored)
        self._inbox.clear()

    def note_function(self, name: str, digest: str) -> bool:
        """Records which function is tuned. Returns whether the folder has scores of another one."""
        # Each version of Python compiles a function in its own way.
        file, status = self._folder.path / f"function.{sys.implementation.cache_tag}", self._stored.status
        is_edited = file.exists() and file.read_text() != digest
        if is_edited and any(individual.status.metrics for individual in self.search.history.finished):
            self._stored = self._stored.but(status=status.but(edited_files=(f"The function {name}",)))
            self._folder.save(self._stored)
        file.write_text(digest)
        return bool(self._stored.status.edited_files)

    def output(self, name: str) -> Path:
        return self._folder.output(name)

    def output_path_if_used(self, name: str) -> str | None:
        return self._folder.output_path(name) if self.output(name).is_dir() else None

    def write_log(self, name: str, text: str) -> None:
        self._folder.log(name).write_text(text, encoding="utf-8")

    def release(self) -> None:
        self._lock.close()
