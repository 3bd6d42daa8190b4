"""What to record, stop and start next."""

from collections.abc import Set
from dataclasses import dataclass, field
from datetime import datetime

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history import History, budget
from evosearch.history.budget import Obstacle, Verdict
from evosearch.history.ranking import is_current
from evosearch.search import attempts, finals
from evosearch.search.circuit_breaker import CircuitBreaker
from evosearch.search.proposing import Proposer
from evosearch.search.requests import Meeting, Requests
from evosearch.space.ruled import NoPointFound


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
    is_in_finals: bool = False
    """Whether finals are all that is left to train."""
    wake_at: datetime | None = None
    """When to observe and plan again, even if nothing happens."""


class Planner:
    """Makes one plan."""

    def __init__(
        self,
        spec: SearchSpec,
        history: History,
        proposer: Proposer,
        requests: Requests,
        outage: CircuitBreaker | None,
        now: datetime,
    ) -> None:
        self._spec, self._history, self._proposer, self._now = spec, history, proposer, now
        self._requests, self._may_wait = requests, outage is not None
        if outage:
            outage.update(history)
        self._outage = outage or CircuitBreaker()
        self._holds = self._outage.holds(history, now)
        self._plan = Plan()

    def plan(self, elapsed: float, launched: Set[int], most_waiting: int | None) -> Plan:
        history = self._history
        out_of_time = budget.out_of_time(self._spec, history, self._now, elapsed)
        self._drop_misfits()
        self._meet_requests(out_of_time)
        verdict = budget.hard_stop(self._spec, history, self._now, elapsed, self._outage.failures(history))
        for individual in self._searching() if out_of_time else self._unwanted(verdict):
            self._change(
                attempts.stopped(individual, self._now, Reason.SEARCH_ENDED, "The search ended first.")
            )
        self._settle_duplicates()
        room = self._start_pending(launched, most_waiting)
        verdict = verdict or self._propose_within_the_rules(room)
        if not history.searching:
            waits_for_room = bool(verdict and verdict.succeeded and self._propose_finals(room))
            self._plan.is_in_finals = waits_for_room or bool(history.active)
        if verdict and not history.active and not self._plan.is_in_finals:
            self._plan.verdict = finals.after_finals(history, budget.concluded(history, verdict))
        elif self._holds:
            self._plan.obstacle = self._outage.obstacle()
        return self._plan

    def _drop_misfits(self) -> None:
        """A trainer that runs at an edit may finish, but none starts on a point that no longer fits."""
        for individual in self._own_active():
            if individual.spec.final_of and not is_current(self._spec, individual):
                message = "After an edit of `finals`, its score would not count."
                self._change(attempts.stopped(individual, self._now, Reason.FINALS_EDITED, message))
            elif individual.status.phase == "Pending" and not self._proposer.era.fits(individual):
                message = "After an edit, its parameters no longer fit `parameters` and `where`."
                self._change(attempts.stopped(individual, self._now, Reason.SPACE_EDITED, message))

    def _meet_requests(self, out_of_time: Verdict | None) -> None:
        meeting = Meeting(self._history, self._proposer, out_of_time, self._now)
        for individual in self._requests.meet(meeting):
            (self._plan.changed if individual.finished else self._plan.new).append(individual)
        if self._plan.new and self._may_wait:
            self._outage.update(self._history)

    def _unwanted(self, verdict: Verdict | None) -> list[Individual]:
        """Those that the user has asked for are trained in any case."""
        return [i for i in (self._searching() if verdict else self._beyond_budget()) if not i.spec.request]

    def _start_pending(self, launched: Set[int], most_waiting: int | None) -> int:
        """Start or withdraw individuals that exist. Returns the number of slots left for new ones."""
        pending = [individual for individual in self._own_active() if individual.status.phase == "Pending"]
        pending.sort(key=lambda individual: not individual.spec.request)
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

    def _propose_within_the_rules(self, room: int) -> Verdict | None:
        try:
            return self._propose(room)
        except NoPointFound as error:
            if not self._may_wait:
                return Verdict(Reason.RULE_UNMET, str(error))
            self._plan.obstacle = Obstacle(Reason.RULE_UNMET, str(error))
            return None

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

    def _propose_finals(self, room: int) -> bool:
        """Fill that many slots. Returns whether more finals are to come."""
        history, proposer = self._history, self._proposer
        missing = finals.missing_finals(history, proposer.era, proposer.seed)
        for finalist, seed in missing[:room]:
            final = proposer.final(history, finalist, seed, self._now)
            history.put(final)
            self._plan.new.append(final)
            self._plan.start.append(final)
        return len(missing) > room

    def _next_owed(self) -> Individual | None:
        """The oldest point that an outage or the end of the search kept from its training."""
        history, outage = self._history, self._outage
        owed = [
            individual
            for individual in history.cut_short.values()
            if individual.spec.request
            or not budget.limit_passed(self._spec, history.spent + 1, individual.spec.generation)
        ]
        gives_up = self._holds and outage.has_probed_enough and history.best and self._limit_for_new_point()
        # While a probe is still training, the outage may yet turn out to go on.
        if (self._holds and not gives_up) or not outage.is_open:
            owed += [crash for crash in outage.owed if crash.index not in history.superseded]
        return min(filter(self._proposer.era.fits, owed), key=history.first_index_of, default=None)

    def _limit_for_new_point(self) -> Verdict | None:
        generation = self._proposer.generation_of(self._history, len(self._history))
        given_up = sum(not self._proposer.era.fits(i) for i in self._history.cut_short.values())
        return budget.limit_passed(self._spec, self._history.trained - given_up + 1, generation)

    def _beyond_budget(self) -> list[Individual]:
        """After a budget cut: the newest individuals that it no longer covers, unless they are training."""
        beyond: list[Individual] = []
        for individual in reversed(self._searching()):
            if individual.spec.request:
                continue
            spent = self._history.spent - self._history.tries - len(beyond)
            if not budget.limit_passed(self._spec, spent, individual.spec.generation):
                break
            if individual.status.phase == "Pending":
                beyond.append(individual)
        return beyond

    def _settle_duplicates(self) -> None:
        for duplicate in [i for i in self._history.active.values() if i.spec.duplicate_of]:
            spec = duplicate.spec
            original = self._history.original(spec.parameters) or self._history.named(spec.duplicate_of)
            if not original or original.status.reason == Reason.RECORD_LOST:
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

    def _searching(self) -> list[Individual]:
        """Those that the budget applies to."""
        return [individual for individual in self._history.searching if not individual.spec.duplicate_of]

    def _own_active(self) -> list[Individual]:
        return [
            individual for individual in self._history.active.values() if not individual.spec.duplicate_of
        ]
