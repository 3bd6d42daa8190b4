"""Meeting the user's requests.

The individual that a request makes carries its id, and that is the only record of its being done. A stop
needs no record, since a finished individual never changes.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.requests import MAX_REQUESTS, NEEDS_ONE_ACTION, RefusedRequest, Request
from evosearch.api.spec import MAX_INDIVIDUALS
from evosearch.history import History
from evosearch.history.budget import Verdict
from evosearch.history.ranking import is_current, runs_by_finalist
from evosearch.search import attempts
from evosearch.search.proposing import Proposer
from evosearch.search.retention import kept_indices
from evosearch.space import generator, points

# The key of a random stream, apart from any that an algorithm derives from an index.
_TRIED = 2**31 + 4
_LONGEST_MESSAGE = 500


class CannotBeMet(Exception):
    pass


class Requests:
    """Those that are yet to be looked at, and those that were refused."""

    def __init__(self, listed: list[Request]) -> None:
        self.waiting = list(listed)
        self.refused: dict[str, RefusedRequest] = {}
        self._listed = listed

    def remember(self, refused: Iterable[RefusedRequest]) -> None:
        """Takes over the status's refusals, so that a restart cannot carry out what was once refused."""
        listed = {request.id for request in self._listed}
        self.refused |= {refusal.id: refusal for refusal in refused if refusal.id in listed}

    def relist(self, listed: list[Request]) -> None:
        removed = {request.id for request in self._listed} - {request.id for request in listed}
        self.refused = {id: refusal for id, refusal in self.refused.items() if id not in removed}
        self.waiting = [request for request in self.waiting if request not in self._listed] + listed
        self._listed = listed

    def refuse(self, id: str, message: str, digest: str = "") -> None:
        self.refused[id] = RefusedRequest(id=id, digest=digest, message=message[:_LONGEST_MESSAGE])
        if len(self.refused) > MAX_REQUESTS:
            del self.refused[next(iter(self.refused))]

    def meet(self, meeting: "Meeting") -> Iterator[Individual]:
        """The individuals that they make or stop, each already in the history."""
        waiting, self.waiting = self.waiting, []
        for request in waiting:
            if request.id in self.refused and self.refused[request.id].digest == request.digest:
                continue
            self.refused.pop(request.id, None)
            try:
                yield from meeting.met(request)
            except CannotBeMet as error:
                self.refuse(request.id, str(error), request.digest)


