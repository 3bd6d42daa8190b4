"""One file, read again whenever it changes. Each entry is given once, however often the file is rewritten."""

import os
import zlib
from array import array
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evosearch.contract.metrics_files.documents import LARGEST_DOCUMENT, rows_of_document
from evosearch.contract.metrics_files.formats import HEAD_SIZE, holds_events, parser_for
from evosearch.contract.metrics_files.rows import Entry, Parser, UnreadableFile, Wanted

_PIECE = 2**18
_ANCHOR = 1024
_LARGEST_TEXT, _LARGEST_EVENTS, _MOST_ENTRIES = 64 * 2**20, 4096 * 2**20, 1_000_000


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
            raise UnreadableFile(f"has more than {_MOST_ENTRIES:,} entries")
        return new


def _check_size(size: int, largest: int) -> None:
    if size > largest:
        raise UnreadableFile(f"is larger than {largest // 2**20} MiB")


def _bytes_at(file: BinaryIO, offset: int, size: int) -> bytes:
    return os.pread(file.fileno(), size, offset)


def _ends(file: BinaryIO, size: int) -> bytes:
    """The beginning and the end of the file's first `size` bytes."""
    length = min(size, _ANCHOR)
    return _bytes_at(file, 0, length) + _bytes_at(file, size - length, length)


def _checksum(file: BinaryIO, size: int) -> int:
    return zlib.crc32(_ends(file, size))
