"""Who comes next: a point that has yet to get its training, one that the user brought, or the algorithm's."""

from collections.abc import Callable
from datetime import datetime

from evosearch import algorithms
from evosearch.api.individual import Individual, IndividualMetadata, IndividualSpec
from evosearch.api.spec import SearchSpec
from evosearch.history import History
from evosearch.search import attempts, starters
from evosearch.space import Space

# The key of a random stream, apart from any that an algorithm derives from an index.
_INITIAL = 2**31


class Proposer:
    def __init__(self, spec: SearchSpec, space: Space, seed: int, name_of: Callable[[int], str]) -> None:
        self._spec, self._space, self._seed, self._name_of = spec, space, seed, name_of
        self.algorithm = algorithms.create(spec, space, seed)

    def generation_of(self, index: int) -> int:
        return algorithms.generation_of(self.algorithm, index)

    def record(self, spec: IndividualSpec, now: datetime) -> Individual:
        metadata = IndividualMetadata(name=self._name_of(spec.index), creation_timestamp=now)
        return Individual(metadata=metadata, spec=spec)

    def retry(self, history: History, earlier: Individual, now: datetime) -> Individual:
        """A finished individual never changes, so training its point again takes a new one."""
        return self.record(earlier.spec.but(index=len(history), retry_of=earlier.name), now)

    def new_point(self, history: History, now: datetime) -> Individual | None:
        """None if the algorithm waits for a result, or has nothing left to propose."""
        if starter := self._starter(history):
            proposal, parameters = algorithms.Proposal(starter.gene), starter.parameters
        elif asked := self.algorithm.ask(history):
            proposal, parameters = asked, self._space.decode(asked.gene)
        else:
            return None
        original = history.original(parameters)
        spec = IndividualSpec(
            index=len(history),
            generation=self.generation_of(len(history)),
            parents=tuple(map(self._name_of, proposal.parents)),
            gene=proposal.gene,
            sample=proposal.sample,
            parameters=parameters,
            duplicate_of=original.name if original else None,
        )
        individual = self.record(spec, now)
        return attempts.shared(individual, original, now) if original and original.finished else individual

    def _starter(self, history: History) -> starters.Starter | None:
        position = len(history) - history.retries
        if position < len(self._spec.initial):
            rng = algorithms.generator(self._seed, _INITIAL, position)
            return starters.given_individual(self._spec, self._space, position, rng)
        retrained = starters.worth_retraining(history.inherited)
        place = position - len(self._spec.initial)
        return retrained[place] if place < len(retrained) else None
