"""A trainer's output, turned into readings.

`lines` finds the numbers in a line, and `series` says which place's values are the score. This module joins
lines into statements, collects the series, and passes the values of the one that leads on to `Readings`.
"""

import codecs
import json
import math
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from evosearch.api.curve import Curve
from evosearch.api.objective import Candidate, Objective, compile_pattern
from evosearch.api.parameters import leaves
from evosearch.api.spec import SearchSpec
from evosearch.contract.lines import NUMBER, ZEROS, Layout, Layouts, Pass, cells_in
from evosearch.contract.log_tail import COLOUR, LogTail
from evosearch.contract.readings import MAX_METRICS, TAG, Readings, ReadingsState
from evosearch.contract.series import (
    FOLD,
    LABELS,
    PATTERN,
    PLAIN,
    REPORTED,
    TEST,
    THEN,
    VALIDATION,
    Place,
    Series,
    Sighting,
    Verdict,
    contenders,
    verdict_on,
)
from evosearch.contract.steps import EPOCH, NAMED, STEP, Counters, Steps, counters_among, kinds_of

_LONGEST_LINE, _LONGEST_SAMPLE, _MOST_SERIES, _MOST_ROWS, _LONGEST_ROW = 16_384, 160, 10, 48, 120
_JSON = json.JSONDecoder()
_GOES_ON = re.compile(r"\s*[-+.\d\[]\S*$|\s+[-+.\d\[]")


@dataclass
class ReaderState:
    """What a reader knows between two lines. It is stored while a trainer runs, so add fields only."""

    version: Literal[2]
    """The state of 0.2.0 has none. It knows no series, so such a log is read again from its start."""
    known_start: tuple[float, float] | None = None
    """The first point that the individual's curve had before this reader began."""
    readings: ReadingsState = field(default_factory=ReadingsState)
    series: dict[str, Series] = field(default_factory=dict)
    lead: str | None = None
    """The series whose values go into the readings."""
    missed: bool = False
    """Whether that series had values before it took the lead, which the readings lack."""
    values_seen: int = 0
    running: Sighting | None = None
    """A value of the lead that counts unless another of the same pass replaces it."""
    bar_is_new: bool = False
    """Whether a bar without values was drawn since the score was last shown, as for a validation."""
    beside_score: list[str] = field(default_factory=list)
    standings: dict[str, int] = field(default_factory=dict)
    """Of the values that are read, for the needed metrics other than the score."""
    reported: list[str] = field(default_factory=list)
    """The needed metrics that `report()` has given. Their printed values are not read."""
    reported_at: Counters = field(default_factory=dict)
    """The counters in the records before the first with a score."""
    number: int = 0
    """The running number of the last record."""
    gap: Literal["", "possible", "certain"] = ""
    totals: Counters = field(default_factory=dict)
    """Where each counter will end."""
    from_zero: list[str] = field(default_factory=list)
    rank: int | None = None
    section: str = PLAIN
    announced: str = ""
    unfinished: str = ""
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)


_STATE = TypeAdapter(ReaderState)


