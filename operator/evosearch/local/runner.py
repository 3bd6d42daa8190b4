"""A search whose trainers are subprocesses. The core decides; this starts, watches, stops and records."""

import contextlib
import math
import queue
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from evosearch.api.base import seconds
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.contract.invocation import invocation
from evosearch.contract.log_reader import LogReader
from evosearch.local.folder import RunFolder, StoredSearch
from evosearch.local.machine import Machine, located, resolved
from evosearch.local.opening import left_off, paused
from evosearch.local.process import TrainerProcess
from evosearch.search import Search, attempts, budget, summarize
from evosearch.search.retention import kept_indices
from evosearch.search.stopping import halving

_POLL_SECONDS, _SAVE_SECONDS = 0.1, 1


@dataclass(frozen=True)
class _Attempt:
    process: TrainerProcess
    reader: LogReader
    slot: int


class Runner:
    def __init__(self, folder: RunFolder, search: Search, stored: StoredSearch, machine: Machine) -> None:
        self._folder, self._search, self._stored, self._machine = folder, search, stored, machine
        search.spec = search.spec.model_copy(update={"parallelism": len(machine.slots)})
        self._status = stored.status
        self._attempts: dict[int, _Attempt] = {}
        self._wake_ups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._interrupted = False
        self._saved = -math.inf
        self._pruned: set[int] = set()

    def interrupt(self) -> None:
        """Make `run` stop its trainers and return. Safe in a signal handler."""
        self._interrupted = True
        self._wake_ups.put(None)

    def run(self, show: Callable[[SearchStatus], None]) -> SearchStatus:
        """Until the search ends or is interrupted. `show` is given the status after every pass."""
        verdict, due = None, True
        try:
            while not verdict and not self._interrupted:
                if self._observe() or due or self._is_out_of_time():
                    verdict, due = self._act()
                self._summarize(verdict)
                show(self._status)
                if not verdict and not due:
                    with contextlib.suppress(queue.Empty):
                        self._wake_ups.get(timeout=_POLL_SECONDS)
        finally:
            self._stop_everything()
        self._record(*(left_off(self._search.spec, i, _now()) for i in self._running()))
        self._prune()
        self._summarize(verdict)
        self._status = paused(self._status, _now())
        self._save()
        return self._status

    def _observe(self) -> bool:
        """Record what the trainers have done. True if a slot came free or an individual finished."""
        before = len(self._attempts), len(self._search.history.finished)
        for index, attempt in list(self._attempts.items()):
            individual, code = self._search.history[index], attempt.process.exit_code
            # A shutdown signals the trainers too, and one that then exits with 0 has not finished.
            if self._interrupted:
                break
            if not individual.finished:
                self._record(self._watched(individual, attempt, code))
            if code is not None:
                self._attempts.pop(index).process.close()
            elif self._search.history[index].finished:
                attempt.process.stop()
        return before != (len(self._attempts), len(self._search.history.finished))

    def _watched(self, individual: Individual, attempt: _Attempt, code: int | None) -> Individual:
        spec, history, reader = self._search.spec, self._search.history, attempt.reader
        assert spec.trainer
        if code is None:
            reader.feed(attempt.process.read())
            if spec.trainer.timeout and attempt.process.seconds > seconds(spec.trainer.timeout):
                return attempts.failed(
                    individual, _now(), attempts.timed_out(spec.trainer.timeout), reader.tail()
                )
            return halving.judged(history, individual, reader.readings.curve, _now())
        attempt.process.kill_group()
        while piece := attempt.process.read():
            reader.feed(piece)
        readings = reader.close()
        if code:
            return attempts.failed(individual, _now(), _bad_exit(code), reader.tail())
        individual = halving.judged_late(history, individual, readings.curve, _now())
        return attempts.exited(spec, individual, _now(), readings.metrics(), reader.tail())

    def _is_out_of_time(self) -> bool:
        search, now = self._search, _now()
        return budget.hard_stop(search.spec, search.history, now, self._status.elapsed(now)) is not None

    def _act(self) -> tuple[budget.Verdict | None, bool]:
        """Carry out a plan. Also says whether to plan again at once, since a trainer could not start."""
        now = _now()
        plan = self._search.plan(now, self._status.elapsed(now), self._attempts.keys())
        self._folder.append(plan.new + plan.changed)
        started = [self._start(individual) for individual in plan.start if not self._interrupted]
        self._prune()
        return plan.verdict, not all(started)

    def _start(self, individual: Individual) -> bool:
        search, output = self._search, self._folder.output_path(individual.name)
        call = invocation(search.spec, individual, search.seed, str((self._folder.path / output).resolve()))
        command, variables = resolved(call)
        slot = min(set(range(len(self._machine.slots))) - {other.slot for other in self._attempts.values()})
        individual = attempts.began(individual, _now(), output)
        self._record(individual)
        (self._folder.path / variables["EVOSEARCH_OUTPUT"]).mkdir(parents=True, exist_ok=True)
        try:
            process = TrainerProcess(
                located(command) or [""],
                self._machine.slots[slot] | variables,
                self._folder.log(individual.name),
                lambda: self._wake_ups.put(None),
            )
        except (OSError, ValueError) as error:
            failure = attempts.Failure(Reason.TRAINER_FAILED, f"The trainer could not be started: {error}")
            self._record(attempts.failed(individual, _now(), failure))
            return False
        self._attempts[individual.index] = _Attempt(process, LogReader(search.spec), slot)
        return True

    def _record(self, *individuals: Individual) -> None:
        history = self._search.history
        changed = [individual for individual in individuals if individual is not history[individual.index]]
        self._folder.append(changed)
        for individual in changed:
            history.put(individual)

    def _running(self) -> list[Individual]:
        return [i for i in self._search.history.active.values() if i.status.phase == "Running"]

    def _prune(self) -> None:
        spec, history = self._search.spec, self._search.history
        if spec.retention:
            finished = {individual.index for individual in history.finished}
            for index in finished - kept_indices(spec, history) - self._attempts.keys() - self._pruned:
                self._folder.remove_output(history[index].name)
                self._pruned.add(index)

    def _summarize(self, verdict: budget.Verdict | None) -> None:
        metric = self._search.spec.objective.metric
        latest = {index: a.reader.readings.last.get(metric, math.nan) for index, a in self._attempts.items()}
        live_scores = {index: score for index, score in latest.items() if math.isfinite(score)}
        self._status = summarize(self._search, self._status, _now(), verdict, live_scores=live_scores)
        if time.monotonic() - self._saved >= _SAVE_SECONDS:
            self._save()

    def _save(self) -> None:
        self._folder.save(self._stored.but(status=self._status, saved_at=_now()))
        self._saved = time.monotonic()

    def _stop_everything(self) -> None:
        while self._attempts:
            for index, attempt in list(self._attempts.items()):
                attempt.process.stop()
                if attempt.process.exit_code is not None:
                    self._attempts.pop(index).process.close()
            time.sleep(0.01)


def _bad_exit(code: int) -> attempts.Failure:
    if code > 0:
        return attempts.bad_exit(code)
    guess = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
    message = f"The trainer was ended by signal {-code} ({signal.strsignal(-code)}){guess}."
    return attempts.Failure(Reason.TRAINER_FAILED, message)


def _now() -> datetime:
    return datetime.now(UTC)
