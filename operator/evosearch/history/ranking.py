"""Which individual is better, how the finalists stand, and who has won.

Everything here is a function of the spec and the stored records, so a runner and a command that only reads
the records name the same winner.
"""

import contextlib
import itertools
import statistics
from collections.abc import Iterable, Sequence
from enum import IntEnum

from evosearch.api.errors import SpecError
from evosearch.api.finals import Finalist, FinalRun
from evosearch.api.individual import Individual
from evosearch.api.parameters import with_earlier_values
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history.roles import Role, links_of, role_of
from evosearch.space import generator
from evosearch.space.points import nearest
from evosearch.space.ruled import RuledSpace


class Standing(IntEnum):
    """The first thing that two individuals are compared by."""

    SCORED = 0
    """Trained to the end, and within the constraints."""
    STOPPED = 1
    """Stopped early: the later first, then the better at that step."""
    OUTSIDE = 2
    """Outside the constraints: the nearer first."""
    HINT = 3
    """Its metrics were measured at a point nearby, or on other data."""
    UNSCORED = 4
    """It has no score, or is a final, whose score can be compared only with other finals'."""


Rank = tuple[Standing, float, float, int]
Runs = dict[int, Individual]
"""A finalist's finals, by seed."""


def merit(spec: SearchSpec, metrics: dict[str, float]) -> tuple[float, float]:
    """Lower is better: how far the metrics lie outside the constraints, and then the score."""
    outside = sum(bound.violation(metrics[bound.metric]) for bound in spec.constraints)
    return outside, -spec.objective.gain(metrics[spec.objective.metric])


def rank_key(spec: SearchSpec, individual: Individual) -> Rank:
    """Lower is better. A tie goes to the earlier individual, whichever finished first."""
    status, index, role = individual.status, individual.index, role_of(individual)
    if status.score is not None and role.teaches:
        outside, loss = merit(spec, status.metrics)
        return (Standing.OUTSIDE if outside else Standing.SCORED, outside, loss, index)
    if status.reason == Reason.EARLY_STOPPED:
        step, gain = (status.stop.step, spec.objective.gain(status.stop.score)) if status.stop else (0, 0)
        return (Standing.STOPPED, -step, -gain, index)
    if role is Role.HINT:
        return (Standing.HINT, *merit(spec, status.metrics), index)
    return (Standing.UNSCORED, 0, 0, index)


def ranked(spec: SearchSpec, individuals: Iterable[Individual]) -> list[Individual]:
    """The individuals that could be the best, best first.

    They were trained in this search and meet the constraints, and no retry has replaced their scores.
    """
    own = [individual for individual in individuals if role_of(individual).can_win]
    replaced = replaced_by_retries(own)
    keyed = sorted((rank_key(spec, i), i) for i in own if i.name not in replaced)
    return [individual for key, individual in keyed if key[0] == Standing.SCORED]


def replaced_by_retries(individuals: Sequence[Individual]) -> set[str]:
    """The names of those whose retry has a score. A retry that gives none leaves the old score standing."""
    retried = {i.name: earlier for i in individuals if (earlier := links_of(i).retried)}
    replaced: set[str] = set()
    for retry in individuals if retried else ():
        name = retried.get(retry.name) if retry.status.score is not None else None
        while name and name not in replaced:
            replaced.add(name)
            name = retried.get(name)
    return replaced


def winner(spec: SearchSpec, individuals: Iterable[Individual]) -> Individual | None:
    """The winner of the finals or, until they have one, the best of the search."""
    everyone = list(individuals)
    return winner_of_finals(spec, finalists(spec, everyone), everyone) or next(
        iter(ranked(spec, everyone)), None
    )


def winner_of_finals(
    spec: SearchSpec, standings: list[Finalist], individuals: Iterable[Individual]
) -> Individual | None:
    """The winning finalist's best final, with the means of all its finals for a score and metrics.

    So its files are those of the best model, and its score is not that of the luckiest seed.
    """
    first = next(iter(standings), None)
    if not first or not first.can_win:
        return None
    finals = {i.name: i for i in individuals if role_of(i) is Role.FINAL}
    scored = [finals[run.individual] for run in first.runs if run.score is not None]
    best = min(scored, key=lambda final: merit(spec, final.status.metrics))
    return best.with_status(score=first.score, metrics=first.metrics)


