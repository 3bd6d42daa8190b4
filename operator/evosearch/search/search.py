"""A search in memory. Runners `observe` its attempts, `plan` what comes next, and `edit` its spec."""

from collections.abc import Callable, Iterable, Sequence, Set
from datetime import datetime, timedelta

from evosearch.api.base import Json
from evosearch.api.individual import Individual, IndividualMetadata, IndividualSpec, IndividualStatus
from evosearch.api.reasons import Reason
from evosearch.api.requests import MAX_REQUESTS, RefusedRequest, Request
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.history import History, budget, retention
from evosearch.history.budget import Verdict
from evosearch.history.circuit_breaker import CircuitBreaker
from evosearch.history.roles import Role, creation_order, is_own, spec_for, with_links
from evosearch.history.space_revision import SpaceRevision
from evosearch.schedulers import Training
from evosearch.schedulers.pbt import PbtScheduler
from evosearch.schedulers.requests import Requests
from evosearch.schedulers.search import SearchScheduler
from evosearch.search.attempt_state import AttemptState
from evosearch.search.observing import Observer, deadline
from evosearch.search.planner import Plan, Planner
from evosearch.search.warm_start import earlier_records
from evosearch.search.warnings import Warnings
from evosearch.space import generator
from evosearch.space.ruled import RuledSpace

