"""Metrics in a trainer's output, as scripts print them: `a=1`, `a: 1`, JSON, or a Python dict."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from pydantic import TypeAdapter

from evosearch.api.curve import Curve
from evosearch.api.objective import compile_pattern
from evosearch.api.spec import SearchSpec
from evosearch.contract.log_tail import COLOUR, LogTail
from evosearch.contract.readings import Readings, ReadingsState, numbers_in

_LONGEST_LINE = 16_384
_LINE_END = re.compile(r"[\r\n]")
_NAME = r"[^\W\d][\w./@-]{0,62}+"
_NUMBER = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?)"
# The number may sit in quotes or in np.float64(...) or tensor(...), and must not be the start of something
# longer: 0,93 is not 0, and neither are 1.2.3, 12:30 and 45/50.
_VALUE = (
    rf"""["']?[ \t]{{0,8}}[=:][ \t]{{0,32}}(?:[\w.]{{1,20}}\(\[?)?["']?(?P<value>{_NUMBER})(?!\w|[.,:/]\d)"""
)


@dataclass
class ReaderState:
    """What a reader knows between two lines. It is stored while a trainer runs, so add fields only."""

    readings: ReadingsState = field(default_factory=ReadingsState)
    step: float | None = None


_STATE = TypeAdapter(ReaderState)


class LogReader:
    """Reads a log in pieces of any size, in bounded memory."""

    def __init__(self, spec: SearchSpec, saved: str | None = None, stored: Curve | None = None) -> None:
        """`saved` is what `save` gave, and `stored` the individual's curve. Nonsense is a ValueError."""
        self._state = _STATE.validate_json(saved) if saved else ReaderState()
        self.readings = Readings(spec, self._state.readings, stored)
        self._score_name = spec.objective.metric
        self._step_names = (
            [spec.objective.step] if spec.objective.step else ["Epoch", "epoch", "Step", "step"]
        )
        self._custom = compile_pattern(spec.objective.pattern) if spec.objective.pattern else None
        # A needed name may hold anything, as in "Test accuracy" or "top-1 (%)".
        needed = "|".join(map(re.escape, sorted(spec.needed_metrics, key=len, reverse=True)))
        self._pair = re.compile(rf"(?<![\w./@])(?<!\w-)(?P<name>{needed}|{_NAME})(?i:{_VALUE})")
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished_line = ""
        self._tail = LogTail()

    def feed(self, data: bytes) -> None:
        self._tail.feed(data)
        *lines, rest = _LINE_END.split(self._unfinished_line + self._decoder.decode(data))
        self._unfinished_line = rest[-_LONGEST_LINE:]
        for line in lines:
            if self._custom or "=" in line or ":" in line:
                self._read_line(COLOUR.sub("", line[-_LONGEST_LINE:]))

    def close(self) -> Readings:
        """The log has ended, perhaps without a line break."""
        self.feed(b"\n")
        return self.readings

    def tail(self) -> str:
        return self._tail.text()

    def save(self) -> str:
        """For a reader that goes on after the last line break or carriage return that this one was fed."""
        return json.dumps(asdict(self._state))

    def _read_line(self, line: str) -> None:
        metrics = {match["name"]: float(match["value"]) for match in self._pair.finditer(line)}
        if self._custom:
            # The pattern was given because the usual spellings are not the score.
            metrics.pop(self._score_name, None)
            metrics |= numbers_in(dict(self._custom_matches(line)))
        for name in self._step_names:
            self._state.step = metrics.get(name, self._state.step)
        self.readings.add(metrics, self._state.step)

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
