"""What becomes of an individual when an attempt begins or ends. Each function returns the new record."""

import math
from datetime import datetime, timedelta

from evosearch.api.base import back_off
from evosearch.api.errors import suggestion
from evosearch.api.individual import EarlierAttempt, Individual, Phase
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.search.attempt_state import Failure

_LONGEST_MESSAGE = 1000
_MOST_NODES, _MOST_ATTEMPTS, _LONGEST_PAUSE_SECONDS = 16, 32, 120
_RESULT_FIELDS = ("phase", "score", "metrics", "curve", "stop", "reason", "message", "output_path")


def began(individual: Individual, now: datetime, output_path: str | None = None) -> Individual:
    """A Pending individual's trainer is running."""
    if not individual.status.start_time:
        waited = (now - individual.metadata.creation_timestamp).total_seconds()
        individual = individual.with_status(start_time=now, queue_seconds=max(waited, 0))
    if not individual.status.progress:  # only an interrupted attempt leaves a curve to continue
        individual = individual.with_status(curve=None)
    return individual.with_status(
        phase="Running",
        attempts=individual.attempt,
        attempt_start_time=now,
        retry_time=None,
        output_path=output_path,
        reason=None,
        message=None,
    )


def exited(
    spec: SearchSpec,
    individual: Individual,
    now: datetime,
    metrics: dict[str, float],
    why_missing: dict[str, str] | None = None,
) -> Individual:
    """The trainer ran to its end and exited with 0. With repeats to come, it is Pending again."""
    if failure := _fault_in(spec, metrics, why_missing or {}):
        return failed(individual, now, failure)
    earlier, repeats = individual.status.metrics, individual.status.repeats + 1
    means = {
        name: earlier[name] + (value / repeats - earlier[name] / repeats) if name in earlier else value
        for name, value in metrics.items()
        if math.isfinite(value)
    }
    individual = individual.with_status(metrics=means, repeats=repeats)
    if repeats < spec.repeats:
        return _ended(individual, now, "Pending")
    return _ended(individual, now, "Succeeded").with_status(score=means[spec.objective.metric])


def failed(individual: Individual, now: datetime, failure: Failure) -> Individual:
    return _ended(individual, now, "Failed", failure.reason, failure.message).with_status(stop=None)


def interrupted(
    spec: SearchSpec, individual: Individual, now: datetime, cause: str, is_excused: bool = False
) -> Individual:
    """The attempt was cut short through no fault of the trainer. The next continues its curve."""
    retries = individual.status.retries + 1
    individual = individual.with_status(retries=retries)
    if spec.trainer and retries > spec.trainer.max_retries and not is_excused:
        message = f"Interrupted {retries} times, which is more than trainer.maxRetries. The last: {cause}"
        return failed(individual, now, Failure(Reason.TOO_MANY_RETRIES, message))
    return _to_start_again(individual, now, Reason.INTERRUPTED, cause)


def queued(individual: Individual, now: datetime, why: str) -> Individual:
    """A queue has taken its place away. The same attempt goes on when it is admitted again."""
    waiting = _to_start_again(individual, now, Reason.QUEUED, why)
    return waiting.with_status(attempts=individual.attempt - 1)


def refused_by_node(individual: Individual, now: datetime, node: str, why: str) -> Individual:
    """It starts again after a pause that doubles with each such fault."""
    faults = individual.status.node_faults
    others = [(name, count) for name, count in faults.items() if name != node][-_MOST_NODES + 1 :]
    pause = back_off(1, _LONGEST_PAUSE_SECONDS, sum(faults.values()))
    return _to_start_again(individual, now, Reason.NODE_FAULT, why).with_status(
        node=node,
        node_faults=dict([*others, (node, faults.get(node, 0) + 1)]),
        retry_time=now + timedelta(seconds=pause),
    )


def stopped(individual: Individual, now: datetime, reason: Reason, message: str) -> Individual:
    """It keeps its last metrics, and gets no score."""
    status = individual.status
    return _ended(individual, now, "Stopped", reason, message).with_status(
        attempts=status.attempts,
        metrics=(status.progress and status.progress.metrics) or status.metrics,
        stop=status.stop if reason == Reason.EARLY_STOPPED else None,
    )


def shared(duplicate: Individual, original: Individual, now: datetime) -> Individual:
    """A duplicate takes the finished original's result, and none of its costs."""
    result = {field: getattr(original.status, field) for field in _RESULT_FIELDS}
    return duplicate.with_status(**result, completion_time=now)


def with_attempt_noted(individual: Individual, now: datetime, reason: Reason | None = None) -> Individual:
    """Note when the running attempt trained, since the times of an unfinished individual will not tell."""
    earlier, since = individual.status.earlier_attempts, individual.status.attempt_start_time
    if not since or len(earlier) >= _MOST_ATTEMPTS:
        return individual
    attempt = EarlierAttempt(since=since, until=max(since, now), reason=reason and reason.value)
    return individual.with_status(earlier_attempts=(*earlier, attempt))


def _fault_in(spec: SearchSpec, metrics: dict[str, float], why_missing: dict[str, str]) -> Failure | None:
    for name in spec.needed_metrics:
        if name not in metrics and name in why_missing:
            seen = f" It reported {', '.join(metrics)}." if metrics else ""
            message = f"The trainer ended without reporting {name}. {why_missing[name]}{seen}"
            return Failure(Reason.NO_SCORE, message)
        if name not in metrics:
            seen = f"it reported {', '.join(metrics)}" if metrics else "no metric was found in its output"
            hint = suggestion(name, list(metrics)) or "."
            return Failure(Reason.NO_SCORE, f"The trainer ended without reporting {name}; {seen}{hint}")
        if not math.isfinite(metrics[name]):
            kind = "NaN" if math.isnan(metrics[name]) else "infinite"
            return Failure(Reason.SCORE_NOT_FINITE, f"The trainer's last {name} was {kind}.")
    return None


def _to_start_again(individual: Individual, now: datetime, reason: Reason, why: str) -> Individual:
    progress = individual.status.progress
    waiting = _ended(individual, now, "Pending", reason, why)
    return waiting.with_status(progress=progress and progress.but(bookmark=None, stop_time=None))


def _ended(
    individual: Individual, now: datetime, phase: Phase, reason: Reason | None = None, message: str = ""
) -> Individual:
    if phase == "Pending":
        individual = with_attempt_noted(individual, now, reason)
    return individual.with_status(
        phase=phase,
        attempts=individual.attempt,
        training_seconds=individual.status.training_seconds + individual.seconds_running(now),
        attempt_start_time=None,
        retry_time=None,
        completion_time=None if phase == "Pending" else now,
        reason=reason and reason.value,
        message=message[:_LONGEST_MESSAGE] or None,
        progress=None,
        question=None,
        report=None,
    )
