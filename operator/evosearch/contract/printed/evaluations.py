"""Which of a log's values are evaluations, and when each is sure enough to be put on the curve."""

import math
from dataclasses import dataclass, field

from evosearch.contract.printed import phrases
from evosearch.contract.printed.bars import Bar, BarState
from evosearch.contract.printed.counters import Counter, Counters, batch_in
from evosearch.contract.printed.namesakes import (
    FOREMOST,
    Role,
    Standing,
    doubt_about,
    role_of_heading,
    standing_of,
)
from evosearch.contract.printed.spellings import Found, Spellings, Value
from evosearch.contract.printed.steps import Steps, StepsState
from evosearch.contract.printed.tracks import ends_period
from evosearch.contract.readings import MAX_METRICS, Readings


@dataclass
class Waiting:
    """A value that counts unless another replaces it before its epoch is over."""

    metrics: dict[str, float]
    counters: list[str]
    batch: float | None = None


@dataclass
class EvaluationsState:
    steps: StepsState = field(default_factory=StepsState)
    bar: BarState = field(default_factory=BarState)
    standings: dict[str, Standing] = field(default_factory=dict)
    """Of the values that are read, for each needed metric."""
    waiting: Waiting | None = None
    printed_score: float | None = None
    """The score that was printed outside a bar in this epoch."""
    beside_score: list[str] = field(default_factory=list)
    """The metrics that came with the latest score."""
    heading: Role | None = None
    best_comes_next: bool = False
    asides: int = 0
    """How many values were passed over that could have been a closing summary."""
    summary: float | None = None
    """The only such value, if no score has followed it."""


