"""A trainer's output, turned into readings.

This module joins lines into statements, and reads the first of three sources that the trainer uses: the
records of `report()`, `objective.pattern`, or the printed series of the score's name. `lines` finds the
numbers in a statement, and `series` chooses among the series.
"""

import codecs
import json
import math
import re
import statistics
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from evosearch.api.curve import Curve
from evosearch.api.objective import Candidate, Objective, compile_pattern
from evosearch.api.parameters import leaves
from evosearch.api.spec import SearchSpec
from evosearch.contract.lines import NUMBER, ZEROS, Layout, Layouts, cells_in
from evosearch.contract.log_tail import COLOUR, LogTail
from evosearch.contract.places import LABELS, PARTS, PATTERN, PLAIN, VALIDATION, Place, label_after
from evosearch.contract.readings import MAX_METRICS, Readings, ReadingsState
from evosearch.contract.records import TAG
from evosearch.contract.series import Collected, Collector, excerpt
from evosearch.contract.steps import EPOCH, NAMED, STEP, Counters, Steps, counters_among, kinds_of

REPORTED = "report()"
"""The name of the series that `report()` gives."""
_LONGEST_LINE, _MOST_ROWS, _MOST_SAMPLES = 16_384, 48, 128
_RECORD, _REPORTED_STANDING = f'{{"{TAG}": ', len(LABELS)
_NO_NUMBERS = str.maketrans("", "", "0123456789.e- ")
_JSON = json.JSONDecoder()
_GOES_ON = re.compile(r"\s*[-+.\d\[]\S*$|\s+[-+.\d\[]")


@dataclass
class ReaderState:
    """What a reader knows between two lines. It is stored while a trainer runs, so add fields only."""

    version: Literal[3]
    """A log whose state has another version, or none as in 0.2.0, is read again from its start."""
    known_start: tuple[float, float] | None = None
    """The first point that the individual's curve had before this reader began."""
    readings: ReadingsState = field(default_factory=ReadingsState)
    collected: Collected = field(default_factory=Collected)
    beside_score: list[str] = field(default_factory=list)
    """The metrics that came with the latest score."""
    standings: dict[str, int] = field(default_factory=dict)
    """Of the source that is read for each needed metric. `report()` outranks every place in the log."""
    reported_at: Counters = field(default_factory=dict)
    """The counters in the records before the first with a score."""
    number: int = 0
    """The running number of the last record."""
    lacks_records: bool = False
    may_lack_start: bool = False
    scored_at: Counters = field(default_factory=dict)
    """The counters on the last line that had the score's name."""
    rank: int | None = None
    """The lowest rank that has printed the score. The others are passed over."""
    section: str = PLAIN
    """The label that a heading gave to the next score."""
    best_comes_next: bool = False
    held: list[str] = field(default_factory=list)
    """The rows of a box so far, or a statement that may go on in the next line."""
    columns: list[str] = field(default_factory=list)


_STATE = TypeAdapter(ReaderState)


