"""Whose folders `retention` keeps."""

import heapq

from evosearch.api.spec import SearchSpec
from evosearch.history import History, rank_key


def kept_indices(spec: SearchSpec, history: History) -> set[int]:
    """The best, the Pareto front, the finals and the unfinished. Every other folder may go."""
    assert spec.retention
    scored = (individual for individual in history.finished if individual.status.score is not None)
    best = heapq.nsmallest(spec.retention.keep_best, scored, key=lambda i: (rank_key(spec, i), i.index))
    leaders = {individual.index for individual in (*best, *history.front)}
    return leaders | history.finals.keys() | history.active.keys()
