"""The runner whose trainers are the caller's own code. It hands out attempts, and is told how they go."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evosearch.api.individual import Individual
from evosearch.api.requests import Request
from evosearch.clock import Clock, utc_now
from evosearch.contract.readings import Readings
from evosearch.errors import UserError
from evosearch.history.budget import Verdict
from evosearch.local.driver import StudyFolder
from evosearch.search import Search
from evosearch.search.attempt_state import AttemptState, Ended, Failure, Lost, Training

# The user may break off any number of times.
_GIVEN_BACK = Lost("Its trial was interrupted.", is_excused=True)
_LONGEST_TRACEBACK = 8000


@dataclass(eq=False)
class OpenTrial:
    index: int
    number: int
    since: datetime
    readings: Readings


class TrialRunner:
    """One thread at a time may call it."""

    def __init__(self, search: Search, folder: StudyFolder | None = None, clock: Clock = utc_now) -> None:
        self.search, self._folder, self._clock = search, folder, clock
        self.limit = search.spec.parallelism if "parallelism" in search.spec.model_fields_set else None
        """The most attempts that may be open. Without a `parallelism`, the caller decides."""
        self.open: dict[int, OpenTrial] = {}
        self.verdict: Verdict | None = None
        self._proposed: list[int] = []
        """Launched, and not yet handed out."""
        self._seconds = folder.active_seconds if folder else 0.0
        self._active_since: datetime | None = None
        self._has_news = False

    def begin(self) -> OpenTrial | None:
        """The next attempt, or None if there is nothing to train now."""
        is_first = self._active_since is None
        self._active_since = self._active_since or self._clock()
        self._read_mail()
        self._plan(may_launch=True)
        attempt = None
        if self._proposed and not self.search.spec.suspend:
            # What the user has asked for goes first.
            proposed = [self.search.history[index] for index in self._proposed]
            individual = min(proposed, key=lambda individual: not individual.spec.request)
            self._proposed.remove(individual.index)
            attempt = OpenTrial(
                individual.index, individual.attempt, self._clock(), Readings(self.search.spec)
            )
            self._open(attempt)
        self._store()
        if is_first:
            self._save_status()
        return attempt

    def is_open(self, attempt: OpenTrial) -> bool:
        return self.open.get(attempt.index) is attempt

    def look(self, attempt: OpenTrial) -> None:
        """Takes in what its readings hold by now. That may close it."""
        if not self.is_open(attempt):
            return
        self._observe(attempt, Training(attempt.since, attempt.readings))
        self._read_mail()
        now = self._clock()
        wake_at = self.search.wake_at(now, self._elapsed(now))
        if not self.is_open(attempt) or (wake_at and now >= wake_at):
            self._plan(may_launch=False)
        self._store()

    def end(self, attempt: OpenTrial, failure: Failure | None = None, traceback: str = "") -> None:
        if not self.is_open(attempt):
            return
        tail = traceback[-_LONGEST_TRACEBACK:].rstrip()
        name = self.search.name_of(attempt.index)
        output = self._folder.output_path_if_used(name) if self._folder else None
        ended = Ended(attempt.since, self._clock(), attempt.readings, failure, output, lambda: tail)
        self._observe(attempt, ended)
        self._plan(may_launch=False)
        self._store()
        if self._folder:
            self._folder.pruner.prune()
        if self._folder and traceback:
            self._folder.write_log(name, traceback)

    def output_of(self, name: str | None) -> Path | None:
        """The folder for the files of the individual of this name, if the study has a folder."""
        return self._folder.output(name) if self._folder and name else None

    def give_back(self, attempt: OpenTrial) -> None:
        """Its individual will be handed out again."""
        if self.is_open(attempt):
            self._observe(attempt, _GIVEN_BACK)
            self._store()

    def take_up(self, attempt: OpenTrial) -> None:
        """Opens an attempt that was given back, unless its individual has been handed out since."""
        if self.search.wants(attempt.index, attempt.number + 1) and attempt.index not in self.open:
            if attempt.index in self._proposed:
                self._proposed.remove(attempt.index)
            attempt.number, attempt.since = attempt.number + 1, self._clock()
            self._open(attempt)

    def request(self, request: Request) -> None:
        """Meets it at once, or raises UserError."""
        self.search.requests.waiting.append(request)
        self._plan(may_launch=False)
        self._store()
        if refusal := self.search.requests.refused.pop(request.id, None):
            raise UserError(refusal.message)

    def catch_up(self) -> None:
        """Call it every second or so, for the commands that read and steer the folder."""
        if self._active_since:
            self._read_mail()
        self._save_status()

    def close(self) -> None:
        """The time until the next `begin` does not count towards `maxDuration`."""
        for attempt in list(self.open.values()):
            self.give_back(attempt)
        self._has_news |= self._active_since is not None
        self._seconds, self._active_since = self._elapsed(self._clock()), None
        self._save_status()

    def _read_mail(self) -> None:
        if self._folder and self._folder.deliver_mail():
            self._plan(may_launch=False)
            self._has_news = True
            self._save_status()

    def _save_status(self) -> None:
        if self._folder and (self._has_news or self.open):
            self._store()
            now = self._clock()
            self._folder.save(self.verdict, self._elapsed(now), self._active_since and now, now)
            self._has_news = False

    def _open(self, attempt: OpenTrial) -> None:
        self.open[attempt.index] = attempt
        self._observe(attempt, Training(attempt.since, attempt.readings))

    def _observe(self, attempt: OpenTrial, seen: AttemptState) -> None:
        if changed := self.search.observe(attempt.index, attempt.number, seen, self._clock()):
            self._note([changed])
        if not self.search.wants(attempt.index, attempt.number):
            del self.open[attempt.index]

    def _plan(self, may_launch: bool) -> None:
        search, now = self.search, self._clock()
        launched = {*self.open, *self._proposed}
        slots = self.limit or len(self.open) + 1
        if may_launch and slots != search.spec.parallelism:
            search.edit(search.spec.model_copy(update={"parallelism": slots}))
        # The plan may begin or end the finals, during which the clock stands.
        self._seconds, self._active_since = self._elapsed(now), self._active_since and now
        plan = search.plan(now, self._seconds, launched, None if may_launch else 0)
        self._note(plan.new + plan.changed)
        self._proposed.extend(individual.index for individual in plan.start)
        for individual in plan.changed:
            self.open.pop(individual.index, None)
            if individual.index in self._proposed:
                self._proposed.remove(individual.index)
        self._has_news |= plan.verdict != self.verdict
        self.verdict = plan.verdict

    def _note(self, individuals: list[Individual]) -> None:
        if self._folder and individuals:
            self._has_news = True
            self._folder.put(individuals, self._clock())

    def _store(self) -> None:
        if self._folder:
            self._folder.store(self._clock())

    def _elapsed(self, now: datetime) -> float:
        if not self._active_since or self.search.is_in_finals:
            return self._seconds
        return self._seconds + (now - self._active_since).total_seconds()
