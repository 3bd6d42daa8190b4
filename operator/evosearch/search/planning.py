"""What to record, stop and start next."""

from collections.abc import Set
from dataclasses import dataclass, field
from datetime import datetime

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history import History
from evosearch.search import attempts, budget
from evosearch.search.budget import Verdict
from evosearch.search.obstacle import Obstacle
from evosearch.search.outage import Outage
from evosearch.search.proposing import Proposer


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
    obstacle: Obstacle | None = None
    """Set if the search itself holds trainers back."""
    verdict: Verdict | None = None
    """Set once the search is over."""
    wake_at: datetime | None = None
    """When to observe and plan again, even if nothing happens."""


class Planner:
    """Makes one plan."""

    def __init__(
        self, spec: SearchSpec, history: History, proposer: Proposer, outage: Outage | None, now: datetime
    ) -> None:
        self._spec, self._history, self._proposer, self._now = spec, history, proposer, now
        if outage:
            outage.update(history)
        self._outage = outage or Outage()
        self._holds = self._outage.holds(history, now)
        self._plan = Plan()

    def plan(self, elapsed: float, launched: Set[int], most_waiting: int | None) -> Plan:
        history = self._history
        verdict = budget.hard_stop(self._spec, history, self._now, elapsed, self._outage.failures(history))
        for individual in self._own_active() if verdict else self._beyond_budget():
            self._change(
                attempts.stopped(individual, self._now, Reason.SEARCH_ENDED, "The search ended first.")
            )
        self._settle_duplicates()
        if not verdict:
            room = self._start_pending(launched, most_waiting)
            verdict = self._propose(room)
        if verdict and not history.active:
            self._plan.verdict = budget.concluded(history, verdict)
        elif self._holds:
            self._plan.obstacle = self._outage.obstacle()
        return self._plan

    def _start_pending(self, launched: Set[int], most_waiting: int | None) -> int:
        """Start or withdraw individuals that exist. Returns the number of slots left for new ones."""
        pending = [individual for individual in self._own_active() if individual.status.phase == "Pending"]
        waiting = [individual for individual in pending if individual.index in launched]
        free = (0 if self._spec.suspend else self._spec.parallelism) - len(launched)
        if self._holds:
            free = min(free, self._room_for_a_probe() - len(waiting))
        if most_waiting is not None:
            free = min(free, most_waiting - len(waiting))
        if free < 0:
            kept = max(len(waiting) + free, 0)
            self._plan.withdraw = waiting[kept:]
        if free <= 0:
            return 0
        next_up = [individual for individual in pending if individual.index not in launched][:free]
        for individual in next_up:
            # One that backs off keeps its slot, or new ones would be thrown at the same fault.
            if (retry_time := individual.status.retry_time) and retry_time > self._now:
                self._wake_at(retry_time)
            else:
                self._plan.start.append(individual)
        return free - len(next_up)

    def _room_for_a_probe(self) -> int:
        if any(map(self._outage.is_probing, self._history.active.values())):
            return 0
        if (probe_time := self._outage.probe_time()) > self._now:
            self._wake_at(probe_time)
            return 0
        return 1

    def _propose(self, room: int) -> Verdict | None:
        """Fill that many slots. Returns why no more individuals can come, if none can."""
        while True:
            owed, limit = self._next_owed(), self._limit_for_new_point()
            if limit and not owed:
                return limit
            if not room:
                return None
            takes_a_new_point = not owed or (self._holds and self._outage.wants_a_new_point and not limit)
            individual = self._proposer.new_point(self._history, self._now) if takes_a_new_point else None
            if not individual and owed:
                individual = self._proposer.retry(self._history, owed, self._now)
            if not individual:
                return budget.EXHAUSTED  # or the algorithm waits, in which case some individual is active
            self._history.put(individual)
            self._plan.new.append(individual)
            if not individual.spec.duplicate_of:
                self._plan.start.append(individual)
                room -= 1

    def _next_owed(self) -> Individual | None:
        """The oldest point that an outage or the end of the search kept from its training."""
        history, outage = self._history, self._outage
        owed = [
            individual
            for individual in history.cut_short.values()
            if not budget.limit_passed(self._spec, history.spent + 1, individual.spec.generation)
        ]
        gives_up = self._holds and outage.has_probed_enough and history.best and self._limit_for_new_point()
        # While a probe is still training, the outage may yet turn out to go on.
        if (self._holds and not gives_up) or not outage.is_open:
            owed += [crash for crash in outage.owed if crash.index not in history.superseded]
        return min(owed, key=history.first_index_of, default=None)

    def _limit_for_new_point(self) -> Verdict | None:
        generation = self._proposer.generation_of(len(self._history))
        return budget.limit_passed(self._spec, self._history.trained + 1, generation)

    def _beyond_budget(self) -> list[Individual]:
        """After a budget cut: the newest individuals that it no longer covers, unless they are training."""
        beyond: list[Individual] = []
        for individual in reversed(self._own_active()):
            spent = self._history.spent - len(beyond)
            if not budget.limit_passed(self._spec, spent, individual.spec.generation):
                break
            if individual.status.phase == "Pending":
                beyond.append(individual)
        return beyond

    def _settle_duplicates(self) -> None:
        for duplicate in [i for i in self._history.active.values() if i.spec.duplicate_of]:
            original = self._history.original(duplicate.spec.parameters)
            if not original:
                self._change(
                    attempts.stopped(duplicate, self._now, Reason.RECORD_LOST, "Its original is gone.")
                )
            elif original.finished:
                self._change(attempts.shared(duplicate, original, self._now))

    def _change(self, individual: Individual) -> None:
        self._history.put(individual)
        self._plan.changed.append(individual)

    def _wake_at(self, time: datetime) -> None:
        self._plan.wake_at = min(self._plan.wake_at or time, time)

    def _own_active(self) -> list[Individual]:
        return [
            individual for individual in self._history.active.values() if not individual.spec.duplicate_of
        ]
