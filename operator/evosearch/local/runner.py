"""The runner of `evosearch run`, whose trainers are subprocesses."""

import contextlib
import queue
import time
from collections.abc import Callable
from datetime import timedelta

from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.local.attempt import Attempt
from evosearch.local.driver import RUN_STOPPED, Driver
from evosearch.local.inputs import note_scripts
from evosearch.local.machine import Machine
from evosearch.search.attempt_state import Ended

_POLL_SECONDS = 0.1
_SAVE_EVERY = timedelta(seconds=1)


class Runner:
    def __init__(self, driver: Driver, machine: Machine) -> None:
        self._driver, self._search, self._clock, self._machine = driver, driver.search, driver.clock, machine
        driver.set_parallelism(len(machine.slots))
        driver.status = driver.status.but(has_gpus=driver.status.has_gpus or machine.has_gpus)
        self._attempts: dict[int, Attempt] = {}
        self._wake_ups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._interrupted = False
        self._save_at = self._clock()

    def interrupt(self) -> None:
        """Make `run` stop its trainers and return. It is safe to call this in a signal handler."""
        self._interrupted = True
        self._wake_ups.put(None)

    def run(self, show: Callable[[SearchStatus], None], waits_for_answers: bool = False) -> SearchStatus:
        """Train until the search ends, asks or is interrupted. `show` gets the status after every pass."""
        driver = self._driver
        driver.is_active = True
        try:
            while not self._interrupted:
                self._pass()
                show(driver.summarize())
                if driver.last_plan.verdict or (driver.only_asks and not waits_for_answers):
                    break
                with contextlib.suppress(queue.Empty):
                    self._wake_ups.get(timeout=_POLL_SECONDS)
        except OSError:
            # The disk may well take these last records, although it has refused something else.
            with contextlib.suppress(OSError):
                self._leave()
            raise
        else:
            self._leave()
        finally:
            self._stop_trainers()
        return driver.status

    def _pass(self) -> None:
        driver, before = self._driver, (len(self._attempts), len(self._search.history.ended))
        self._look()
        driver.flush()
        for index, attempt in list(self._attempts.items()):
            if not driver.wants(index, attempt.number):
                self._end(index)
        has_changed = before != (len(self._attempts), len(self._search.history.ended))
        has_mail = driver.read_inbox()
        if has_changed or has_mail or driver.is_time_to_plan:
            self._plan()
        if has_changed:  # soon, or a kill would leave a status that the records contradict
            self._save_at = min(self._save_at, self._clock() + timedelta(seconds=_POLL_SECONDS))
        if has_mail or self._clock() >= self._save_at:
            driver.save()
            self._save_at = self._clock() + _SAVE_EVERY

    def _look(self) -> None:
        for index, attempt in self._attempts.items():
            if self._driver.wants(index, attempt.number):
                seen = attempt.look(self._clock())
                if isinstance(seen, Ended):
                    # On a full disk this raises, so the trainer is not blamed for what it could not write.
                    self._driver.save()
                # A shutdown signals the trainers too, and one that then exits with 0 has not finished.
                if not self._interrupted:
                    self._driver.observe(index, attempt.number, seen)

    def _plan(self) -> None:
        plan = self._driver.plan(self._attempts.keys())
        self._driver.flush()
        for individual in plan.start:
            if not self._interrupted:
                self._start(individual)
        self._driver.prune(self._attempts.keys())

    def _start(self, individual: Individual) -> None:
        assert self._driver.folder
        self._driver.note_edits(note_scripts(self._driver.folder))
        taken = {attempt.slot for attempt in self._attempts.values()}
        slot = min(set(range(len(self._machine.slots))) - taken)
        attempt = Attempt(self._driver.folder, self._search, individual, slot, self._clock())
        self._attempts[individual.index] = attempt
        # Stored as running first, so that a kill cannot leave a trainer that no record knows of.
        self._driver.observe(individual.index, attempt.number, attempt.at_its_start)
        self._driver.flush()
        attempt.start(self._machine, on_exit=lambda: self._wake_ups.put(None))

    def _end(self, index: int) -> None:
        """Its slot stays taken until the trainer has exited."""
        if self._attempts[index].has_exited:
            self._attempts.pop(index).close()
        else:
            self._attempts[index].stop()

    def _leave(self) -> None:
        """Record what the trainers have reported so far, stop them, and store all."""
        driver, numbers = self._driver, {index: attempt.number for index, attempt in self._attempts.items()}
        for index, attempt in self._attempts.items():
            driver.observe(index, attempt.number, attempt.last_look())
        self._stop_trainers()
        for index, number in numbers.items():
            driver.observe(index, number, RUN_STOPPED)
        driver.pause()
        driver.save()
        driver.prune()

    def _stop_trainers(self) -> None:
        while self._attempts:
            for index in list(self._attempts):
                self._end(index)
            time.sleep(0.01)
