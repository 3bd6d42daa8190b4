"""A log as statements: what one call of `print` said, whether it took several lines or shared one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evosearch.contract.log_tail import COLOUR
from evosearch.contract.printed.bars import RICH_BAR

LONGEST_LINE = 16_384
# What waits for its end is part of the saved state, which has to stay small.
_LONGEST_UNFINISHED = 2000
_RICH_INDENT = " " * 8


@dataclass
class LinesState:
    unfinished: str = ""
    """A dict, a Rich bar or a name without its value, which may go on in the next line."""


class Statements:
    def __init__(self, state: LinesState, needed: Sequence[str], has_pattern: bool) -> None:
        """A pattern was written for single lines, as they are."""
        self._state, self._joins = state, not has_pattern
        self._labels = tuple(f"{name}:" for name in needed)

    def ended_by(self, line: str) -> Sequence[str]:
        line = line[-LONGEST_LINE:]
        if "\x1b" in line:
            line = COLOUR.sub("", line)
        if self._joins:
            line = line.rstrip()
        if not line:
            return ()
        ended = []
        if start := self._state.unfinished:
            self._state.unfinished = ""
            if _continues(start, line):
                line = f"{start} {line.lstrip()}"
            else:
                ended.append(start)
        if self._joins and self._is_unfinished(line):
            self._state.unfinished = line
        elif line.find(line[:4], 4) > 0:
            ended += _apart(line)
        else:
            ended.append(line)
        return ended

    def rest(self) -> list[str]:
        rest, self._state.unfinished = self._state.unfinished, ""
        return [rest] if rest else []

    def _is_unfinished(self, line: str) -> bool:
        if len(line) > _LONGEST_UNFINISHED:
            return False
        is_open_dict = "{" in line and line.count("{") > line.count("}")
        return is_open_dict or line.endswith(self._labels) or ("━" in line and bool(RICH_BAR.search(line)))


def _continues(start: str, line: str) -> bool:
    if "{" in start:
        return line.startswith((" ", "\t", "}", '"', "'"))
    if start.endswith(":"):
        return bool(re.match(r"\s*[-+.\d\[]\S*$|\s+[-+.\d\[]", line))
    return line.startswith(_RICH_INDENT)


def _apart(line: str) -> Iterator[str]:
    """Ranks write their text and its line break separately, which gives `acc=0.4acc=0.4`."""
    opening, start, previous = line[:4], 0, ""
    if not opening[0].isdigit() and not opening[0].isspace():
        place = line.find(opening, 4)
        while place > 0:
            if line[place - 1] in "0123456789}%" and opening[0] != ".":
                if line[start:place] != previous:
                    yield (previous := line[start:place])
                start = place
            place = line.find(opening, place + 4)
    if line[start:] != previous:
        yield line[start:]
