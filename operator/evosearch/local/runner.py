"""The runner whose trainers are subprocesses, and whose records are in a run folder."""

import contextlib
import queue
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.clock import Clock, utc_now
from evosearch.history.budget import Verdict
from evosearch.local.attempt import Attempt
from evosearch.local.driver import RUN_STOPPED, Pruner, paused
from evosearch.local.folder import RunFolder, StoredSearch
from evosearch.local.inbox import Inbox
from evosearch.local.machine import Machine
from evosearch.search import Search, summarize
from evosearch.search.attempt_state import AttemptState
from evosearch.search.write_buffer import WriteBuffer

_POLL_SECONDS = 0.1
_SAVE_EVERY = timedelta(seconds=1)


class Runner:
    def __init__(
        self,
        folder: RunFolder,
        search: Search,
        stored: StoredSearch,
        machine: Machine,
        clock: Clock = utc_now,
    ) -> None:
        self._folder, self._search, self._stored, self._machine = folder, search, stored, machine
        search.edit(search.spec.model_copy(update={"parallelism": len(machine.slots)}))
        search.requests.remember(stored.status.refused_requests)
        self._inbox = Inbox(folder)
        self._clock, self._status = clock, stored.status
        self._attempts: dict[int, Attempt] = {}
        self._unsaved = WriteBuffer(search.spec.objective)
        self._wake_ups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._interrupted = False
        self._plan_at: datetime | None = clock()
        self._save_at = clock()
        self._verdict: Verdict | None = None
        self._pruner = Pruner(folder, search)

    def interrupt(self) -> None:
        """Make `run` stop its trainers and return. Safe in a signal handler."""
        self._interrupted = True
        self._wake_ups.put(None)

    def run(self, show: Callable[[SearchStatus], None]) -> SearchStatus:
        """Until the search ends or is interrupted. `show` is given the status after every pass."""
        try:
            while not self._verdict and not self._interrupted:
                self._pass()
                show(self._status)
                if not self._verdict:
                    with contextlib.suppress(queue.Empty):
                        self._wake_ups.get(timeout=_POLL_SECONDS)
        finally:
            attempts = {index: attempt.number for index, attempt in self._attempts.items()}
            self._stop_everything()
        for index, number in attempts.items():
            self._observe(index, number, RUN_STOPPED)
        self._store()
        self._pruner.prune()
        self._summarize()
        self._status = paused(self._status, self._clock())
        self._save_status()
        return self._status

    def _pass(self) -> None:
        before = len(self._attempts), len(self._search.history.ended)
        self._look()
        self._store()
        self._end_unwanted()
        has_changed = before != (len(self._attempts), len(self._search.history.ended))
        has_mail = self._read_inbox()
        if has_changed or has_mail or (self._plan_at and self._clock() >= self._plan_at):
            self._plan()
        self._summarize()
        if has_mail:
            self._save_status()
            self._inbox.clear()

    def _read_inbox(self) -> bool:
        edited = self._inbox.deliver(self._search, self._stored)
        self._stored = edited or self._stored
        return edited is not None

    def _look(self) -> None:
        for index, attempt in self._attempts.items():
            if self._search.wants(index, attempt.number):
                seen = attempt.look(self._clock())
                # A shutdown signals the trainers too, and one that then exits with 0 has not finished.
                if not self._interrupted:
                    self._observe(index, attempt.number, seen)

    def _observe(self, index: int, attempt: int, seen: AttemptState) -> None:
        if changed := self._search.observe(index, attempt, seen, self._clock()):
            self._unsaved.put(changed, self._clock())

    def _store(self) -> None:
        due = self._unsaved.due(self._clock())
        self._folder.append(due)
        for individual in due:
            self._unsaved.stored(individual, self._clock())

    def _end_unwanted(self) -> None:
        for index, attempt in list(self._attempts.items()):
            if not self._search.wants(index, attempt.number):
                self._end(index)

    def _end(self, index: int) -> None:
        """Its slot stays taken until the trainer has exited."""
        if self._attempts[index].has_exited:
            self._attempts.pop(index).close()
        else:
            self._attempts[index].stop()

    def _plan(self) -> None:
        now = self._clock()
        plan = self._search.plan(now, self._status.elapsed(now), self._attempts.keys())
        self._folder.append(plan.new)
        for individual in plan.changed:
            self._unsaved.put(individual, now)
        self._store()
        for individual in plan.start:
            if not self._interrupted:
                self._start(individual)
        self._pruner.prune(self._attempts.keys())
        now = self._clock()
        self._verdict, self._plan_at = plan.verdict, self._search.wake_at(now, self._status.elapsed(now))

    def _start(self, individual: Individual) -> None:
        taken = {attempt.slot for attempt in self._attempts.values()}
        slot = min(set(range(len(self._machine.slots))) - taken)
        attempt = Attempt(self._folder, self._search, individual, slot, self._clock())
        self._attempts[individual.index] = attempt
        # Stored as running first, so that a kill cannot leave a trainer that no record knows of.
        self._observe(individual.index, attempt.number, attempt.look(self._clock()))
        self._store()
        attempt.start(self._machine, on_exit=lambda: self._wake_ups.put(None))

    def _summarize(self) -> None:
        self._status = summarize(self._search, self._status, self._clock(), self._verdict)
        if self._clock() >= self._save_at:
            self._save_status()

    def _save_status(self) -> None:
        self._folder.save(self._stored.but(status=self._status, saved_at=self._clock()))
        self._save_at = self._clock() + _SAVE_EVERY

    def _stop_everything(self) -> None:
        while self._attempts:
            for index in list(self._attempts):
                self._end(index)
            time.sleep(0.01)