class Evaluations:
    def __init__(self, state: EvaluationsState, readings: Readings) -> None:
        spec = readings.spec
        self._state, self._readings, self._score = state, readings, spec.objective.metric
        self._spellings, self._counters = Spellings(spec), Counters(spec.objective.step)
        self._steps = Steps(state.steps, readings)

    def read(self, text: str, bar: Bar | None = None) -> None:
        state, found = self._state, self._spellings.found_in(text, bar.drawn if bar else text)
        has_score = bool(found.needed) and any(value.name == self._score for value in found.needed)
        counters = self._counters_in(text, found, has_score)
        if counters:
            if ends_period(state.steps.tracks, counters):
                self._stop_waiting()
                state.printed_score, self._readings.state.has_announced_end = None, False
            counts = {counter.value for counter in counters.values()}
            self._steps.note(
                counters, has_score, not found.needed and counts.issuperset(found.others.values())
            )
        if not text[:1].isspace():
            state.heading = role_of_heading(text) if text.endswith(":") else None
        for name, fault in found.faults.items():
            self._readings.note_fault(name, fault)
        metrics = found.others
        batch = batch_in(text, counters) if found.needed and not bar and "[" in text else None
        chosen = self._foremost(found.needed, text) if found.needed else {}
        for name, value in chosen.items():
            metrics[name] = value.mean if batch and value.mean is not None else value.number
        if has_score and self._score not in chosen:
            # The other metrics of a line about training must not replace those of the evaluation.
            metrics = {name: n for name, n in metrics.items() if name not in state.beside_score}
        if bar:
            self._read_bar(bar, metrics, counters)
        elif self._score in chosen:
            self._read_score(text, chosen[self._score], metrics, counters, batch)
        elif metrics:
            self._readings.add(metrics, self._steps.step_of(counters))
        if ("stop" in text or "train_runtime" in metrics) and phrases.ANNOUNCES_END.search(text):
            self._readings.state.has_announced_end = True
        state.best_comes_next = text.endswith(":") and bool(phrases.ANNOUNCES_BEST.search(text[-40:]))

    def close(self) -> None:
        self._stop_waiting()
        self._steps.close()
        if self._state.summary is not None:
            self._readings.add_final({self._score: self._state.summary})
            self._state.summary = None

    def _counters_in(self, text: str, found: Found, has_score: bool) -> dict[str, Counter]:
        has_begun = has_score or self._readings.state.scores_seen
        counters = self._counters.found_in(text, may_be_settings=not has_begun)
        for kind, value in found.counters.items():
            if kind not in counters or counters[kind].value != value:
                counters[kind] = Counter(value)
        # "Epoch 1 done" or "step = 50" after a score is about that score, and not about the next.
        if (
            counters
            and not has_score
            and self._steps.is_counting
            and phrases.ABOUT_THE_LAST_SCORE.search(text)
        ):
            return {}
        return {} if self._state.best_comes_next else counters

    def _foremost(self, values: list[Value], text: str) -> dict[str, Value]:
        """For each name, its last value of the foremost kind that the log has shown."""
        state, chosen = self._state, {}
        for value in values:
            if value.name == self._score:
                is_read = self._is_the_score(value, text, is_alone=len(values) == 1)
            else:
                # "test size: 200" must not hide "size: 24".
                standing = standing_of(value, text, state.heading)
                standing = standing._replace(role=min(standing.role, Role.PLAIN))
                if is_read := standing >= state.standings.get(value.name, standing):
                    state.standings[value.name] = standing
            if is_read:
                chosen[value.name] = value
        return chosen

    def _is_the_score(self, value: Value, text: str, is_alone: bool) -> bool:
        state, readings = self._state, self._readings
        standing = FOREMOST if readings.spec.objective.pattern else standing_of(value, text, state.heading)
        known = state.standings.setdefault(self._score, standing)
        if standing == known:
            return True
        if standing.role == Role.PLAIN < known.role:
            if self._sums_up_batches(value):
                return True
            # One evaluation before training began does not say how the later ones are labelled.
            if readings.state.scores_seen == 1 and not state.steps.chosen and not value.is_loose:
                state.standings[self._score] = standing
                return True
        if doubt := doubt_about(self._score, standing, known):
            readings.warn("ambiguous", doubt)
        if standing > known:
            state.standings[self._score] = standing
            self._displace(known, standing)
        elif standing.role < known.role and standing.role in (Role.BEST, Role.PLAIN):
            state.asides += 1
            state.summary = value.number if state.asides == 1 and is_alone and not value.is_loose else None
        return standing > known

    def _sums_up_batches(self, value: Value) -> bool:
        """Whether it is the result that follows running means, as `* Acc@1 71.5` does."""
        waiting = self._state.waiting
        return waiting is not None and waiting.batch is not None and value.mean is None

    def _displace(self, known: Standing, standing: Standing) -> None:
        state = self._state
        state.waiting, state.asides = None, state.asides + (known.role == Role.PLAIN)
        self._readings.withdraw_best()
        # A test at the end of a training leaves its curve as it is.
        is_last_test = (known.role, standing.role) == (Role.PLAIN, Role.TEST) and len(state.steps.recent) > 1
        if not is_last_test:
            self._steps.withdraw()

    def _read_bar(self, bar: Bar, metrics: dict[str, float], counters: dict[str, Counter]) -> None:
        state, score = self._state, metrics.get(self._score)
        is_unchanged = repr(score) == state.bar.shown
        news = state.bar.news(bar, score)
        if score is not None and state.printed_score is not None:
            # The bar shows the score before the one that was printed, and then that one in three digits.
            is_rounded = math.isclose(score, state.printed_score, rel_tol=0.01, abs_tol=5e-4)
            news = "none" if is_unchanged or is_rounded else news
        if news == "none":
            metrics.pop(self._score, None)
            self._readings.add(metrics, self._steps.step_of(counters))
        elif news == "so far" and (self._steps.has_counter or not bar.keeps_values):
            self._wait(metrics, counters)
        else:
            self._add(metrics, list(counters))

    def _read_score(
        self,
        text: str,
        value: Value,
        metrics: dict[str, float],
        counters: dict[str, Counter],
        batch: tuple[float, float] | None,
    ) -> None:
        state, standing = self._state, self._state.standings[self._score]
        is_first = not self._readings.state.scores_seen
        if state.waiting and not self._steps.has_counter:
            is_same_pass = batch and state.waiting.batch is not None and batch[0] > state.waiting.batch
            if not is_same_pass and not self._sums_up_batches(value):
                self._stop_waiting()
                is_first = False
        is_running = value.mean is not None or (standing.role == Role.TRAINING and self._steps.has_counter)
        if state.best_comes_next and not is_first:
            self._readings.add_final(metrics)
        elif batch and batch[0] < batch[1] and is_running:
            self._wait(metrics, counters, batch[0])
        elif is_first and standing.may_be_outdone:
            self._wait(metrics, counters)
        elif is_first and not counters and phrases.BEFORE_TRAINING.search(text[: value.start]):
            self._readings.hold(metrics)
        else:
            self._add(metrics, list(counters))
            state.printed_score = metrics[self._score]

    def _wait(
        self, metrics: dict[str, float], counters: dict[str, Counter], batch: float | None = None
    ) -> None:
        needed = self._readings.spec.needed_metrics
        kept = {name: n for at, (name, n) in enumerate(metrics.items()) if at < MAX_METRICS or name in needed}
        self._state.waiting = Waiting(kept, list(counters), batch)
        others = {name: number for name, number in kept.items() if name != self._score}
        self._readings.add(others, self._steps.step_of(counters))

    def _stop_waiting(self) -> None:
        if (waiting := self._state.waiting) and self._score in waiting.metrics:
            summary = self._state.summary
            self._add(waiting.metrics, waiting.counters)
            self._state.summary = summary

    def _add(self, metrics: dict[str, float], counters: list[str]) -> None:
        self._state.waiting = self._state.summary = None
        self._state.beside_score = list(metrics)[:MAX_METRICS]
        self._steps.add(metrics, counters)