class LogReader:
    """Reads a log in pieces of any size, in bounded memory."""

    def __init__(self, spec: SearchSpec, saved: str | None = None, stored: Curve | None = None) -> None:
        """`saved` is what `save` gave, and `stored` the individual's curve. Nonsense is a ValueError."""
        start = next(stored.points(), None) if stored else None
        self._state = _STATE.validate_json(saved) if saved else ReaderState(2, start)
        self.readings = Readings(spec, self._state.readings, stored)
        objective = self._objective = spec.objective
        self._metric, self._needed, self._steps = (
            objective.metric,
            spec.needed_metrics,
            self.readings.state.steps,
        )
        self._pattern: Any = compile_pattern(objective.pattern) if objective.pattern else None
        self._expected = objective.series
        words = (str(value).lower() for parameter in spec.parameters for value in leaves(parameter.values))
        values = frozenset(word for value in words for word in (value, *value.split()))
        self._layouts = Layouts(tuple(self._needed), objective.step, values)
        self._samples: dict[str, tuple[str, float]] = {}
        """For each name in a log that has shown no score, its last line."""
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._unfinished_line, self._has_ended = "", False
        self._tail = LogTail()

    @property
    def reads_records(self) -> bool:
        """Whether `report()` has given the score, which takes precedence over every other source."""
        return self._state.lead == REPORTED.full

    def expect(self, series: str | None) -> None:
        """Read the series that the search has chosen, if it has. It may choose while this trainer runs."""
        if series and not self._expected and not self.reads_records:
            self._expected = series
            self._choose()

    def feed(self, data: bytes) -> None:
        self._tail.feed(data)
        text, _, rest = (
            (self._unfinished_line + self._decoder.decode(data)).replace("\r", "\n").rpartition("\n")
        )
        self._unfinished_line = rest[-_LONGEST_LINE:]
        if "\x1b" in text:
            text = COLOUR.sub("", text)
        state, layouts, known = self._state, self._layouts, self._layouts.by_shape.get
        for line, shape in zip(text.split("\n"), text.encode().translate(ZEROS).split(b"\n"), strict=True):
            if not line:
                continue
            layout = known(shape) or layouts.of(line := line[-_LONGEST_LINE:], shape)
            if layout.is_whole and not (state.unfinished or state.rows or state.columns):
                self._read(line, layout)
            else:
                self._join(line, layout)

    def note_gap(self, message: str | None) -> None:
        """Part of the log is missing here. Without a message, it is only possible that its start is."""
        state = self._state
        state.unfinished, state.rows, state.running = "", [], None
        state.gap = "certain" if message else state.gap or "possible"
        if message:
            self.readings.note_gap(message)

    def close(self) -> Readings:
        """The log has ended, perhaps without a line break."""
        self.feed(b"\n")
        self._flush()
        self._has_ended = True
        if not self.reads_records:
            self._choose()
        self._end_pass()
        self.readings.close()
        self._conclude()
        return self.readings

    def tail(self) -> str:
        return self._tail.text()

    def save(self) -> str:
        """For a reader that goes on after the last line break or carriage return that this one was fed."""
        return json.dumps(asdict(self._state), ensure_ascii=False, separators=(",", ":"))

    # From lines to statements: what one call of `print` said, whether it took several lines or shared one.

    def _join(self, line: str, layout: Layout) -> None:
        state = self._state
        if line.isspace():
            return
        if state.unfinished and layout.record is None and _continues(state.unfinished, line):
            line, state.unfinished = f"{state.unfinished} {line.strip()}", ""
            layout = self._layouts.of(line)
        is_row = layout.row and not layout.is_open and len(line) <= _LONGEST_ROW
        if state.unfinished or not is_row or len(state.rows) >= _MOST_ROWS or self._has_row(layout.row):
            self._flush()
        if layout.record is not None:
            self._read_record(line[layout.record :])
        elif layout.is_open and not self._pattern:
            state.unfinished = line.rstrip()
        elif is_row:
            state.rows.append(line)
        elif layout.columns and not self._pattern:
            state.columns = layout.columns
        elif state.columns and len(cells := cells_in(line)) == len(state.columns) and cells[0][:1].isdigit():
            row = " | ".join(map(" ".join, zip(state.columns, cells, strict=True)))
            self._read(row, self._layouts.of(row))
        else:
            cuts = zip([0, *layout.cuts], [*layout.cuts, None], strict=True)
            for piece in dict.fromkeys(line[start:end] for start, end in cuts):
                self._read(piece, self._layouts.of(piece))

    def _has_row(self, name: str | None) -> bool:
        return any(self._layouts.of(row).row == name for row in self._state.rows)

    def _flush(self) -> None:
        state = self._state
        lines, state.unfinished, state.rows = [*state.rows, *filter(None, [state.unfinished])], "", []
        layouts = [self._layouts.of(line) for line in lines]
        # The rows of a box are one record, so a score has the step of its box wherever that stands.
        counters: Counters = {}
        for line, layout in zip(lines, layouts, strict=True):
            counters = self._counters_in(line, layout) | counters
        for line, layout in zip(lines, layouts, strict=True):
            self._read(line, layout, counters)

    # From statements to series.

    def _read(self, line: str, layout: Layout, counters: Counters | None = None) -> None:
        state, steps = self._state, self._steps
        metrics = {name: float(line[digits]) for name, digits in layout.metrics}
        if counters is None:
            counters = self._counters_in(line, layout) if layout.counters else {}
        if layout.section or (layout.counters and not line[0].isspace()):
            state.section = layout.section
        scores: list[tuple[Place, float]] = []
        if layout.needed:
            self._read_needed(line, layout, metrics)
        if state.lead == REPORTED.full:
            counters = {}
        elif self._pattern:
            scores = self._read_pattern(line, layout, metrics, counters)
        else:
            for _, place, digits, divisor, fault in layout.scores:
                if state.section and place.takes_heading:
                    place = place.under(state.section)
                if digits is None:
                    self._note_fault(place, fault)
                else:
                    value = float(line[digits])
                    scores.append((place, value / (float(line[divisor]) or math.nan) if divisor else value))
        if scores:
            state.section = PLAIN
        if layout.rank and scores and not self._is_lowest_rank(int(line[layout.rank])):
            return
        if counters and state.announced != "best":
            epoch = steps.at.get(EPOCH)
            steps.note(counters, bool(scores), layout.is_heading)
            if steps.at.get(EPOCH) != epoch:
                self.readings.state.has_announced_end = False
                if state.running:
                    self._end_pass()
        is_read = False
        for place, value in scores:
            is_read |= self._note_value(place, value, line, layout.within, metrics, counters)
        if not is_read:
            self._read_beside(line, layout, metrics, counters, bool(scores))
        state.announced = layout.announces
        if layout.announces == "end":
            self.readings.state.has_announced_end = True

    def _counters_in(self, line: str, layout: Layout) -> Counters:
        state, counters = self._state, {}
        for kind, digits, total in layout.counters:
            value = counters[kind] = float(line[digits].replace(",", ""))
            if total:
                if value == 0 and kind not in state.from_zero:
                    state.from_zero.append(kind)
                # With `Epoch 0/10` the last may be 9 or 10, and the earlier is the safe guess.
                if (end := float(line[total].replace(",", ""))) >= value:
                    state.totals[kind] = end - (kind in state.from_zero)
        return counters

    def _read_needed(self, line: str, layout: Layout, metrics: dict[str, float]) -> None:
        """A needed metric other than the score is read wherever it stands, unless a better place gives it."""
        state = self._state
        for name, place, digits, divisor, fault in layout.needed:
            standing = min(LABELS.index(place.label), LABELS.index(PLAIN)) - len(LABELS) * place.is_loose
            if digits is None:
                self.readings.note_fault(name, fault)
            elif name not in state.reported and standing >= state.standings.get(name, standing):
                state.standings[name] = standing
                metrics[name] = float(line[digits]) / ((float(line[divisor]) or math.nan) if divisor else 1)

    def _read_beside(
        self, line: str, layout: Layout, metrics: dict[str, float], counters: Counters, has_namesake: bool
    ) -> None:
        state = self._state
        if layout.within and not metrics and not has_namesake:
            state.bar_is_new = True
        if has_namesake or state.reported:
            # The other metrics of a line about training must not replace those of the evaluation.
            metrics = {name: value for name, value in metrics.items() if name not in state.beside_score}
        if metrics:
            self.readings.add_beside_score(metrics, counters)
        if not state.series:
            for name, digits in layout.metrics + layout.loose:
                self._note_sample(name, line, float(line[digits]))

    def _note_sample(self, name: str, line: str, value: float) -> None:
        if name in self._samples or len(self._samples) < 4 * MAX_METRICS:
            self._samples[name] = line, value

    def _read_record(self, line: str) -> None:
        state, readings = self._state, self.readings
        try:
            record = _JSON.raw_decode(line)[0]
            number = int(record.pop(TAG))
        except (ValueError, TypeError, OverflowError, RecursionError):
            return
        if state.gap and number == state.number + 1:
            state.gap, readings.state.gap_at = "", None
        elif state.gap == "possible":
            self.note_gap("The start of its log was rotated away unread.")
        state.number = number
        metrics = readings.numbers_of(record)
        state.reported += [name for name in self._needed if name in metrics and name not in state.reported]
        if state.lead != REPORTED.full:
            state.reported_at |= counters_among(metrics, self._objective.step)
            for name, value in metrics.items():
                self._note_sample(name, line, value)
            if self._metric in metrics:
                # What was printed so far has no say, not even in the step.
                readings.withdraw()
                state.series = {REPORTED.full: Series(REPORTED, PLAIN, 0, sample=line[:_LONGEST_SAMPLE])}
                state.lead, state.running, state.missed, readings.state.doubt = (
                    REPORTED.full,
                    None,
                    False,
                    None,
                )
                self._steps = readings.state.steps = Steps(dict(state.reported_at), chosen=self._steps.chosen)
        if self._metric in metrics:
            state.beside_score = list(metrics)[:MAX_METRICS]
        readings.add(metrics)

    def _read_pattern(
        self, line: str, layout: Layout, metrics: dict[str, float], counters: Counters
    ) -> list[tuple[Place, float]]:
        score = None
        for name, caught in dict(_caught(self._pattern, line, self._objective)).items():
            try:
                number = float(caught.strip().rstrip(",;:%|)]}'\"").removesuffix(".").lstrip("([{'\""))
            except ValueError:
                self.readings.note_fault(
                    name, f"objective.pattern caught `{caught[:80]}`, which is not a number."
                )
                continue
            if name == self._metric:
                score = number
                continue
            metrics[name[:63]] = number
            if math.isfinite(number) and name in (self._objective.step, STEP, EPOCH):
                is_step = name == (
                    self._objective.step or (STEP if STEP in self._pattern.groupindex else EPOCH)
                )
                counters[NAMED if is_step else name] = number
        return [] if score is None else [(PATTERN, score)]

    def _is_lowest_rank(self, rank: int) -> bool:
        state = self._state
        if state.rank is not None and rank < state.rank:
            state.series, state.lead, state.running = {}, None, None
            self.readings.withdraw()
        state.rank = rank if state.rank is None else min(rank, state.rank)
        return rank == state.rank

    def _note_fault(self, place: Place, fault: str) -> None:
        self.readings.note_fault(self._metric, fault)
        if series := self._state.series.get(place.full):
            series.fault = fault

    def _note_value(
        self,
        place: Place,
        value: float,
        line: str,
        within: Pass | None,
        metrics: dict[str, float],
        counters: Counters,
    ) -> bool:
        """Add a value to its series, and to the readings if that series leads. Returns whether it does."""
        state, at = self._state, self._steps.at
        series = state.series.get(place.full) or self._new_series(place, value)
        is_final = is_further = True
        if within:
            is_stale = within.keeps_values and repr(value) == repr(series.last) and series.count
            is_armed, state.bar_is_new = state.bar_is_new, False
            if is_stale and not is_armed:
                return False
            is_final, is_further = self._follow_pass(series, line, within, bool(is_stale))
        state.values_seen = series.ended = state.values_seen + 1
        series.sample = line[-_LONGEST_SAMPLE:]
        if series.is_echo or series.count < 2 or not series.low < series.high:
            self._note_early_value(series, value, is_further, metrics, counters)
        else:
            _extend(series, value, is_further)
        if FOLD in at and at[FOLD] != series.fold:
            series.has_folds, series.fold = series.fold is not None, at[FOLD]
        if state.lead != place.full:
            return False
        if state.running and is_further:
            self._end_pass()
        metrics = {**metrics, self._metric: value}
        state.running, state.beside_score = None, list(metrics)[:MAX_METRICS]
        if state.announced == "best" and series.count > 1:
            self.readings.add_final(metrics)
        elif is_final:
            self._evaluate(metrics, counters, at)
        else:
            state.running = Sighting(self._few(metrics), list(counters), dict(at))
        return True

    def _new_series(self, place: Place, value: float) -> Series:
        state = self._state
        series = Series(place, place.label, state.values_seen + 1)
        before = max(state.series.values(), key=lambda other: other.ended, default=None)
        # The line that sums up an evaluation's running values often has no label, as in `* Acc@1 71.5`.
        if before and before.place.is_running and before.label in (VALIDATION, TEST) and not place.is_running:
            is_bare = place.full == f"^{self._metric}"
            if place.label == PLAIN and (is_bare or math.isclose(value, before.last, rel_tol=0.05)):
                series.label = before.label
        if len(state.series) >= _MOST_SERIES:
            spare = (key for key in state.series if key != state.lead)
            del state.series[
                min(spare, key=lambda key: (state.series[key].standing, state.series[key].count))
            ]
        state.series[place.full] = series
        return series

    def _follow_pass(self, series: Series, line: str, within: Pass, is_stale: bool) -> tuple[bool, bool]:
        """Whether a running value is the last of its pass, and whether it begins another pass."""
        epoch, done = self._steps.at.get(EPOCH, -1), line[within.done] if within.done else ""
        if within.keeps_values and not self._steps.at:
            return True, True
        is_full = within.total is not None and done == line[within.total] and not is_stale
        before, series.progress = series.progress, [epoch, float(done) if done.isdigit() else math.inf]
        has_restarted = (
            not within.keeps_values
            and done.isdigit()
            and before
            and series.progress[1] < before[1] < math.inf
        )
        return is_full, not before or before[0] != epoch or bool(has_restarted)

    def _note_early_value(
        self, series: Series, value: float, is_further: bool, metrics: dict[str, float], counters: Counters
    ) -> None:
        """One that may change which series leads."""
        state, at, first = self._state, self._steps.at, series.first
        was = (series.standing, series.is_echo, min(series.count, 2))
        if series.is_echo:
            series.is_echo = any(
                other.repeats(value) for other in state.series.values() if other is not series
            )
        _extend(series, value, is_further)
        if series.count == 1:
            series.first = Sighting(self._few({**metrics, self._metric: value}), list(counters), dict(at))
        elif first:
            series.first, series.is_stepped = None, first.at != at
        if was != (series.standing, series.is_echo, min(series.count, 2)):
            self._choose(series, first if series.count == 2 else None)

    def _few(self, metrics: dict[str, float]) -> dict[str, float]:
        """As many as are worth storing."""
        return {name: v for n, (name, v) in enumerate(metrics.items()) if n < 8 or name in self._needed}

    def _end_pass(self) -> None:
        if running := self._state.running:
            self._state.running = None
            self._evaluate(running.metrics, running.own, running.at)

    def _evaluate(self, metrics: dict[str, float], own: Any, at: Counters) -> None:
        self.readings.add_evaluation(metrics, own, at)
        if self._state.totals:
            kind = self._steps.chosen
            self.readings.state.last_step = (
                None if kind in self._steps.carried else self._state.totals.get(kind or "")
            )

    # From series to the score.

    def _eligible(self) -> list[Series]:
        all_series = list(self._state.series.values())
        if not self._expected or self._pattern:
            return all_series
        return [series for series in all_series if series.answers_to(self._expected.partition(THEN)[0])]

    def _choose(self, current: Series | None = None, first: Sighting | None = None) -> None:
        """Let the likeliest series lead. `current` has a value on its way, and `first` came before that."""
        state, readings = self._state, self.readings
        left = contenders(self._eligible())
        readings.state.doubt = self._question() if len(left) > 1 else None
        lead = state.series.get(state.lead or "")
        if any(series is lead for series in left) and lead and (lead.count > 1 or lead is left[-1]):
            return
        if state.lead:
            readings.withdraw()
        # A first value of training, or a baseline, stays off the curve, since a better series may follow.
        is_weak = left and left[-1].standing < LABELS.index(PLAIN) and left[-1].count < 2
        lead = left[-1] if left and (not is_weak or self._expected or self._has_ended) else None
        state.lead, state.running = lead.place.full if lead else None, None
        if lead:
            earlier = first if lead is current else lead.first
            state.missed = lead.count > (lead is current) + bool(earlier)
            if earlier:
                self._evaluate(earlier.metrics, earlier.own, earlier.at)

    def _conclude(self) -> None:
        state, readings, objective = self._state, self.readings, self._objective
        all_series, lead = list(state.series.values()), state.series.get(state.lead or "")
        is_declared = state.lead in (REPORTED.full, PATTERN.full)
        verdict = self._verdict(lead, all_series) if lead and not is_declared else Verdict()
        if self._expected == REPORTED.full != state.lead and not objective.series:
            verdict = Verdict(is_certain=False)
        if all_series and (
            not lead or not verdict.is_certain or (state.missed and objective.aggregate != "Last")
        ):
            readings.state.doubt = self._question()
        elif lead and lead.fault:
            readings.state.doubt = lead.fault
        elif lead:
            closing = [verdict.closing] if verdict.closing and verdict.is_required else []
            name = THEN.join(series.name_among(all_series) for series in [lead, *closing])
            readings.state.series = None if self._pattern and state.lead != REPORTED.full else name
            if verdict.closing:
                if lead.has_folds:
                    readings.state.best = {}
                readings.add_final({self._metric: verdict.closing.last})
        if state.gap and not self._is_safe_from_gap(lead, is_declared):
            readings.note_gap("The start of its log may have been rotated away unread.")
        if not readings.has_needed_metrics():
            readings.candidates = list(self._candidates())

    def _verdict(self, lead: Series, all_series: list[Series]) -> Verdict:
        objective, curve = self._objective, self.readings.curve.scores
        if self._expected:
            is_alone = len(contenders(self._eligible())) == 1
            if name := self._expected.partition(THEN)[2]:
                closing = [series for series in all_series if series.answers_to(name)]
                return Verdict(closing[0] if closing else None, True, is_alone and len(closing) == 1)
            found = verdict_on(lead, all_series, curve, objective.gain(1))
            is_summary = not (objective.series or found.is_required)
            return Verdict(found.closing if is_summary else None, is_certain=is_alone)
        if objective.aggregate == "Mean":
            return Verdict(is_certain=len(contenders(all_series)) == 1)
        return verdict_on(lead, all_series, curve, objective.gain(1))

    def _is_safe_from_gap(self, lead: Series | None, is_declared: bool) -> bool:
        """Whether the missing part can hold no better series, nor earlier scores that count."""
        state, steps = self._state, self.readings.curve.steps
        if not lead:
            return False
        is_settled = is_declared or bool(self._expected) or lead.label == VALIDATION
        if state.gap == "certain":
            return is_settled
        has_start = self._steps.chosen in self._steps.at and len(steps) > 1 and 2 * steps[0] <= steps[1]
        has_start |= next(self.readings.curve.points(), ()) == state.known_start
        return has_start or (self._objective.aggregate == "Last" and (is_settled or lead.label == PLAIN))

    def _question(self) -> str:
        names = ", ".join(f"`{c.setting.get('series')}`" for c in self._candidates() if "series" in c.setting)
        if self._expected and not any(s.answers_to(self._expected) for s in self._state.series.values()):
            return f"The search reads the series `{self._expected}`, and this log has only {names}."
        return f"It is not certain which series of its log is the score: {names}."

    def _candidates(self) -> Iterator[Candidate]:
        all_series, lead = list(self._state.series.values()), self._state.series.get(self._state.lead or "")
        for series in sorted(all_series, key=lambda series: -series.standing):
            is_closing = lead and lead.count > 1 and series.closes(lead)
            names = [
                each.name_among(all_series) for each in ([lead] if lead and is_closing else []) + [series]
            ]
            setting = {"series": THEN.join(names)}
            yield Candidate.of(setting, series.sample, series.last)
            if series.has_folds and not series.is_stepped:
                yield Candidate.of(
                    setting | {"aggregate": "Mean"}, series.sample, series.total / series.count
                )
        for name, (line, value) in self._samples.items() if not all_series else ():
            if not kinds_of(name, self._objective.step) and name != FOLD:
                yield Candidate.of({"metric": name}, line[-_LONGEST_SAMPLE:], value)


