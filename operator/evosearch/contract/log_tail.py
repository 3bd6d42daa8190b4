"""The end of a log, as a terminal would show it, with its last exception even if much follows that."""

import re

from evosearch.api.tracebacks import LONGEST_QUOTE, Printed, last_exception

COLOUR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
LINE_TO_REDRAW = "\x1b[A\n"
"""Up one line and down again, which on a terminal is a carriage return."""
# When a script fails, torchrun adds 30 lines or more of its own, which would hide the error.
# Its first line is kept unless the exit code is 1, where the script has said more.
_TORCHRUN_SUMMARY = re.compile(
    r"(^[^\n]*\] failed \(exitcode: 1\) local_rank[^\n]*\n)?"
    r"^Traceback \(most recent call last\):\n( [^\n]*\n)+torch\.distributed\.[\w.]+\.ChildFailedError: .*",
    re.MULTILINE | re.DOTALL,
)
_LINES, _CHARACTERS = 20, 2000
# How far from the end an exception is still found. torch prints a tensor of up to 1,000 numbers in full.
LINES_NEEDED, _BYTES_KEPT = 2000, 2**16


def shown_lines(log: bytes | bytearray) -> list[str]:
    """The lines without colours, and with each progress bar as it was last drawn."""
    plain = COLOUR.sub("", log.decode(errors="replace").replace(LINE_TO_REDRAW, "\r")).replace("\0", "")
    return [line.rstrip("\r").rpartition("\r")[2] for line in plain.rstrip().split("\n")]


class LogTail:
    def __init__(self) -> None:
        self._recent = bytearray()

    def feed(self, data: bytes) -> None:
        self._recent += data[-_BYTES_KEPT:]
        del self._recent[:-_BYTES_KEPT]

    def text(self) -> str:
        text = "\n".join(shown_lines(self._recent))
        if "ChildFailedError" in text:
            text = _TORCHRUN_SUMMARY.sub("", text).rstrip() or text
        lines = text.split("\n")
        end = "\n".join(lines[-_LINES:])[-_CHARACTERS:]
        exception = last_exception(lines)
        return _around(exception, lines) if exception and not _shows(end, exception) else end


def _around(exception: Printed, lines: list[str]) -> str:
    """The exception with its innermost frame, and then the log's last lines, unless they would hide it."""
    first, after = max(exception.frame, exception.line - 3), exception.line + 4
    shown = sorted({exception.frame, *range(first, min(after, len(lines)))})
    kept = [lines[n][: 2 * LONGEST_QUOTE if n == exception.line else LONGEST_QUOTE // 2] for n in shown]
    rest = lines[after:]
    if rest:
        kept += ["[...]", "\n".join(rest[-_LINES // 2 :])[-LONGEST_QUOTE:]]
    while len(kept) > shown.index(exception.line) + 1 and not _shows("\n".join(kept), exception):
        kept.pop()
    return "\n".join(kept)


def _shows(text: str, exception: Printed) -> bool:
    found = last_exception(text.split("\n"))
    return found is not None and found.text == exception.text
