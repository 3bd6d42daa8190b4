"""What an algorithm is: the history tells it everything, and it is asked for one gene at a time.

An algorithm may cache what it has worked out, but a new instance given the same history must be able to go
on. Its randomness comes from `generator`, keyed by what it is proposing and never by how often it was asked.
"""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from evosearch.api.individual import Individual
from evosearch.history import History
from evosearch.space import Gene


@dataclass(frozen=True)
class Proposal:
    gene: Gene
    parents: tuple[int, ...] = ()
    """Indices in the history."""
    sample: tuple[float, ...] | None = None
    """Stored with the individual, for an algorithm whose own coordinates are not the gene."""
    inherits_from: int | None = None
    """The index of a succeeded individual from whose folder it is to start. It is then never a duplicate."""


class Algorithm(Protocol):
    founders: int
    """The size of the first generation."""
    population_size: int
    """The size of each later one."""

    def ask(self, history: History) -> Proposal | None:
        """The individual with index `len(history)`.

        None means "wait" while some individual is active, and "the space is exhausted" when none is.
        A gene with known parameters is kept as a duplicate and shares their result. That spends no budget,
        so an algorithm must come to something new soon.
        """


@runtime_checkable
class Inheriting(Protocol):
    """What an algorithm adds if it sets `inherits_from`. The spec's `algorithm.inherits` must say so too."""

    def possible_parents(self, history: History) -> list[Individual]:
        """All that a proposal may yet inherit from, the most deserving first. Their folders are kept."""


def generation_of(algorithm: Algorithm, index: int) -> int:
    """From 1. Inherited individuals, whose indices are negative, are generation 0."""
    if index < algorithm.founders:
        return int(index >= 0)
    return (index - algorithm.founders) // algorithm.population_size + 2
