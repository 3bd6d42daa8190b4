"""A trainer's output, turned into readings. The `printed` package has the rules."""

import codecs
import json
import re
from dataclasses import asdict, dataclass, field

from pydantic import TypeAdapter

from evosearch.api.curve import Curve
from evosearch.api.spec import SearchSpec
from evosearch.contract.log_tail import LogTail
from evosearch.contract.printed.bars import bar_in
from evosearch.contract.printed.columns import ColumnsState
from evosearch.contract.printed.evaluations import Evaluations, EvaluationsState
from evosearch.contract.printed.lines import LONGEST_LINE, LinesState, Statements
from evosearch.contract.readings import Readings
from evosearch.contract.readings_state import ReadingsState


@dataclass
class ReaderState:
    """What a reader knows between two lines. It is stored while a trainer runs, so add fields only."""

    readings: ReadingsState = field(default_factory=ReadingsState)
    lines: LinesState = field(default_factory=LinesState)
    columns: ColumnsState = field(default_factory=ColumnsState)
    evaluations: EvaluationsState = field(default_factory=EvaluationsState)

    @property
    def awaits_more(self) -> bool:
        return bool(self.lines.unfinished or self.columns.names)


# Of a counter, a dict, a bar, colours, or the end of training.
_SIGNS = r"[eE][pP]|[iI][tT][eErR]|[uU]pdate|UPDATE|[rR]ound|ROUND|[{\[]|/Unknown|━|stop"
_STATE = TypeAdapter(ReaderState)


class LogReader:
    """Reads a log in pieces of any size, in bounded memory."""

    def __init__(self, spec: SearchSpec, saved: str | None = None, stored: Curve | None = None) -> None:
        """`saved` is what `save` gave, and `stored` the individual's curve. Nonsense is a ValueError."""
        self._state = _STATE.validate_json(saved) if saved else ReaderState()
        self.readings = Readings(spec, self._state.readings, stored)
        self._statements = Statements(self._state.lines, spec.needed_metrics, bool(spec.objective.pattern))
        self._evaluations = Evaluations(self._state.evaluations, self.readings)
        self._objective = spec.objective
        words = [*spec.needed_metrics, *filter(None, [spec.objective.step])]
        signs = "" if spec.objective.pattern else "|".join([*map(re.escape, words), _SIGNS])
        self._may_matter = re.compile(signs).search
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished_line = ""
        self._tail = LogTail()

    def feed(self, data: bytes) -> None:
        self._tail.feed(data)
        *lines, rest = (self._unfinished_line + self._decoder.decode(data)).replace("\r", "\n").split("\n")
        self._unfinished_line = rest[-LONGEST_LINE:]
        state = self._state
        for line in lines:
            # Most of a flood is passed over here, at the price of one search.
            if "=" in line or ":" in line or self._may_matter(line) or state.awaits_more:
                for statement in self._statements.ended_by(line):
                    self._read(statement)

    def close(self) -> Readings:
        """The log has ended, perhaps without a line break."""
        self.feed(b"\n")
        for statement in self._statements.rest():
            self._read(statement)
        self._evaluations.close()
        return self.readings

    def tail(self) -> str:
        return self._tail.text()

    def save(self) -> str:
        """For a reader that goes on after the last line break or carriage return that this one was fed."""
        return json.dumps(asdict(self._state), ensure_ascii=False)

    def _read(self, statement: str) -> None:
        bar = bar_in(statement) if "/" in statement else None
        if not bar:
            if not self._objective.pattern:
                statement = self._state.columns.spelled_out(statement, self._objective.metric)
            self._evaluations.read(statement)
            return
        self._evaluations.read(bar.text, bar)
        if bar.after:
            self._evaluations.read(bar.after)
