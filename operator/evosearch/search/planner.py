"""One plan. It stops what is no longer wanted, starts what waits, and fills slots from the schedulers."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field, replace
from datetime import datetime

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.history import History, budget
from evosearch.history.budget import Obstacle, Verdict
from evosearch.history.circuit_breaker import CircuitBreaker
from evosearch.history.ranking import is_current
from evosearch.history.roles import Role, links_of, role_of
from evosearch.schedulers import Done, Scheduler, Training, Turn, Wait
from evosearch.schedulers.backlog import BacklogScheduler
from evosearch.schedulers.finals import FinalsScheduler
from evosearch.schedulers.requests import Cancel, Requests, RequestScheduler
from evosearch.schedulers.search import SearchScheduler
from evosearch.search import asking, attempts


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
    def __init__(
        self,
        history: History,
        search: SearchScheduler,
        breaker: CircuitBreaker,
        record: Callable[[Training, datetime], Individual],
        now: datetime,
        elapsed: float,
    ) -> None:
        """`record` makes the next individual of the history."""
        self._history, self._search, self._breaker, self._record = history, search, breaker, record
        self._spec, self._now, self._elapsed = history.spec, now, elapsed
        self._out_of_time = budget.out_of_time(history, now, elapsed)
        self._schedulers: list[Scheduler] = [
            BacklogScheduler(search, breaker),
            search,
            FinalsScheduler(search.revision, breaker),
        ]
        self.plan = Plan()

    def meet(self, requests: Requests) -> None:
        """The individuals that requests make wait for a slot like any other."""
        self._drop_misfits()
        scheduler, turn = RequestScheduler(requests, self._search), Turn(True, self._out_of_time)
        while not isinstance(step := scheduler.next(self._history, turn), Done):
            if isinstance(step, Cancel):
                self._stop(step.individual, Reason.STOPPED_BY_USER, "It was stopped on request.")
            else:
                self._add(step)

    def fill_slots(self, launched: Set[int], most_waiting: int | None) -> None:
        history, breaker = self._history, self._breaker
        breaker.update(history)
        is_held = breaker.holds(history, self._now)
        verdict = budget.hard_stop(history, self._now, self._elapsed, breaker.failures(history))
        for individual in self._unwanted(verdict):
            self._stop(individual, Reason.SEARCH_ENDED, "The search ended first.")
        self._settle_duplicates()
        self._train_again_after_a_question()
        # An individual that is being read again may yet ask once more.
        waiting = [individual for individual in history.active.values() if individual.status.question]
        question = asking.obstacle(history)
        if question or any(individual.index in launched for individual in waiting):
            launched, most_waiting = launched - {individual.index for individual in waiting}, 0
        room = self._start_pending(launched, most_waiting, is_held)
        while isinstance(answer := self._ask(Turn(room > 0, verdict, is_held)), Training):
            if role_of(individual := self._add(answer)).trains:
                self.plan.start.append(individual)
                room -= 1
        if isinstance(answer, Done):
            self.plan.verdict, self.plan.is_in_finals = answer.verdict, False
        else:
            self.plan.obstacle = question or (breaker.obstacle() if is_held else answer.obstacle)

    def _ask(self, turn: Turn) -> Training | Wait | Done:
        """The first answer that is not `Done`, or else the last."""
        history = self._history
        for scheduler in self._schedulers:
            if not isinstance(answer := scheduler.next(history, turn), Done):
                break
            turn = replace(turn, verdict=answer.verdict)
        has_ended = isinstance(scheduler, FinalsScheduler)
        self.plan.is_in_finals = not history.searching and (has_ended or bool(history.active))
        return answer

    def _drop_misfits(self) -> None:
        """A trainer that runs at an edit may finish, but none starts on a point that no longer fits."""
        for individual in self._training_or_waiting():
            if role_of(individual) is Role.FINAL and not is_current(self._spec, individual):
                message = "After an edit of `finals`, its score would not count."
                self._stop(individual, Reason.FINALS_EDITED, message)
            elif individual.status.phase == "Pending" and not self._search.revision.fits(individual):
                message = "After an edit, its parameters no longer fit `parameters` and `where`."
                self._stop(individual, Reason.SPACE_EDITED, message)

    def _train_again_after_a_question(self) -> None:
        for individual in self._training_or_waiting():
            if (question := individual.status.question) and question.trainer != self._spec.trainer_digest:
                again = asking.without_readings(individual)
                self._change(
                    attempts.interrupted(self._spec, again, self._now, "Its trainer was edited.", True)
                )

    def _unwanted(self, verdict: Verdict | None) -> list[Individual]:
        """Those that the end of the search stops or, after a budget cut, the newest that still wait."""
        history = self._history
        searching = [individual for individual in history.active.values() if role_of(individual).is_searching]
        limited = [individual for individual in searching if role_of(individual).is_limited]
        if verdict:
            return searching if self._out_of_time else limited
        beyond: list[Individual] = []
        for individual in reversed(limited):
            spent = history.spent - history.roles[Role.REQUESTED] - len(beyond)
            if not budget.limit_passed(self._spec, spent, individual.spec.generation):
                break
            if individual.status.phase == "Pending":
                beyond.append(individual)
        return beyond

    def _settle_duplicates(self) -> None:
        history = self._history
        for duplicate in [i for i in history.active.values() if role_of(i) is Role.DUPLICATE]:
            original = history.original(duplicate.spec.parameters) or history.named(
                links_of(duplicate).original
            )
            if not original or role_of(original) is Role.DELETED:
                self._stop(duplicate, Reason.RECORD_LOST, "Its original is gone.")
            elif original.finished:
                self._change(attempts.shared(duplicate, original, self._now))

    def _start_pending(self, launched: Set[int], most_waiting: int | None, is_held: bool) -> int:
        """Starts or withdraws individuals that exist. Returns the number of slots left for new ones."""
        pending = [
            individual for individual in self._training_or_waiting() if individual.status.phase == "Pending"
        ]
        pending.sort(key=lambda individual: not links_of(individual).request)
        waiting = [individual for individual in pending if individual.index in launched]
        free = (0 if self._spec.suspend else self._spec.parallelism) - len(launched)
        if is_held:
            free = min(free, self._room_for_a_probe() - len(waiting))
        if free < 0:
            self.plan.withdraw = waiting[max(len(waiting) + free, 0) :]
        if most_waiting is not None:
            free = min(free, most_waiting - len(waiting))
        if free <= 0:
            return 0
        next_up = [individual for individual in pending if individual.index not in launched][:free]
        for individual in next_up:
            # One that backs off keeps its slot, or new ones would be thrown at the same fault.
            if (retry_time := individual.status.retry_time) and retry_time > self._now:
                self._wake_at(retry_time)
            else:
                self.plan.start.append(individual)
        return free - len(next_up)

    def _room_for_a_probe(self) -> int:
        if any(map(self._breaker.is_probing, self._history.active.values())):
            return 0
        if (probe_time := self._breaker.probe_time()) > self._now:
            self._wake_at(probe_time)
            return 0
        return 1

    def _add(self, training: Training) -> Individual:
        individual = self._record(training, self._now)
        if (original := self._history.named(training.links.original)) and original.finished:
            individual = attempts.shared(individual, original, self._now)
        self._history.put(individual)
        self.plan.new.append(individual)
        return individual

    def _stop(self, individual: Individual, reason: Reason, message: str) -> None:
        self._change(attempts.stopped(individual, self._now, reason, message))

    def _change(self, individual: Individual) -> None:
        self._history.put(individual)
        self.plan.changed.append(individual)

    def _wake_at(self, time: datetime) -> None:
        self.plan.wake_at = min(self.plan.wake_at or time, time)

    def _training_or_waiting(self) -> list[Individual]:
        return [individual for individual in self._history.active.values() if role_of(individual).trains]
