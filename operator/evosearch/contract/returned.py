"""Metrics as a Python function returns or yields them."""

from collections.abc import Mapping
from typing import Any

from evosearch.contract.readings import Readings, numbers_in


def add_returned(readings: Readings, outcome: Any, step: float | None = None) -> None:
    """`outcome` is a score, or a mapping of metrics in which `step` or `epoch` is the step."""
    objective = readings.spec.objective
    metrics = numbers_in(outcome if isinstance(outcome, Mapping) else {objective.metric: outcome})
    if step is None:
        names = [objective.step] if objective.step else ["step", "epoch"]
        step = next((metrics[name] for name in names if name in metrics), None)
    readings.add(metrics, step)
