"""Whose weights an individual has."""

import heapq
from collections.abc import Iterable, Mapping

from evosearch.api.individual import Individual


def lineage(individual: Individual, by_name: Mapping[str, Individual]) -> list[Individual]:
    """From its founder to itself. Their parameters are the schedule on which its weights were trained.

    If somebody has deleted an ancestor's record, it begins after that one.
    """
    line = [individual]
    while parent := by_name.get(line[-1].spec.inherits_from or ""):
        line.append(parent)
    return line[::-1]


def latest_trained(individuals: Iterable[Individual], count: int) -> list[Individual]:
    """The newest that have a score. One that drops out never comes back, whatever is edited."""
    scored = (individual for individual in individuals if individual.status.score is not None)
    return heapq.nlargest(count, scored, key=lambda individual: individual.index)
