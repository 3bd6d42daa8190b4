"""GP-UCB's search for the gene with the highest acquisition value, at a fixed cost."""

import math
from collections.abc import Callable

import numpy as np

from evosearch.algorithms.exploration import Exploration
from evosearch.algorithms.variation import Array, Loci, sparse_mutation

_CANDIDATES, _CLIMBS = 200, 2
_MOST_POSITIONS = 40_000
_DRIFTS = (math.log(0.002), math.log(0.2))


def climb(
    acquisition: Callable[[Array], Array],
    leaders: Array,
    exploration: Exploration,
    loci: Loci,
    rng: np.random.Generator,
) -> Array:
    """Candidates, best first: the leaders' mutants and perhaps random genes, then mutants of the best."""
    length = leaders.shape[1]
    count = min(_CANDIDATES, _MOST_POSITIONS // length)
    strangers = rng.random((count // 2 if exploration.anywhere else 0, length))
    genes = exploration.confined(np.vstack([strangers, _mutants(leaders, count, loci, rng)]))
    values = acquisition(genes)
    for _ in range(_CLIMBS):
        parents = genes[np.argsort(-values)[: count // 20]]
        mutants = exploration.confined(_mutants(parents, count // 2, loci, rng))
        genes, values = np.vstack([genes, mutants]), np.r_[values, acquisition(mutants)]
    return genes[np.argsort(-values)]


def _mutants(parents: Array, count: int, loci: Loci, rng: np.random.Generator) -> Array:
    genes = parents[rng.integers(len(parents), size=count)]
    mutants = sparse_mutation(loci, genes, rng)
    # Half of them also drift along all continuous loci at once, as one locus at a time is slow in many.
    half = count // 2
    drift = np.exp(rng.uniform(*_DRIFTS, (half, 1))) * rng.normal(size=genes[:half].shape)
    mutants[:half] = np.where(loci.levels == 0, np.clip(genes[:half] + drift, 0, 1), mutants[:half])
    return mutants
