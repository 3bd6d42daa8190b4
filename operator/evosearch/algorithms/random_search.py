"""Random search, which never repeats itself."""

from evosearch.algorithms import Proposal
from evosearch.api.spec import SearchSpec
from evosearch.history.observations import Observations
from evosearch.space import Space, generator


class RandomSearch:
    def __init__(self, spec: SearchSpec, space: Space, seed: int) -> None:
        self.space, self.seed = space, seed
        self.founders = self.population_size = spec.algorithm.population_size or 1

    def ask(self, observations: Observations) -> Proposal | None:
        gene = self.space.sample_unseen(observations.is_new, generator(self.seed, len(observations)))
        return Proposal(gene) if gene else None
