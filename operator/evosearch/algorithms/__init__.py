"""The algorithms. A new one is one module, one line here and its name in `api.algorithm`."""

from importlib import import_module

from evosearch.algorithms.interface import Algorithm, Inheriting, Proposal, generation_of
from evosearch.api.spec import SearchSpec
from evosearch.space import Space

__all__ = ["Algorithm", "Inheriting", "Proposal", "create", "generation_of"]

# Imported on first use: scipy and scikit-learn take seconds and 100 MB that a GA has no need of.
_CLASSES = {
    "GA": ("ga.genetic_algorithm", "GeneticAlgorithm"),
    "CMA-ES": ("cmaes", "CmaEs"),
    "GP-UCB": ("gp.gp_ucb", "GpUcb"),
    "Random": ("random_search", "RandomSearch"),
    "PBT": ("pbt", "PopulationBasedTraining"),
}


def create(spec: SearchSpec, space: Space, seed: int) -> Algorithm:
    module, name = _CLASSES[spec.algorithm.name]
    algorithm: Algorithm = getattr(import_module(f"{__name__}.{module}"), name)(spec, space, seed)
    return algorithm
