"""Whose folders `retention` keeps."""

import heapq
from collections.abc import Iterable

from evosearch.api.individual import Individual
from evosearch.history.ranking import rank_key
from evosearch.history.records import History, newest_networks


def kept_indices(history: History, possible_parents: Iterable[Individual]) -> set[int]:
    """The best, the Pareto front, the finals, the unfinished, and all that something may still start from.

    Every other folder of this history may go.
    """
    spec, active = history.spec, list(history.active.values())
    assert spec.retention
    standing = [individual for individual in history.finished if individual.index not in history.superseded]
    scored = (individual for individual in standing if individual.status.score is not None)
    # A retry that is under way may replace one of the best, and the next best then takes its place.
    at_stake = sum(i.status.score is not None for retry in active for i in history.earlier_tries(retry))
    best = heapq.nsmallest(spec.retention.keep_best + at_stake, scored, key=lambda i: rank_key(spec, i))
    kept = [*best, *history.front, *history.finals.values(), *active, *possible_parents]
    if spec.algorithm.inherits:
        may_be_retried = [individual for individual in standing if individual.status.score is None]
        kept += filter(None, map(history.parent_of, [*active, *may_be_retried]))
        # For after an edit of the parameters, which may also be undone in the middle of a generation.
        kept += newest_networks(standing, 2 * spec.algorithm.pbt_population)
    return {individual.index for individual in kept}
