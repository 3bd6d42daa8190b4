"""What one attempt has reported, by any route: its latest metrics, its best evaluation and its curve."""

import bisect
import contextlib
import json
import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evosearch.api.curve import Curve
from evosearch.api.individual import Report
from evosearch.api.spec import SearchSpec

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
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                numbers[str(name)[:63]] = float(value)
    return numbers


@dataclass
class ReadingsState:
    """All that `Readings` knows but its curve. It is stored while a trainer runs, so add fields only."""

    last: dict[str, float] = field(default_factory=dict)
    """The latest value of each metric."""
    best: dict[str, float] = field(default_factory=dict)
    """The metrics of the evaluation with the best score."""
    best_step: float = 0
    best_is_latest: bool = False
    trailing: list[str] = field(default_factory=list)
    """Metrics that this trainer reports after the score that they go with."""
    scores_seen: int = 0
    first_step: float | None = None
    warnings: dict[str, str] = field(default_factory=dict)
    """By kind."""


class Readings:
    def __init__(
        self, spec: SearchSpec, state: ReadingsState | None = None, stored: Curve | None = None
    ) -> None:
        """`state` and the individual's `stored` curve take up an attempt that was read in part."""
        self.spec, self.state = spec, state or ReadingsState()
        self.revision = 0
        """Grows with each change."""
        self._needed = set(spec.needed_metrics)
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

    def has_needed_metrics(self) -> bool:
        return self.last.keys() >= self._needed

    def metrics(self) -> dict[str, float]:
        """The result: the metrics of the last evaluation or of the best, as `objective.aggregate` says."""
        return self.last | self.state.best if self.spec.objective.aggregate == "Best" else dict(self.last)

    def add(self, metrics: dict[str, float], step: float | None = None) -> None:
        """Metrics that were reported together. With the score among them, they are an evaluation."""
        state, metric = self.state, self.spec.objective.metric
        if metric not in metrics:
            self._add_beside_score(metrics)
            return
        self._keep(metrics)
        state.scores_seen += 1
        if step is None or not math.isfinite(step) or self.spec.objective.counts_steps:
            step = state.scores_seen
        state.best_is_latest = False
        if math.isfinite(metrics[metric]):
            self._add_point(step, metrics[metric])
            self._note_if_best(step)

    def add_final(self, metrics: dict[str, float]) -> None:
        """Values that replace the last ones without being a further step of training."""
        if not self._steps:
            self.add(metrics, metrics.get("step"))
        elif math.isfinite(metrics.get(self.spec.objective.metric, math.nan)):
            self._keep(metrics)
            self._note_if_best(self._steps[-1])
        else:
            self._add_beside_score(metrics)

    def add_termination_message(self, message: str) -> None:
        with contextlib.suppress(ValueError, RecursionError):
            self.add_final(numbers_in(json.loads(message)))

    def add_report(self, report: Report) -> None:
        """All that `report()` has written to the Individual."""
        metric = self.spec.objective.metric
        beside = {extreme.step: extreme.metrics for extreme in report.extremes}
        for point in report.curve:
            self.last.clear()
            self.add(beside.get(point.step, {}) | {metric: point.score}, point.step)
        self.add_final(report.metrics)

    def warn(self, kind: str, message: str) -> None:
        """Tell the user of something doubtful. The first message of each kind is shown on the Individual."""
        if kind not in self.state.warnings and len(self.state.warnings) < _MAX_WARNINGS:
            self.state.warnings[kind] = message[:_LONGEST_WARNING]
            self.revision += 1

    def _keep(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if name in self.last or name in self._needed or len(self.last) < MAX_METRICS:
                self.last[name] = value
                self.revision += 1

    def _add_beside_score(self, metrics: dict[str, float]) -> None:
        """A metric that first came before the first score goes with the next one, and else with the last."""
        state = self.state
        new = metrics.keys() - self.last.keys()
        self._keep(metrics)
        if state.scores_seen:
            state.trailing += sorted(new & self.last.keys())
        if state.best_is_latest:
            state.best |= {name: value for name, value in metrics.items() if name in state.trailing}

    def _note_if_best(self, step: float) -> None:
        state, objective = self.state, self.spec.objective
        gain = objective.gain(self.last[objective.metric])
        if not state.best or gain > objective.gain(state.best[objective.metric]):
            state.best, state.best_step, state.best_is_latest = dict(self.last), step, True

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
        self.state.first_step = self._steps[0]
        if len(self._steps) > MAX_CURVE_POINTS:
            self._set_curve(self.curve.thinned_to(MAX_CURVE_POINTS // 2, objective.gain))

    def _set_curve(self, curve: Curve) -> None:
        self._steps, self._scores = array("d", curve.steps), array("d", curve.scores)
        self._is_thinned = curve.thinned
