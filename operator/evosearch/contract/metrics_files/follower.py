"""Follows the files that `trainer.metricsFile` matches, for the length of one attempt.

A file is read again whenever it changes. Each entry is given once, however often the file is rewritten.
"""

import contextlib
import itertools
import os
import stat
import time
import zlib
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evosearch.api.base import Json
from evosearch.contract.metrics_files import trainer_state
from evosearch.contract.metrics_files.formats import (
    HEAD_SIZE,
    LARGEST_DOCUMENT,
    NotText,
    holds_events,
    parser_for,
    rows_of_document,
)
from evosearch.contract.metrics_files.rows import Entry, Evaluations, Parser, Source, UnreadableFile, Wanted

_PIECE = 2**18
_ANCHOR = 1024
_LARGEST_TEXT, _LARGEST_EVENTS, _MOST_ENTRIES = 64 * 2**20, 4096 * 2**20, 1_000_000


class TooLarge(UnreadableFile):
    """Unlike a file that is half written, this one will not get better."""


class Version(NamedTuple):
    modified: int
    size: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Version":
        return cls(status.st_mtime_ns, status.st_size)


class Leftover(NamedTuple):
    """A file as it was before the trainer started."""

    modified: int
    size: int
    checksum: int

    @classmethod
    def of(cls, path: Path) -> "Leftover":
        with path.open("rb") as file:
            version = Version.of(os.fstat(file.fileno()))
            return cls(*version, _checksum(file, version.size))


class GrowingFile:
    def __init__(self, path: Path, wanted: Wanted, leftover: Leftover | None) -> None:
        self.path, self._wanted, self._leftover = path, wanted, leftover
        self.read_version = Version(leftover.modified, leftover.size) if leftover else None
        """The version that has been read to its end."""
        self.passes = 0
        """How often it has been read from its start."""
        self.fault: UnreadableFile | None = None
        """What is wrong with the version last read. It may only be half written."""
        self._parser: Parser | None = None
        self._offset = self._position = self._inherited_bytes = 0
        self._head = self._tail = b""
        """The first and the last bytes that were read, by which a rewrite is noticed."""
        self._given = array("q")
        """A hash of each entry so far, in the file's order."""

    def read(self) -> list[Entry]:
        """The new entries in the next piece. Call it until `read_version` is the file's."""
        with self.path.open("rb", buffering=0) as file:
            version = Version.of(os.fstat(file.fileno()))
            try:
                return self._read_piece(file, version)
            except UnreadableFile as fault:
                self.fault, self.read_version, self._parser = fault, version, None
                return []

    def close(self) -> list[Entry]:
        try:
            return self._new_among(self._parser.close()) if self._parser else []
        except UnreadableFile as fault:
            self.fault = fault
            return []

    def _read_piece(self, file: BinaryIO, version: Version) -> list[Entry]:
        _check_size(version.size, _LARGEST_EVENTS if holds_events(self.path) else _LARGEST_TEXT)
        # The piece is read before the check, so that a rewrite between the two cannot go unnoticed.
        piece = self._next_piece(file)
        # The format is chosen again until the file has shown a whole line.
        is_undecided = not self._position and self._offset < HEAD_SIZE and not self._inherited_bytes
        if not self._parser or is_undecided or self._was_rewritten(file):
            self._begin_again(file, version)
            piece = self._next_piece(file)
        if not self._parser:
            _check_size(version.size, LARGEST_DOCUMENT)
            self.read_version = version
            return self._new_among(rows_of_document(_bytes_at(file, 0, version.size), self._wanted))
        entries = self._new_among(self._parser.feed(piece))
        self._offset += len(piece)
        self._head = (self._head + piece[:_ANCHOR])[:_ANCHOR]
        self._tail = (self._tail + piece[-_ANCHOR:])[-_ANCHOR:]
        if self._offset >= version.size or not piece:
            self.read_version = version
        if piece and self._offset == self._inherited_bytes:
            # The earlier attempt may have been killed in the middle of a line.
            self.close()
            self.fault = None
        return entries if self._offset > self._inherited_bytes else []

    def _next_piece(self, file: BinaryIO) -> bytes:
        """No piece holds both an earlier attempt's bytes and this one's."""
        inherited = self._inherited_bytes - self._offset
        return _bytes_at(file, self._offset, min(inherited, _PIECE) if inherited > 0 else _PIECE)

    def _was_rewritten(self, file: BinaryIO) -> bool:
        return _ends(file, self._offset) != self._head + self._tail

    def _begin_again(self, file: BinaryIO, version: Version) -> None:
        self.passes += 1
        self.fault, self._offset, self._position, self._head, self._tail = None, 0, 0, b"", b""
        self._parser = parser_for(self.path, _bytes_at(file, 0, HEAD_SIZE), self._wanted)
        self._inherited_bytes = 0
        if old := self._leftover:
            is_appended_to = version.size > old.size and _checksum(file, old.size) == old.checksum
            self._inherited_bytes = old.size if is_appended_to else 0
            self._leftover = None

    def _new_among(self, entries: list[Entry]) -> list[Entry]:
        """An entry is old while this pass agrees with the one before."""
        new = []
        for entry in entries:
            mark = hash(entry if isinstance(entry, str) else repr(sorted(entry.metrics.items())))
            if self._position == len(self._given) or self._given[self._position] != mark:
                del self._given[self._position :]
                self._given.append(mark)
                new.append(entry)
            self._position += 1
        if self._position > _MOST_ENTRIES:
            raise TooLarge(f"has more than {_MOST_ENTRIES:,} entries")
        return new


def _check_size(size: int, largest: int) -> None:
    if size > largest:
        raise TooLarge(f"is larger than {largest // 2**20} MiB")


def _bytes_at(file: BinaryIO, offset: int, size: int) -> bytes:
    return os.pread(file.fileno(), size, offset)


def _ends(file: BinaryIO, size: int) -> bytes:
    """The beginning and the end of the file's first `size` bytes."""
    length = min(size, _ANCHOR)
    return _bytes_at(file, 0, length) + _bytes_at(file, size - length, length)


def _checksum(file: BinaryIO, size: int) -> int:
    return zlib.crc32(_ends(file, size))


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
        if self._has_too_many:
            yield [{"tooLarge": self._fault()}]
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
                if isinstance(fault := self._files[path].fault, TooLarge):
                    yield [{"tooLarge": f"The metrics file {self._name(path)} {fault}."}]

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
        states = {
            path: file.read_version
            for path, file in self._files.items()
            if path.name == trainer_state.NAME and file.passes and file.read_version and path.exists()
        }
        newest = max(states, key=states.__getitem__, default=None)
        if newest and (missing := trainer_state.what_is_missing(newest, self._wanted)):
            return f"The metrics file {self._name(newest)} {missing}"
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
