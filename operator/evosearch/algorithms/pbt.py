"""Population based training (Jaderberg et al., 2017), in generations, with truncation selection.

An individual is one stretch of a network's training. In the next generation the better networks go on as they
are, and the worst give way to copies of the best with perturbed parameters. A perturbation is a step in the
gene and not the paper's factor of 0.8 or 1.2, so that it suits any range and scale.
"""

import numpy as np

from evosearch.algorithms.interface import Proposal
from evosearch.algorithms.variation import Loci
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.history import History, rank_key
from evosearch.space import Gene, Space, generator

_PERTURBATIONS_TO_MEET_RULES = 100


class PopulationBasedTraining:
    def __init__(self, spec: SearchSpec, space: Space, seed: int) -> None:
        self.spec, self.settings, self.space, self.seed = spec, spec.algorithm.pbt, space, seed
        self.population_size = spec.algorithm.pbt_population
        self.founders = max(self.population_size, len(spec.initial))
        self.replaced = max(int(self.population_size * self.settings.truncation), 1)
        self.perturbed = self.settings.perturbed(spec.parameters)
        self.loci = Loci(space.loci)
        self.may_change = np.zeros(len(space.loci), dtype=bool)
        for name in self.perturbed:
            self.may_change[space.stretches[name]] = True

    def ask(self, history: History) -> Proposal | None:
        start = self._start_of_generation(len(history))
        if any(index < start for index in history.active):
            return None
        rng = generator(self.seed, len(history))
        if parents := self._parents(history, start):
            survivor = self._next_survivor(history, parents, start)
            if survivor and history.is_allowed(self.space.decode(survivor.spec.gene)):
                return _from(survivor, survivor.spec.gene)
            leader = parents[rng.integers(min(self.replaced, len(parents)))]
            for _ in range(_PERTURBATIONS_TO_MEET_RULES):
                if history.is_allowed(self.space.decode(gene := self._perturbed(leader.spec.gene, rng))):
                    return _from(leader, gene)
        return self._founder(history, rng)

    def possible_parents(self, history: History) -> list[Individual]:
        start = self._start_of_generation(min(history.active, default=len(history)))
        return [*self._parents(history, start), *history.individuals[start:]]

    def _start_of_generation(self, index: int) -> int:
        return 0 if index < self.founders else index - (index - self.founders) % self.population_size

    def _parents(self, history: History, start: int) -> list[Individual]:
        """Best first: those with a result in the last generation before `start` that has any."""
        while start:
            start, end = self._start_of_generation(start - 1), start
            if trained := list(filter(_has_trained, history.individuals[start:end])):
                return sorted(trained, key=lambda each: (rank_key(self.spec, each), each.index))
        # After an edit of the parameters, these are the last that were trained before it.
        return [each for each in history.inherited if self._keeps_its_shape(history, each)]

    def _next_survivor(self, history: History, parents: list[Individual], start: int) -> Individual | None:
        """None if a perturbed copy is next.

        A `try` or a retry takes a place in the generation. So the middling come last, and lose theirs.
        """
        survivors = parents[: self.population_size - self.replaced]
        copies = [None] * (self.population_size - len(survivors))
        order = [*survivors[: self.replaced], *copies, *survivors[self.replaced :]]
        made = [each.spec for each in history.individuals[start:] if each.spec.inherits_from]
        return order[sum(not spec.request and not spec.retry_of for spec in made)]

    def _perturbed(self, gene: Gene, rng: np.random.Generator) -> Gene:
        positions, count = np.array(gene), len(gene)
        steps = rng.uniform(-self.settings.step_size, self.settings.step_size, count)
        steps = np.copysign(np.maximum(np.abs(steps), self.loci.gap), steps)
        moved = np.where(self.loci.unordered, positions, np.clip(positions + steps, 0, 1))
        changed = np.where(rng.random(count) < self.settings.resample_rate, rng.random(count), moved)
        return tuple(np.where(self.may_change, changed, positions).tolist())

    def _founder(self, history: History, rng: np.random.Generator) -> Proposal | None:
        gene = self.space.sample_unseen(history.is_new, rng)
        if not gene and len(history) < self.founders:
            # A space may have fewer points than a generation has places. Duplicates fill the rest.
            gene = self.space.sample_unseen(history.is_allowed, rng)
        return Proposal(gene) if gene else None

    def _keeps_its_shape(self, history: History, earlier: Individual) -> bool:
        """Whether today's space holds the values that it has for the parameters that never change."""
        values = history.as_today(earlier.spec.parameters)
        try:
            for name in self.space.decode(earlier.spec.gene).keys() - self.perturbed:
                self.space.exact(name, values[name])
        except (KeyError, ValueError):
            return False
        return True


def _from(parent: Individual, gene: Gene) -> Proposal:
    return Proposal(gene, parents=(parent.index,), inherits_from=parent.index)


def _has_trained(individual: Individual) -> bool:
    """To its end, so that its folder holds its weights."""
    return individual.status.score is not None and not individual.spec.duplicate_of
