"""The algorithms. A new one is one module, one line here and its name in `api.algorithm`.

An algorithm is shown the observations, and is asked for one gene at a time. It may cache what it has worked
out, but a new instance that is shown the same must be able to go on. Its randomness comes from
`space.generator`, keyed by what it is proposing and never by how often it was asked.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from evosearch.api.spec import SearchSpec
from evosearch.history.observations import Observations
from evosearch.space import Gene, Space

# Imported on first use: scipy and scikit-learn take seconds and 100 MB that a GA has no need of.
_CLASSES = {
    "GA": ("ga.genetic_algorithm", "GeneticAlgorithm"),
    "CMA-ES": ("cmaes", "CmaEs"),
    "GP-UCB": ("gp.gp_ucb", "GpUcb"),
    "Random": ("random_search", "RandomSearch"),
}


@dataclass(frozen=True)
class Proposal:
    gene: Gene
    parents: tuple[int, ...] = ()
    """Their numbers among the observations."""
    sample: tuple[float, ...] | None = None
    """Stored with the individual, for an algorithm whose own coordinates are not the gene."""


class Algorithm(Protocol):
    founders: int
    """The size of the first generation."""
    population_size: int
    """The size of each later one."""

    def ask(self, observations: Observations) -> Proposal | None:
        """The individual with the number `len(observations)`.

        None means "wait" while some individual is active, and "the space is exhausted" when none is.
        A gene with known parameters is kept as a duplicate and shares their result. That spends no budget,
        so an algorithm must come to something new soon.
        """


def create(spec: SearchSpec, space: Space, seed: int) -> Algorithm:
    module, name = _CLASSES[spec.algorithm.name]
    algorithm: Algorithm = getattr(import_module(f"{__name__}.{module}"), name)(spec, space, seed)
    return algorithm
