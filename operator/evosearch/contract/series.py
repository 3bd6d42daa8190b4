"""A log's series of one name, and which of them is the score.

A series is the values that one place in a trainer prints. The likeliest so far leads, and its values go into
the readings. When the log ends, the choice is checked against all the other series. Where it is not certain
the log has no score, and the search asks.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evosearch.api.objective import Candidate
from evosearch.contract.lines import Pass
from evosearch.contract.places import (
    BEST,
    FOLD,
    LABELS,
    PART,
    PATTERN,
    PLAIN,
    REFERENCE,
    TEST,
    VALIDATION,
    Place,
)
from evosearch.contract.readings import Readings
from evosearch.contract.steps import EPOCH, SPELLINGS, Counters

THEN = " > "
"""Joins the names of a curve and of the closing value that is its score."""
_MOST_SERIES, _METRICS_STORED, _LONGEST_SAMPLE = 10, 8, 160
_MEAN = {"mean", "average", "avg", "averaged", "cv", "oof", "overall"}
_NO_PARTS = {FOLD: 0, PART: 0}
_UNLABELLED = LABELS.index(PLAIN)


def excerpt(line: str, name: str) -> str:
    """The line or, of a long one, the part around the name."""
    if len(line) <= _LONGEST_SAMPLE:
        return line
    return line[max(line.find(name) - _LONGEST_SAMPLE // 2, 0) :][:_LONGEST_SAMPLE]


def are_alike(one: float, other: float) -> bool:
    """Whether they are one number, which may have been printed with different numbers of digits."""
    fewest = 1 if abs(one) >= 10 else 2
    is_rounded = any(round(one, n) == other or round(other, n) == one for n in range(fewest, 8))
    return is_rounded or math.isclose(one, other, rel_tol=1e-6)


@dataclass
class Sighting:
    """An evaluation that is kept for later."""

    metrics: dict[str, float]
    own: list[str]
    at: Counters


@dataclass
class Series:
    place: Place
    label: str
    began: int
    """How many values of any series came before its first."""
    ended: int = 0
    count: int = 0
    """Its evaluations. The running values of one pass count as one."""
    last: float = math.nan
    low: float = math.inf
    high: float = -math.inf
    total: float = 0
    sample: str = ""
    first: Sighting | None = None
    """Kept in case it turns out to be the score, until it has a second."""
    is_echo: bool = True
    """Whether each of its values only repeated one of another series."""
    is_stepped: bool = False
    """Whether a counter moved between its first two values."""
    fold: float | None = None
    has_folds: bool = False
    """Whether its values are of several parts of the data, such as folds or classes."""
    fault: str = ""
    """Set if the last thing that it printed was no number."""
    progress: tuple[float | None, float] | None = None
    """Of a running series: the epoch and the batch of its last value."""

    @property
    def standing(self) -> int:
        is_fixed = self.place.is_reference and not self.low < self.high
        return LABELS.index(REFERENCE if is_fixed else self.label)

    @property
    def mean(self) -> float:
        return self.total / self.count

    def answers_to(self, name: str) -> bool:
        return name in (self.place.short, self.place.full)

    def closes(self, curve: "Series") -> bool:
        """Whether it is a single value that comes after the last of that series."""
        return self.count == 1 and self.began > curve.ended

    def repeats(self, value: float) -> bool:
        return any(are_alike(value, known) for known in (self.last, self.low, self.high))

    def add(self, value: float, is_further: bool) -> None:
        """Unless it `is_further`, the value replaces the last one, which was a running value."""
        self.total += value if is_further else value - self.last
        self.count += is_further
        self.last, self.fault = value, ""
        if value < self.low:
            self.low = value
        if value > self.high:
            self.high = value

    def follow(self, within: Pass, line: str, epoch: float | None) -> bool:
        """Note where a running value stands. Returns whether it begins another pass."""
        done = within.done_in(line)
        before, self.progress = self.progress, (epoch, done)
        return not before or before[0] != epoch or (not within.keeps_values and done < before[1] < math.inf)

    def name_among(self, all_series: Sequence["Series"]) -> str:
        is_shared = any(other is not self and other.place.short == self.place.short for other in all_series)
        return self.place.full if is_shared else self.place.short


def contenders(all_series: Sequence[Series]) -> list[Series]:
    """The series that could be the curve. Each rule leaves some out, unless it would leave none."""
    left = list(all_series)

    def leave_out(is_out: Callable[[Series], bool]) -> None:
        left[:] = [series for series in left if not is_out(series)] or left

    foremost = max((series.standing for series in left), default=0)
    leave_out(lambda series: series.standing < foremost)
    curves = [series for series in left if series.count > 1]
    leave_out(lambda series: any(series.closes(curve) for curve in curves))
    leave_out(lambda series: series.place.is_running)
    leave_out(lambda series: series.is_echo)
    # What comes once before training is a setting, or the score of a checkpoint.
    leave_out(
        lambda series: series.count == 1 and any(c.is_stepped and series.ended < c.began for c in curves)
    )
    return left


class Verdict(NamedTuple):
    closing: Series | None = None
    """The single value after the curve that is the score, if one is."""
    is_required: bool = False
    """Whether every individual must print that value, since it is none of the curve's."""
    is_certain: bool = True


