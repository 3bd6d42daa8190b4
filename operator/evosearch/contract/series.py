"""A log's series of one name, and which of them is the score.

A series is the values that one place in a trainer prints. The likeliest so far leads, and its values go into
the readings. When the log ends, the choice is checked against all the other series. Where it is not certain
the log has no score, and the search asks.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from evosearch.api.objective import Candidate
from evosearch.contract.lines import Layout
from evosearch.contract.places import BEST, FOLD, LABELS, PART, PATTERN, PLAIN, TEST, VALIDATION, Place
from evosearch.contract.readings import Readings
from evosearch.contract.steps import EPOCH, SPELLINGS, Counters

THEN = " > "
"""Joins the names of a curve and of the closing value that is its score."""
_MOST_SERIES, _METRICS_STORED, _LONGEST_SAMPLE = 10, 8, 160
_MEAN = {"mean", "average", "avg", "averaged", "cv", "oof", "overall"}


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


@dataclass(eq=False)
class Series:
    place: Place
    began: int
    """How many values of any series came before its first."""
    ended: int = 0
    count: int = 0
    """Its evaluations. The running values of one pass count as one."""
    last: float = 0
    low: float = math.inf
    high: float = -math.inf
    total: float = 0
    sample: str = ""
    waiting: tuple[dict[str, float], list[str], Counters] | None = None
    """The arguments of `add_evaluation` for its last value, until that is final and the series leads."""
    is_echo: bool = True
    """Whether each of its values only repeated one of another series."""
    clock: float | None = None
    done: float = 0
    """The epoch or the like, and the batch, of its last value."""
    is_stepped: bool = False
    """Whether training went on between its values."""
    fold: float | None = None
    has_folds: bool = False
    """Whether its values are of several parts of the data, such as folds or classes."""
    fault: str = ""
    """Set if the last thing that it printed was no number."""

    @property
    def standing(self) -> int:
        """The position of its label in `LABELS`. A reference is lowest, unless it varies."""
        return 0 if self.place.is_reference and not self.low < self.high else LABELS.index(self.place.label)

    def answers_to(self, name: str) -> bool:
        return name in (self.place.short, self.place.full)

    def closes(self, curve: "Series") -> bool:
        """Whether it is a single value that comes after the last of that series."""
        return self.count == 1 and self.began > curve.ended

    def sums_up(self, curve: "Series") -> bool:
        """Whether it closes that series, and is labelled as nothing else."""
        labels = curve.place.label, PLAIN, BEST
        return self.closes(curve) and self.standing > 0 and self.place.label in labels

    def repeats(self, value: float) -> bool:
        return any(are_alike(value, known) for known in (self.last, self.low, self.high))

    def follow(self, line: str, layout: Layout, at: Counters) -> bool:
        """Note how far training has come. Returns whether the line's value is that of another pass."""
        # A bar may span many passes, so only a counter ends one there. Elsewhere the batches start again.
        batch = None if layout.on_bar else layout.batch
        clock = at.get(EPOCH) if batch else next((at[kind] for kind in SPELLINGS if kind in at), None)
        done = float(line[batch[0]]) if batch else 0
        has_moved, starts_again = clock != self.clock, done < self.done
        self.is_stepped |= has_moved and self.count > 0
        self.clock, self.done = clock, done
        return has_moved or starts_again or not self.count

    def add(self, value: float, is_further: bool) -> None:
        """Unless it `is_further`, the value replaces the last one."""
        self.total += value if is_further else value - self.last
        self.count += is_further
        self.last, self.fault = value, ""
        if not self.low <= value <= self.high:
            self.low, self.high = min(self.low, value), max(self.high, value)


def _contenders(all_series: list[Series]) -> list[Series]:
    """The series that could be the curve. Each rule leaves some out, unless it would leave none."""
    foremost = max((series.standing for series in all_series), default=0)
    left = [series for series in all_series if series.standing == foremost]
    curves = [series for series in left if series.count > 1]
    rules: list[Callable[[Series], bool]] = [
        lambda series: any(series.closes(curve) for curve in curves),
        # What comes once before training is a setting, or the score of a checkpoint.
        lambda series: series.count == 1 and any(c.is_stepped and series.ended < c.began for c in curves),
        lambda series: series.place.is_running,
        lambda series: series.is_echo,
    ]
    for is_out in rules:
        left = [series for series in left if not is_out(series)] or left
    return left


