"""The end of a log, as a terminal would show it."""

import re

COLOUR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
TAIL_LINES = 20
# When a script fails, torchrun adds 30 lines or more of its own, which would hide the error.
# Its first line is kept unless the exit code is 1, where the script has said more.
_TORCHRUN_SUMMARY = re.compile(
    r"(^[^\n]*\] failed \(exitcode: 1\) local_rank[^\n]*\n)?"
    r"^Traceback \(most recent call last\):\n( [^\n]*\n)+torch\.distributed\.[\w.]+\.ChildFailedError: .*",
    re.MULTILINE | re.DOTALL,
)
LINES_NEEDED = 10 * TAIL_LINES
_CHARACTERS = 2000
# Colours and redrawn progress bars take far more bytes than they show.
_BYTES_KEPT = 8 * _CHARACTERS


class LogTail:
    def __init__(self) -> None:
        self._recent = b""

    def feed(self, data: bytes) -> None:
        self._recent = (self._recent + data[-_BYTES_KEPT:])[-_BYTES_KEPT:]

    def text(self) -> str:
        recent = self._recent.decode(errors="replace")
        plain = COLOUR.sub("", recent).replace("\0", "")
        lines = (_TORCHRUN_SUMMARY.sub("", plain) or plain).rstrip().split("\n")
        shown = (line.rstrip("\r").rpartition("\r")[2] for line in lines[-TAIL_LINES:])
        return "\n".join(shown)[-_CHARACTERS:]