class LogReader:
    """Reads a log in pieces of any size, in bounded memory."""

    def __init__(
        self,
        spec: SearchSpec,
        saved: str | None = None,
        stored: Curve | None = None,
        series: str | None = None,
    ) -> None:
        """`saved` is what `save` gave, `stored` the individual's curve, and `series` what the search has
        chosen. Nonsense is a ValueError."""
        start = next(stored.points(), None) if stored else None
        begun = ReadingsState(expected=series or (None if spec.objective.pattern else spec.objective.series))
        self._state = _STATE.validate_json(saved) if saved else ReaderState(3, start, begun)
        self.readings = Readings(spec, self._state.readings, stored)
        self.collector = Collector(self._state.collected, self.readings)
        objective = self._objective = spec.objective
        self._metric, self._needed = objective.metric, spec.needed_metrics
        self._pattern: Any = compile_pattern(objective.pattern) if objective.pattern else None
        texts = (str(value).lower() for parameter in spec.parameters for value in leaves(parameter.values))
        values = frozenset(word for text in texts for word in text.split())
        self._layouts = Layouts(tuple(self._needed), objective.step, values)
        self._samples: dict[str, tuple[str, float, int]] = {}
        """The last line and value of each other name, until the log has shown a score."""
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._unfinished_line = ""
        self._tail = LogTail()

    @property
    def reads_records(self) -> bool:
        """Whether `report()` has given the score, which takes precedence over every other source."""
        return self._metric in self._state.standings

    def feed(self, data: bytes) -> None:
        self._tail.feed(data)
        text = self._unfinished_line + self._decoder.decode(data)
        text, _, rest = text.replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ").rpartition("\n")
        self._unfinished_line = rest[-_LONGEST_LINE:]
        if "\x1b" in text:
            text = COLOUR.sub("", text)
        text = text.replace(_RECORD, f"\n{_RECORD}")  # a record may follow a bar that has no line break
        state, layouts, known = self._state, self._layouts, self._layouts.known.get
        for line, shape in zip(text.split("\n"), text.encode().translate(ZEROS).split(b"\n"), strict=True):
            line = line[-_LONGEST_LINE:]
            if line.startswith(_RECORD):
                self._read_record(line)
            elif line and not line.isspace():
                layout = known(shape) or layouts.of(line)
                if not layout.is_whole or state.held or state.columns:
                    self._join(line, layout)
                elif self._pattern or not layout.is_empty:
                    self._read(line, layout)

    def note_gap(self, message: str | None) -> None:
        """Part of the log is missing here. Without a message, it is only possible that its start is."""
        self._state.held = []
        for series in self.collector.all_series:
            series.waiting = None
        self._state.may_lack_start |= not message
        if message:
            self.readings.note_gap(message)

    def close(self) -> Readings:
        """The log has ended, perhaps without a line break."""
        self.feed(b"\n")
        self._flush()
        self.collector.close()
        state, readings = self._state, self.readings
        if self.reads_records and not state.lacks_records and readings.has_needed_metrics():
            readings.state.gap_at = None  # the running numbers show that no record is missing
        elif (state.may_lack_start or readings.state.gap_at is not None) and not self._is_safe_from_gap():
            readings.note_gap("The start of its log may have been rotated away unread.")
        if self._metric not in self.readings.metrics():
            self.readings.candidates = list(self.collector.candidates()) or self.other_names()
        return self.readings

    def other_names(self) -> list[Candidate]:
        """The metrics of a log that has shown no score."""
        return [
            Candidate.of({"metric": name}, excerpt(line, name), value)
            for name, (line, value, _) in self._samples.items()
            if not kinds_of(name, self._objective.step) and name.lower() not in PARTS
        ]

    def tail(self) -> str:
        return self._tail.text()

    def save(self) -> str:
        """For a reader that goes on after the last line break or carriage return that this one was fed."""
        return json.dumps(asdict(self._state), ensure_ascii=False, separators=(",", ":"))

    def _join(self, line: str, layout: Layout) -> None:
        """Find what one call of `print` said, whether it took several lines or shared one."""
        state = self._state
        held = [self._layouts.of(earlier) for earlier in state.held]
        if held and held[-1].is_open and _continues(state.held[-1], line):
            line = f"{state.held.pop().rstrip()} {line.strip()}"
            layout = self._layouts.of(line)
        elif not layout.row or len(held) >= _MOST_ROWS or any(row.row in (None, layout.row) for row in held):
            self._flush()
        if layout.row or (layout.is_open and not self._pattern):
            state.held.append(line)
        elif layout.columns and not self._pattern:
            state.columns = layout.columns
        elif state.columns and len(cells := cells_in(line)) == len(state.columns) and cells[0][:1].isdigit():
            row = " | ".join(map(": ".join, zip(state.columns, cells, strict=True)))
            self._read(row, self._layouts.of(row))
        else:
            cuts = zip([0, *layout.cuts], [*layout.cuts, None], strict=True)
            for piece in dict.fromkeys(line[start:end] for start, end in cuts):
                self._read(piece, self._layouts.of(piece))

    def _flush(self) -> None:
        rows, self._state.held = [(line, self._layouts.of(line)) for line in self._state.held], []
        # The rows of a box are one record, so a score has the step of its box wherever that stands.
        counters: Counters = {}
        for line, layout in rows:
            counters = self._counters_in(line, layout) | counters
        for line, layout in rows:
            self._read(line, layout, counters)

    def _read(self, line: str, layout: Layout, counters: Counters | None = None) -> None:
        state, readings, steps = self._state, self.readings, self.readings.state.steps
        metrics = {name: float(line[digits]) for name, digits in layout.metrics}
        if counters is None:
            counters = self._counters_in(line, layout) if layout.counters else {}
        if layout.needed:
            self._read_needed(line, layout, metrics)
        if self.reads_records:
            scores, counters = [], {}
        elif self._pattern:
            scores = self._read_pattern(line, metrics, counters)
        else:
            scores = self._scores_in(line, layout, counters)
        if layout.rank and scores and not self._is_lowest_rank(int(line[layout.rank])):
            return
        if counters and not state.best_comes_next:
            epoch = steps.at.get(EPOCH)
            steps.note(counters, bool(scores), layout.is_heading)
            if steps.at.get(EPOCH) != epoch:
                readings.state.has_announced_end = False
                self.collector.end_pass()
        is_read = False
        for place, value in scores:
            together = metrics | {self._metric: value}
            is_read |= self.collector.add(place, line, layout, together, counters, state.best_comes_next)
        if is_read:
            state.beside_score = list(metrics)[:MAX_METRICS]
        else:
            self._read_beside(line, layout, metrics, counters, bool(scores))
        state.best_comes_next = layout.announces == "best"
        if layout.announces == "end":
            readings.state.has_announced_end = True

    def _scores_in(self, line: str, layout: Layout, counters: Counters) -> list[tuple[Place, float]]:
        state, scores = self._state, []
        # A heading does not reach a line with a counter, unless that line repeats the one before the heading.
        if layout.counters and state.section and not line[0].isspace():
            repeats = layout.scores and counters == state.scored_at and not (layout.on_bar or layout.batch)
            state.section = state.section if repeats else PLAIN
        for mention in layout.scores:
            place = mention.place
            place = place.under(state.section) if state.section and not place.label else place
            if mention.digits:
                scores.append((place, mention.value_in(line)))
            else:
                self.readings.note_fault(self._metric, mention.fault)
                if not mention.is_loose:
                    self.collector.add_fault(place, mention.fault)
        if scores:
            state.scored_at = counters
        if scores or layout.section:
            state.section = label_after(state.section, layout.section)
        return scores

    def _counters_in(self, line: str, layout: Layout) -> Counters:
        totals = self.readings.state.steps.totals
        counters = {kind: float(line[digits].replace(",", "")) for kind, digits in layout.counters.items()}
        for kind, digits in layout.totals.items():
            # With `Epoch 0/10` the last may be 9 or 10, and the earlier is the safe guess.
            if (end := float(line[digits].replace(",", ""))) >= counters[kind]:
                totals[kind] = end - (counters[kind] == 0 or totals.get(kind) == end - 1)
        return counters

    def _read_needed(self, line: str, layout: Layout, metrics: dict[str, float]) -> None:
        """A needed metric other than the score is read wherever it stands, unless a better place gives it."""
        state = self._state
        for mention in layout.needed:
            name, place = mention.name, mention.place
            standing = min(LABELS.index(place.label), LABELS.index(PLAIN)) - len(LABELS) * mention.is_loose
            if not mention.digits:
                self.readings.note_fault(name, mention.fault)
            elif standing >= state.standings.get(name, standing):
                state.standings[name], metrics[name] = standing, mention.value_in(line)

    def _read_beside(
        self, line: str, layout: Layout, metrics: dict[str, float], counters: Counters, has_namesake: bool
    ) -> None:
        state = self._state
        if layout.on_bar and not metrics and not has_namesake:
            state.collected.bar_is_new = True
        if has_namesake or self.reads_records:
            # The other metrics of a line about training must not replace those of the evaluation.
            metrics = {name: value for name, value in metrics.items() if name not in state.beside_score}
        if metrics:
            self.readings.add_beside_score(metrics, counters)
        if not self.readings.state.scores_seen:
            others = {name: float(line[digits]) for name, digits in layout.loose} | metrics
            if self._pattern and layout.scores and layout.scores[-1].digits:
                others[self._metric] = layout.scores[-1].value_in(line)
            self._note_samples(line, others)

    def _note_samples(self, line: str, metrics: dict[str, float]) -> None:
        """A place that has printed a name several times does not give way to a single remark."""
        for name, value in metrics.items():
            if name in self._samples or len(self._samples) < _MOST_SAMPLES:
                known, known_value, votes = self._samples.get(name, (line, value, 0))
                words, known_words = (
                    text.partition(name)[0].translate(_NO_NUMBERS) for text in (line, known)
                )
                if words == known_words:
                    self._samples[name] = line, value, min(votes + 1, 3)
                else:
                    self._samples[name] = (known, known_value, votes - 1) if votes > 1 else (line, value, 1)

    def _read_record(self, line: str) -> None:
        state, readings = self._state, self.readings
        if state.held:
            self._flush()
        try:
            record = _JSON.raw_decode(line)[0]
            number = int(record.pop(TAG))
        except (ValueError, TypeError, OverflowError, RecursionError):
            return
        state.lacks_records, state.number = state.lacks_records or number > state.number + 1, number
        metrics = readings.numbers_of(record)
        if not self.reads_records:
            state.reported_at |= counters_among(metrics, self._objective.step)
            self._note_samples(line, metrics)
            if self._metric in metrics:
                # What was printed so far has no say, not even in the step.
                self.collector.forget()
                readings.state.steps = Steps(dict(state.reported_at), chosen=readings.state.steps.chosen)
                readings.state.series = REPORTED
                if (chosen := readings.state.expected) not in (None, REPORTED, self._objective.series):
                    readings.state.doubt = f"The search reads the series `{chosen}`, but it called report()."
        state.standings |= {name: _REPORTED_STANDING for name in self._needed if name in metrics}
        if self._metric in metrics:
            state.beside_score = list(metrics)[:MAX_METRICS]
        readings.add(metrics)

    def _read_pattern(
        self, line: str, metrics: dict[str, float], counters: Counters
    ) -> list[tuple[Place, float]]:
        scores, step = [], self._objective.step or (STEP if STEP in self._pattern.groupindex else EPOCH)
        for name, caught in dict(_caught(self._pattern, line, self._objective)).items():
            # The mean of a list, such as that of the folds, is the mean of its items.
            is_averaged = name == self._metric and self._objective.aggregate == "Mean"
            try:
                number = statistics.fmean(map(_number, caught.split() if is_averaged else [caught]))
            except ValueError:
                fault = f"objective.pattern caught `{caught[:80]}`, which is no number."
                self.readings.note_fault(name, fault)
                continue
            metrics[name[:63]] = number
            if math.isfinite(number) and name in (step, STEP, EPOCH):
                counters[NAMED if name == step else name] = number
            if name == self._metric:
                scores = [(PATTERN, metrics.pop(name))]
        return scores

    def _is_lowest_rank(self, rank: int) -> bool:
        state = self._state
        if state.rank is not None and rank < state.rank:
            self.collector.forget()
        state.rank = rank if state.rank is None else min(rank, state.rank)
        return rank == state.rank

    def _is_safe_from_gap(self) -> bool:
        """Whether the missing part can hold no better series, nor earlier scores that count."""
        lead, curve, steps = self.collector.lead, self.readings.curve, self.readings.state.steps
        label = lead.place.label if lead else None
        is_declared = self.reads_records or self._pattern or self.readings.state.expected
        if self.readings.state.gap_at is not None:
            return bool(is_declared) or label == VALIDATION
        has_start = steps.chosen in steps.at and len(curve) > 1 and 2 * curve.steps[0] <= curve.steps[1]
        if (has_start or next(curve.points(), ()) == self._state.known_start) and not self.reads_records:
            return True
        is_the_score = is_declared or label in (PLAIN, VALIDATION)
        return bool(is_the_score and curve) and self._objective.aggregate == "Last"


def _number(text: str) -> float:
    return float(text.strip().rstrip(",;:%|)]}'\"").removesuffix(".").lstrip("([{'\""))


def _continues(start: str, line: str) -> bool:
    if "{" in start:
        return line.startswith((" ", "\t", "}", '"', "'"))
    return bool(_GOES_ON.match(line)) if start.endswith(":") else line.startswith(" " * 8)


def _caught(pattern: Any, line: str, objective: Objective) -> Iterator[tuple[str, str]]:
    """The metrics that `objective.pattern` finds in a line, as text."""
    for match in pattern.finditer(line):
        named = match.groupdict()
        yield from ((name, caught) for name, caught in named.items() if caught is not None)
        if objective.metric in named:
            continue
        # Of alternatives, only the groups that took part count.
        named_places, counters = pattern.groupindex.values(), (objective.step, STEP, EPOCH)
        taken = [g for at, g in enumerate(match.groups(), 1) if g is not None and at not in named_places]
        taken = taken or [g for name, g in named.items() if g and name not in counters][:1]
        if len(taken) == 1 or (taken and re.fullmatch(rf"\s*{NUMBER}\W*", taken[0])):
            yield objective.metric, taken[0]
        elif taken:
            yield taken[0].strip(), taken[1]
