"""What the user asks for: to try a point, or to stop or retry an individual.

A request is met at once, whether or not a slot is free, so that its outcome can be told. The individual that
it makes carries its id. The status also remembers that it is done, since that individual may be deleted.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.requests import MAX_REQUESTS, NEEDS_ONE_ACTION, DoneRequest, RefusedRequest, Request
from evosearch.api.spec import MAX_INDIVIDUALS
from evosearch.history import History
from evosearch.history.ranking import current_finals, is_current
from evosearch.history.retention import kept_indices
from evosearch.history.roles import Role, is_own, links_of, role_of
from evosearch.schedulers import Done, Training, Turn, again
from evosearch.schedulers.search import SearchScheduler
from evosearch.space import generator
from evosearch.space.points import given_point

# The key of a random stream, apart from any that an algorithm derives from an index.
_TRIED = 2**31 + 4
_LONGEST_MESSAGE = 500
_HAS_CHANGED = "A request with this id has been done, and asked for something else. Give this one a new id."


@dataclass(frozen=True)
class Cancel:
    individual: Individual


class CannotBeMet(Exception):
    pass


class Requests:
    """A search's requests: those that are yet to be looked at, the done and the refused."""

    def __init__(self, listed: list[Request]) -> None:
        self.waiting, self.listed = list(listed), listed
        self.done: dict[str, DoneRequest] = {}
        self.refused: dict[str, RefusedRequest] = {}

    def remember(
        self, history: History, done: Iterable[DoneRequest], refused: Iterable[RefusedRequest]
    ) -> None:
        """Takes over what the status says, so that a restart does nothing twice, and nothing once refused."""
        listed = {request.id for request in self.listed}
        self.refused |= {refusal.id: refusal for refusal in refused if refusal.id in listed}
        for request in done:
            # The status may have been written while the API server refused the individual.
            last = history[request.index] if request.index < len(history) else None
            if last and (last.finished or links_of(last).request == request.id):
                self.done[request.id] = request

    def relist(self, listed: list[Request]) -> None:
        removed = {request.id for request in self.listed} - {request.id for request in listed}
        self.refused = {id: refusal for id, refusal in self.refused.items() if id not in removed}
        self.waiting = [request for request in self.waiting if request not in self.listed] + listed
        self.listed = listed

    def refuse(self, id: str, message: str, digest: str = "") -> None:
        self.refused[id] = RefusedRequest(id=id, digest=digest, message=message[:_LONGEST_MESSAGE])
        if len(self.refused) > MAX_REQUESTS:
            del self.refused[next(iter(self.refused))]

    def note_done(self, request: Request, index: int) -> None:
        """Only an entry of `spec.requests` needs this, since no other is looked at twice."""
        if request in self.listed:
            self.done[request.id] = DoneRequest(id=request.id, digest=request.digest, index=index)
        if len(self.done) > MAX_REQUESTS:
            del self.done[min(self.done, key={listed.id for listed in self.listed}.__contains__)]


