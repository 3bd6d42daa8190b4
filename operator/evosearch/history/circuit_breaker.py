"""Trainers that all crash at once, as when a data server is down. That says nothing about their parameters.

After three crashes in a row the search holds, and lets one trainer at a time probe whether the cause is gone.
When one trains, the points that crashed are trained again, and only a second crash is their own.

A final is doubted sooner, since its point has trained before and one crash can decide the winner. Each crash
of a final is owed a retry, and is its own only if it comes again after another trainer has shown that it can
train. All this follows from the history, so a restart goes on where the last process was.
"""

from datetime import datetime, timedelta

from evosearch.api.base import back_off
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.history.ranking import has_crashed
from evosearch.history.records import History
from evosearch.history.roles import Role, links_of, role_of

FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=5), timedelta(minutes=5)
_CRASHES_TO_HOLD = 3
_QUICK_SECONDS = 60
# The points that crashed may be at fault after all, so some probes take a new one.
_NEW_POINT_EVERY = 3
_PROBES_UNATTENDED, _PROBES_IN_A_TERMINAL = 6, 4
_MOST_SECONDS_ON_RETRIES = 1800


class CircuitBreaker:
    def __init__(self, is_unattended: bool) -> None:
        """If somebody watches the search, a prompt failure helps more, so only its finals are waited for."""
        self._is_unattended = is_unattended
        self._crashes: list[Individual] = []
        """The latest run of like crashes. They are all finals of one kind, or none is."""
        self._probes = 0
        self._excused: dict[int, Individual] = {}
        self._ended_read = 0
        self._last_read: Individual | None = None
        self._is_edited = False

    def update(self, history: History) -> None:
        arrivals, last = history.ended[self._ended_read :], self._last_read
        if last and any(_is_a_final(each) and _order(each) < _order(last) for each in arrivals):
            # A restart would read them in order, and must come to the same end.
            arrivals, self._crashes, self._probes, self._excused = history.ended, [], 0, {}
        self._ended_read = len(history.ended)
        for individual in sorted((each for each in arrivals if each.status.start_time), key=_order):
            self._last_read = individual
            if self._is_ended_by(individual, _end(individual)):
                self._crashes, self._probes = [], 0
            if self._is_suspect(individual):
                self._note_crash(history, individual)
        self._excused = {i: crash for i, crash in self._excused.items() if i not in history.superseded}

    def note_edit(self) -> None:
        """An edit may be the remedy, so the next probe need not wait."""
        self._is_edited = True

    def holds(self, history: History, now: datetime) -> bool:
        """Whether only one probe at a time may start."""
        if not self._is_open or self._has_given_up_on_finals:
            return False
        running = (i for i in history.active.values() if i.status.phase == "Running")
        return not any(self._is_ended_by(individual, now) for individual in running)

    def owed(self, history: History, holds: bool) -> list[Individual]:
        """The crashes that may be trained again now."""
        # While a probe is still training, the outage may yet turn out to go on.
        if (self._is_open and not holds) or self._has_given_up_on_finals:
            return []
        crashes = (crash for crash in self._excused.values() if crash.index not in history.superseded)
        return [crash for crash in crashes if _is_a_final(crash) or not self._is_in_finals]

    def failures(self, history: History) -> int:
        """What counts towards `maxFailures`. However many crashed at once, a hold begins with a few."""
        own = history.failures - sum(not _is_a_final(crash) for crash in self._excused.values())
        return own + _CRASHES_TO_HOLD + self._probes if self._is_open and not self._is_in_finals else own

    def crashes_of(self, finalist: str | None) -> int:
        return sum(links_of(crash).finalist == finalist for crash in self._crashes)

    def probe_time(self) -> datetime:
        pause = back_off(FIRST_PAUSE, _LONGEST_PAUSE, self._probes)
        return _end(self._crashes[-1]) + (timedelta() if self._is_edited else pause)

    def is_probing(self, individual: Individual) -> bool:
        since = individual.status.attempt_start_time
        return since is not None and since >= _end(self._crashes[-1])

    @property
    def wants_a_new_point(self) -> bool:
        return (self._probes + 1) % _NEW_POINT_EVERY == 0

    @property
    def has_probed_enough(self) -> bool:
        return self._probes >= (_PROBES_UNATTENDED if self._is_unattended else _PROBES_IN_A_TERMINAL)

    def obstacle(self) -> Obstacle:
        return Obstacle(
            Reason.TRAINERS_FAILING,
            f"{len(self._crashes)} trainers in a row failed, so one at a time is tried until the cause is"
            f" gone. The last was {self._crashes[-1].failure}",
        )

    @property
    def _is_open(self) -> bool:
        return len(self._crashes) >= _CRASHES_TO_HOLD

    @property
    def _is_in_finals(self) -> bool:
        return bool(self._crashes) and _is_a_final(self._crashes[-1])

    @property
    def _has_given_up_on_finals(self) -> bool:
        # A final that crashes late, and prints no score before its end, must not be trained over and over.
        spent = sum(crash.status.training_seconds for crash in self._crashes if links_of(crash).retried)
        return self._is_in_finals and (self.has_probed_enough or spent >= _MOST_SECONDS_ON_RETRIES)

    def _is_suspect(self, individual: Individual) -> bool:
        if _is_a_final(individual):
            return has_crashed(individual)
        is_a_crash = individual.status.reason == Reason.TRAINER_FAILED
        return self._is_unattended and is_a_crash and not _has_trained(individual, _end(individual))

    def _note_crash(self, history: History, crash: Individual) -> None:
        last = self._crashes[-1] if self._crashes else None
        is_of_its_kind = last is not None and last.spec.finals == crash.spec.finals
        if last and is_of_its_kind and self._is_open:
            # No record shows an edit, and when the finals give up must follow from the records.
            is_hastened = self._is_edited and not _is_a_final(crash)
            self._probes += is_hastened or _start(crash) >= _end(last) + FIRST_PAUSE / 2
        elif self._is_its_own(history, crash):
            return
        elif not (last and is_of_its_kind and (_is_a_final(crash) or crash.symptom == last.symptom)):
            self._crashes, self._probes = [], 0
        self._crashes.append(crash)
        self._is_edited = False
        if self._is_open or _is_a_final(crash):
            self._excused |= {each.index: each for each in self._crashes[-_CRASHES_TO_HOLD:]}

    def _is_its_own(self, history: History, crash: Individual) -> bool:
        earlier = next(history.earlier_tries(crash), None)
        if not earlier or not _is_a_final(crash):
            return earlier is not None
        if earlier.status.reason == Reason.TOO_MANY_RETRIES:  # evictions are no first strike
            return crash.status.reason == earlier.status.reason
        return has_crashed(earlier) and all(each.index != earlier.index for each in self._crashes)

    def _is_ended_by(self, witness: Individual, now: datetime) -> bool:
        """Whether it shows that the cause is gone. One that began earlier may have got past it in time."""
        if self._is_in_finals:
            has_gone_on = self._has_given_up_on_finals and not _is_a_final(witness)
            # Kubernetes gives whole seconds, so one that began in the second of a crash may have been first.
            return _has_reported(witness) and (has_gone_on or _start(witness) > _end(self._crashes[-1]))
        return _has_trained(witness, now) and (
            not self._is_open or _start(witness) >= _start(self._crashes[0])
        )


def _is_a_final(individual: Individual) -> bool:
    return role_of(individual) is Role.FINAL


def _start(individual: Individual) -> datetime:
    return individual.status.start_time or individual.metadata.creation_timestamp


def _end(individual: Individual) -> datetime:
    return individual.status.completion_time or _start(individual)


def _order(individual: Individual) -> tuple[datetime, int]:
    return _end(individual), individual.index


def _has_reported(individual: Individual) -> bool:
    return bool(individual.status.curve) or individual.status.score is not None


def _has_trained(individual: Individual, now: datetime) -> bool:
    seconds = individual.status.training_seconds + individual.seconds_running(now)
    return _has_reported(individual) or seconds >= _QUICK_SECONDS