# The key of a random stream, apart from any that an algorithm derives from an index.
_WARM_START = 2**31 + 1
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

        A search that nobody watches `waits_out_outages`. One in a terminal does so only in its finals.
        """
        self.spec, self.seed, self.name_of, self._is_unattended = spec, seed, name_of, waits_out_outages
        stored = sorted(stored, key=creation_order)
        self.history = History(spec)
        self.requests, self.warnings = Requests(spec.requests), Warnings(spec)
        self.is_in_finals = False
        """As of the last plan, only finals are left. That time does not count towards `maxDuration`."""
        self._scheduler = self._new_scheduler(stored)
        self._observer, self._breaker = Observer(spec), CircuitBreaker(waits_out_outages)
        self._trainer_digest = spec.trainer_digest
        self._stored_verdict: Verdict | None = None
        for individual in stored:
            self._restore(self._observer.stopping.restored(individual))
        self._stand_in_for(range(len(self.history), ever_stored))

    @property
    def space(self) -> RuledSpace:
        return self._scheduler.revision.space

    @property
    def refusals(self) -> tuple[RefusedRequest, ...]:
        """The requests that cannot be met, and the entries of `initial` that no longer fit."""
        return (*self.requests.refused.values(), *self._scheduler.initial(self.history).refused)[
            :MAX_REQUESTS
        ]

    @property
    def generations_done(self) -> float:
        return self._scheduler.generations_done(self.history)

    @property
    def awaits_warm_start(self) -> bool:
        """A warm start's results are stored first, so an individual of the search's own proves them whole."""
        return self.spec.warm_start is not None and not self.history.individuals and not self._stored_verdict

    def resume(self, status: SearchStatus, is_edited: bool = True) -> None:
        """Takes over what only the stored status knows. `is_edited` is false if it speaks of this very spec.

        A search that had then finished stays so until it is edited or asked for something, even if today's
        rules would have ended it later.
        """
        self.history.idle_gpu_hours = status.idle_gpu_hours
        self.requests.remember(self.history, status.done_requests, status.refused_requests)
        if is_edited or not (verdict := budget.stored_verdict(self.spec, status)):
            return
        for request in self.spec.requests:
            if request.id not in self.requests.done | self.requests.refused:
                self.requests.note_done(request, max(len(self.history) - 1, 0))
        counts = status.counts
        ended = counts.succeeded + counts.failed + counts.stopped + counts.finals + counts.deleted
        is_whole = (len(self.history.ended), self.history.roles[Role.DELETED]) == (ended, counts.deleted)
        if is_whole and not self.history.active:
            self._stored_verdict = verdict

    def take_warm_start(self, exports: Sequence[Iterable[Json]], now: datetime) -> list[Individual]:
        """Begins anew from an export of each earlier search. Returns the individuals to store."""
        self.history = History(self.spec)
        self._scheduler = self._new_scheduler(())
        for spec, status in earlier_records(
            self.spec, self.space, exports, generator(self.seed, _WARM_START)
        ):
            self.history.put(self._record(spec, status, now))
        return list(self.history.warm_start)

    def edit(self, spec: SearchSpec) -> None:
        """Takes over a spec whose editable fields may have changed."""
        before, self.spec = self.spec, spec
        # A runner without a cluster sets the parallelism itself.
        if spec != before and (
            self._is_unattended or spec != before.model_copy(update={"parallelism": spec.parallelism})
        ):
            self._breaker.update(self.history)
            self._breaker.note_edit()
            self._stored_verdict = None
        self.history.edit(spec)
        self.requests.relist(spec.requests)
        has_new_goal = spec.objective != before.objective
        if has_new_goal:
            self._observer = Observer(spec)
        if has_new_goal or (spec.parameters, spec.trainer) != (before.parameters, before.trainer):
            self.warnings, self._trainer_digest = Warnings(spec), spec.trainer_digest
        space, space_before = ((each.parameters, each.where, each.initial) for each in (spec, before))
        if has_new_goal or space != space_before:
            self._scheduler = self._new_scheduler(self.history.warm_start + self.history.individuals)

    def wants(self, index: int, attempt: int) -> bool:
        """Whether this is the current attempt of an active individual. A runner ends every other trainer."""
        individual = self.history.active.get(index)
        return individual is not None and individual.attempt == attempt

    def observe(self, index: int, attempt: int, seen: AttemptState, now: datetime) -> Individual | None:
        """The record to store, if the look changes it. It is cheap, and harmless when repeated or late."""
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

        No more are started while `most_waiting` of them are launched and not yet training.
        """
        self._scheduler.initial(self.history)  # may be slow too, and a summary needs it
        planner = self._planner(now, elapsed)
        planner.meet(self.requests)
        if self._stored_verdict and not planner.plan.new:
            return Plan(verdict=self._stored_verdict)
        self._stored_verdict = None
        planner.fill_slots(launched, most_waiting)
        plan, self.is_in_finals = planner.plan, planner.plan.is_in_finals
        plan.wake_at = min(filter(None, [plan.wake_at, self.wake_at(now, elapsed)]), default=None)
        return plan

    def dry_run(self, requests: list[Request], now: datetime, elapsed: float) -> list[Individual]:
        """The individuals that these requests make or stop. For a copy of a search, which is then dropped."""
        self.requests.waiting += requests
        planner = self._planner(now, elapsed)
        planner.meet(self.requests)
        return planner.plan.new + [
            i for i in planner.plan.changed if i.status.reason == Reason.STOPPED_BY_USER
        ]

    def kept_indices(self) -> set[int]:
        """Under `retention`: the individuals whose folders have to stay."""
        return retention.kept_indices(self.history, self._scheduler.possible_parents(self.history))

    def wake_at(self, now: datetime, elapsed: float) -> datetime | None:
        """When the clock alone would end an attempt or the search."""
        times = [deadline(spec_for(self.spec, each), each) for each in self.history.active.values()]
        left = budget.seconds_until_hard_stop(self.history, now, elapsed)
        if left is not None and not self.is_in_finals:
            times.append(now + timedelta(seconds=min(left, _FAR_OFF_SECONDS)))
        return min(filter(None, times), default=None)

    def _new_scheduler(self, records: Sequence[Individual]) -> SearchScheduler:
        kind = PbtScheduler if self.spec.algorithm.name == "PBT" else SearchScheduler
        return kind(self.spec, SpaceRevision(self.spec, self.seed, records), self._is_unattended)

    def _planner(self, now: datetime, elapsed: float) -> Planner:
        return Planner(self.history, self._scheduler, self._breaker, self._individual_for, now, elapsed)

    def _individual_for(self, training: Training, now: datetime) -> Individual:
        spec = IndividualSpec(
            index=len(self.history),
            generation=training.generation,
            gene=training.point.gene,
            parameters=training.point.parameters,
            parents=training.bred_from,
            sample=training.sample,
            ancestors=training.ancestors,
            seed=training.seed,
            finals=self.spec.finals.digest if self.spec.finals and training.links.finalist else None,
        )
        return self._record(with_links(spec, training.links), IndividualStatus(), now)

    def _record(self, spec: IndividualSpec, status: IndividualStatus, now: datetime) -> Individual:
        metadata = IndividualMetadata(name=self.name_of(spec.index), creation_timestamp=now)
        spec = spec.but(space=self._scheduler.revision.digest, trainer=self._trainer_digest)
        return Individual(metadata=metadata, spec=spec, status=status)

    def _restore(self, individual: Individual) -> None:
        if is_own(individual):
            self._stand_in_for(range(len(self.history), individual.index))
        else:
            self._stand_in_for(range(-len(self.history.warm_start) - 1, individual.index, -1))
        # A warm start's record without a result was stored halfway, and is made again.
        if is_own(individual) or individual.finished:
            self.history.put(individual)

    def _stand_in_for(self, deleted: range) -> None:
        """Somebody may have deleted records. A stand-in without a score keeps every index in its place."""
        gene = (0.5,) * len(self.space.loci)
        lost = IndividualStatus(phase="Stopped", reason=Reason.RECORD_LOST)
        for index in deleted:
            generation = self._scheduler.generation(self.history) if deleted.step > 0 else 0
            spec = IndividualSpec(index=index, generation=generation, gene=gene, parameters={})
            self.history.put(self._record(spec, lost, datetime.min))
