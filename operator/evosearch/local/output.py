"""What a trainer prints, on its way to the stored log and to the reader of scores.

A thread empties the trainer's pipe, so the trainer does not wait for a runner that is fitting a model.
The reader gets every line, and the stored log as many as fit.
"""

import contextlib
import os
import re
import select
import threading
from pathlib import Path

MOST_LOG_BYTES = 32 * 2**20
# Several times what the reader of scores looks at.
_LINE_END_BYTES = 2**16
_MOST_UNREAD_BYTES = 64 * 2**20
_PIECE_BYTES = 2**20
_POLL_MILLISECONDS = 50
_LINE_BREAK = re.compile(rb"[\r\n]")

LEFT_OUT = b"\n--- the middle of this log is left out ---\n"


class Output:
    def __init__(self, pipe: int, log: "StoredLog") -> None:
        """Takes over the pipe's reading end."""
        self._pipe, self._log, self._lines = pipe, log, ShortLines()
        self._unread = bytearray()
        self._changed = threading.Condition()
        self._is_ending = self._is_closed = False
        self._thread = threading.Thread(target=self._empty_the_pipe, daemon=True)
        self._thread.start()

    def read(self, whole: bool = False) -> bytes:
        """The next piece, which may be empty, or if `whole` all that the trainer has printed by now."""
        with self._changed:
            if whole:
                self._take_in()
            piece = bytes(self._unread[: None if whole else _PIECE_BYTES])
            del self._unread[: len(piece)]
            self._changed.notify()
        return piece

    def end(self) -> None:
        """The trainer is gone. After this, `read` has all that it printed."""
        with self._changed:
            self._is_ending = True
            self._changed.notify()
        self._thread.join()

    def _empty_the_pipe(self) -> None:
        while not (self._is_ending or self._is_closed):
            self._has_input(_POLL_MILLISECONDS)
            self._take_in()
            with self._changed:
                self._changed.wait_for(lambda: len(self._unread) < _MOST_UNREAD_BYTES or self._is_ending)
        # A process that got away may hold the pipe open, so the end is one more read and not always its EOF.
        with self._changed:
            self._take_in()
            self._is_closed = True
            self._pass_on(self._lines.held_back())
        os.close(self._pipe)
        self._log.close()

    def _take_in(self) -> None:
        with self._changed:
            if not self._is_closed and self._has_input(0):
                piece = os.read(self._pipe, _PIECE_BYTES)
                self._pass_on(self._lines.shortened(piece))
                self._is_closed = not piece

    def _has_input(self, milliseconds: int) -> bool:
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        return bool(poll.poll(milliseconds))

    def _pass_on(self, piece: bytes) -> None:
        # A full disk must not cost the score as well.
        with contextlib.suppress(OSError):
            self._log.write(piece)
        self._unread += piece


class ShortLines:
    """Passes on the start of a line at once. Of a very long one, the end follows without the middle."""

    def __init__(self) -> None:
        self._length = 0
        self._end = b""

    def shortened(self, piece: bytes) -> bytes:
        """Only the line that a piece continues, and the one that it leaves open, are looked at."""
        last_break = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
        if last_break < 0:
            return self._continued(piece)
        first_break = _LINE_BREAK.search(piece)
        assert first_break
        ended = self._continued(piece[: first_break.start()]) + self.held_back()
        return ended + piece[first_break.start() : last_break + 1] + self._continued(piece[last_break + 1 :])

    def held_back(self) -> bytes:
        """The line has ended."""
        left_out, end = self._length - 2 * _LINE_END_BYTES, self._end
        self._length, self._end = 0, b""
        return f" [{left_out:,} bytes of this line are left out] ".encode() + end if left_out > 0 else end

    def _continued(self, part: bytes) -> bytes:
        room = max(_LINE_END_BYTES - self._length, 0)
        self._length += len(part)
        self._end = (self._end + part[room:])[-_LINE_END_BYTES:]
        return part[:room]


class StoredLog:
    """One attempt's part of an individual's log. When it is full, its first and its latest quarter stay."""

    def __init__(self, path: Path, attempt: int) -> None:
        self.file = path.open("a+b", buffering=0)
        if self.file.tell() or attempt > 1:
            self.file.write(_heading(attempt))
        self._start = self.file.tell()

    def write(self, piece: bytes) -> None:
        self.file.write(piece)
        if self.file.tell() - self._start > MOST_LOG_BYTES:
            quarter = MOST_LOG_BYTES // 4
            self.file.seek(-quarter, os.SEEK_END)
            latest = self.file.read()
            self.file.truncate(self._start + quarter)
            self.file.write(LEFT_OUT + latest)

    def close(self) -> None:
        self.file.close()


def stored_lines(path: Path, attempt: int, has_ended: bool = False) -> bytes:
    """The whole lines that an individual's log holds of its latest attempt, which has this number."""
    _, heading, part = path.read_bytes().rpartition(_heading(attempt))
    part += b"\n" * has_ended
    return part[: max(part.rfind(b"\n"), part.rfind(b"\r")) + 1] if heading or attempt == 1 else b""


def _heading(attempt: int) -> bytes:
    return f"\n--- attempt {attempt} ---\n".encode()
