"""Whose folders `retention` keeps."""

import heapq

from evosearch.history import History, rank_key
from evosearch.history.records import latest_trained
from evosearch.search.proposing import Proposer


def kept_indices(history: History, proposer: Proposer) -> set[int]:
    """The best, the Pareto front, the finals, the unfinished, and all that something may still start from.

    Every other folder of this history may go.
    """
    spec = history.spec
    assert spec.retention
    scored = (individual for individual in history.finished if individual.status.score is not None)
    best = heapq.nsmallest(spec.retention.keep_best, scored, key=lambda i: (rank_key(spec, i), i.index))
    kept = [*best, *history.front, *history.finals.values(), *history.active.values()]
    if spec.algorithm.inherits:
        may_be_retried = [
            individual
            for individual in history.finished
            if individual.status.score is None and individual.index not in history.superseded
        ]
        kept += filter(None, map(history.parent_of, [*history.active.values(), *may_be_retried]))
        kept += proposer.possible_parents(history)
        # For after an edit of the parameters, which may also be undone in the middle of a generation.
        kept += latest_trained(history.finished, 2 * spec.algorithm.pbt_population)
    return {individual.index for individual in kept}
