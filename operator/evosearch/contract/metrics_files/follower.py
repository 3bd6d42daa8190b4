"""Follows the files that `trainer.metricsFile` matches, for the length of one attempt."""

import contextlib
import itertools
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from evosearch.api.base import Json
from evosearch.contract.metrics_files.evaluations import Evaluations, Source
from evosearch.contract.metrics_files.formats import NotText, holds_events
from evosearch.contract.metrics_files.growing_file import GrowingFile, Leftover, Version
from evosearch.contract.metrics_files.rows import Entry, UnreadableFile, Wanted

_MOST_FILES, _GONE_KEPT, _FILES_NAMED = 2000, 16, 8
_SECONDS_A_LOOK = 0.2
_MOST_WAITING = 5000


def leftovers(folder: Path, wanted: Wanted) -> dict[str, Leftover]:
    """Call it before the trainer starts. What is there then is an earlier attempt's."""
    found = {}
    for path in _matches(folder, wanted.pattern):
        with contextlib.suppress(OSError):
            found[str(path.relative_to(folder))] = Leftover.of(path)
    return found


class Follower:
    def __init__(self, folder: Path, wanted: Wanted, earlier: dict[str, Leftover]) -> None:
        self._folder, self._wanted, self._earlier = folder, wanted, earlier
        self._files: dict[Path, GrowingFile] = {}
        self._evaluations = Evaluations(wanted)
        self._has_too_many = False

    def look(self) -> list[Json]:
        """The messages for what is new. A long file takes several looks."""
        give_up_at = time.thread_time() + _SECONDS_A_LOOK
        messages: list[Json] = []
        for news in self._read_changes():
            messages += news
            if time.thread_time() > give_up_at:
                return messages
        return messages + self._evaluations.take()

    def catch_up(self) -> Iterator[Json]:
        """The same, however long it takes."""
        for news in self._read_changes():
            yield from news
        yield from self._evaluations.take()

    def last_look(self) -> Iterator[Json]:
        """Once the trainer has ended."""
        yield from self.catch_up()
        yield from self.ending()

    def ending(self) -> Iterator[Json]:
        """The messages that follow if nothing more is written."""
        for file in self._files.values():
            yield from self._messages(file, file.close())
        yield from self._evaluations.take(is_last=True)
        yield {"end": self._fault(), "withoutMetrics": self._why_no_metrics()}

    def _read_changes(self) -> Iterator[list[Json]]:
        matches = _matches(self._folder, self._wanted.pattern)
        self._has_too_many = len(matches) > _MOST_FILES
        # A file that is gone may be on its way back, rewritten, so only the oldest of them are forgotten.
        gone = [path for path in self._files if path not in matches]
        for path in gone:
            self._files[path].fault = None
        for path in gone[:-_GONE_KEPT]:
            del self._files[path]
        for path, version in matches.items():
            if path not in self._files:
                leftover = self._earlier.get(str(path.relative_to(self._folder)))
                self._files[path] = GrowingFile(path, self._wanted, leftover)
            if self._files[path].read_version != version:
                yield from self._read_to_end(self._files[path])

    def _read_to_end(self, file: GrowingFile) -> Iterator[list[Json]]:
        file.read_version = None
        while not file.read_version:
            try:
                entries = file.read()
            except OSError as error:
                file.fault = UnreadableFile(f"cannot be opened: {error.strerror}")
                return
            yield self._messages(file, entries)

    def _messages(self, file: GrowingFile, entries: list[Entry]) -> list[Json]:
        name = self._name(file.path.parent if holds_events(file.path) else file.path)
        source = Source(name, (str(file.path), file.passes))
        messages: list[Json] = []
        for entry in entries:
            if isinstance(entry, str):
                messages.append({"text": entry})
            else:
                self._evaluations.add(entry, source)
        # Evaluations otherwise wait for the end of the look, since another file may add to them.
        return messages + (self._evaluations.take() if self._evaluations.waiting > _MOST_WAITING else [])

    def _fault(self) -> str | None:
        """Why the scores that were read cannot be trusted."""
        if self._has_too_many:
            return f"trainer.metricsFile matches more than {_MOST_FILES} files."
        for path, file in self._files.items():
            if file.fault and not isinstance(file.fault, NotText):
                return f"The metrics file {self._name(path)} {file.fault}. {self._listing()}"
        if rivals := self._evaluations.rivals:
            return (
                f"Both {rivals[0]} and {rivals[1]} hold {self._wanted.score}, with different values."
                " Narrow trainer.metricsFile to one of them."
            )
        return None

    def _why_no_metrics(self) -> str:
        written = [file for file in self._files.values() if file.passes]
        if written:
            cause = written[0].fault or f"holds no number for {self._wanted.score}"
            return f"The metrics file {self._name(written[0].path)} {cause}. {self._listing()}"
        stale = " What matches was left by an earlier attempt." if self._files else ""
        return (
            f"The trainer wrote no file that matches trainer.metricsFile, {self._wanted.pattern}, under"
            f" EVOSEARCH_OUTPUT.{stale} {self._listing()}"
        )

    def _listing(self) -> str:
        names: list[str] = []
        with contextlib.suppress(OSError):
            paths = itertools.islice(self._folder.rglob("*"), _MOST_FILES)
            names += (self._name(path) for path in paths if not path.is_dir())
        shown = ", ".join(sorted(names)[:_FILES_NAMED]) or "no file"
        return f"The folder holds {shown}{' and more' if len(names) > _FILES_NAMED else ''}."

    def _name(self, path: Path) -> str:
        # A file's name need not be UTF-8, but a message must.
        return str(path.relative_to(self._folder)).encode(errors="replace").decode()


def _matches(folder: Path, pattern: str) -> dict[Path, Version]:
    """The regular files, oldest first. A folder stands for the event files in it."""
    found: dict[Path, Version] = {}
    # A trainer may remove a folder while it is being listed. The next look makes up for it.
    with contextlib.suppress(OSError):
        for match in [folder / pattern] if (folder / pattern).exists() else folder.glob(pattern):
            for path in match.rglob("*tfevents*") if match.is_dir() else [match]:
                with contextlib.suppress(OSError):
                    status = path.stat()
                    if stat.S_ISREG(status.st_mode) and path.resolve().is_relative_to(folder.resolve()):
                        found[path] = Version.of(status)
                if len(found) > _MOST_FILES:
                    return found
    # The length puts epoch-9 before epoch-10, where the clock is too coarse to.
    return dict(sorted(found.items(), key=lambda item: (item[1].modified, len(str(item[0])), item[0])))