class RequestScheduler:
    """`turn.verdict` is the limit on time or GPU hours, if one is reached. No other limit binds a request."""

    def __init__(self, requests: Requests, search: SearchScheduler) -> None:
        self._requests, self._search, self._revision = requests, search, search.revision
        self._steps: deque[Training | Cancel] = deque()

    def next(self, history: History, turn: Turn) -> Training | Cancel | Done:
        requests = self._requests
        while requests.waiting and not self._steps:
            request = requests.waiting.pop(0)
            if (refusal := requests.refused.get(request.id)) and refusal.digest == request.digest:
                continue
            requests.refused.pop(request.id, None)
            try:
                self._steps += self._steps_for(history, turn, request)
            except CannotBeMet as error:
                requests.refuse(request.id, str(error), request.digest)
        return self._steps.popleft() if self._steps else Done()

    def _steps_for(self, history: History, turn: Turn, request: Request) -> list[Training] | list[Cancel]:
        if not request.has_one_action:
            raise CannotBeMet(f"It {NEEDS_ONE_ACTION}.")
        done, first = self._requests.done.get(request.id), history.made_for.get(request.id)
        if done.digest != request.digest if done else first and not self._asks_for(history, request, first):
            raise CannotBeMet(_HAS_CHANGED)
        if done:
            return []
        if request.stop:
            individual = _found(history, request.stop)
            if individual.finished and individual.status.reason != Reason.STOPPED_BY_USER:
                raise CannotBeMet(f"{individual.name} has already finished, as {individual.status.phase}.")
            self._requests.note_done(request, individual.index)
            return [] if individual.finished else [Cancel(individual)]
        wanted = self._rest_of(history, request, first) if first else self._new(history, request)
        # Finals come on top of the budget.
        trainings = [training for training in wanted if training.links.finalist or not turn.verdict]
        if turn.verdict and not trainings and not first:
            raise CannotBeMet(f"{turn.verdict.message} Raise it, and ask again.")
        self._requests.note_done(
            request, first.index if first and not trainings else len(history) + len(trainings) - 1
        )
        return [
            replace(training, links=training.links._replace(request=request.id)) for training in trainings
        ]

    def _new(self, history: History, request: Request) -> list[Training]:
        if len(history) >= 2 * MAX_INDIVIDUALS:
            raise CannotBeMet("The search holds as many individuals as it can.")
        if request.point is not None:
            return [self._tried(history, request.point)]
        if request.retry:
            return [self._retried(history, _found(history, request.retry))]
        if not (failed := _failed(history)):
            raise CannotBeMet("No individual has failed, or all that failed have been retried.")
        if not (fitting := list(filter(self._revision.fits, failed))):
            raise CannotBeMet("None of the failed individuals fits today's `parameters` and `where`.")
        return [again(individual, self._revision) for individual in fitting]

    def _rest_of(self, history: History, request: Request, first: Individual) -> list[Training]:
        """The runner may have been killed when it had stored only some of the retries."""
        asked_at = first.metadata.creation_timestamp
        earlier = (i for i in _failed(history) if i.index < first.index) if request.retry_failed else ()
        in_time = (i for i in earlier if i.status.completion_time and i.status.completion_time < asked_at)
        return [
            again(individual, self._revision) for individual in in_time if self._revision.fits(individual)
        ]

    def _asks_for(self, history: History, request: Request, made: Individual) -> bool:
        """Whether the request could have made this individual. For one that the status does not remember."""
        values = history.as_today(made.spec.parameters)
        if request.point is not None:
            try:
                return all(self._revision.space.exact(n, v) == values[n] for n, v in request.point.items())
            except (KeyError, ValueError):  # an edit has changed the space since
                return request.point.items() <= values.items()
        if request.retry:
            wanted = _found(history, request.retry)
            return role_of(wanted) is Role.DELETED or history.as_today(wanted.spec.parameters) == values
        return bool(request.retry_failed and links_of(made).retried)

    def _tried(self, history: History, values: Parameters) -> Training:
        rng = generator(self._revision.seed, _TRIED, len(history))
        # Until this search has a result, the best that is known is the warm start's.
        leader = history.winner or next((i for i in history.warm_start if i.status.score is not None), None)
        others = history.as_today(leader.spec.parameters) if leader else None
        try:
            point = given_point(history.spec, self._revision.space, values, "try", rng, others)
        except SpecError as error:
            raise CannotBeMet(str(error).removeprefix("try.").removeprefix("try: ")) from None
        training = self._search.given(history, point)
        original = None if training.links.parent else history.original(point.parameters)
        return again(_idle(original), self._revision) if original else training

    def _retried(self, history: History, individual: Individual) -> Training:
        name, role, parent = individual.name, role_of(individual), history.parent_of(individual)
        if role is Role.DELETED:
            raise CannotBeMet(f"The record of {name} was deleted, and its parameters with it.")
        if not self._revision.fits(individual):
            raise CannotBeMet(
                f"The parameters of {name} do not fit today's `parameters` and `where`. Use `try` with values"
                " that do."
            )
        if role is Role.FINAL and not is_current(history.spec, individual):
            raise CannotBeMet(f"{name} is a final from before an edit of `finals`.")
        if parent and history.spec.retention:
            kept = kept_indices(history, self._search.possible_parents(history))
            if parent.index not in kept:
                raise CannotBeMet(f"{name} started from {parent.name}, whose folder is no longer kept.")
        if role is not Role.FINAL and not links_of(individual).parent:
            individual = history.original(individual.spec.parameters) or individual
        if not is_own(individual):
            return self._search.given(history, self._revision.point_of(individual))
        return again(_idle(history.last_retry_of(individual)), self._revision)


def _failed(history: History) -> list[Individual]:
    """Those that have failed and have not been retried, by index."""
    ended = [*history.finished, *current_finals(history.spec, history.finals.values())]
    failed = (i for i in ended if i.status.phase == "Failed" and i.index not in history.superseded)
    return sorted(failed, key=lambda individual: individual.index)


def _found(history: History, wanted: str) -> Individual:
    """By name or index. A duplicate stands for its original."""
    is_an_index = wanted.isdecimal() and int(wanted) < len(history)
    if not (individual := history[int(wanted)] if is_an_index else history.named(wanted)):
        raise CannotBeMet(f"There is no individual {wanted}.")
    return history.named(links_of(individual).original) or individual


def _idle(individual: Individual) -> Individual:
    if not individual.finished:
        raise CannotBeMet(f"{individual.name} has these parameters, and is {individual.status.phase}.")
    return individual