def verdict_on(lead: Series, all_series: Sequence[Series], curve: Sequence[float], sign: float) -> Verdict:
    """What the rest of a finished log says of the series that was read. `sign` is 1 if higher is better."""
    others = [series for series in all_series if series is not lead]
    closing = [
        s for s in others if s.closes(lead) and s.standing > 0 and s.label in (lead.label, PLAIN, BEST)
    ]
    labelled = [series for series in closing if _MEAN.intersection(series.place.words)]
    computed = [series for series in closing if are_alike(series.last, lead.mean)]
    if means := (labelled or computed) if lead.has_folds else [s for s in labelled if s in computed]:
        return Verdict(means[0], True, len(means) == 1)
    is_unclear = lead.has_folds or lead.standing == 0 or len(contenders(all_series)) > 1
    if is_unclear or (lead.count == 1 and not _stands_alone(lead, others)):
        return Verdict(is_certain=False)
    curves = [series for series in others if series.count > 1 and series.label != BEST and not series.is_echo]
    finals, summary = [], None
    for series in closing:
        may_be_of_another = bool(curves) and series.label != lead.label
        is_on_curve = "best" in series.place.words and any(are_alike(series.last, score) for score in curve)
        if "final" in series.place.words and series.label != BEST and not may_be_of_another:
            finals.append(series)
        elif is_on_curve or are_alike(series.last, lead.high if sign > 0 else lead.low):
            summary = series
        elif not any(other.repeats(series.last) for other in [lead, *curves]):
            return Verdict(is_certain=False)
    return Verdict(finals[0], True, len(finals) == 1) if finals else Verdict(summary)


def _stands_alone(single: Series, others: Sequence[Series]) -> bool:
    """Whether a value that was printed once outranks the other series beyond doubt."""
    for other in others:
        is_unlabelled_curve = other.standing == _UNLABELLED and other.count > 1 and not other.is_echo
        if is_unlabelled_curve and not other.place.is_running and not single.is_echo:
            if single.ended < other.began or single.label != VALIDATION:
                return False
        elif other.standing == 0 and single.label == PLAIN and set(single.place.words) - {"final"}:
            return False  # as with `source accuracy` and `target accuracy`
    return True


@dataclass
class Collected:
    """What a `Collector` knows."""

    series: dict[str, Series] = field(default_factory=dict)
    lead: str | None = None
    missed: bool = False
    """Whether the lead had values before it took the lead, which the readings lack."""
    values_seen: int = 0
    running: Sighting | None = None
    """A value of the lead that counts unless another of the same pass replaces it."""
    bar_is_new: bool = False
    """Whether a bar without values was drawn since the score was last shown, as for a validation."""


