"""CMA-ES on the `cma` package. A restart replays the stored generations, which gives the same state.

The Gaussian is unbounded, and a sample is reflected into the unit cube to give a gene. The sample is stored
as well, since learning from the reflection would push the mean away from a best value on a bound.
"""

import math
import warnings
from typing import Any

import numpy as np

from evosearch.algorithms import Proposal
from evosearch.algorithms.variation import Array, Loci, mirrored_steps, reflected
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.history.observations import Observations
from evosearch.history.ranking import Standing, rank_key
from evosearch.space import Space, generator

# It warns that it cannot plot without matplotlib.
with warnings.catch_warnings(action="ignore"):
    import cma

# Beyond this, a search ends long before a full covariance is learnt, and replaying one takes minutes.
_MOST_FOR_FULL_COVARIANCE = 100
_DRAWS_BEFORE_SAMPLING, _WIDENING = 30, 1.1
_EARLIER_LEADERS = 8
_COLLAPSED = 1e-11
LEARNING_RATE = 0.3
# The chance, summed over a gene's choices, of a value drawn evenly. It keeps every value within reach.
_EVEN_DRAWS = 0.3


class Categories:
    """Unordered choices under CMA-ES: a share for each value, moved towards the values that score well.

    A Gaussian would treat neighbours in the list as alike. The update is the natural gradient step of a
    categorical distribution, with the recombination weights of CMA-ES.
    """

    def __init__(self, loci: Loci) -> None:
        self.places = np.flatnonzero(loci.unordered & ~loci.edge)
        self.levels = loci.levels[self.places]
        self.shares = (np.arange(self.levels.max(initial=1)) < self.levels[:, None]) / self.levels[:, None]

    def sample(self, rng: np.random.Generator, widening: float) -> Array:
        """A position for each of `places`."""
        count = len(self.places)
        by_share = (self.shares.cumsum(axis=1) < rng.random((count, 1))).sum(axis=1)
        evenly = rng.random(count) < widening * _EVEN_DRAWS / max(count, 2)
        level = np.where(evenly, np.floor(rng.random(count) * self.levels), by_share)
        positions: Array = (np.minimum(level, self.levels - 1) + 0.5) / self.levels
        return positions

    def learn(self, genes: Array, weights: Array, rate: float = LEARNING_RATE) -> None:
        """`weights` sum to 1, one for each gene."""
        levels = np.minimum(genes[:, self.places] * self.levels, self.levels - 1).astype(int)
        self.shares *= 1 - rate
        np.add.at(self.shares, (np.arange(len(self.places)), levels), rate * weights[:, None])