def _extend(series: Series, value: float, is_further: bool) -> None:
    series.total += value if is_further else value - series.last
    series.count += is_further
    series.last, series.fault = value, ""
    if value < series.low:
        series.low = value
    if value > series.high:
        series.high = value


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
        named_places = pattern.groupindex.values()
        taken = [g for at, g in enumerate(match.groups(), 1) if g is not None and at not in named_places]
        taken = (
            taken or [g for name, g in named.items() if g and name not in (objective.step, STEP, EPOCH)][:1]
        )
        if len(taken) == 1 or (taken and re.fullmatch(rf"\s*{NUMBER}\W*", taken[0])):
            yield objective.metric, taken[0]
        elif taken:
            yield taken[0].strip(), taken[1]


@dataclass(frozen=True)
class Listed:
    """One series of a finished log."""

    metric: str
    setting: dict[str, str]
    """The fields of `objective` that name it exactly."""
    label: str
    is_reported: bool
    is_chosen: bool
    """Whether a search that names only the metric reads it without asking."""
    sample: str
    last: float
    curve: Curve


def series_in(log: bytes) -> list[Listed]:
    """Every series of every name in a log."""

    def read(**objective: str) -> LogReader:
        spec = SearchSpec.model_construct(objective=Objective.model_validate(objective), parameters=[])  # type: ignore[call-arg]
        reader = LogReader(spec)
        reader.feed(log)
        reader.close()
        return reader

    listed = []
    for metric in [each.setting["metric"] for each in read(metric="\0")._candidates()]:
        unnamed = read(metric=metric)
        is_reported = unnamed._state.lead == REPORTED.full
        for setting in (
            [{}] if is_reported else [c.setting for c in unnamed._candidates() if len(c.setting) == 1]
        ):
            reader = read(metric=metric, **setting) if setting else unnamed
            name, all_series = setting.get("series", REPORTED.full), reader._state.series.values()
            series = next(s for s in all_series if s.answers_to(name.rpartition(THEN)[2]))
            if (last := reader.readings.metrics().get(metric)) is not None:
                label, is_chosen = LABELS[series.standing], name == unnamed.readings.state.series
                setting = {"metric": metric} | setting
                listed.append(
                    Listed(
                        metric,
                        setting,
                        label,
                        is_reported,
                        is_chosen,
                        series.sample,
                        last,
                        reader.readings.curve,
                    )
                )
    return listed
