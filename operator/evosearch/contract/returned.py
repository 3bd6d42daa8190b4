"""Metrics as a Python function returns or yields them."""

import reprlib
from collections.abc import Mapping
from typing import Any

from evosearch.contract.readings import Readings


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
