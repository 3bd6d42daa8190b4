"""The Pareto front: the individuals that no other beats on every goal."""

from collections.abc import Iterable, Sequence

import numpy as np

from evosearch.api.individual import Individual
from evosearch.api.objective import Goal


def gains_of(goals: Sequence[Goal], metrics: dict[str, float]) -> list[float]:
    """The value of each goal, signed so that higher is better."""
    return [goal.gain(metrics[goal.metric]) for goal in goals]


def front_of(goals: Sequence[Goal], individuals: Iterable[Individual]) -> list[Individual]:
    """The front among these individuals, best first by the first goal. Of equals, the earliest is kept.

    A search's front is that of `ranking.ranked`, which leaves out all that cannot win.
    """
    by_index = sorted(individuals, key=lambda individual: individual.index)
    gains = np.array([gains_of(goals, i.status.metrics) for i in by_index]).reshape(-1, len(goals))
    # Sorted by the first goal, with ties settled by the next, nobody is beaten by a later individual. So the
    # first that remains is on the front, and only those that are better than it at some goal remain after it.
    remaining = np.lexsort(-gains.T[::-1])
    front = []
    while len(remaining):
        leader = remaining[0]
        front.append(by_index[leader])
        is_better_somewhere = (gains[remaining] > gains[leader]).any(axis=1)
        remaining = remaining[is_better_somewhere]
    return front