def _certain_choice(lead: Series, all_series: list[Series], summaries: list[Series]) -> list[Series]:
    """The lead, and the closing value if that is its score. Empty if the rest of the log leaves a doubt."""
    curves = [s for s in all_series if s.count > 1 and s.place.label != BEST and not s.is_echo]
    closing = [series for series in all_series if series.sums_up(lead)]
    claims = [series for series in closing if _is_mean_of(lead, series)]
    if not claims:
        # Beside another curve, only the label says whose final value it is.
        labels = [lead.place.label] if set(curves) - {lead} else [lead.place.label, PLAIN]
        claims = [s for s in closing if "final" in s.place.words and s.place.label in labels]
        is_unexplained = any(not series.is_echo and series not in claims + summaries for series in closing)
        has_rival = lead.count == 1 and any(_rivals(other, lead) for other in all_series)
        if is_unexplained or has_rival or lead.has_folds or lead.standing == 0:
            return []
    return [lead, *claims] if len(claims) <= 1 else []


def _is_mean_of(curve: Series, single: Series) -> bool:
    """Two of three signs must agree: the curve has folds, the value is called a mean, and it is the mean."""
    is_called_so = bool(_MEAN.intersection(single.place.words))
    return curve.has_folds + is_called_so + are_alike(single.last, curve.total / curve.count) >= 2


def _rivals(other: Series, single: Series) -> bool:
    """Whether a series casts doubt on a value that outranks it, but was printed only once."""
    if other.standing == 0:  # as with `source accuracy` and `target accuracy`
        return single.place.label == PLAIN and bool(set(single.place.words) - {"final"})
    is_passed_over = other.count == 1 or other.is_echo or other.place.is_running
    is_last_word = single.is_echo or (single.place.label == VALIDATION and single.ended > other.began)
    return other.place.label == PLAIN and not is_passed_over and not is_last_word


@dataclass
class Collected:
    """What a `Collector` knows."""

    series: dict[str, Series] = field(default_factory=dict)
    lead: str = ""
    values_seen: int = 0
    bar_is_new: bool = False
    """Whether a bar without values was drawn since the score was last shown, as for a validation."""


