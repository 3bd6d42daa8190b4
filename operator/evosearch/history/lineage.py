"""Whose weights an individual has."""

from collections.abc import Mapping

from evosearch.api.individual import Individual


def lineage(individual: Individual, by_name: Mapping[str, Individual]) -> list[Individual]:
    """From its founder to itself. Their parameters are the schedule on which its weights were trained.

    If somebody has deleted an ancestor's record, it begins after that one.
    """
    line = [individual]
    while parent := by_name.get(line[-1].spec.inherits_from or ""):
        line.append(parent)
    return line[::-1]
