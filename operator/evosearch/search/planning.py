"""A search in memory, and its two calls: `observe` for an attempt, and `plan` for what comes next."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from evosearch import algorithms
from evosearch.api.base import Json, Parameters
from evosearch.api.individual import Individual, IndividualMetadata, IndividualSpec, IndividualStatus
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history import History
from evosearch.search import attempts, budget, starters
from evosearch.search.budget import Verdict
from evosearch.search.observing import Observer, deadline
from evosearch.search.seen import Seen
from evosearch.space import Space

# Keys of the random streams used here, apart from any that an algorithm derives from an index.
_INITIAL, _INHERITED = 2**31, 2**31 + 1
_FAR_OFF_SECONDS = 86_400


@dataclass
class Plan:
    """A runner does these in order. `new` and `changed` are already in the history."""

    new: list[Individual] = field(default_factory=list)
    """To store, in this order, before any trainer starts."""
    changed: list[Individual] = field(default_factory=list)
    """To store: individuals that were stopped, and duplicates whose original has finished."""
    withdraw: list[Individual] = field(default_factory=list)
    """Launched, but not yet training, and no longer wanted for now. They stay Pending."""
    start: list[Individual] = field(default_factory=list)
    verdict: Verdict | None = None
    """Set once the search is over."""
    wake_at: datetime | None = None
    """When to observe and plan again, even if nothing happens."""


class Search:
    """A spec, and all that is derived from it and the stored individuals."""

    def __init__(
        self, spec: SearchSpec, seed: int, name_of: Callable[[int], str], stored: Iterable[Individual] = ()
    ) -> None:
        self.spec = spec
        """A runner replaces this when the editable fields change."""
        self.seed, self.name_of = seed, name_of
        self.space = Space(spec.parameters)
        self.algorithm = algorithms.create(spec, self.space, seed)
        self.history = History(spec)
        self._observer = Observer(spec)
        for individual in sorted(stored, key=lambda individual: abs(individual.index)):
            self._restore(self._observer.stopping.restored(individual))

    @property
    def awaits_inheritance(self) -> bool:
        """Inherited individuals are stored first, so one of the search's own proves them whole."""
        return self.spec.warm_start is not None and not self.history.individuals

    def inherit(self, earlier: Iterable[Json], now: datetime) -> list[Individual]:
        """Begin anew from the entries of an export. Returns the individuals to store."""
        self.history = History(self.spec)
        rng = algorithms.generator(self.seed, _INHERITED)
        for spec, status in starters.inherit(self.spec, self.space, earlier, rng):
            self.history.put(self._record(spec, now).but(status=status))
        return list(self.history.inherited)

    def wants(self, index: int, attempt: int) -> bool:
        """Whether this is the current attempt of an active individual. A runner ends every other trainer."""
        individual = self.history.active.get(index)
        return individual is not None and individual.attempt == attempt

    def observe(self, index: int, attempt: int, seen: Seen, now: datetime) -> Individual | None:
        """The record to store, if the look changes it. Cheap, and harmless when repeated or late."""
        if not self.wants(index, attempt):
            return None
        before = self.history[index]
        after = self._observer.observed(self.spec, self.history, before, seen, now)
        if after is before or after == before:
            return None
        # Last lines are bulky, and only a failure's are ever shown from memory.
        self.history.put(after if after.status.phase == "Failed" else after.with_status(log_tail=None))
        return after

    def plan(self, now: datetime, elapsed: float, launched: Set[int]) -> Plan:
        """May be slow. `launched` indexes the individuals whose trainer waits, runs or is shutting down."""
        plan = Plan()
        verdict = budget.hard_stop(self.spec, self.history, now, elapsed)
        self._stop(self._own_active() if verdict else self._beyond_budget(), now, plan)
        self._settle_duplicates(now, plan)
        if not verdict:
            verdict = self._fill_slots(now, launched, plan)
        if verdict and not self.history.active:
            plan.verdict = budget.concluded(self.history, verdict)
        plan.wake_at = self.wake_at(now, elapsed)
        return plan

    def wake_at(self, now: datetime, elapsed: float) -> datetime | None:
        """When the clock alone would end an attempt or the search."""
        times = [deadline(self.spec, individual) for individual in self.history.active.values()]
        left = budget.seconds_until_hard_stop(self.spec, self.history, now, elapsed)
        if left is not None:
            times.append(now + timedelta(seconds=min(left, _FAR_OFF_SECONDS)))
        return min(filter(None, times), default=None)

    def _fill_slots(self, now: datetime, launched: Set[int], plan: Plan) -> Verdict | None:
        free = (0 if self.spec.suspend else self.spec.parallelism) - len(launched)
        pending = [individual for individual in self._own_active() if individual.status.phase == "Pending"]
        if free < 0:
            waiting = [individual for individual in pending if individual.index in launched]
            surplus = min(-free, len(waiting))
            plan.withdraw = waiting[len(waiting) - surplus :]
        else:
            plan.start = [individual for individual in pending if individual.index not in launched][:free]
        while not (verdict := self._limit_for_next()) and len(plan.start) < free:
            if not (individual := self._propose(now)):
                return budget.EXHAUSTED  # or merely waiting, in which case some individual is active
            self.history.put(individual)
            plan.new.append(individual)
            if not individual.spec.duplicate_of:
                plan.start.append(individual)
        return verdict

    def _propose(self, now: datetime) -> Individual | None:
        index = len(self.history)
        parameters: Parameters
        if starter := self._starter(index):
            proposal, parameters = algorithms.Proposal(starter.gene), starter.parameters
        elif asked := self.algorithm.ask(self.history):
            proposal, parameters = asked, self.space.decode(asked.gene)
        else:
            return None
        original = self.history.original(parameters)
        spec = IndividualSpec(
            index=index,
            generation=self._generation_of(index),
            parents=tuple(map(self.name_of, proposal.parents)),
            gene=proposal.gene,
            sample=proposal.sample,
            parameters=parameters,
            duplicate_of=original.name if original else None,
        )
        individual = self._record(spec, now)
        return attempts.shared(individual, original, now) if original and original.finished else individual

    def _starter(self, index: int) -> starters.Starter | None:
        if index < len(self.spec.initial):
            rng = algorithms.generator(self.seed, _INITIAL, index)
            return starters.given_individual(self.spec, self.space, index, rng)
        retrained = starters.worth_retraining(self.history.inherited)
        place = index - len(self.spec.initial)
        return retrained[place] if place < len(retrained) else None

    def _limit_for_next(self) -> Verdict | None:
        return budget.limit_passed(
            self.spec, self.history.trained + 1, self._generation_of(len(self.history))
        )

    def _beyond_budget(self) -> list[Individual]:
        """After a budget cut: the newest individuals that it no longer covers, unless they are training."""
        beyond: list[Individual] = []
        already_stopped = self.history.outcomes["Stopped", Reason.SEARCH_ENDED]
        for individual in reversed(self._own_active()):
            trained = self.history.trained - already_stopped - len(beyond)
            if not budget.limit_passed(self.spec, trained, individual.spec.generation):
                break
            if individual.status.phase == "Pending":
                beyond.append(individual)
        return beyond

    def _stop(self, individuals: list[Individual], now: datetime, plan: Plan) -> None:
        for individual in individuals:
            self._change(
                attempts.stopped(individual, now, Reason.SEARCH_ENDED, "The search ended first."), plan
            )

    def _settle_duplicates(self, now: datetime, plan: Plan) -> None:
        for duplicate in [i for i in self.history.active.values() if i.spec.duplicate_of]:
            original = self.history.original(duplicate.spec.parameters)
            if not original:
                self._change(
                    attempts.stopped(duplicate, now, Reason.RECORD_LOST, "Its original is gone."), plan
                )
            elif original.finished:
                self._change(attempts.shared(duplicate, original, now), plan)

    def _change(self, individual: Individual, plan: Plan) -> None:
        self.history.put(individual)
        plan.changed.append(individual)

    def _own_active(self) -> list[Individual]:
        return [individual for individual in self.history.active.values() if not individual.spec.duplicate_of]

    def _generation_of(self, index: int) -> int:
        return algorithms.generation_of(self.algorithm, index)

    def _record(self, spec: IndividualSpec, now: datetime) -> Individual:
        metadata = IndividualMetadata(name=self.name_of(spec.index), creation_timestamp=now)
        return Individual(metadata=metadata, spec=spec)

    def _restore(self, individual: Individual) -> None:
        # Somebody may have deleted records. A stand-in without a score keeps every index in its place.
        inherited = individual.index < 0
        missing = (
            range(-len(self.history.inherited) - 1, individual.index, -1)
            if inherited
            else range(len(self.history), individual.index)
        )
        for index in missing:
            spec = IndividualSpec(
                index=index, generation=self._generation_of(index), gene=individual.spec.gene, parameters={}
            )
            lost = IndividualStatus(phase="Stopped", reason=Reason.RECORD_LOST)
            self.history.put(self._record(spec, individual.metadata.creation_timestamp).but(status=lost))
        # An inherited individual without a result was stored halfway, and is inherited again.
        if individual.finished or not inherited:
            self.history.put(individual)