def finalists(spec: SearchSpec, individuals: Iterable[Individual]) -> list[Finalist]:
    """Best first. A tie goes to the one whose finals began first, which the search had ranked higher."""
    finals = current_finals(spec, individuals)
    if not spec.finals or not finals:
        return []
    repeats, runs = spec.finals.repeats, runs_by_finalist(finals)

    def rank(finalist: Finalist) -> tuple[bool, int, float]:
        # The mean of the seeds that survived would flatter a point that sometimes diverges.
        own = runs[finalist.individual].values()
        missing = max(repeats, len(own)) - sum(map(_is_blameless, own))
        return not finalist.can_win, missing, -spec.objective.gain(finalist.score or 0)

    entered = [_finalist(spec, name, own, repeats) for name, own in runs.items()]
    standings = sorted(entered, key=rank)
    if _is_left_open_by_an_outage(spec, finals, entered, standings[0]):
        return [finalist.but(can_win=False) for finalist in standings]
    return standings


def is_current(spec: SearchSpec, final: Individual) -> bool:
    """Whether it was made for the `finals` of today."""
    return spec.finals is not None and final.spec.finals == spec.finals.digest


def current_finals(spec: SearchSpec, individuals: Iterable[Individual]) -> list[Individual]:
    """The finals that count, by index. They were made for today's `finals`, and fit today's space."""
    digest, dropped = spec.finals and spec.finals.digest, (Reason.FINALS_EDITED, Reason.SPACE_EDITED)
    finals = [i for i in individuals if digest and i.spec.finals == digest and i.status.reason not in dropped]
    if finals:
        # A command also reads a search whose rules an edit has broken.
        with contextlib.suppress(SpecError):
            space, rng = RuledSpace(spec.parameters, spec.where), generator(0)
            points = {links_of(final).finalist: final.spec.parameters for final in finals}
            fits = {
                name: nearest(space, with_earlier_values(spec.parameters, point), rng)[1]
                for name, point in points.items()
            }
            finals = [final for final in finals if fits[links_of(final).finalist]]
    return sorted(finals, key=lambda final: final.index)


def runs_by_finalist(finals: list[Individual]) -> dict[str, Runs]:
    """For each seed, the last final that has a score, or else the last one."""
    by_finalist: dict[str, Runs] = {}
    for final in finals:
        finalist, seed = links_of(final).finalist, final.spec.seed
        assert finalist and seed is not None
        runs = by_finalist.setdefault(finalist, {})
        if final.status.score is not None or runs.get(seed, final).status.score is None:
            runs[seed] = final
    return by_finalist


def has_crashed(individual: Individual) -> bool:
    """Whether it failed in a way that an outage can cause, as a time-out or a NaN hardly can."""
    return individual.status.reason in (Reason.TRAINER_FAILED, Reason.NO_SCORE, Reason.TOO_MANY_RETRIES)


def _is_blameless(final: Individual) -> bool:
    status = final.status
    return status.score is not None or status.reason in (Reason.STOPPED_BY_USER, Reason.TOO_MANY_RETRIES)


def _is_left_open_by_an_outage(
    spec: SearchSpec, finals: list[Individual], entered: list[Finalist], first: Finalist
) -> bool:
    """Whether the last finals of several finalists all crashed, and one of those was ahead of `first`."""
    ended = [final for final in finals if final.status.phase in ("Succeeded", "Failed")]
    ended.sort(key=lambda final: (final.status.start_time or final.metadata.creation_timestamp, final.index))
    hit = {links_of(final).finalist for final in itertools.takewhile(has_crashed, reversed(ended))}
    gain = spec.objective.gain
    return len(hit) > 1 and any(
        place < entered.index(first) if each.score is None else gain(each.score) > gain(first.score or 0)
        for place, each in enumerate(entered)
        if each.individual in hit
    )


def _finalist(spec: SearchSpec, name: str, runs: Runs, repeats: int) -> Finalist:
    results = [final.status.metrics for final in runs.values() if final.status.score is not None]
    scores = [metrics[spec.objective.metric] for metrics in results]
    shared = [metric for metric in results[0] if all(metric in each for each in results)] if results else []
    means = {metric: statistics.mean(each[metric] for each in results) for metric in shared}
    has_finished = len(runs) >= repeats and all(final.finished for final in runs.values())
    return Finalist(
        individual=name,
        score=means.get(spec.objective.metric),
        spread=statistics.stdev(scores) if len(scores) > 1 else None,
        metrics=means,
        can_win=has_finished and bool(results) and not merit(spec, means)[0],
        runs=tuple(
            FinalRun(individual=final.name, seed=seed, phase=final.status.phase, score=final.status.score)
            for seed, final in runs.items()
        ),
    )
