"""What one attempt has reported."""

import contextlib
import json
import math
from dataclasses import dataclass, field
from typing import Any

from evosearch.api.individual import CurvePoint, Report
from evosearch.api.spec import SearchSpec

MAX_METRICS = 32
MAX_CURVE_POINTS = 10_000


def finite_numbers(mapping: Any) -> dict[str, float]:
    numbers = numbers_in(mapping).items()
    return {name: value for name, value in numbers if math.isfinite(value)}


def numbers_in(mapping: Any) -> dict[str, float]:
    numbers = {}
    for name, value in mapping.items() if isinstance(mapping, dict) else ():
        if not isinstance(value, bool):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                numbers[str(name)[:63]] = float(value)
    return numbers


@dataclass
class Readings:
    """What one attempt has reported so far."""

    spec: SearchSpec
    last: dict[str, float] = field(default_factory=dict)
    best: float | None = None
    curve: list[CurvePoint] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._needed = set(self.spec.needed_metrics)
        self._scores_seen = 0

    def add(self, metrics: dict[str, float], step: float | None = None) -> None:
        for name, value in metrics.items():
            if name in self.last or name in self._needed or len(self.last) < MAX_METRICS:
                self.last[name] = value
        score = metrics.get(self.spec.objective.metric, math.nan)
        if math.isfinite(score):
            self._scores_seen += 1
            self.best = score if self.best is None else max(self.best, score, key=self.spec.objective.gain)
            step = step if step is not None and math.isfinite(step) else self._scores_seen
            if self.spec.early_stopping and len(self.curve) < MAX_CURVE_POINTS:
                self.curve.append(CurvePoint(step=step, score=score))

    def add_report(self, report: Report) -> None:
        for point in report.curve:
            self.add({self.spec.objective.metric: point.score}, point.step)
        self.add_final(report.metrics)

    def add_final(self, metrics: dict[str, float]) -> None:
        """Values that replace the last ones without being a further step of training."""
        steps = len(self.curve)
        self.add(metrics)
        del self.curve[steps:]

    def add_termination_message(self, message: str) -> None:
        with contextlib.suppress(ValueError, RecursionError):
            self.add_final(numbers_in(json.loads(message)))

    def add_later(self, later: "Readings") -> None:
        """Take in what another look at the same attempt found."""
        if later.best is not None:
            self.add_final({self.spec.objective.metric: later.best})
        self.add_final(later.last)

    def metrics(self) -> dict[str, float]:
        """The result: each metric's last value, and the score as `objective.aggregate` says."""
        if self.spec.objective.aggregate == "Best" and self.best is not None:
            return self.last | {self.spec.objective.metric: self.best}
        return dict(self.last)
