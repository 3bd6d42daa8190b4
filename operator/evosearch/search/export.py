"""Individuals as plain data: what `evosearch export` prints, `optimize` returns and `warmStart` reads."""

from collections.abc import Iterable

from evosearch.api.base import Json, whole_if_possible
from evosearch.api.individual import Individual


def export(individuals: Iterable[Individual]) -> list[Json]:
    """In order of creation, which puts inherited individuals first."""
    return [_entry(i) for i in sorted(individuals, key=lambda i: (i.index >= 0, abs(i.index)))]


def _entry(individual: Individual) -> Json:
    spec, status = individual.spec, individual.status
    points = status.curve.points() if status.curve else ()
    return {
        "name": individual.name,
        "index": spec.index,
        "generation": spec.generation,
        "phase": status.phase,
        "parameters": spec.parameters,
        "metrics": status.metrics,
        "score": status.score,
        "curve": [{"step": whole_if_possible(step), "score": score} for step, score in points],
        "reason": status.reason,
        "message": status.message,
        "warnings": list(status.warnings),
        "duplicateOf": spec.duplicate_of,
        "retryOf": spec.retry_of,
        "request": spec.request,
        "parents": list(spec.parents),
        "attempts": status.attempts,
        "trainingSeconds": status.training_seconds,
        "startTime": status.start_time and status.start_time.isoformat(),
        "completionTime": status.completion_time and status.completion_time.isoformat(),
        "outputPath": status.output_path,
    }