class Collector:
    """Sorts the printed values of the score's name into series."""

    def __init__(self, state: Collected, readings: Readings) -> None:
        self._state, self._readings, self._objective = state, readings, readings.spec.objective
        self._expected = readings.state.expected or ""

    @property
    def all_series(self) -> list[Series]:
        return list(self._state.series.values())

    @property
    def lead(self) -> Series | None:
        return self._state.series.get(self._state.lead)

    def add(
        self, place: Place, line: str, layout: Layout, metrics: dict[str, float], own: Counters, is_best: bool
    ) -> bool:
        """Add the score among `metrics`, which came with `own` counters. Returns whether its series leads."""
        state, at, value = self._state, self._readings.state.steps.at, metrics[self._objective.metric]
        series = state.series.get(place.full) or self._new_series(place, value)
        is_unchanged, is_further, is_final = False, True, True
        if layout.on_bar:
            is_unchanged = series.count > 0 and repr(value) == repr(series.last)
            is_new_bar, state.bar_is_new = state.bar_is_new, False
            if is_unchanged and not is_new_bar:
                return False
        is_another_pass = series.follow(line, layout, at) if place.is_running or series.count < 2 else True
        # A bar without a counter is that of the whole training, so each of its values is an evaluation.
        if (layout.on_bar and series.clock is not None) or (layout.batch and not layout.on_bar):
            is_further, is_final = is_another_pass, layout.ends_pass_in(line) and not is_unchanged
        elif series.count == 1 and series.ended == state.values_seen and series is not self.lead:
            is_further = value != series.last  # each rank prints a closing value
        may_move = series.count < 2 or series.is_echo or place.is_reference
        if series.is_echo:
            series.is_echo = any(other.repeats(value) for other in self.all_series if other is not series)
        series.add(value, is_further)
        series.sample = excerpt(line, self._objective.metric)
        state.values_seen = series.ended = state.values_seen + 1
        if (part := own.get(PART, at.get(FOLD))) != series.fold:
            series.has_folds, series.fold = series.fold is not None, part
        if may_move:
            self._choose()
        leads = state.lead == place.full
        if leads and is_further and series.waiting:
            self.end_pass()
        series.waiting = None
        if not (leads and is_final):
            kept = [*list(metrics)[:_METRICS_STORED], *self._readings.spec.needed_metrics]
            few = {name: metrics[name] for name in kept if name in metrics}
            series.waiting = few, list(own), dict(at)
        elif is_best and series.count > 1:
            self._readings.add_final(metrics)
        else:
            self._readings.add_evaluation(metrics, own, at)
        return leads

    def add_fault(self, place: Place, fault: str) -> None:
        if series := self._state.series.get(place.full):
            series.fault = fault

    def end_pass(self) -> None:
        """Nothing will replace the last value of the lead."""
        if (lead := self.lead) and lead.waiting:
            self._readings.add_evaluation(*lead.waiting)
            lead.waiting = None

    def forget(self) -> None:
        """The values so far have no say."""
        self._state.series, self._state.lead, self._readings.state.doubt = {}, "", None
        self._readings.withdraw()

    def close(self) -> None:
        """Settle the score, or say why there is none."""
        if self._state.series:
            self._choose(has_ended=True)
            self.end_pass()
        self._readings.close()
        if (lead := self.lead) and not self._readings.state.doubt:
            self._settle(lead)
        elif self._state.series:
            self._readings.state.doubt = self._question()

    def candidates(self) -> Iterator[Candidate]:
        lead = self.lead
        for series in sorted(self.all_series, key=lambda series: -series.standing):
            named = [lead, series] if lead and lead.count > 1 and series.closes(lead) else [series]
            setting = {"series": THEN.join(map(self._name_of, named))}
            if series.has_folds and not series.is_stepped:
                mean = series.total / series.count
                yield Candidate.of(setting | {"aggregate": "Mean"}, series.sample, mean)
            yield Candidate.of(setting, series.sample, series.last)

    def _new_series(self, place: Place, value: float) -> Series:
        state = self._state
        before = max(self.all_series, key=lambda other: other.ended, default=None)
        # The line that sums up an evaluation's running values often has no label, as in `* Acc@1 71.5`.
        if before and before.place.is_running and before.place.label in (VALIDATION, TEST):
            is_bare = place.full == f"^{self._objective.metric}"
            is_near = math.isclose(value, before.last, rel_tol=0.05)
            if place.label == PLAIN and not place.is_running and (is_near or is_bare):
                place = place._replace(label=before.place.label)
        if len(state.series) >= _MOST_SERIES:
            spare = (other for other in self.all_series if other is not self.lead)
            del state.series[min(spare, key=lambda other: (other.count > 1, other.standing)).place.full]
        return state.series.setdefault(place.full, Series(place, state.values_seen + 1))

    def _choose(self, has_ended: bool = False) -> None:
        """Let the likeliest series lead."""
        lead, name = self.lead, self._expected.partition(THEN)[0]
        left = _contenders([series for series in self.all_series if not name or series.answers_to(name)])
        self._readings.state.doubt = self._question() if len(left) > 1 else None
        if not left or lead is left[-1] or (lead in left and lead.count > 1):
            return
        if lead:
            self._readings.withdraw()
        # A first value of training, or a baseline, stays off the curve, since a better series may follow.
        is_early = left[-1].count == 1 and left[-1].standing < LABELS.index(PLAIN) and not (name or has_ended)
        # Only one value waits, so after its second it is too late for a series to give a whole curve.
        self._state.lead = "" if is_early or left[-1].count > 2 else left[-1].place.full

    def _settle(self, lead: Series) -> None:
        readings, objective = self._readings, self._objective
        chosen, summaries = [lead], []
        if not (objective.series or objective.pattern or objective.aggregate == "Mean"):
            summaries = [series for series in self.all_series if self._repeats_the_best(series, lead)]
            if not self._expected:
                chosen = _certain_choice(lead, self.all_series, summaries)
        if name := self._expected.partition(THEN)[2]:
            named = [series for series in self.all_series if series.answers_to(name)]
            chosen = [lead, *named] if len(named) == 1 else []
        if not chosen or lead.fault:
            readings.state.doubt = lead.fault if chosen else self._question()
        elif lead.place != PATTERN:
            readings.state.series = self._expected or THEN.join(map(self._name_of, chosen))
            if scores := chosen[1:] or summaries:
                if lead.has_folds:
                    readings.state.best = {}  # no fold is better than their mean
                readings.add_final({objective.metric: scores[-1].last})

    def _repeats_the_best(self, series: Series, lead: Series) -> bool:
        """One that is called the best may be any point of the curve, as where another metric chose it."""
        best = max(lead.low, lead.high, key=self._objective.gain)
        scores = self._readings.curve.scores if "best" in series.place.words else ()
        return series.sums_up(lead) and any(are_alike(series.last, score) for score in (best, *scores))

    def _name_of(self, series: Series) -> str:
        is_shared = sum(other.place.short == series.place.short for other in self.all_series) > 1
        return series.place.full if is_shared else series.place.short

    def _question(self) -> str:
        names = ", ".join(f"`{self._name_of(series)}`" for series in self.all_series)
        parts = filter(None, self._expected.split(THEN))
        if not all(any(series.answers_to(part) for series in self.all_series) for part in parts):
            return f"The search reads the series `{self._expected}`, and this log has only {names}."
        return f"It is not certain which series of its log is the score: {names}."
