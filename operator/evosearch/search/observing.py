"""What follows from a look at an attempt. Time-outs, early stops and retries are decided here alone."""

from datetime import datetime, timedelta

from evosearch.api.base import seconds
from evosearch.api.individual import Individual, Progress
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history import History
from evosearch.history.roles import Role, role_of
from evosearch.search import asking, attempts, progress
from evosearch.search.attempt_state import AttemptState, Ended, Failure, Lost, Training, Waiting
from evosearch.search.stopping import Stopping


class Observer:
    def __init__(self, spec: SearchSpec) -> None:
        self.stopping = Stopping(spec)
        self._last_looks: dict[int, tuple[object, ...]] = {}
        """For each running individual. Most looks show nothing new, and those are told apart at once."""

    def observed(
        self, spec: SearchSpec, history: History, individual: Individual, seen: AttemptState, now: datetime
    ) -> Individual:
        """An active individual after a look at its current attempt."""
        last_look = self._last_looks.pop(individual.index, None)
        if asking.is_open(history, individual):
            return individual
        has_waited, read_under = (
            individual.status.question,
            (individual.status.progress or Progress()).objective,
        )
        if has_waited or read_under not in (None, spec.objective.digest):
            individual = asking.without_readings(individual)
        if has_waited and isinstance(seen, Ended):
            return self._after_its_end(spec, history, individual, seen)
        if has_waited and isinstance(seen, Lost):
            return attempts.interrupted(spec, individual, now, seen.why, is_excused=True)
        is_pending = individual.status.phase == "Pending"
        if isinstance(seen, Waiting):
            return individual if is_pending else attempts.queued(individual, seen.until or now, seen.why)
        if isinstance(seen, Lost):
            return _after_its_loss(spec, individual, seen, now)
        if is_pending:
            individual = attempts.began(individual, seen.since, seen.folder)
            individual = individual.with_status(node=seen.node, code=seen.code)
            last_look = None
        if isinstance(seen, Ended):
            return self._after_its_end(spec, history, individual, seen)
        look, due = (seen.readings, seen.readings.revision, seen.bookmark), deadline(spec, individual)
        if look != last_look or (due and now >= due):
            individual = self._while_training(spec, history, individual, seen, now)
        if not individual.finished:
            self._last_looks[individual.index] = look
        return individual

    def _while_training(
        self, spec: SearchSpec, history: History, before: Individual, seen: Training, now: datetime
    ) -> Individual:
        # After an edit of the objective, its output is read again when it has ended.
        is_current = seen.readings.spec.objective.digest == spec.objective.digest
        individual = (
            progress.with_readings(spec, before, seen.readings, seen.bookmark) if is_current else before
        )
        if spec.early_stopping and is_current and not seen.readings.state.doubt:
            individual = self.stopping.while_training(history, before, individual, seen.readings, now)
        timeout = _timeout(spec, individual)
        if spec.trainer and timeout and now >= timeout:
            has_its_own = role_of(individual) is Role.FINAL and spec.finals and spec.finals.timeout
            field = "finals.timeout" if has_its_own else "trainer.timeout"
            message = f"The trainer was still running after {field}, {spec.trainer.timeout}."
            individual = attempts.failed(individual, now, Failure(Reason.TIMED_OUT, message))
        return individual.with_status(log_tail=seen.log_tail() or None) if individual.finished else individual

    def _after_its_end(
        self, spec: SearchSpec, history: History, individual: Individual, seen: Ended
    ) -> Individual:
        readings = seen.readings
        readings.close()
        individual = individual.with_status(
            output_path=individual.status.output_path or seen.folder, log_tail=seen.log_tail() or None
        )
        is_current = readings.spec.objective.digest == spec.objective.digest
        read = progress.with_readings(spec, individual, readings) if is_current else individual
        is_silent = not readings.state.scores_seen and not readings.state.doubt
        earlier = progress.before_the_interruption(history, read) if is_silent else {}
        # A metrics file that this attempt left as it was is no failure, if the one before had filled it.
        if seen.failure and not (seen.failure.reason == Reason.NO_SCORE and spec.objective.metric in earlier):
            ended = attempts.failed(read, seen.until, seen.failure)
        else:
            if spec.early_stopping and not readings.state.doubt:
                read = self.stopping.after_training(history, read, readings)
            metrics = progress.result(spec, read, readings)
            if spec.objective.metric not in metrics:
                metrics = earlier | metrics
            ended = attempts.exited(spec, read, seen.until, metrics, readings.why_missing())
        if waiting := asking.waiting(history, individual, ended, seen):
            return waiting
        return ended if ended.status.phase == "Failed" else ended.with_status(series=readings.state.series)


def _after_its_loss(spec: SearchSpec, individual: Individual, lost: Lost, now: datetime) -> Individual:
    if lost.faulty_node:
        return attempts.refused_by_node(individual, now, lost.faulty_node, lost.why)
    if lost.is_void:
        individual = asking.without_readings(individual)
    elif (
        lost.readings
        and lost.readings.spec.objective == spec.objective
        and individual.status.phase == "Running"
    ):
        individual = progress.with_readings(spec, individual, lost.readings)
    if lost.since and individual.status.phase == "Pending":
        individual = attempts.began(individual, lost.since, individual.status.output_path)
    return attempts.interrupted(spec, individual, lost.until or now, lost.why, lost.is_excused)


def deadline(spec: SearchSpec, individual: Individual) -> datetime | None:
    """When the clock alone would end a running attempt."""
    status = individual.status
    if status.phase != "Running":
        return None
    stop_time = status.progress.stop_time if status.progress else None
    return min(filter(None, [_timeout(spec, individual), stop_time]), default=None)


def _timeout(spec: SearchSpec, individual: Individual) -> datetime | None:
    since = individual.status.attempt_start_time
    if not (since and spec.trainer and spec.trainer.timeout):
        return None
    return since + timedelta(seconds=seconds(spec.trainer.timeout))
