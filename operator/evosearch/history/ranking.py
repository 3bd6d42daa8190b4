"""Which of two finished individuals is better."""

import statistics
from collections.abc import Iterable
from enum import IntEnum

from evosearch.api.finals import Finalist, FinalRun
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history.roles import Role, role_of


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


Runs = dict[int, Individual]
"""A finalist's finals, by seed."""


def is_current(spec: SearchSpec, final: Individual) -> bool:
    """Whether it was made for the `finals` of today."""
    return spec.finals is not None and final.spec.finals == spec.finals.digest


def runs_by_finalist(spec: SearchSpec, individuals: Iterable[Individual]) -> dict[str, Runs]:
    """The finals that count, in order of creation. A retry takes the place of the earlier final."""
    finals = sorted((i for i in individuals if i.spec.final_of), key=lambda final: final.index)
    by_finalist: dict[str, Runs] = {}
    for final in finals:
        assert final.spec.final_of and final.spec.seed is not None
        was_dropped = final.status.reason in (Reason.FINALS_EDITED, Reason.SPACE_EDITED)
        if is_current(spec, final) and not was_dropped:
            by_finalist.setdefault(final.spec.final_of, {})[final.spec.seed] = final
    return by_finalist


def finalists(spec: SearchSpec, individuals: Iterable[Individual]) -> list[Finalist]:
    """Best first. A tie goes to the one whose finals began first, which the search had ranked higher."""
    if not spec.finals:
        return []
    repeats = spec.finals.repeats

    def rank(finalist: Finalist) -> tuple[bool, int, float]:
        # The mean of the seeds that survived would flatter a point that sometimes diverges.
        missing = max(repeats - sum(run.score is not None for run in finalist.runs), 0)
        return not finalist.can_win, missing, -spec.objective.gain(finalist.score or 0)

    by_finalist = runs_by_finalist(spec, individuals)
    return sorted((_finalist(spec, name, runs, repeats) for name, runs in by_finalist.items()), key=rank)


def ranked(spec: SearchSpec, individuals: Iterable[Individual]) -> list[Individual]:
    """Those that can win and have a score within the constraints, best first."""
    keyed = ((rank_key(spec, i), i.index, i) for i in individuals if role_of(i) is not Role.DUPLICATE)
    return [individual for key, _, individual in sorted(keyed) if key[0] == Standing.SCORED]


def winner(spec: SearchSpec, individuals: Iterable[Individual]) -> Individual | None:
    """The winner of the finals or, until they have one, the best of the search."""
    originals = [individual for individual in individuals if not individual.spec.duplicate_of]
    scored = (individual for individual in originals if rank_key(spec, individual)[0] == Standing.SCORED)
    return winner_of_finals(spec, originals) or min(
        scored, key=lambda individual: (rank_key(spec, individual), individual.index), default=None
    )


def winner_of_finals(spec: SearchSpec, individuals: Iterable[Individual]) -> Individual | None:
    """The winning finalist's best final, with the means of all its finals for a score and metrics.

    So its files are those of the best model, and its score is not that of the luckiest seed.
    """
    finals = {individual.name: individual for individual in individuals if individual.spec.final_of}
    first = next(iter(finalists(spec, finals.values())), None)
    if not first or not first.can_win:
        return None
    scored = [finals[run.individual] for run in first.runs if run.score is not None]
    best = min(scored, key=lambda final: merit_key(spec, final.status.metrics))
    return best.with_status(score=first.score, metrics=first.metrics)


def _finalist(spec: SearchSpec, name: str, runs: Runs, repeats: int) -> Finalist:
    results = [final.status.metrics for final in runs.values() if final.status.score is not None]
    scores = [metrics[spec.objective.metric] for metrics in results]
    means = _means(results) if results else {}
    has_finished = len(runs) >= repeats and all(final.finished for final in runs.values())
    return Finalist(
        individual=name,
        score=means.get(spec.objective.metric),
        spread=statistics.stdev(scores) if len(scores) > 1 else None,
        metrics=means,
        can_win=has_finished and bool(results) and not merit_key(spec, means)[0],
        runs=tuple(
            FinalRun(individual=final.name, seed=seed, phase=final.status.phase, score=final.status.score)
            for seed, final in runs.items()
        ),
    )


def _means(results: list[dict[str, float]]) -> dict[str, float]:
    shared = [name for name in results[0] if all(name in metrics for metrics in results)]
    return {name: statistics.mean(metrics[name] for metrics in results) for name in shared}
