"""GP-UCB's search for the gene with the highest acquisition value, at a fixed cost.

While the search improves, it stays near its leaders, as in a trust region. Once it has stalled, every second
proposal looks further. The others stay, because on a noisy plateau the best is still likely to be near.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from evosearch.algorithms.gp.moves import Moves
from evosearch.algorithms.gp.sample import Sample
from evosearch.algorithms.variation import Array, Loci
from evosearch.api.algorithm import GpUcbSettings
from evosearch.history.observations import Observations
from evosearch.space.codecs import position_of

PATIENCE = 10
"""Results since the best one that make a stall."""
_BOLDER = 1.5


@dataclass(frozen=True)
class Exploration:
    kappa: float
    anywhere: bool
    """Whether candidates also come from the whole space, or only from near the leaders."""
    held: dict[int, float] = field(default_factory=dict)
    """By locus, a position that every candidate must have."""

    def confined(self, genes: Array) -> Array:
        confined = genes.copy()
        for place, position in self.held.items():
            confined[:, place] = position
        return confined


def exploration_for(
    settings: GpUcbSettings,
    sample: Sample,
    observations: Observations,
    loci: Loci,
    rng: np.random.Generator,
) -> Exploration:
    if settings.exploration == "Decaying":
        return Exploration(math.sqrt(math.log(sample.count) / sample.count), anywhere=True)
    kappa = settings.kappa * (_BOLDER if sample.has_stops else 1)
    if len(observations) % 2 == 1 or _results_since_the_best(sample) < PATIENCE:
        return Exploration(kappa, anywhere=False)
    # A name that was first tried in poor company looks poor for good, since no neighbour speaks for it as
    # for a number. So when the draw falls on a choice of names, its least tried one gets another chance.
    place = int(rng.choice(np.flatnonzero(loci.free)))
    held = {}
    if loci.unordered[place] and loci.levels[place] > 2:
        tried = [observation.individual for observation in sample.kept] + [*observations.active.values()]
        positions = np.array([individual.spec.gene[place] for individual in tried])
        held[place] = _least_tried(positions, int(loci.levels[place]), rng)
    return Exploration(kappa * _BOLDER, anywhere=True, held=held)


def _results_since_the_best(sample: Sample) -> int:
    """Earlier results, whose indices are negative, have no order in time and do not count."""
    best = min(sample.kept, key=lambda observation: observation.key)
    latest_gain = max(observation.index for observation in sample.front or [best])
    return sum(observation.index > max(latest_gain, -1) for observation in sample.kept)


def _least_tried(positions: Array, levels: int, rng: np.random.Generator) -> float:
    tries, _ = np.histogram(positions, levels, (0, 1))
    return position_of(int(rng.choice(np.flatnonzero(tries == tries.min()))), levels)


_CANDIDATES, _CLIMBS = 200, 2
_MOST_POSITIONS = 40_000


def climb(
    acquisition: Callable[[Array], Array],
    leaders: Array,
    exploration: Exploration,
    moves: Moves,
    rng: np.random.Generator,
) -> Array:
    """Candidates, best first: the leaders' mutants and perhaps random genes, then mutants of the best."""
    length = leaders.shape[1]
    count = min(_CANDIDATES, _MOST_POSITIONS // length)
    strangers = moves.fresh(rng.random((count // 2 if exploration.anywhere else 0, length)))
    genes = exploration.confined(np.vstack([strangers, moves.mutants(leaders, count, rng)]))
    values = acquisition(genes)
    for _ in range(_CLIMBS):
        parents = genes[np.argsort(-values)[: count // 20]]
        mutants = exploration.confined(moves.mutants(parents, count // 2, rng))
        genes, values = np.vstack([genes, mutants]), np.r_[values, acquisition(mutants)]
    return genes[np.argsort(-values)]
