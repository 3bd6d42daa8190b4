"""Early stopping. A policy says who trails, and `Stopping` says when that ends a trainer.

A trainer that trails at its last step has nothing left to save, and stopping it would throw its result away.
So where the step may be its last, the stop waits until the trainer shows that it goes on.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Protocol

from evosearch.api.curve import Curve
from evosearch.api.individual import Individual, Progress, Stop
from evosearch.api.objective import StoppingPolicy
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.contract.readings import Readings
from evosearch.history import History
from evosearch.search import attempts
from evosearch.search.progress import whole_curve
from evosearch.search.stopping import divergence
from evosearch.search.stopping.adaptive import Adaptive
from evosearch.search.stopping.halving import Halving
from evosearch.search.stopping.rivals import AmongRivals

# A trainer gets as long to wind up as it took for an evaluation, and at least this.
_LEAST_SECONDS_TO_END = 5


class Policy(Protocol):
    """It says who trails. Like an algorithm, it may cache, but the history tells it everything."""

    def judge(self, history: History, individual: Individual, curve: Curve) -> Individual:
        """The individual, with a `stop` if it trails. `curve` is whole, and may be shown again."""


_POLICIES: dict[StoppingPolicy, Callable[[SearchSpec], Policy]] = {"Adaptive": Adaptive, "Halving": Halving}


class Stopping:
    def __init__(self, spec: SearchSpec) -> None:
        self._spec = spec
        self._policy = _POLICIES[spec.early_stopping.policy](spec) if spec.early_stopping else None
        if spec.early_stopping and spec.secondary_objectives:
            self._policy = AmongRivals(spec, _POLICIES[spec.early_stopping.policy])
        self._max_steps = spec.early_stopping.max_steps if spec.early_stopping else None
        self._last_steps: set[float] = set()
        """Where trainings that ran to their end did end."""
        self._finished_read = 0

    def restored(self, individual: Individual) -> Individual:
        """A stored individual, with the `stop` that Halving did not always record."""
        if isinstance(self._policy, Halving) and individual.status.reason == Reason.EARLY_STOPPED:
            return self._policy.restored(individual)
        return individual

    def while_training(
        self, history: History, before: Individual, individual: Individual, readings: Readings, now: datetime
    ) -> Individual:
        """`individual` is `before` with the readings. Its attempt comes back ended, or still Running."""
        if not self._policy:
            return individual
        curve = whole_curve(individual, readings)
        has_score = readings.state.first_step is not None
        if has_score:
            individual = self._judged(history, individual, curve)
        is_before_end = not self._max_steps or readings.state.latest_step < self._max_steps
        if (
            is_before_end
            and not readings.is_trained
            and divergence.has_diverged(history, curve, readings.state)
        ):
            return divergence.ended(self._spec, individual, readings, now)
        if not has_score:
            return individual
        stop = individual.status.stop
        # After an interruption, it has to get back to where it trailed.
        if not stop or curve.steps[-1] < stop.step:
            return individual
        progress = individual.status.progress or Progress()
        if readings.is_trained:
            return individual.with_status(progress=progress.but(stop_time=None))
        if not self._may_be_done(history, stop, curve, readings):
            return attempts.stopped(individual, now, Reason.EARLY_STOPPED, stop.message)
        if not progress.stop_time or individual.status.curve != before.status.curve:
            each = individual.seconds_running(now) / readings.state.scores_seen
            stop_time = now + timedelta(seconds=max(each, _LEAST_SECONDS_TO_END))
            return individual.with_status(progress=progress.but(stop_time=stop_time))
        if now >= progress.stop_time:
            return attempts.stopped(individual, now, Reason.EARLY_STOPPED, stop.message)
        return individual

    def after_training(self, history: History, individual: Individual, readings: Readings) -> Individual:
        """A trainer that has ended is never stopped, but others are compared with it."""
        return self._judged(history, individual, whole_curve(individual, readings)).with_status(stop=None)

    def _judged(self, history: History, individual: Individual, curve: Curve) -> Individual:
        # Later repeats belong to an individual that has already been trained in full.
        if not self._policy or not curve or individual.status.stop or individual.status.repeats:
            return individual
        # Against the score that it is to replace, a retry would be stopped exactly when that score was wrong.
        if any(earlier.status.score is not None for earlier in history.earlier_tries(individual)):
            return individual
        return self._policy.judge(history, individual, curve)

    def _may_be_done(self, history: History, stop: Stop, curve: Curve, readings: Readings) -> bool:
        if self._max_steps:
            return False
        for finished in history.finished[self._finished_read :]:
            if finished.status.phase == "Succeeded" and finished.status.curve:
                self._last_steps.add(finished.status.curve.steps[-1])
        self._finished_read = len(history.finished)
        step = curve.steps[-1]
        if step in self._last_steps:
            return True
        if readings.state.last_step is not None:
            return False
        has_gone_on = len(curve) > 1 and curve.steps[-2] >= stop.step
        return not has_gone_on and step >= min(self._last_steps, default=step)