class Collector:
    """Sorts the printed values of the score's name into series."""

    def __init__(self, state: Collected, readings: Readings) -> None:
        self._state, self._readings, self._objective = state, readings, readings.spec.objective

    @property
    def expected(self) -> str | None:
        return self._readings.state.expected

    @property
    def all_series(self) -> list[Series]:
        return list(self._state.series.values())

    @property
    def lead(self) -> Series | None:
        return self._state.series.get(self._state.lead or "")

    def add(
        self,
        place: Place,
        value: float,
        line: str,
        within: Pass | None,
        metrics: dict[str, float],
        own: Counters,
        is_summary: bool,
    ) -> bool:
        """Add a value that came with `metrics` and `own` counters. Returns whether its series leads."""
        state, at = self._state, self._readings.state.steps.at
        series = state.series.get(place.full) or self._new_series(place, value)
        is_final = is_further = True
        if within:
            is_stale = within.keeps_values and series.count > 0 and repr(value) == repr(series.last)
            is_new_bar, state.bar_is_new = state.bar_is_new, False
            if is_stale and not is_new_bar:
                return False
            # Only a counter ends a pass over a bar. Without one, the bar is that of the whole training.
            clock = next((at[kind] for kind in SPELLINGS if kind in at), None)
            if clock is not None or not within.keeps_values:
                is_final = within.is_full_in(line) and not is_stale
                is_further = series.follow(within, line, clock if within.keeps_values else at.get(EPOCH))
        elif series.count == 1 and state.lead != place.full and series.ended == state.values_seen:
            is_further = value != series.last  # each rank prints a closing value
        state.values_seen = series.ended = state.values_seen + 1
        series.sample = excerpt(line, self._objective.metric)
        metrics = {**metrics, self._objective.metric: value}
        if series.is_echo or series.count < 2 or not series.low < series.high:
            self._add_early(series, is_further, metrics, own)
        else:
            series.add(value, is_further)
        if (part := own.get(PART, at.get(FOLD))) != series.fold:
            series.has_folds, series.fold = series.fold is not None, part
        if state.lead != place.full:
            return False
        if is_further:
            self.end_pass()
        state.running = None if is_final else self._sighting(metrics, own)
        if is_summary and series.count > 1:
            self._readings.add_final(metrics)
        elif is_final:
            self._readings.add_evaluation(metrics, own, at)
        return True

    def add_fault(self, place: Place, fault: str) -> None:
        self._readings.note_fault(self._objective.metric, fault)
        if not place.is_loose and (series := self._state.series.get(place.full)):
            series.fault = fault

    def end_pass(self) -> None:
        if running := self._state.running:
            self._state.running = None
            self._readings.add_evaluation(running.metrics, running.own, running.at)

    def forget(self) -> None:
        """The values so far have no say."""
        self._state.series, self._state.lead, self._state.running = {}, None, None
        self._readings.state.doubt = None
        self._readings.withdraw()

    def _choose(self, current: Series | None = None) -> None:
        """Let the likeliest series lead. `current` has a value on its way, unless the log has ended."""
        state, readings, lead, left = self._state, self._readings, self.lead, self._contenders()
        if state.series:
            readings.state.doubt = self._question() if len(left) > 1 else None
        if lead and any(series is lead for series in left) and (lead.count > 1 or lead is left[-1]):
            return
        if lead:
            readings.withdraw()
        state.lead = state.running = None
        # A first value of training, or a baseline, stays off the curve, since a better series may follow.
        if left and (left[-1].standing >= _UNLABELLED or left[-1].count > 1 or self.expected or not current):
            lead, state.lead = left[-1], left[-1].place.full
            earlier = None if lead is current and lead.count == 1 else lead.first
            state.missed = lead.count > (lead is current) + bool(earlier)
            if earlier:
                readings.add_evaluation(earlier.metrics, earlier.own, earlier.at)

    def close(self) -> None:
        """Settle the score, or say why there is none."""
        self._choose()
        self.end_pass()
        readings, lead, all_series = self._readings, self.lead, self.all_series
        readings.close()
        verdict = self._verdict(lead) if lead else Verdict(is_certain=not all_series)
        if not verdict.is_certain or (self._state.missed and self._objective.aggregate != "Last"):
            readings.state.doubt = self._question()
        elif lead and lead.fault:
            readings.state.doubt = lead.fault
        elif lead and lead.place != PATTERN:
            named = [lead, verdict.closing] if verdict.closing and verdict.is_required else [lead]
            readings.state.series = self.expected or THEN.join(s.name_among(all_series) for s in named)
            if verdict.closing:
                if lead.has_folds:
                    readings.state.best = {}  # no fold is better than their mean
                readings.add_final({self._objective.metric: verdict.closing.last})

    def candidates(self) -> Iterator[Candidate]:
        all_series, lead = self.all_series, self.lead
        for series in sorted(all_series, key=lambda series: -series.standing):
            named = [lead, series] if lead and lead.count > 1 and series.closes(lead) else [series]
            setting = {"series": THEN.join(each.name_among(all_series) for each in named)}
            if series.has_folds and not series.is_stepped:
                yield Candidate.of(setting | {"aggregate": "Mean"}, series.sample, series.mean)
            yield Candidate.of(setting, series.sample, series.last)

    def _new_series(self, place: Place, value: float) -> Series:
        state = self._state
        series = Series(place, place.label, state.values_seen + 1)
        before = max(state.series.values(), key=lambda other: other.ended, default=None)
        # The line that sums up an evaluation's running values often has no label, as in `* Acc@1 71.5`.
        if before and before.place.is_running and before.label in (VALIDATION, TEST) and not place.is_running:
            is_bare = place.full == f"^{self._objective.metric}"
            if place.label == PLAIN and (is_bare or math.isclose(value, before.last, rel_tol=0.05)):
                series.label = before.label
        if len(state.series) >= _MOST_SERIES:
            spare = (other for other in self.all_series if other is not self.lead)
            del state.series[min(spare, key=lambda other: (other.count > 1, other.standing)).place.full]
        state.series[place.full] = series
        return series

    def _add_early(self, series: Series, is_further: bool, metrics: dict[str, float], own: Counters) -> None:
        """Add a value that may change which series leads."""
        value, at = metrics[self._objective.metric], self._readings.state.steps.at
        was = series.standing, series.is_echo, min(series.count, 2)
        series.is_echo &= any(other.repeats(value) for other in self.all_series if other is not series)
        series.add(value, is_further)
        if series.count == 1:
            series.first = self._sighting(metrics, own)
        elif series.first:
            series.is_stepped = series.first.at | _NO_PARTS != at | _NO_PARTS
        if was != (series.standing, series.is_echo, min(series.count, 2)):
            self._choose(series)
        if series.count > 1:
            series.first = None

    def _sighting(self, metrics: dict[str, float], own: Collection[str]) -> Sighting:
        kept = [*list(metrics)[:_METRICS_STORED], *self._readings.spec.needed_metrics]
        few = {name: metrics[name] for name in kept if name in metrics}
        return Sighting(few, list(own), dict(self._readings.state.steps.at))

    def _contenders(self) -> list[Series]:
        name = (self.expected or "").partition(THEN)[0]
        return contenders([series for series in self.all_series if not name or series.answers_to(name)])

    def _verdict(self, lead: Series) -> Verdict:
        objective, is_alone = self._objective, len(self._contenders()) == 1
        if name := (self.expected or "").partition(THEN)[2]:
            closing = [series for series in self.all_series if series.answers_to(name)]
            return Verdict(closing[0] if closing else None, True, is_alone and len(closing) == 1)
        if objective.series or objective.pattern or objective.aggregate == "Mean":
            return Verdict(is_certain=is_alone)
        found = verdict_on(lead, self.all_series, self._readings.curve.scores, objective.gain(1))
        if not self.expected:
            return found
        # Once the search has chosen, only a summary that repeats one of the curve's values still counts.
        return Verdict(None if found.is_required else found.closing, is_certain=is_alone)

    def _question(self) -> str:
        all_series = self.all_series
        names = ", ".join(f"`{series.name_among(all_series)}`" for series in all_series)
        parts = self.expected.split(THEN) if self.expected else []
        if not all(any(series.answers_to(part) for series in all_series) for part in parts):
            return f"The search reads the series `{self.expected}`, and this log has only {names}."
        return f"It is not certain which series of its log is the score: {names}."
