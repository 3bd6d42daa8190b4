"""The genetic algorithm of Shinozaki and Watanabe (ICASSP 2015), and a stronger default on its frame.

Its one piece of state is the pool of possible parents, into which finished individuals are folded batch by
batch. Under the generational schedule the batches are fixed by index, so a restart arrives at the same pool.
"""

import numpy as np

from evosearch.algorithms import Proposal, graph_edits, variation
from evosearch.algorithms.ga import selection
from evosearch.algorithms.variation import Array
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.history.observations import Observations
from evosearch.space import Space, generator

_POPULATION_SIZE = 20
_PUBLISHED_SIGMA = 0.05
_MUTATIONS_BEFORE_SAMPLING = 30


class GeneticAlgorithm:
    def __init__(self, spec: SearchSpec, space: Space, seed: int) -> None:
        self.spec, self.settings, self.space, self.seed = spec, spec.algorithm.ga, space, seed
        self.population_size = spec.algorithm.population_size or _POPULATION_SIZE
        self.founders = max(self.settings.founders or self.population_size, len(spec.initial))
        self.loci = variation.Loci(space.loci)
        self.edited_graphs = graph_edits.graphs_of(space) if self.settings.mutation == "Structural" else []
        self.is_crossed = np.ones(len(space.loci), dtype=bool)
        for stretch, _ in self.edited_graphs:
            self.is_crossed[stretch] = False  # The nuclei of two graphs do not line up once one has grown.
        self.pool: list[Individual] = []
        """Best first."""
        self.folded = 0
        """How much of the history the pool accounts for."""

    def ask(self, observations: Observations) -> Proposal | None:
        if not self.folded and not self.pool:
            self.pool = selection.ranked(self.spec, observations.earlier)[: self.population_size]
        if self.spec.algorithm.schedule == "Async":
            self._fold_arrivals(observations)
        elif not self._fold_generations(observations):
            return None
        index = len(observations)
        rng = generator(self.seed, index)
        # Earlier results replace most founders. The rest are sampled, since the ranges may have grown.
        sampled = self.founders - min(len(observations.earlier), self.founders * 3 // 4)
        if self.pool and index >= sampled:
            child, parents = self._crossed(index)
            for _ in range(_MUTATIONS_BEFORE_SAMPLING):
                child = self._mutated(child, rng)
                if observations.is_new(self.space.decode(bred := tuple(child.tolist()))):
                    return Proposal(bred, parents)
        gene = self.space.sample_unseen(observations.is_new, rng)
        return Proposal(gene) if gene else None

    def _fold_generations(self, observations: Observations) -> bool:
        """Fold in each whole generation. Return False while the next individual has to wait for one."""
        next_end = self.folded + (self.population_size if self.folded else self.founders)
        for end in range(next_end, len(observations) + 1, self.population_size):
            if any(index < end for index in observations.active):
                return False
            self._fold(observations.individuals[self.folded : end], others=[])
        return True

    def _fold_arrivals(self, observations: Observations) -> None:
        while arrivals := observations.finished[self.folded : self.folded + self.population_size]:
            start = max(self.folded + len(arrivals) - self.population_size, 0)
            self._fold(arrivals, others=observations.finished[start : self.folded])

    def _fold(self, batch: list[Individual], others: list[Individual]) -> None:
        """Without elitism, the pool becomes the batch and these others."""
        self.folded += len(batch)
        members = {i.index: i for i in (self.pool if self.settings.elitism else others) + batch}
        ranked = selection.ranked(self.spec, members.values())
        self.pool = ranked[: self.population_size if self.settings.elitism else None] or self.pool

    def _crossed(self, index: int) -> tuple[Array, tuple[int, ...]]:
        """Two neighbouring indices draw the same parents and cut, and are the two children of it."""
        rng = generator(self.seed, index // 2, 0)
        first = selection.tournament(self.spec, self.pool, rng)
        if not self.is_crossed.any():
            return np.array(first.spec.gene), (first.index,)
        mates = [
            selection.tournament(self.spec, self.pool, rng) for _ in range(self.settings.mate_candidates)
        ]
        # The most similar would nearly always be the first parent itself, which leaves nothing to cross.
        mates = [mate for mate in mates if mate is not first] or mates
        mate = min(mates, key=lambda other: self._distance(first, other)) if len(mates) > 1 else mates[0]
        length = len(self.space.loci)
        one_point = self.settings.crossover == "OnePoint"
        mask = variation.one_point_mask(length, rng) if one_point else rng.random(length) < 0.5
        child = np.where((mask ^ bool(index % 2)) | ~self.is_crossed, first.spec.gene, mate.spec.gene)
        return child, tuple(dict.fromkeys((first.index, mate.index)))

    def _distance(self, one: Individual, other: Individual) -> float:
        """The Hamming distance between edge matrices or, in a space without any, between whole genes."""
        genes = np.array([one.spec.gene, other.spec.gene])
        levels = self.loci.level(genes)
        apart = np.where(self.loci.unordered, levels[0] != levels[1], np.abs(genes[0] - genes[1]))
        return float(apart[self.loci.edge if self.loci.edge.any() else self.loci.free].sum())

    def _mutated(self, gene: Array, rng: np.random.Generator) -> Array:
        if self.settings.mutation == "Gaussian":
            sigma = self.settings.mutation_sigma or _PUBLISHED_SIGMA
            return variation.gaussian_mutation(self.loci, gene, sigma, self.settings.flip_rate, rng)
        mutant = variation.sparse_mutation(self.loci, gene[None], rng).ravel()
        for stretch, codec in self.edited_graphs:
            if (mutant[stretch] != gene[stretch]).any():
                mutant[stretch] = graph_edits.edited(codec, gene[stretch], rng)
        return mutant
