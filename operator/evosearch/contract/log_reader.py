"""Metrics in a trainer's output, as scripts print them: `a=1`, `a: 1`, JSON, or a Python dict."""

import codecs
import re
from collections.abc import Iterator

from evosearch.api.objective import compile_pattern
from evosearch.api.spec import SearchSpec
from evosearch.contract.readings import Readings, numbers_in

_LONGEST_LINE = 16_384
_TAIL_LINES, _TAIL_CHARACTERS = 20, 2000

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_LINE_END = re.compile(r"[\r\n]")
_NAME = r"[^\W\d][\w./@-]{0,62}+"
_NUMBER = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?)"
# The number may sit in quotes or in np.float64(...) or tensor(...), and must not be the start of something
# longer: 0,93 is not 0, and neither are 1.2.3, 12:30 and 45/50.
_VALUE = (
    rf"""["']?[ \t]{{0,8}}[=:][ \t]{{0,32}}(?:[\w.]{{1,20}}\(\[?)?["']?(?P<value>{_NUMBER})(?!\w|[.,:/]\d)"""
)


class LogReader:
    """Reads a log in pieces of any size, in bounded memory."""

    def __init__(self, spec: SearchSpec) -> None:
        self.readings = Readings(spec)
        self._score_name = spec.objective.metric
        self._custom = compile_pattern(spec.objective.pattern) if spec.objective.pattern else None
        # A needed name may hold anything, as in "Test accuracy" or "top-1 (%)".
        needed = "|".join(map(re.escape, sorted(spec.needed_metrics, key=len, reverse=True)))
        self._pair = re.compile(rf"(?<![\w./@])(?<!\w-)(?P<name>{needed}|{_NAME})(?i:{_VALUE})")
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished_line = ""
        self._recent = ""
        self._step: float | None = None

    def feed(self, data: bytes) -> None:
        text = self._decoder.decode(data)
        self._recent = (self._recent + text)[-8 * _TAIL_CHARACTERS :]
        *lines, rest = _LINE_END.split(self._unfinished_line + text)
        self._unfinished_line = rest[-_LONGEST_LINE:]
        for line in lines:
            if self._custom or "=" in line or ":" in line:
                self._read_line(_COLOUR.sub("", line[-_LONGEST_LINE:]))

    def close(self) -> Readings:
        """The log has ended, perhaps without a line break."""
        self.feed(b"\n")
        return self.readings

    def tail(self) -> str:
        """The last lines as a terminal would show them."""
        lines = _COLOUR.sub("", self._recent).replace("\0", "").rstrip().split("\n")
        shown = (line.rstrip("\r").rpartition("\r")[2] for line in lines[-_TAIL_LINES:])
        return "\n".join(shown)[-_TAIL_CHARACTERS:]

    def _read_line(self, line: str) -> None:
        metrics = {match["name"]: float(match["value"]) for match in self._pair.finditer(line)}
        if self._custom:
            # The pattern was given because the usual spellings are not the score.
            metrics.pop(self._score_name, None)
            metrics |= numbers_in(dict(self._custom_matches(line)))
        for name in ("Epoch", "epoch", "Step", "step"):
            self._step = metrics.get(name, self._step)
        self.readings.add(metrics, self._step)

    def _custom_matches(self, line: str) -> Iterator[tuple[str, str]]:
        assert self._custom
        for match in self._custom.finditer(line):
            if named := match.groupdict():
                yield from (
                    named.items() if self._score_name in named else [(self._score_name, match.group(1))]
                )
            # Of alternatives, only the groups that took part count.
            elif taken := [group for group in match.groups() if group is not None]:
                is_score = len(taken) == 1 or numbers_in({"": taken[0]})
                yield (self._score_name, taken[0]) if is_score else (taken[0].strip(), taken[1])
