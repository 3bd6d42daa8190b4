"""What one attempt has reported, by any route: its latest metrics, its best evaluation and its curve.

Every route hands its records to `Readings.add`, so nested names and steps follow the same rules on each.
"""

import bisect
import contextlib
import json
import math
import reprlib
from array import array
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from evosearch.api.curve import Curve
from evosearch.api.individual import Report
from evosearch.api.objective import Candidate, Goal
from evosearch.api.spec import SearchSpec
from evosearch.contract.records import TAG, AmbiguousName, is_a_list, leaves_of, numbers_in
from evosearch.contract.steps import COUNT, NAMED, Counters, FirstScore, Steps, counters_among, kinds_of

MAX_METRICS = 32
MAX_CURVE_POINTS = 10_000
_MAX_WARNINGS, _LONGEST_WARNING = 4, 500
_BACKWARDS = (
    "The step went back from {:g} to {:g}, so the output seems to hold several trainings, and the curve"
    " follows the latest. If the trainer prints another step that only rises, name it in objective.step."
)
_CROWDED = (
    "It gave several scores at one step, such as {:g}, and the curve keeps one. If each is an evaluation,"
    ' name a finer step in objective.step, or "" to count them. Otherwise choose with objective.pattern.'
)


@dataclass
class ReadingsState:
    """All that `Readings` knows but its curve. It is stored while a trainer runs, so add fields only."""

    last: dict[str, float] = field(default_factory=dict)
    """The latest value of each metric. Under `aggregate: Mean`, the score is the mean so far."""
    best: dict[str, float] = field(default_factory=dict)
    """The metrics of the evaluation with the best score."""
    best_step: float = 0
    best_is_latest: bool = False
    settled: list[str] = field(default_factory=list)
    """Those of `best` that came with its score or after it, and that no later value replaces."""
    trailing: list[str] = field(default_factory=list)
    """Metrics that this trainer reports after the score that they go with."""
    steps: Steps = field(default_factory=Steps)
    scores_seen: int = 0
    count: int = 0
    """The evaluations on the curve, which is the step where the trainer gives none."""
    replaced: int = 0
    """How many scores gave way to another at the same step."""
    window: list[float] = field(default_factory=list)
    """Under `aggregate: Mean`: the latest scores or, without a window, their sum and their number."""
    steps_not_finite: int = 0
    """How many steps in a row, up to `latest_step`, had a score of NaN or infinity."""
    latest_step: float = 0
    first_step: float | None = None
    """From here on, the individual's curve is this attempt's."""
    has_announced_end: bool = False
    meanings: dict[str, str] = field(default_factory=dict)
    """The path that each bare name has stood for."""
    series: str | None = None
    """The name of the log's series that is read."""
    expected: str | None = None
    """The series that the spec or the search had chosen when the reading began."""
    doubt: str | None = None
    """Why the values that are read may not be the score. An attempt that ends so has none."""
    gap_at: int | None = None
    """How many scores had been seen when some of what the trainer reported was last lost."""
    faults: dict[str, str] = field(default_factory=dict)
    """For a needed metric, why what was reported under its name is no value."""
    warnings: dict[str, str] = field(default_factory=dict)
    """By kind."""
    improved_goals: list[str] = field(default_factory=list)
    """Under `earlyStopping`: the secondary goals that have got better since they were first reported."""

    @property
    def last_step(self) -> float | None:
        kind = self.steps.chosen or COUNT
        return None if kind in self.steps.carried else self.steps.totals.get(kind)


