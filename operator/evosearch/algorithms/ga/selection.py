"""Who may become a parent in the GA, and who wins a tournament."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from evosearch.algorithms.variation import Array
from evosearch.api.algorithm import PreferSmaller, WeighSize
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.history.front import gains_of
from evosearch.history.ranking import Standing, rank_key


def pareto_order(gains: Array) -> list[int]:
    """Rows from best to worst, front by front and the least crowded first (Deb et al., NSGA-II, 2002)."""
    no_worse = np.ones((len(gains), len(gains)), dtype=bool)
    for goal in gains.T:
        no_worse &= goal[:, None] >= goal
    dominates = no_worse & ~no_worse.T
    dominated_by = dominates.sum(axis=0)
    order: list[int] = []
    while len(order) < len(gains):
        front = np.flatnonzero(dominated_by == 0)
        if front.size > 2:
            front = front[np.argsort(-_room(gains[front]), kind="stable")]
        order += front.tolist()
        dominated_by -= dominates[front].sum(axis=0)
        dominated_by[front] = -1
    return order


def _room(front: Array) -> Array:
    room = np.zeros(len(front))
    for goal in front.T / 2:  # Halved, so that no difference overflows.
        order = np.argsort(goal, kind="stable")
        values = goal[order]
        room[order[1:-1]] += (values[2:] - values[:-2]) / ((values[-1] - values[0]) or 1)
        room[order[[0, -1]]] = np.inf
    return room


def ranked(spec: SearchSpec, individuals: Iterable[Individual]) -> list[Individual]:
    """Best first, without those of which nothing is known."""
    keyed = sorted((rank_key(spec, i), i) for i in individuals)
    known = [individual for key, individual in keyed if key[0] != Standing.UNSCORED]
    count = sum(key[0] == Standing.SCORED for key, _ in keyed)
    return [known[place] for place in _order_of_scored(spec, known[:count])] + known[count:]


def tournament(spec: SearchSpec, pool: list[Individual], rng: np.random.Generator) -> Individual:
    """The best of a few drawn at random from a ranked pool."""
    settings = spec.algorithm.ga
    places: list[int] = rng.integers(len(pool), size=_tournament_size(spec)).tolist()
    leader = pool[min(places)]
    if not settings.prefer_smaller or rank_key(spec, leader)[0] != Standing.SCORED:
        return leader
    # This rule is not transitive, so the winner so far meets each of the others in the order drawn.
    rivals = [pool[place] for place in places if rank_key(spec, pool[place])[0] == Standing.SCORED]
    beats = _beats(settings.prefer_smaller, *_gains_and_sizes(spec, rivals))
    winner = 0
    for rival in range(1, len(rivals)):
        winner = rival if beats[rival, winner] else winner
    return rivals[winner]


def _tournament_size(spec: SearchSpec) -> int:
    # A large population is there to fill GPUs, and should not slow selection. A front needs its breadth.
    share = 0 if spec.secondary_objectives else (spec.algorithm.population_size or 0) // 5
    return spec.algorithm.ga.tournament_size or max(share, 4)


def _order_of_scored(spec: SearchSpec, by_score: list[Individual]) -> Iterable[int]:
    settings = spec.algorithm.ga
    if by_score and spec.secondary_objectives:
        return pareto_order(np.array([gains_of(spec.goals, i.status.metrics) for i in by_score]))
    if by_score and settings.weigh_size:
        merit = _weighted_sum(settings.weigh_size, *_gains_and_sizes(spec, by_score))
    elif by_score and settings.prefer_smaller:
        merit = _beats(settings.prefer_smaller, *_gains_and_sizes(spec, by_score)).sum(axis=1, dtype=float)
        # Otherwise a chain of small concessions could carry the whole pool away from the best score.
        merit[0] = np.inf
    else:
        return range(len(by_score))
    return map(int, np.argsort(-merit, kind="stable"))


def _gains_and_sizes(spec: SearchSpec, individuals: list[Individual]) -> tuple[Array, Array]:
    objective, size = spec.objective, spec.algorithm.size_metric or ""
    gains = [objective.gain(individual.status.metrics[objective.metric]) for individual in individuals]
    return np.array(gains), np.array([individual.status.metrics[size] for individual in individuals])


def _beats(rule: PreferSmaller, gains: Array, sizes: Array) -> NDArray[np.bool_]:
    """Whether row beats column: by score, unless the scores are close and one is much smaller."""
    close = np.abs(gains[:, None] - gains) < rule.score_tolerance
    by_size = close & (sizes[:, None] < rule.ratio * sizes)
    beats: NDArray[np.bool_] = by_size | ((gains[:, None] > gains) & ~by_size.T)
    return beats


def _weighted_sum(rule: WeighSize, gains: Array, sizes: Array) -> Array:
    """Score and size as shares of the first individual's, which has the top score."""
    weight = (1 - rule.score_share) / (1 - rule.size_share)
    merit: Array = gains / (abs(gains[0]) or 1) - weight * sizes / (abs(sizes[0]) or 1)
    return merit