class Meeting:
    """What a request comes to at one moment. `limit` is the limit on time or GPUs, if one is reached."""

    def __init__(self, history: History, proposer: Proposer, limit: Verdict | None, now: datetime) -> None:
        self._history, self._proposer, self._limit, self._now = history, proposer, limit, now

    def met(self, request: Request) -> list[Individual]:
        if not request.has_one_action:
            raise CannotBeMet(f"It {NEEDS_ONE_ACTION}.")
        if request.stop:
            return self._stop(request.stop)
        if first := self._history.made_for.get(request.id):
            # The runner may have been killed when it had stored only some of them.
            rest = self._failed_before(first) if request.retry_failed else []
            return [self._add(self._again(individual), request) for individual in self._affordable(rest)]
        if len(self._history) >= 2 * MAX_INDIVIDUALS:
            raise CannotBeMet("The search holds as many individuals as it can.")
        if request.point is not None:
            self._refuse_if_out_of_time()
            return [self._add(self._tried(request.point), request)]
        chosen = self._affordable([self._to_retry(request.retry)] if request.retry else self._all_failed())
        if not chosen:
            self._refuse_if_out_of_time()
        return [self._add(self._again(individual), request) for individual in chosen]

    def _refuse_if_out_of_time(self) -> None:
        if self._limit:
            raise CannotBeMet(f"{self._limit.message} Raise it, and ask again.")

    def _affordable(self, to_retry: list[Individual]) -> list[Individual]:
        """Finals come on top of the budget."""
        return [individual for individual in to_retry if individual.spec.final_of or not self._limit]

    def _stop(self, wanted: str) -> list[Individual]:
        individual = self._found(wanted)
        if individual.status.reason == Reason.STOPPED_BY_USER:
            return []
        if individual.finished:
            raise CannotBeMet(f"{individual.name} has already finished, as {individual.status.phase}.")
        stopped = attempts.stopped(
            individual, self._now, Reason.STOPPED_BY_USER, "It was stopped on request."
        )
        self._history.put(stopped)
        return [stopped]

    def _tried(self, values: Parameters) -> Individual:
        history, proposer = self._history, self._proposer
        rng = generator(proposer.era.seed, _TRIED, len(history))
        winner = history.winner
        best = history.as_today(winner.spec.parameters) if winner else None
        try:
            point = points.given_point(history.spec, proposer.space, values, "try", rng, best)
        except SpecError as error:
            raise CannotBeMet(str(error).removeprefix("try.").removeprefix("try: ")) from None
        if parent := self._parent_for(point.parameters):
            return proposer.child(history, point, parent, self._now)
        original = history.original(point.parameters)
        if original and original.index >= 0:
            return self._again(self._idle(original))
        return proposer.given(history, point, self._now)

    def _parent_for(self, parameters: Parameters) -> Individual | None:
        """Under PBT, a point that started from nothing would stand no chance against the others."""
        history, spec = self._history, self._history.spec
        if spec.algorithm.name != "PBT":
            return None
        fixed = parameters.keys() - spec.algorithm.pbt.perturbed(spec.parameters)
        for parent in self._proposer.possible_parents(history):
            values = history.as_today(parent.spec.parameters)
            has_trained = parent.status.score is not None and not parent.spec.duplicate_of
            if has_trained and all(values.get(name) == parameters[name] for name in fixed):
                return parent
        return None

    def _to_retry(self, wanted: str) -> Individual:
        individual = self._found(wanted)
        if individual.status.reason == Reason.RECORD_LOST:
            raise CannotBeMet(f"The record of {individual.name} was deleted, and its parameters with it.")
        if not self._proposer.era.fits(individual):
            raise CannotBeMet(
                f"The parameters of {individual.name} do not fit today's `parameters` and `where`."
                " Use `try` with values that do."
            )
        history = self._history
        if individual.is_its_point:
            return self._idle(history.original(individual.spec.parameters) or individual)
        if individual.spec.final_of and not is_current(history.spec, individual):
            raise CannotBeMet(f"{individual.name} is a final from before an edit of `finals`.")
        parent = history.parent_of(individual)
        if parent and history.spec.retention and parent.index not in kept_indices(history, self._proposer):
            raise CannotBeMet(
                f"{individual.name} started from {parent.name}, whose folder is no longer kept."
            )
        return self._idle(history.last_retry_of(individual))

    def _all_failed(self) -> list[Individual]:
        failed = self._failed()
        if not failed:
            raise CannotBeMet("No individual has failed, or all that failed have been retried.")
        if not (fitting := list(filter(self._proposer.era.fits, failed))):
            raise CannotBeMet("None of the failed individuals fits today's `parameters` and `where`.")
        return fitting

    def _failed_before(self, first: Individual) -> list[Individual]:
        asked_at = first.metadata.creation_timestamp
        earlier = (i for i in self._failed() if i.index < first.index)
        in_time = (i for i in earlier if i.status.completion_time and i.status.completion_time < asked_at)
        return list(filter(self._proposer.era.fits, in_time))

    def _failed(self) -> list[Individual]:
        history = self._history
        latest = [i for i in history.finished if i.index not in history.superseded]
        for runs in runs_by_finalist(history.spec, history.finals.values()).values():
            latest += runs.values()
        return sorted((i for i in latest if i.status.phase == "Failed"), key=lambda i: i.index)

    def _found(self, wanted: str) -> Individual:
        """By name or index. A duplicate stands for its original."""
        history = self._history
        is_an_index = wanted.isdecimal() and int(wanted) < len(history)
        if not (individual := history[int(wanted)] if is_an_index else history.named(wanted)):
            raise CannotBeMet(f"There is no individual {wanted}.")
        return history.named(individual.spec.duplicate_of) or individual

    def _idle(self, individual: Individual) -> Individual:
        if not individual.finished:
            raise CannotBeMet(f"{individual.name} has these parameters, and is {individual.status.phase}.")
        return individual

    def _again(self, earlier: Individual) -> Individual:
        history, proposer = self._history, self._proposer
        if earlier.index < 0:
            return proposer.given(history, proposer.era.point_of(earlier)[0], self._now)
        return proposer.retry(history, earlier, self._now)

    def _add(self, individual: Individual, request: Request) -> Individual:
        individual = individual.but(spec=individual.spec.but(request=request.id))
        self._history.put(individual)
        return individual
