"""New points, while the budget lasts: those of `initial`, the best earlier ones, and the algorithm's."""

from collections import Counter, deque
from dataclasses import replace
from itertools import islice

from evosearch import algorithms
from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.reasons import Reason
from evosearch.api.requests import RefusedRequest
from evosearch.api.spec import SearchSpec
from evosearch.history import History, budget
from evosearch.history.budget import Obstacle, Verdict
from evosearch.history.observations import Observations
from evosearch.history.roles import Links, Role, role_of
from evosearch.history.space_revision import SpaceRevision
from evosearch.schedulers import Done, Training, Turn, Wait
from evosearch.space import generator
from evosearch.space.points import Point, given_point
from evosearch.space.ruled import NoPointFound

INITIAL = "initial["
"""How the id of an entry of `initial` begins, where it is treated as a request."""
# The key of a random stream, apart from any that an algorithm derives from an index.
_INITIAL_STREAM = 2**31
_IN_TURN = (Role.PROPOSED, Role.DUPLICATE, Role.DROPPED, Role.DELETED)
"""The roles of the individuals that this scheduler makes, or may have made."""


class SearchScheduler:
    """It serves one history and one space. An edit of `parameters`, `where` or `initial` takes a new one."""

    def __init__(self, spec: SearchSpec, revision: SpaceRevision, is_unattended: bool) -> None:
        self.revision, self._is_unattended = revision, is_unattended
        # After an edit, `initial` no longer sets the size or the centre of the first generation.
        self._spec = spec.model_copy(update={"initial": []}) if revision.start else spec
        self._space, self._seed = revision.space, revision.seed
        self._dead_end: tuple[int, str] | None = None
        """The length of the history when no allowed point was found, and the message."""
        # These are made when they are first needed, since the history is still being restored now.
        self._initial: Initial | None = None
        self._observations: Observations | None = None
        self._current_algorithm: algorithms.Algorithm | None = None

    def initial(self, history: History) -> "Initial":
        self._initial = self._initial or Initial(history, self.revision)
        return self._initial

    def next(self, history: History, turn: Turn) -> Training | Wait | Done:
        if verdict := turn.verdict or self.limit(history):
            return Done(verdict)
        if not turn.has_room:
            return Wait()
        try:
            training = self._from_initial(history) or self._proposed(history, self._observed(history))
        except NoPointFound as error:
            self._dead_end = len(history), str(error)
            if self._is_unattended:
                return Wait(Obstacle(Reason.RULE_UNMET, str(error)))
            return Done(Verdict(Reason.RULE_UNMET, str(error)))
        if not training:
            return Wait() if history.searching else Done(budget.EXHAUSTED)
        original = None if training.links.parent else history.original(training.point.parameters)
        return replace(training, links=Links(original=original.name)) if original else training

    def limit(self, history: History) -> Verdict | None:
        """The limit that forbids another new point."""
        given_up = sum(not self.revision.fits(individual) for individual in history.cut_short.values())
        return budget.limit_passed(history.spec, history.trained - given_up + 1, self.generation(history))

    def generation(self, history: History) -> int:
        """That of the next individual."""
        start, before, algorithm = self.revision.start, self.revision.generations_before, self._algorithm
        is_a_stand_in = len(history) < start  # for a deleted record from before the edit
        place = len(history) - (0 if is_a_stand_in else start + sum(i >= start for i in history.finals))
        generation = 1 + max((place - algorithm.founders) // algorithm.population_size + 1, 0)
        return min(generation, before) if is_a_stand_in else before + generation

    def generations_done(self, history: History) -> float:
        """The finished individuals, counted in generations."""
        start, algorithm = self.revision.start, self._algorithm
        done = len(history) - start - sum(i >= start for i in history.finals) - len(history.searching)
        in_the_first = min(done, algorithm.founders)
        since = in_the_first / max(algorithm.founders, 1) + (done - in_the_first) / algorithm.population_size
        return max(self.revision.generations_before + since, 0)

    def given(self, history: History, point: Point, request: str | None = None) -> Training:
        """The training of a point that the algorithm did not choose."""
        return Training(point, self.generation(history), Links(request=request))

    def can_probe(self, history: History) -> bool:
        """Whether a new point may go ahead of the retries that an outage owes."""
        return True

    def possible_parents(self, history: History) -> list[Individual]:
        """All those from whose weights a new individual may yet start, the most deserving first."""
        return []

    @property
    def _algorithm(self) -> algorithms.Algorithm:
        if self._current_algorithm is None:
            self._current_algorithm = algorithms.create(self._spec, self._space, self._seed)
        return self._current_algorithm

    def _observed(self, history: History) -> Observations:
        if self._observations is None:
            self._observations = Observations(history, self.revision)
        if self._observations.update(self.generation(history)):
            self._current_algorithm = None  # What it has cached no longer holds.
        return self._observations

    def _from_initial(self, history: History) -> Training | None:
        waiting = self.initial(history).waiting
        return self.given(history, waiting.popleft()[1]) if waiting else None

    def _proposed(self, history: History, observations: Observations) -> Training | None:
        # The same draws would fail again, and each try takes a second.
        if self._dead_end and self._dead_end[0] == len(history):
            raise NoPointFound(self._dead_end[1])
        return self._chosen(history, observations)

    def _chosen(self, history: History, observations: Observations) -> Training | None:
        return self._earlier_leader(history, observations) or self._asked(history, observations)

    def _earlier_leader(self, history: History, observations: Observations) -> Training | None:
        if hints := observations.leading_hints:
            own_turns = (
                individual for individual in observations.individuals if role_of(individual) in _IN_TURN
            )
            if (place := len(list(islice(own_turns, len(hints))))) < len(hints):
                return self.given(history, hints[place])
        return self._first_untried(history, observations.warm_start_leaders)

    def _asked(self, history: History, observations: Observations) -> Training | None:
        if proposal := self._algorithm.ask(observations):
            point = Point(proposal.gene, self._space.decode(proposal.gene))
            parents = tuple(observations[number].name for number in proposal.parents)
            return Training(point, self.generation(history), bred_from=parents, sample=proposal.sample)
        # When nothing else is left, the points that only a warm start has tried get their chance to win.
        if observations.warm_start_points and not self._space.sample_unseen(
            observations.is_new, generator(0)
        ):
            return self._first_untried(history, observations.warm_start_points)
        return None

    def _first_untried(self, history: History, points: list[Point]) -> Training | None:
        point = next((point for point in points if not history.original(point.parameters)), None)
        return self.given(history, point) if point else None


class Initial:
    """Which entries of `initial` are still to be trained. The history tells, also after an edit."""

    def __init__(self, history: History, revision: SpaceRevision) -> None:
        self.waiting: deque[tuple[str, Point]] = deque()
        """Each with its place in the spec."""
        self.refused: list[RefusedRequest] = []
        """Entries that an edit has left outside the space before they were trained."""
        self._history = history
        self._unclaimed: dict[frozenset[str], Counter[str]] = {}
        """For each set of names, how many individuals have each combination of values."""
        turns = sum(history.roles[role] for role in _IN_TURN)
        turns += sum(request.startswith(INITIAL) for request in history.made_for)
        for position, values in enumerate(history.spec.initial):
            field, rng = f"{INITIAL}{position}]", generator(revision.search_seed, _INITIAL_STREAM, position)
            try:
                point = given_point(history.spec, revision.space, values, f"spec.{field}", rng)
            except SpecError as error:
                if not self._claim(values):
                    self.refused.append(RefusedRequest(id=field, message=str(error)))
                continue
            turns -= 1
            given = {name: point.parameters[name] for name in values}
            was_deleted = position < len(history) and role_of(history[position]) is Role.DELETED
            if turns < 0 or not (self._claim(given) or was_deleted):
                self.waiting.append((field, point))

    def _claim(self, values: Parameters) -> bool:
        """Whether an individual has these values, and no earlier entry like this one accounts for it."""
        names = frozenset(values)
        if names not in self._unclaimed:
            points = (self._history.as_today(i.spec.parameters) for i in self._history.individuals)
            self._unclaimed[names] = Counter(
                identity({name: point[name] for name in names}) for point in points if names <= point.keys()
            )
        self._unclaimed[names][identity(values)] -= 1
        return self._unclaimed[names][identity(values)] >= 0
