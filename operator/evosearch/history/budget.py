"""When a search ends, and how."""

import math
import re
from dataclasses import dataclass, field, replace
from datetime import datetime

from evosearch.api.base import seconds
from evosearch.api.reasons import Reason
from evosearch.api.spec import MAX_INDIVIDUALS, SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.history import History
from evosearch.history.roles import role_of

# Up to 0.2.0, only the message of a verdict told its limit.
_LIMIT_IN_0_2_0 = re.compile(
    r"(?:\d+ individuals failed, and )?budget\.(max\w+) (?:is |\()(\S+?)(?:\)|\.(?!\d))"
)


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    message: str
    limit: dict[str, float] = field(default_factory=dict, hash=False)
    """As `status.limitReached`."""

    @property
    def succeeded(self) -> bool:
        return self.reason in (Reason.TARGET_REACHED, Reason.BUDGET_SPENT, Reason.SPACE_EXHAUSTED)


@dataclass(frozen=True)
class Obstacle:
    """Why an open search is not training."""

    reason: Reason
    message: str


EXHAUSTED = Verdict(Reason.SPACE_EXHAUSTED, "Every possible individual has been tried.")


def done(history: History) -> int:
    """How many of the individuals that count towards `maxIndividuals` have finished."""
    return history.trained - sum(role_of(individual).spends_budget for individual in history.active.values())


def gpu_hours(history: History, now: datetime) -> float:
    """All that the search has used, its finals included."""
    finals = sum(f.status.training_seconds + f.seconds_running(now) for f in history.finals.values())
    return _gpu_hours_counted(history, now) + finals * history.spec.gpus / 3600


def _gpu_hours_counted(history: History, now: datetime) -> float:
    running = sum(individual.seconds_running(now) for individual in history.searching)
    return (history.training_seconds + running) * history.spec.gpus / 3600


def _gpu_hours_held(history: History, now: datetime) -> float:
    return _gpu_hours_counted(history, now) + history.idle_gpu_hours


def hard_stop(history: History, now: datetime, elapsed: float, failures: int) -> Verdict | None:
    """A reason to end at once, stopping the trainers that run."""
    budget, objective, best = history.spec.budget, history.spec.objective, history.best
    score = best.status.score if best else None
    if score is not None and objective.target is not None and objective.gain(score - objective.target) >= 0:
        return Verdict(
            Reason.TARGET_REACHED, f"{objective.metric} reached the target of {objective.target:g}."
        )
    if failures > budget.max_failures:
        message = f"{failures} individuals failed, and budget.maxFailures is {budget.max_failures}."
        return Verdict(
            Reason.TOO_MANY_FAILURES, message + _last_failure(history), {"maxFailures": budget.max_failures}
        )
    return out_of_time(history, now, elapsed)


def out_of_time(history: History, now: datetime, elapsed: float) -> Verdict | None:
    """The limits that hold even for an individual that the user has asked for."""
    budget = history.spec.budget
    if budget.max_duration and elapsed >= seconds(budget.max_duration):
        return _spent("maxDuration", budget.max_duration)
    if budget.max_gpu_hours and _gpu_hours_held(history, now) >= budget.max_gpu_hours:
        return _spent("maxGpuHours", budget.max_gpu_hours)
    return None


def limit_passed(spec: SearchSpec, trained: int, generation: int) -> Verdict | None:
    """The limit that forbids the `trained`-th individual, of this generation. Running trainers may finish."""
    if trained > (most := spec.budget.max_individuals or MAX_INDIVIDUALS):
        return _spent("maxIndividuals", most)
    if spec.budget.max_generations and generation > spec.budget.max_generations:
        return _spent("maxGenerations", spec.budget.max_generations)
    return None


def seconds_until_hard_stop(history: History, now: datetime, elapsed: float) -> float | None:
    """When the clock alone would end the search, if nothing else happens first."""
    spec, waits = history.spec, []
    if spec.budget.max_duration and not spec.suspend:
        waits.append(seconds(spec.budget.max_duration) - elapsed)
    running = sum(individual.status.phase == "Running" for individual in history.searching)
    if spec.budget.max_gpu_hours and running:
        hours_left = spec.budget.max_gpu_hours - _gpu_hours_held(history, now)
        waits.append(hours_left * 3600 / (running * spec.gpus))
    return min(waits, default=None)


def concluded(history: History, verdict: Verdict) -> Verdict:
    """The verdict, unless the search has nothing to show."""
    if history.best or not verdict.succeeded:
        return verdict
    lack = "met the constraints" if history.count("Succeeded") else "gave a score"
    message = f"{verdict.message} No individual {lack}.{_last_failure(history)}"
    return replace(verdict, reason=Reason.NO_RESULT, message=message)


def stored_verdict(spec: SearchSpec, status: SearchStatus) -> Verdict | None:
    """The verdict of a search that had trained all it was to, unless its limit has been edited since."""
    end, limit = status.condition("Finished"), _limit_reached(status)
    is_cut_short = end and end.reason in (Reason.TOO_MANY_FAILURES, Reason.RULE_UNMET, Reason.INVALID_SPEC)
    if not (end and status.completion_time) or is_cut_short:
        return None
    if any(_allowed(spec, name) != value for name, value in limit.items()):
        return None
    return Verdict(Reason(end.reason), end.message.removesuffix(" ".join(status.warnings)).strip(), limit)


def raised_limit(spec: SearchSpec, status: SearchStatus) -> str | None:
    """The field of `budget` that ended the search, if it has been raised or removed since."""
    return next(
        (name for name, value in _limit_reached(status).items() if _allowed(spec, name) > value), None
    )


def amount(limit: str | float) -> float:
    """A limit as a number. A duration is in seconds."""
    return seconds(limit) if isinstance(limit, str) else limit


def _allowed(spec: SearchSpec, name: str) -> float:
    return amount(spec.budget.to_json().get(name, MAX_INDIVIDUALS if name == "maxIndividuals" else math.inf))


def _limit_reached(status: SearchStatus) -> dict[str, float]:
    end = status.condition("Finished")
    if status.limit_reached or not (end and (told := _LIMIT_IN_0_2_0.match(end.message))):
        return status.limit_reached
    name, value = told.groups()
    return {name: seconds(value) if name == "maxDuration" else float(value)}


def _spent(limit: str, value: str | float) -> Verdict:
    shown = f"{value:g}" if isinstance(value, float) else value
    return Verdict(Reason.BUDGET_SPENT, f"budget.{limit} ({shown}) is reached.", {limit: amount(value)})


def _last_failure(history: History) -> str:
    last = next((i for i in reversed(history.finished) if i.status.phase == "Failed"), None)
    return f" The last failure was {last.failure}" if last else ""
