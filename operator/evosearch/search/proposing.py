"""Who comes next: a point that has yet to get its training, one that the user brought, or the algorithm's."""

from collections.abc import Callable, Sequence
from datetime import datetime

from evosearch import algorithms
from evosearch.api.individual import Individual, IndividualMetadata, IndividualSpec, IndividualStatus
from evosearch.api.spec import SearchSpec
from evosearch.history import History, space_revision
from evosearch.history.observations import View
from evosearch.history.space_revision import SpaceRevision
from evosearch.search import attempts
from evosearch.search.initial import Initial
from evosearch.space import points
from evosearch.space.points import Point
from evosearch.space.ruled import NoPointFound, RuledSpace


class Proposer:
    """For one space. An edit of `parameters`, `where` or `initial` makes another."""

    def __init__(
        self, spec: SearchSpec, seed: int, name_of: Callable[[int], str], records: Sequence[Individual]
    ) -> None:
        self._spec, self.seed, self._name_of = spec, seed, name_of
        self.space = RuledSpace(spec.parameters, spec.where)
        self.era = SpaceRevision(spec, self.space, seed, records)
        self.algorithm = self._new_algorithm()
        self.trainer_digest = spec.trainer_digest
        self._view: View | None = None
        self._initial: Initial | None = None
        self._dead_end: tuple[int, str] | None = None
        """The length of the history when no allowed point was found, and the message."""

    def generation_of(self, history: History, index: int) -> int:
        era = self.era
        if index < era.start:
            return min(algorithms.generation_of(self.algorithm, index), era.generations_before)
        place = index - era.start - sum(era.start <= final < index for final in history.finals)
        return era.generations_before + algorithms.generation_of(self.algorithm, place)

    def initial(self, history: History) -> Initial:
        self._initial = self._initial or Initial(self._spec, self.space, self.seed, history)
        return self._initial

    def record(self, spec: IndividualSpec, now: datetime) -> Individual:
        metadata = IndividualMetadata(name=self._name_of(spec.index), creation_timestamp=now)
        spec = spec.but(space=self.era.digest, trainer=self.trainer_digest)
        # Making a status is quicker than the deep copy that its default would get.
        return Individual(metadata=metadata, spec=spec, status=IndividualStatus())

    def retry(self, history: History, earlier: Individual, now: datetime) -> Individual:
        """A finished individual never changes, so training its point again takes a new one."""
        spec = earlier.spec.but(index=len(history), retry_of=earlier.name)
        if earlier.index < self.era.start:
            point, _ = self.era.point_of(earlier)
            spec = spec.but(gene=point.gene, sample=None, parameters=point.parameters)
        return self.record(spec, now)

    def given(self, history: History, point: Point, now: datetime) -> Individual:
        index = len(history)
        generation = self.generation_of(history, index)
        spec = IndividualSpec(
            index=index, generation=generation, gene=point.gene, parameters=point.parameters
        )
        return self.record(spec, now)

    def child(self, history: History, point: Point, parent: Individual, now: datetime) -> Individual:
        """One that starts from this parent's folder."""
        individual = self.given(history, point, now)
        ancestors = parent.spec.ancestors + 1
        spec = individual.spec.but(parents=(parent.name,), inherits_from=parent.name, ancestors=ancestors)
        return individual.but(spec=spec)

    def possible_parents(self, history: History) -> list[Individual]:
        """Those that the algorithm may yet let an individual inherit from."""
        shown = self._shown(history)
        assert isinstance(self.algorithm, algorithms.Inheriting)
        names = (individual.name for individual in self.algorithm.possible_parents(shown))
        return [individual for individual in map(history.named, names) if individual]

    def final(self, history: History, finalist: Individual, seed: int, now: datetime) -> Individual:
        assert history.spec.finals
        point, _ = self.era.point_of(finalist)
        spec = IndividualSpec(
            index=len(history),
            generation=history.generation,
            gene=point.gene,
            parameters=point.parameters,
            final_of=finalist.name,
            seed=seed,
            finals=history.spec.finals.digest,
        )
        return self.record(spec, now)

    def new_point(self, history: History, now: datetime) -> Individual | None:
        """None if the algorithm waits for a result, or has nothing left. May raise NoPointFound."""
        waiting = self.initial(history).waiting
        is_initial = bool(waiting)
        if starter := waiting.popleft() if waiting else self._to_retrain(history):
            individual = self.given(history, starter, now)
        elif asked := self._asked(history, now):
            individual = asked
        else:
            return None
        original = history.original(individual.spec.parameters)
        # An inherited score may come from a shorter schedule, and `initial` asks for this search's.
        if not original or not individual.is_its_point or (is_initial and original.index < 0):
            return individual
        individual = individual.but(spec=individual.spec.but(duplicate_of=original.name))
        return attempts.shared(individual, original, now) if original.finished else individual

    def _to_retrain(self, history: History) -> Point | None:
        if self._spec.algorithm.name == "PBT":  # it goes on from their weights instead
            return None
        shown = self._shown(history)
        place = len(shown) - shown.retries - shown.tries
        if not self.era.start:
            place -= self.initial(history).count
        if not 0 <= place < space_revision.MOST_RETRAINED:
            return None
        best = space_revision.worth_retraining(self.space, shown.inherited)
        return best[place] if place < len(best) else None

    def _asked(self, history: History, now: datetime) -> Individual | None:
        # The same draws would fail again, and each try takes a second.
        if self._dead_end and self._dead_end[0] == len(history):
            raise NoPointFound(self._dead_end[1])
        shown = self._shown(history)
        try:
            proposal = self.algorithm.ask(shown)
        except NoPointFound as error:
            self._dead_end = len(history), str(error)
            raise
        if not proposal:
            return None
        if proposal.inherits_from is None:
            individual = self.given(history, Point(proposal.gene, self.space.decode(proposal.gene)), now)
        else:
            parent = shown[proposal.inherits_from]
            its_point = Point(parent.spec.gene, history.as_today(parent.spec.parameters))
            individual = self.child(
                history, points.child_of(self.space, proposal.gene, its_point), parent, now
            )
        parents = tuple(shown[index].name for index in proposal.parents)
        return individual.but(spec=individual.spec.but(parents=parents, sample=proposal.sample))

    def _shown(self, history: History) -> History:
        """The history as the algorithm is to see it."""
        era = self.era
        if not era.is_edited and not self.space.rules and not history.finals:
            return history
        if era.read_earlier(history) or self._view is None:
            self._view = View(history, self.space, era.start, era.inherited(history))
            self.algorithm = self._new_algorithm()
        self._view.catch_up()
        return self._view

    def _new_algorithm(self) -> algorithms.Algorithm:
        spec = self._spec.model_copy(update={"initial": []}) if self.era.start else self._spec
        return algorithms.create(spec, self.space, self.era.seed)
