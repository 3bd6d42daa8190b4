"""What one attempt has reported, by any route: its latest metrics, its best evaluation and its curve."""

import bisect
import contextlib
import json
import math
import reprlib
from array import array
from collections.abc import Mapping
from typing import Any

from evosearch.api.curve import Curve
from evosearch.api.individual import Report
from evosearch.api.spec import SearchSpec
from evosearch.contract.nesting import is_a_list, is_ambiguous, leaves_of, names_ending_in
from evosearch.contract.readings_state import ReadingsState

MAX_METRICS = 32
MAX_CURVE_POINTS = 10_000
_MAX_WARNINGS, _LONGEST_WARNING = 4, 500


def finite_numbers(mapping: Any) -> dict[str, float]:
    numbers = numbers_in(mapping).items()
    return {name: value for name, value in numbers if math.isfinite(value)}


def numbers_in(mapping: Any) -> dict[str, float]:
    numbers = {}
    for name, value in mapping.items() if isinstance(mapping, Mapping) else ():
        if not isinstance(value, bool):
            # torch raises RuntimeError for a tensor of several numbers.
            with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
                numbers[str(name)[:63]] = float(value)
    return numbers


class Readings:
    def __init__(
        self, spec: SearchSpec, state: ReadingsState | None = None, stored: Curve | None = None
    ) -> None:
        """`state` and the individual's `stored` curve take up an attempt that was read in part."""
        self.spec, self.state = spec, state or ReadingsState()
        self.revision = 0
        """Grows with each change."""
        self._needed, self._metric = set(spec.needed_metrics), spec.objective.metric
        first = self.state.first_step
        self._set_curve(stored.since(first) if stored and first is not None else Curve.of((), ()))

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

    def has_needed_metrics(self) -> bool:
        return self.last.keys() >= self._needed

    def metrics(self) -> dict[str, float]:
        """The result: the metrics of the last evaluation or of the best, as `objective.aggregate` says."""
        return self.last | self.state.best if self.spec.objective.aggregate == "Best" else dict(self.last)

    def why_missing(self) -> dict[str, str]:
        """For each needed metric that has no value, what is known of the cause."""
        causes = {}
        for name in self._needed - self.last.keys():
            longer = names_ending_in(name, self.last)
            if cause := is_ambiguous(name, longer) if len(longer) > 1 else self.state.faults.get(name):
                causes[name] = cause
        return causes

    def numbers_of(self, mapping: Any) -> dict[str, float]:
        """Of a dict that may hold dicts. A nested metric also answers to its bare name, if it alone does."""
        if not isinstance(mapping, Mapping):
            return {}
        leaves = leaves_of(mapping)
        for name in self._needed - leaves.keys():
            nested = [longer for longer in names_ending_in(name, leaves) if longer not in mapping]
            if len(nested) == 1:
                leaves[name] = leaves[nested[0]]
            elif nested:
                self.note_fault(name, is_ambiguous(name, nested))
        numbers = numbers_in(leaves)
        for name in (self._needed & leaves.keys()) - numbers.keys():
            shown = reprlib.repr(leaves[name])
            is_list = isinstance(leaves[name], list | tuple) or int(getattr(leaves[name], "ndim", 0)) > 0
            self.note_fault(name, is_a_list(name, shown) if is_list else f"Its {name} was {shown}.")
        return numbers

    def add(self, metrics: dict[str, float], step: float | None = None) -> None:
        """Metrics that were reported together. With the score among them, they are an evaluation."""
        if step is not None and (not math.isfinite(step) or self.spec.objective.counts_steps):
            step = None
        if self._metric not in metrics:
            self._add_beside_score(metrics, step)
            return
        is_repeated = step is not None and self._is_last_point(step, metrics[self._metric])
        if is_repeated:
            self._add_beside_score(metrics, step)
        else:
            self.hold(metrics)
            self.place(self.state.count + 1 if step is None else step)

    def hold(self, metrics: dict[str, float]) -> None:
        """An evaluation that counts for the result, and stays off the curve until `place` is called."""
        state = self.state
        self._keep(metrics)
        state.scores_seen += 1
        state.held, state.best_is_latest = metrics[self._metric], False
        if math.isfinite(state.held):
            state.note_if_best(self.spec.objective, metrics, step=0)

    def place(self, step: float) -> None:
        state, score = self.state, self.state.held
        state.held, state.count = None, state.count + 1
        if score is not None and math.isfinite(score):
            self._add_point(step, score)
            if state.best_is_latest:
                state.best_step = step
            state.steps_not_finite = 0
        elif score is not None and (step != state.latest_step or not state.steps_not_finite):
            state.steps_not_finite += 1
        state.latest_step = step
        self.revision += 1

    def withdraw_curve(self) -> None:
        """Its points turned out to be no evaluations of this training."""
        state = self.state
        if state.first_step is not None:
            state.withdrawn_from = state.first_step
        state.first_step, state.held, state.count = None, None, 0
        state.steps_not_finite = 0
        self._set_curve(Curve.of((), ()))

    def withdraw_best(self) -> None:
        self.state.best, self.state.best_is_latest = {}, False

    def add_final(self, metrics: dict[str, float]) -> None:
        """Values that replace the last ones without being a further step of training."""
        if not self._steps:
            self.add(metrics, metrics.get(self.spec.objective.step or "step"))
        elif math.isfinite(metrics.get(self._metric, math.nan)):
            self._keep(metrics)
            self.state.note_if_best(self.spec.objective, metrics, self._steps[-1])
        else:
            self._add_beside_score(metrics, None)

    def add_termination_message(self, message: str) -> None:
        with contextlib.suppress(ValueError, RecursionError):
            self.add_final(self.numbers_of(json.loads(message)))

    def add_report(self, report: Report) -> None:
        """All that `report()` has written to the Individual."""
        metric = self._metric
        beside = {extreme.step: extreme.metrics for extreme in report.extremes}
        for point in report.curve:
            self.last.clear()
            self.hold(beside.get(point.step, {}) | {metric: point.score})
            self.place(point.step)
        if report.curve or not report.extremes:
            self.add_final(report.metrics)
        else:  # the step of its first score is not known yet
            self._keep(report.metrics)
        for step in report.steps_not_finite:
            self.hold({metric: math.nan})
            self.place(step)

    def note_fault(self, name: str, cause: str) -> None:
        """The cause is told if the metric is needed and never gets a value."""
        if name in self._needed and name not in self.last:
            self.state.faults[name] = cause[:_LONGEST_WARNING]

    def warn(self, kind: str, message: str) -> None:
        """Tell the user of something doubtful. The first message of each kind is shown on the Individual."""
        if kind not in self.state.warnings and len(self.state.warnings) < _MAX_WARNINGS:
            self.state.warnings[kind] = message[:_LONGEST_WARNING]
            self.revision += 1

    def _is_last_point(self, step: float, score: float) -> bool:
        return (
            bool(self._steps)
            and step == self._steps[-1]
            and score == self.last.get(self._metric) == self._scores[-1]
        )

    def _keep(self, metrics: dict[str, float]) -> None:
        last = self.state.last
        for name, value in metrics.items():
            if name in last or name in self._needed or len(last) < MAX_METRICS:
                last[name] = value
                self.revision += 1

    def _add_beside_score(self, metrics: dict[str, float], step: float | None) -> None:
        state = self.state
        new = [name for name in metrics if name not in state.last]
        self._keep(metrics)
        if new and state.scores_seen:
            state.trailing += [name for name in new if name in state.last]
        state.note_beside_best(metrics, step)

    def _add_point(self, step: float, score: float) -> None:
        objective = self.spec.objective
        if self._steps and step < self._steps[-1]:
            self.warn(
                "backwards",
                f"The step went back from {self._steps[-1]:g} to {step:g}, so the output seems to hold"
                " several trainings, and the curve follows the latest. If the trainer prints another step"
                " that only rises, name it in objective.step.",
            )
        elif self._steps and step == self._steps[-1] and objective.aggregate == "Best":
            score = max(score, self._scores[-1], key=objective.gain)
        replaced = bisect.bisect_left(self._steps, step)
        del self._steps[replaced:], self._scores[replaced:]
        self._steps.append(step)
        self._scores.append(score)
        withdrawn_from = self.state.withdrawn_from
        self.state.first_step = min(self._steps[0], math.inf if withdrawn_from is None else withdrawn_from)
        if len(self._steps) > MAX_CURVE_POINTS:
            self._set_curve(self.curve.thinned_to(MAX_CURVE_POINTS // 2, objective.gain))

    def _set_curve(self, curve: Curve) -> None:
        self._steps, self._scores = array("d", curve.steps), array("d", curve.scores)
        self._is_thinned = curve.thinned
