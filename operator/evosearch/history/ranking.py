"""Which of two finished individuals is better."""

from enum import IntEnum

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec


class Standing(IntEnum):
    """The first thing that two individuals are compared by."""

    SCORED = 0
    """Trained to the end, and within the constraints."""
    STOPPED = 1
    """Stopped early: the later first, then the better at that step."""
    OUTSIDE = 2
    """Outside the constraints: the nearer first."""
    HINT = 3
    """Inherited from outside today's ranges, so its metrics are those of a point nearby."""
    UNSCORED = 4
    """Or a final, whose score is of a longer training, and can be compared only with other finals'."""


def violation(spec: SearchSpec, individual: Individual) -> float:
    """How far an individual's metrics lie outside the constraints; 0 inside."""
    return sum(bound.violation(individual.status.metrics[bound.metric]) for bound in spec.constraints)


def merit_key(spec: SearchSpec, metrics: dict[str, float]) -> tuple[float, float]:
    """Lower is better: the distance outside the constraints, then the score."""
    outside = sum(bound.violation(metrics[bound.metric]) for bound in spec.constraints)
    return outside, -spec.objective.gain(metrics[spec.objective.metric])


def rank_key(spec: SearchSpec, individual: Individual) -> tuple[Standing, float, float]:
    """Lower is better."""
    status, objective = individual.status, spec.objective
    if individual.spec.final_of:
        return (Standing.UNSCORED, 0, 0)
    if status.score is not None:
        outside = violation(spec, individual)
        return (Standing.OUTSIDE if outside else Standing.SCORED, outside, -objective.gain(status.score))
    if status.reason == Reason.EARLY_STOPPED:
        stop = status.stop
        return (
            (Standing.STOPPED, -stop.step, -objective.gain(stop.score)) if stop else (Standing.STOPPED, 0, 0)
        )
    if status.reason == Reason.OUT_OF_RANGE:
        return (Standing.HINT, *merit_key(spec, status.metrics))
    return (Standing.UNSCORED, 0, 0)


def dominates(spec: SearchSpec, one: Individual, other: Individual) -> bool:
    """Whether `one` is at least as good on every goal. Of two equal individuals, the earlier wins."""
    leads = [
        g.gain(one.status.metrics[g.metric]) - g.gain(other.status.metrics[g.metric]) for g in spec.goals
    ]
    return min(leads) >= 0 and (max(leads) > 0 or one.index < other.index)
