"""A search in memory, and its two calls: `observe` for an attempt, and `plan` for what comes next."""

from collections.abc import Callable, Iterable, Set
from datetime import datetime, timedelta

from evosearch import algorithms
from evosearch.api.base import Json
from evosearch.api.individual import Individual, IndividualSpec, IndividualStatus
from evosearch.api.reasons import Reason
from evosearch.api.requests import MAX_REQUESTS, RefusedRequest, Request
from evosearch.api.spec import SearchSpec
from evosearch.history import History, budget
from evosearch.history.roles import spec_for
from evosearch.search import retention, warm_start
from evosearch.search.attempt_state import AttemptState
from evosearch.search.circuit_breaker import CircuitBreaker
from evosearch.search.observing import Observer, deadline
from evosearch.search.planner import Plan, Planner
from evosearch.search.proposing import Proposer
from evosearch.search.requests import Meeting, Requests
from evosearch.search.warnings import Warnings
from evosearch.space import generator
from evosearch.space.ruled import RuledSpace

# The key of a random stream, apart from any that an algorithm derives from an index.
_INHERITED = 2**31 + 1
_FAR_OFF_SECONDS = 86_400


class Search:
    """A spec, and all that is derived from it and the stored individuals."""

    def __init__(
        self,
        spec: SearchSpec,
        seed: int,
        name_of: Callable[[int], str],
        stored: Iterable[Individual] = (),
        ever_stored: int = 0,
        waits_out_outages: bool = False,
    ) -> None:
        """`ever_stored` counts its own individuals, in case somebody has deleted the newest.

        A search that nobody watches `waits_out_outages`. One in a terminal had better fail at once.
        """
        self.spec, self.seed, self.name_of = spec, seed, name_of
        stored = sorted(stored, key=lambda individual: (individual.index >= 0, abs(individual.index)))
        self.history = History(spec)
        self._proposer = Proposer(spec, seed, name_of, stored)
        self.requests = Requests(spec.requests)
        self._observer = Observer(spec)
        self.doubts = Warnings(spec)
        self._outage = CircuitBreaker() if waits_out_outages else None
        self.is_in_finals = False
        """As of the last plan, only finals are left. That time does not count towards `maxDuration`."""
        for individual in stored:
            self._restore(self._observer.stopping.restored(individual))
        self._stand_in_for(range(len(self.history), ever_stored))

    @property
    def space(self) -> RuledSpace:
        return self._proposer.space

    @property
    def refusals(self) -> tuple[RefusedRequest, ...]:
        """Of requests, and of entries of `initial` that no longer fit."""
        of_initial = self._proposer.initial(self.history).refused
        return (*self.requests.refused.values(), *of_initial)[:MAX_REQUESTS]

    @property
    def algorithm(self) -> algorithms.Algorithm:
        return self._proposer.algorithm

    @property
    def awaits_inheritance(self) -> bool:
        """Inherited individuals are stored first, so one of the search's own proves them whole."""
        return self.spec.warm_start is not None and not self.history.individuals

    def inherit(self, earlier: Iterable[Json], now: datetime) -> list[Individual]:
        """Begin anew from the entries of an export. Returns the individuals to store."""
        self.history = History(self.spec)
        self._proposer = Proposer(self.spec, self.seed, self.name_of, ())
        rng = generator(self.seed, _INHERITED)
        for spec, status in warm_start.earlier_records(self.spec, self.space, earlier, rng):
            self.history.put(self._proposer.record(spec, now).but(status=status))
        return list(self.history.inherited)

    def edit(self, spec: SearchSpec) -> None:
        """Take over a spec whose editable fields may have changed."""
        if self._outage and spec != self.spec:
            self._outage.update(self.history)
            self._outage.note_edit()
        before, self.spec = self.spec, spec
        self.history.edit(spec)
        self.requests.relist(spec.requests)
        if (spec.parameters, spec.trainer) != (before.parameters, before.trainer):
            self.doubts = Warnings(spec)
            self._proposer.trainer_digest = spec.trainer_digest
        if (spec.parameters, spec.where, spec.initial) != (before.parameters, before.where, before.initial):
            records = self.history.inherited + self.history.individuals
            self._proposer = Proposer(spec, self.seed, self.name_of, records)

    def wants(self, index: int, attempt: int) -> bool:
        """Whether this is the current attempt of an active individual. A runner ends every other trainer."""
        individual = self.history.active.get(index)
        return individual is not None and individual.attempt == attempt

    def observe(self, index: int, attempt: int, seen: AttemptState, now: datetime) -> Individual | None:
        """The record to store, if the look changes it. Cheap, and harmless when repeated or late."""
        if not self.wants(index, attempt):
            return None
        before = self.history[index]
        after = self._observer.observed(spec_for(self.spec, before), self.history, before, seen, now)
        if after is before or after == before:
            return None
        # Last lines are bulky, and only a failure's are ever shown from memory.
        self.history.put(after if after.status.phase == "Failed" else after.with_status(log_tail=None))
        return after

    def plan(
        self, now: datetime, elapsed: float, launched: Set[int], most_waiting: int | None = None
    ) -> Plan:
        """May be slow. `launched` indexes the individuals whose trainer waits, runs or is shutting down.

        `most_waiting` limits how many of them may be launched and not yet training.
        """
        self._proposer.initial(self.history)  # may be slow too, and a summary needs it
        plan = Planner(self.spec, self.history, self._proposer, self.requests, self._outage, now).plan(
            elapsed, launched, most_waiting
        )
        self.is_in_finals = plan.is_in_finals
        plan.wake_at = min(filter(None, [plan.wake_at, self.wake_at(now, elapsed)]), default=None)
        return plan

    def kept_indices(self) -> set[int]:
        """Under `retention`: the individuals whose folders have to stay."""
        return retention.kept_indices(self.history, self._proposer)

    def rehearse(self, requests: list[Request], now: datetime, elapsed: float) -> list[Individual]:
        """Meets these requests and nothing else, for a copy of a search that only asks what would happen."""
        self.requests.waiting += requests
        limit = budget.out_of_time(self.spec, self.history, now, elapsed)
        return list(self.requests.meet(Meeting(self.history, self._proposer, limit, now)))

    def wake_at(self, now: datetime, elapsed: float) -> datetime | None:
        """When the clock alone would end an attempt or the search."""
        times = [deadline(spec_for(self.spec, each), each) for each in self.history.active.values()]
        left = budget.seconds_until_hard_stop(self.spec, self.history, now, elapsed)
        if left is not None and not self.is_in_finals:
            times.append(now + timedelta(seconds=min(left, _FAR_OFF_SECONDS)))
        return min(filter(None, times), default=None)

    def _restore(self, individual: Individual) -> None:
        if individual.index >= 0:
            self._stand_in_for(range(len(self.history), individual.index))
            self.history.put(individual)
            return
        self._stand_in_for(range(-len(self.history.inherited) - 1, individual.index, -1))
        # An inherited individual without a result was stored halfway, and is inherited again.
        if individual.finished:
            self.history.put(individual)

    def _stand_in_for(self, deleted: range) -> None:
        """Somebody may have deleted records. A stand-in without a score keeps every index in its place."""
        gene = (0.5,) * len(self.space.loci)
        lost = IndividualStatus(phase="Stopped", reason=Reason.RECORD_LOST)
        for index in deleted:
            generation = self._proposer.generation_of(self.history, index)
            spec = IndividualSpec(index=index, generation=generation, gene=gene, parameters={})
            self.history.put(self._proposer.record(spec, datetime.min).but(status=lost))