class CmaEs:
    def __init__(self, spec: SearchSpec, space: Space, seed: int) -> None:
        self.spec, self.settings, self.space, self.seed = spec, spec.algorithm.cmaes, space, seed
        self.loci = Loci(space.loci)
        self.places = np.flatnonzero(self.loci.free & (self.loci.edge | ~self.loci.unordered))
        """The loci that the Gaussian covers."""
        self.dimension = max(len(self.places), 2)  # cma needs two; a spare one has no effect.
        usual_size = 4 + int(3 * math.log(max(self.loci.free.sum(), 2)))
        self.founders = self.population_size = spec.algorithm.population_size or usual_size
        self.batch = self.population_size * (2 if self.population_size < 3 else 1)  # cma needs three.
        self.told = 0
        self.strategy: Any = None

    def ask(self, observations: Observations) -> Proposal | None:
        if self.strategy is None:
            self._begin_near(observations)
        while (end := self.told + self.batch) <= len(observations):
            if any(index < end for index in observations.active):
                return None
            self._tell(observations.individuals[self.told : end])
        rng = generator(self.seed, len(observations))
        sample = self.samples[len(observations) - self.told]
        for draw in range(_DRAWS_BEFORE_SAMPLING):
            gene = np.full(len(self.space.loci), 0.5)
            gene[self.places] = reflected(sample[: len(self.places)])
            gene[self.categories.places] = self.categories.sample(rng, _WIDENING**draw)
            if observations.is_new(self.space.decode(gene.tolist())):
                implied = np.array_equal(sample, self._sample_of(gene))
                return Proposal(tuple(gene.tolist()), sample=None if implied else tuple(sample.tolist()))
            sample = self._another_sample(rng, _WIDENING**draw)
        unseen = self.space.sample_unseen(observations.is_new, rng)
        return Proposal(unseen) if unseen else None

    def _begin_near(self, observations: Observations) -> None:
        """Start around the best earlier results, or else at the first of `initial`, or at the centre."""
        known = [i for i in observations.earlier if rank_key(self.spec, i)[0] != Standing.UNSCORED]
        known.sort(key=lambda individual: (rank_key(self.spec, individual)[:-1], -individual.index))
        leaders = known[: min(len(known) // 4 + 1, _EARLIER_LEADERS)]
        if not leaders and self.spec.initial:
            leaders = observations.individuals[:1]
        genes = np.array([leader.spec.gene for leader in leaders] or [(0.5,) * len(self.space.loci)])
        self._begin(self._sample_of(genes.mean(axis=0)), self.settings.sigma / (2 if known else 1))
        if leaders:
            self.categories.learn(genes, np.full(len(genes), 1 / len(genes)), rate=0.5)

    def _begin(self, mean: Array, sigma: float) -> None:
        floors = np.zeros(self.dimension)
        floors[: len(self.places)] = self.settings.step_floor * self.loci.gap[self.places]
        options = {
            "popsize": self.batch,
            "minstd": floors,
            "maxstd": 1,
            "CMA_diagonal": self.dimension > _MOST_FOR_FULL_COVARIANCE,
            # The alternatives that cma picks at some sizes need their own samples back, and we replace some.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,
            # No use of numpy's global generator, and no files.
            "seed": math.nan,
            "randn": self._normal_steps,
            "verbose": -9,
            "signals_filename": "",
        }
        self.strategy = cma.CMAEvolutionStrategy(mean, sigma, options)
        self.categories = Categories(self.loci)
        self.record: tuple[float, ...] = (math.inf,)
        self.stalled = 0
        self._draw_generation()

    def _draw_generation(self) -> None:
        self.rng = generator(self.seed, self.told, 0)
        self.samples: list[Array] = self.strategy.ask()

    def _normal_steps(self, count: int, dimension: int) -> Array:
        if self.settings.sampling == "Independent":
            return self.rng.standard_normal((count, dimension))
        return mirrored_steps(count, dimension, self.rng)

    def _another_sample(self, rng: np.random.Generator, widening: float) -> Array:
        # Not by `strategy.ask`, which would leave a trace that a replay lacks.
        strategy = self.strategy
        step = strategy.sigma_vec.scaling * strategy.sm.transform(rng.standard_normal(self.dimension))
        return np.asarray(strategy.mean + widening * strategy.sigma * step)

    def _tell(self, generation: list[Individual]) -> None:
        self.told += len(generation)
        ranked = sorted(generation, key=lambda individual: rank_key(self.spec, individual))
        genes = np.array([individual.spec.gene for individual in ranked])
        samples = [
            np.array(individual.spec.sample) if individual.spec.sample else self._sample_of(gene)
            for individual, gene in zip(ranked, genes, strict=True)
        ]
        # Ranks, since cma would turn a missing score into the median one.
        self.strategy.tell(samples, list(range(len(ranked))))
        weights = np.array(self.strategy.sp.weights.positive_weights)
        self.categories.learn(genes[: len(weights)], weights)
        leader = rank_key(self.spec, ranked[0])
        self.record, self.stalled = (leader, 0) if leader < self.record else (self.record, self.stalled + 1)
        if self._is_spent():
            mean = self.rng.random(self.dimension) if self.settings.restarts else self.strategy.mean
            self._begin(mean, self.settings.sigma)
        else:
            self._draw_generation()

    def _is_spent(self) -> bool:
        patience = 10 + 30 * self.dimension / self.batch
        collapsed = self.strategy.stds.min() < _COLLAPSED or self.strategy.sm.condition_number > 1e13
        return bool(collapsed or (self.settings.restarts and self.stalled > patience))

    def _sample_of(self, gene: Array) -> Array:
        sample = np.full(self.dimension, 0.5)
        sample[: len(self.places)] = gene[self.places]
        return sample