class Readings:
    def __init__(
        self, spec: SearchSpec, state: ReadingsState | None = None, stored: Curve | None = None
    ) -> None:
        """`state` and the individual's `stored` curve take up an attempt that was read in part."""
        self.spec, self.state = spec, state or ReadingsState()
        self.revision = 0
        """Grows with each change."""
        self.candidates: list[Candidate] = []
        """What a log holds that could be the score, once it has ended without one."""
        objective = self._objective = spec.objective
        self._needed, self._metric = set(spec.needed_metrics), objective.metric
        self._is_mean = objective.aggregate == "Mean"
        self._watched_goals = spec.secondary_objectives if spec.early_stopping else []
        first = self.state.first_step
        has_curve = stored and first is not None and self.state.count
        self._set_curve(stored.since(first or 0) if stored and has_curve else Curve.of((), ()))
        if objective.counts_steps:
            self.state.steps.chosen = COUNT

    @property
    def last(self) -> dict[str, float]:
        return self.state.last

    @property
    def curve(self) -> Curve:
        return Curve.of(self._steps, self._scores, self._is_thinned)

    @property
    def warnings(self) -> list[str]:
        return list(self.state.warnings.values())

    @property
    def is_trained(self) -> bool:
        """Whether the trainer has said that it has no steps left, so that stopping it would save nothing."""
        last_step = self.state.last_step
        is_at_last_step = last_step is not None and bool(self._steps) and self._steps[-1] >= last_step
        return is_at_last_step or self.state.has_announced_end

    @property
    def depends_on_gap(self) -> bool:
        """Whether the part that was lost could have changed the result."""
        state, objective = self.state, self._objective
        if state.gap_at is None:
            return False
        enough = {"Last": 0, "Mean": objective.window or math.inf, "Best": math.inf}[objective.aggregate]
        return state.scores_seen - state.gap_at < enough or not self.has_needed_metrics()

    def has_needed_metrics(self) -> bool:
        return self.last.keys() >= self._needed and not self.state.doubt

    def metrics(self) -> dict[str, float]:
        """The result: the metrics of the last evaluation or of the best, as `objective.aggregate` says."""
        metrics = self.last | self.state.best if self._objective.aggregate == "Best" else dict(self.last)
        if self.state.doubt:
            metrics.pop(self._metric, None)
        return metrics

    def why_missing(self) -> dict[str, str]:
        """For each needed metric that has no value, what is known of the cause."""
        causes = {name: cause for name, cause in self.state.faults.items() if name not in self.last}
        return causes | ({self._metric: self.state.doubt} if self.state.doubt else {})

    def numbers_of(self, record: Any) -> dict[str, float]:
        """The metrics in a dict that may hold dicts."""
        if not isinstance(record, Mapping):
            return {}
        try:
            leaves = leaves_of(record, self._needed, self.state.meanings)
        except AmbiguousName as error:
            leaves, self.state.doubt = leaves_of(record, (), {}), str(error)
        numbers = numbers_in(leaves)
        for name in (self._needed & leaves.keys()) - numbers.keys():
            shown = reprlib.repr(leaves[name])
            is_list = isinstance(leaves[name], list | tuple) or int(getattr(leaves[name], "ndim", 0)) > 0
            self.note_fault(name, is_a_list(name, shown) if is_list else f"Its {name} was {shown}.")
        return numbers

    def add(self, metrics: dict[str, float], step: float | None = None) -> None:
        """Metrics that were reported together. With the score among them, they are an evaluation.

        Unless `step` is given, it is found from the counters among these metrics and earlier ones.
        """
        has_score, steps, name = self._metric in metrics, self.state.steps, self._objective.step
        if step is None or not math.isfinite(step) or name == "":
            counters = counters_among(metrics, name)
        else:
            counters = {NAMED: step}
            steps.chosen = steps.chosen and NAMED
        steps.note(counters, has_score)
        if has_score:
            self.add_evaluation(metrics, counters, steps.at)
        else:
            self.add_beside_score(metrics, counters)

    def add_evaluation(self, metrics: dict[str, float], own: Collection[str], at: Counters) -> None:
        """`own` are the kinds of counter that came with the score, and `at` says where all stood then."""
        state, steps, score = self.state, self.state.steps, metrics[self._metric]
        if steps.first and not self._is_second(steps.first, score, own, at):
            steps.first.times += 1
            if steps.first.at or self._objective.step:
                self.add_beside_score({n: v for n, v in metrics.items() if n != self._metric}, own)
                return
        elif not steps.chosen and steps.begin(score, own, at, self._objective.step).at and not steps.chosen:
            self._hold(metrics)
            return
        if (step := at.get(steps.chosen or COUNT)) is None:
            step = state.count + 1
        elif self._steps and step <= self._steps[-1] and self._is_on_curve(step, score):
            # Another rank has printed it, or a summary repeats the best epoch.
            self._keep(metrics)
            return
        self._place(step, self._hold(metrics))

    def add_beside_score(self, metrics: dict[str, float], own: Collection[str] = ()) -> None:
        """Metrics without a score go with the score of their step. Without a step, those that first came
        after the first score go with the latest score, and the others with the next."""
        state, steps = self.state, self.state.steps
        new = metrics.keys() - state.last.keys()
        self._keep(metrics)
        if new and state.scores_seen:
            state.trailing += [name for name in metrics if name in new and name in state.last]
        is_known = steps.chosen in own or steps.chosen == steps.announced
        step = steps.at.get(steps.chosen or COUNT) if is_known else None
        if not state.best or not (state.best_is_latest if step is None else step == state.best_step):
            return
        names = [name for name in metrics if name in state.last and name not in state.settled]
        if step is None:
            names = [name for name in names if name in state.trailing]
            state.settled += names
        state.best |= {name: metrics[name] for name in names}

    def add_final(self, metrics: dict[str, float]) -> None:
        """Values that replace the last ones without being a further step of training."""
        self.close()
        if not self._steps:
            self.add(metrics)
            self.close()
        elif math.isfinite(metrics.get(self._metric, math.nan)) and not self._is_mean:
            self._keep(metrics)
            self._note_if_best(metrics, self._steps[-1])
        else:
            self.add_beside_score(
                {n: v for n, v in metrics.items() if n != self._metric or not self._is_mean}
            )

    def add_termination_message(self, message: str) -> None:
        with contextlib.suppress(ValueError, RecursionError):
            metrics = self.numbers_of(json.loads(message))
            metrics.pop(TAG, None)
            if self._metric in metrics and self.state.doubt:
                self.withdraw()
                self.state.doubt = None
            self.add_final(metrics)

    def add_report(self, report: Report) -> None:
        """All that `report()` has written to the Individual."""
        for line in report.records:
            with contextlib.suppress(ValueError, RecursionError, TypeError, AttributeError, OverflowError):
                record = json.loads(line)
                if skipped := int(record.pop(f"{TAG}Skipped", 0)):
                    self.state.count += skipped
                    self.state.gap_at = self.state.scores_seen if self._is_mean else None
                self.add(self.numbers_of(record))
        if report.records:
            self.add_beside_score({n: v for n, v in report.metrics.items() if n not in self.last})
            return
        # Copies of reporting.py up to 0.2.0 find the steps themselves.
        if report.curve and report.metrics.get(self._metric) not in (None, report.curve[-1].score):
            report = Report(metrics=report.metrics)  # its curve is of the metric before an edit
        beside = {extreme.step: extreme.metrics for extreme in report.extremes}
        for point in report.curve:
            self.last.clear()
            self._place(point.step, self._hold(beside.get(point.step, {}) | {self._metric: point.score}))
        if report.curve or not report.extremes:
            self.add_final(report.metrics)
        else:  # the step of its first score is not known yet
            self._keep(report.metrics)
        for step in report.steps_not_finite:
            self._place(step, self._hold({self._metric: math.nan}))

    def close(self) -> None:
        """Nothing more will come, so a first score that still waits for its step is put on the curve."""
        steps = self.state.steps
        if steps.first and not steps.chosen:
            is_step = steps.first.is_stepped or steps.first.times == 1
            self._choose(steps.first, steps.preferred(steps.first)[0] if is_step else COUNT)

    def withdraw(self) -> None:
        """The scores so far turned out to be something else."""
        state = self.state
        state.best, state.best_is_latest, state.window = {}, False, []
        state.count = state.replaced = state.steps_not_finite = 0
        state.steps.first, state.steps.chosen = None, COUNT if self._objective.counts_steps else None
        state.last.pop(self._metric, None)
        self._set_curve(Curve.of((), ()))
        self.revision += 1

    def note_gap(self, message: str) -> None:
        """Some of what the trainer reported is lost. The needed metrics count only if they come again."""
        self.warn("gap", message)
        self.state.gap_at = self.state.scores_seen
        for name in self._needed:
            self.last.pop(name, None)

    def note_fault(self, name: str, cause: str) -> None:
        """The cause is told if the metric is needed and never gets a value."""
        if name in self._needed and name not in self.last:
            self.state.faults[name] = cause[:_LONGEST_WARNING]

    def warn(self, kind: str, message: str) -> None:
        """Tell the user of something doubtful. The first message of each kind is shown on the Individual."""
        if kind not in self.state.warnings and len(self.state.warnings) < _MAX_WARNINGS:
            self.state.warnings[kind] = message[:_LONGEST_WARNING]
            self.revision += 1

    def alternatives(self) -> list[Candidate]:
        """What could be the score of an attempt that has none."""
        names = [name for name in self.last if name != self._metric and not kinds_of(name, None)]
        return self.candidates or [
            Candidate.of({"metric": n}, f"{n}={self.last[n]:g}", self.last[n]) for n in names
        ]

    def _is_second(self, first: FirstScore, score: float, own: Collection[str], at: Counters) -> bool:
        """Whether this is another evaluation than the first. If so, it settles what the first was."""
        steps = self.state.steps
        kind = steps.kind_that_moved(first, own, at, self._objective.step)
        if not kind and repr(score) == repr(first.score) and not self._is_mean:
            return False
        kind = kind or steps.chosen or (steps.preferred(first)[0] if first.is_stepped else COUNT)
        if kind != COUNT and first.was_a_check(at, kind) and not (self._is_mean and kind in first.at):
            self.withdraw()
        elif not steps.chosen:
            self._choose(first, kind)
        steps.first = None
        return True

    def _choose(self, first: FirstScore, kind: str) -> None:
        self.state.steps.chosen, self.state.steps.first = kind, None
        if kind == COUNT and (name := self._objective.step):
            message = f"objective.step is {name}, but the trainer has no {name} with its first scores."
            self.warn("step", f"{message} They are counted instead.")
        if first.at:
            for step in range(1, first.times + 1) if kind == COUNT else [first.at[kind]]:
                self._place(step, first.score)

    def _is_on_curve(self, step: float, score: float) -> bool:
        place = bisect.bisect_left(self._steps, step)
        is_known = (step, score) == (self._steps[place], self._scores[place])
        return is_known and self._metric in self.last and not self._is_mean

    def _hold(self, metrics: dict[str, float]) -> float:
        """Let an evaluation count for the result. Returns the score that belongs on the curve."""
        state, score = self.state, metrics[self._metric]
        if self._is_mean:
            score = self._mean_with(score)
            metrics = metrics | {self._metric: score}
        self._keep(metrics)
        state.scores_seen += 1
        state.best_is_latest = False
        if math.isfinite(score):
            self._note_if_best(metrics, 0)
        return score

    def _mean_with(self, score: float) -> float:
        state, size = self.state, self._objective.window
        if size:
            state.window = [*state.window, score][-size:]
            return sum(state.window) / len(state.window)
        total, number = state.window or (0, 0)
        state.window = [total + score, number + 1]
        return (total + score) / (number + 1)

    def _note_if_best(self, metrics: dict[str, float], step: float) -> None:
        state, gain = self.state, self._objective.gain
        record = state.best.get(self._metric)
        if record is None or gain(metrics[self._metric]) > gain(record):
            state.best, state.best_step, state.best_is_latest = state.last.copy(), step, True
            state.settled = list(metrics)[: 2 * MAX_METRICS]

    def _keep(self, metrics: dict[str, float]) -> None:
        last = self.state.last
        self.revision += 1
        for goal in self._watched_goals:
            if goal.metric in metrics:
                self._note_goal(goal, metrics[goal.metric])
        if len(last) + len(metrics) <= MAX_METRICS:
            last.update(metrics)
            return
        for name, value in metrics.items():
            if name in last or name in self._needed or len(last) < MAX_METRICS:
                last[name] = value

    def _note_goal(self, goal: Goal, value: float) -> None:
        """Early stopping can rely on a secondary goal only if it is known early, and gets no better."""
        state, name = self.state, goal.metric
        if name not in state.last and state.scores_seen > 1 and state.gap_at is None:
            message = f"Its {name} came late, and earlyStopping compares nobody whose {name} is unknown."
            self.warn("late goal", f"{message} Report it with the first score, or before.")
        elif goal.gain(value) > goal.gain(state.last.get(name, value)) and name not in state.improved_goals:
            state.improved_goals.append(name)
            message = f"Its {name} got better as it trained, so anybody may yet reach the Pareto front"
            self.warn("improved goal", f"{message}, and earlyStopping stops only those that diverge.")

    def _place(self, step: float, score: float) -> None:
        state, steps = self.state, self._steps
        state.count += 1
        if not math.isfinite(score):
            state.steps_not_finite += step != state.latest_step or not state.steps_not_finite
            state.latest_step = step
            return
        state.latest_step, state.steps_not_finite = step, 0
        if state.best_is_latest:
            state.best_step = step
        if steps and step <= steps[-1]:
            score = self._make_room(step, score)
        if not steps and (state.first_step is None or step < state.first_step):
            state.first_step = step
        steps.append(step)
        self._scores.append(score)
        if len(steps) > MAX_CURVE_POINTS:
            self._set_curve(self.curve.thinned_to(MAX_CURVE_POINTS // 2, self._objective.gain))

    def _make_room(self, step: float, score: float) -> float:
        """Remove the points from `step` on, and return the score that takes their place."""
        if step < self._steps[-1]:
            self.warn("backwards", _BACKWARDS.format(self._steps[-1], step))
        elif not self._is_mean:
            self.state.replaced += not math.isclose(score, self._scores[-1], rel_tol=0.01)
            if self.state.replaced == 2:
                self.warn("crowded", _CROWDED.format(step))
            if self._objective.aggregate == "Best":
                score = max(score, self._scores[-1], key=self._objective.gain)
        replaced = bisect.bisect_left(self._steps, step)
        del self._steps[replaced:], self._scores[replaced:]
        return score

    def _set_curve(self, curve: Curve) -> None:
        self._steps, self._scores = array("d", curve.steps), array("d", curve.scores)
        self._is_thinned = curve.thinned


def add_returned(readings: Readings, outcome: Any, step: float | None = None) -> None:
    """`outcome` is a score, or a mapping of metrics."""
    objective = readings.spec.objective
    is_mapping = isinstance(outcome, Mapping)
    metrics = readings.numbers_of(outcome if is_mapping else {objective.metric: outcome})
    if not metrics and not (is_mapping and objective.metric in readings.why_missing()):
        shown = f"The function returned {reprlib.repr(outcome)}"
        kind = "which is a list" if isinstance(outcome, list | tuple) else "which is no score"
        readings.note_fault(objective.metric, f"{shown}, {kind}. Return a number or a dict of numbers.")
    readings.add(metrics, step)
