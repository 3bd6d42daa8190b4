"""Following the journal of a run folder, while a runner appends to it or replaces it."""

import os
import threading
from dataclasses import dataclass
from typing import BinaryIO

from evosearch.local.folder import RunFolder
from evosearch.sources.snapshot import IndividualCache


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
