"""The runner whose trainer is a Python function, called in the caller's own thread."""

import contextlib
import copy
import inspect
import traceback
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Any

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.clock import Clock, utc_now
from evosearch.contract.readings import Readings
from evosearch.contract.returned import add_returned
from evosearch.search import Plan, Search
from evosearch.search.seen import Ended, Failure, Lost, Seen, Training


class FunctionRunner:
    def __init__(self, search: Search, function: Callable[[Parameters], Any], clock: Clock = utc_now) -> None:
        self._search, self._function, self._clock = search, function, clock
        self._began = clock()
        self._launched: deque[int] = deque()
        """The individual that trains, and those that wait for their call."""

    def run(self) -> None:
        """Until the search ends. If the function is interrupted, this may be called again."""
        while not self._plan().verdict:
            try:
                self._train(self._search.history[self._launched[0]])
            finally:
                self._launched.popleft()

    def _plan(self) -> Plan:
        now = self._clock()
        plan = self._search.plan(now, self._elapsed(now), set(self._launched))
        self._launched.extend(individual.index for individual in plan.start)
        return plan

    def _train(self, individual: Individual) -> None:
        since, readings, failure = self._clock(), Readings(self._search.spec), None
        training = Training(since, readings)
        self._observe(individual, training)
        try:
            outcome = self._function(copy.deepcopy(individual.spec.parameters))
            if not inspect.isgenerator(outcome):
                add_returned(readings, outcome)
            else:
                with contextlib.closing(outcome):
                    for evaluation in outcome:
                        add_returned(readings, evaluation)
                        if not self._goes_on(individual, training):
                            break
        except Exception as error:
            failure = Failure(Reason.TRAINER_FAILED, "".join(traceback.format_exception_only(error)).strip())
        except BaseException:
            self._observe(individual, Lost("The function was interrupted."))
            raise
        self._observe(individual, Ended(since, self._clock(), readings, failure))

    def _goes_on(self, individual: Individual, training: Training) -> bool:
        self._observe(individual, training)
        now = self._clock()
        if (wake_at := self._search.wake_at(now, self._elapsed(now))) and now >= wake_at:
            self._plan()
        return self._search.wants(individual.index, individual.attempt)

    def _observe(self, individual: Individual, seen: Seen) -> None:
        self._search.observe(individual.index, individual.attempt, seen, self._clock())

    def _elapsed(self, now: datetime) -> float:
        return (now - self._began).total_seconds()
