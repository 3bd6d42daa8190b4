"""Trainers that all crash at once, as when a data server is down. That says nothing about their parameters.

The search then holds, and lets one trainer at a time find out whether the cause is gone. When one trains, the
points that crashed are tried again, and only a second crash is their own. All this follows from the history.
"""

from datetime import datetime, timedelta

from evosearch.api.base import back_off
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.history import History
from evosearch.history.budget import Obstacle

_CRASHES_TO_HOLD = 3
_QUICK_SECONDS = 60
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=5), timedelta(minutes=5)
# The points that crashed may be at fault after all, so some probes take a new one.
_NEW_POINT_EVERY = 3
_PROBES_AT_THE_END = 6


class CircuitBreaker:
    def __init__(self) -> None:
        self._crashes: list[Individual] = []
        """The latest run of like crashes."""
        self._probes = 0
        self._excused: dict[int, Individual] = {}
        self._finished_read = 0
        self._is_edited = False

    def update(self, history: History) -> None:
        arrivals = history.finished[self._finished_read :]
        self._finished_read = len(history.finished)
        for individual in sorted(filter(_has_run, arrivals), key=_end):
            if _is_a_quick_crash(individual):
                self._note_crash(individual)
            elif _has_trained(individual, _end(individual)) and self._ends_it(individual):
                self._crashes, self._probes = [], 0
        self._excused = {i: crash for i, crash in self._excused.items() if i not in history.superseded}

    def note_edit(self) -> None:
        """An edit may be the remedy, so the next probe need not wait."""
        self._is_edited = True

    @property
    def is_open(self) -> bool:
        return len(self._crashes) >= _CRASHES_TO_HOLD

    def holds(self, history: History, now: datetime) -> bool:
        running = (i for i in history.active.values() if i.status.phase == "Running")
        return self.is_open and not any(_has_trained(i, now) and self._ends_it(i) for i in running)

    def failures(self, history: History) -> int:
        """What counts towards `maxFailures`. However many crashed at once, a hold begins with a few."""
        own = history.failures - len(self._excused)
        return own + _CRASHES_TO_HOLD + self._probes if self.is_open else own

    @property
    def owed(self) -> list[Individual]:
        """The crashes whose points are to be tried again."""
        return list(self._excused.values())

    def probe_time(self) -> datetime:
        pause = back_off(_FIRST_PAUSE, _LONGEST_PAUSE, self._probes)
        return _end(self._crashes[-1]) + (timedelta() if self._is_edited else pause)

    def is_probing(self, individual: Individual) -> bool:
        since = individual.status.attempt_start_time
        return since is not None and since >= _end(self._crashes[-1])

    @property
    def wants_a_new_point(self) -> bool:
        return (self._probes + 1) % _NEW_POINT_EVERY == 0

    @property
    def has_probed_enough(self) -> bool:
        """For a search that has a result, and no budget left."""
        return self._probes >= _PROBES_AT_THE_END

    def obstacle(self) -> Obstacle:
        last = self._crashes[-1]
        return Obstacle(
            Reason.TRAINERS_FAILING,
            f"{len(self._crashes)} trainers in a row failed at once, so one at a time is tried until the"
            f" cause is gone. The last was {last.failure}",
        )

    def _note_crash(self, crash: Individual) -> None:
        if self.is_open:
            is_a_probe = self._is_edited or _start(crash) >= _end(self._crashes[-1]) + _FIRST_PAUSE / 2
            self._probes += is_a_probe
        elif crash.spec.retry_of:
            return
        elif self._crashes and crash.symptom != self._crashes[-1].symptom:
            self._crashes = []
        self._crashes.append(crash)
        self._is_edited = False
        if self.is_open:
            self._excused |= {each.index: each for each in self._crashes[-_CRASHES_TO_HOLD:]}

    def _ends_it(self, trained: Individual) -> bool:
        """A trainer that began before the crashes may have got past their cause in time."""
        return not self.is_open or _start(trained) >= _start(self._crashes[0])


def _has_run(individual: Individual) -> bool:
    return individual.status.start_time is not None


def _start(individual: Individual) -> datetime:
    return individual.status.start_time or individual.metadata.creation_timestamp


def _end(individual: Individual) -> datetime:
    return individual.status.completion_time or _start(individual)


def _has_trained(individual: Individual, now: datetime) -> bool:
    seconds = individual.status.training_seconds + individual.seconds_running(now)
    return bool(individual.status.curve) or individual.status.score is not None or seconds >= _QUICK_SECONDS


def _is_a_quick_crash(individual: Individual) -> bool:
    is_a_crash = individual.status.reason == Reason.TRAINER_FAILED
    return is_a_crash and not _has_trained(individual, _end(individual))
