"""How far a search has come, judged by the limit of its budget that is nearest."""

from datetime import datetime

from evosearch.api.base import seconds
from evosearch.api.individual import FINAL_PHASES
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus


def finished_count(status: SearchStatus) -> int:
    """Return `status.done`, or an estimate of it for a status that 0.2.0 or an earlier release wrote."""
    counts = status.counts
    estimate = counts.succeeded + counts.failed + counts.stopped + counts.deleted
    return estimate if status.done is None else status.done


def share_done(spec: SearchSpec, status: SearchStatus, now: datetime) -> float:
    """A search that has succeeded is done. One that has failed stays where it was.

    One that has spent its budget and goes on, as for a request or a retry, is not quite done.
    """
    share = 1 if status.phase == "Succeeded" else _share_of_the_plan(spec, status, now)
    return 0.99 if share == 1 and not status.completion_time else share


def _share_of_the_plan(spec: SearchSpec, status: SearchStatus, now: datetime) -> float:
    runs = [run.phase for finalist in status.finals for run in finalist.runs]
    is_in_finals = "Pending" in runs or "Running" in runs
    share, finished = 1 if is_in_finals else _share_of_budget(spec, status, now), finished_count(status)
    if not spec.finals or not finished or not share:
        return share
    # Nothing tells how long a final takes, so it counts as any other individual.
    finals = max(spec.finals.best * spec.finals.repeats, len(runs))
    ended = sum(phase in FINAL_PHASES for phase in runs) if share == 1 else 0
    return (finished + ended) / (finished / share + finals)


def _share_of_budget(spec: SearchSpec, status: SearchStatus, now: datetime) -> float:
    budget, finished = spec.budget, finished_count(status)
    shares = [0.0]
    if budget.max_individuals:
        shares.append(finished / budget.max_individuals)
    if budget.max_generations:
        shares.append(_generations_done(status) / budget.max_generations)
    if budget.max_duration:
        shares.append(status.elapsed(now) / seconds(budget.max_duration))
    if budget.max_gpu_hours:
        shares.append((status.gpu_hours + status.idle_gpu_hours) / budget.max_gpu_hours)
    return min(max(shares), 1)


def _generations_done(status: SearchStatus) -> float:
    """Return `status.generationsDone`, or an estimate of it for the status of an earlier release."""
    estimate = min(status.generation - (not status.completion_time), finished_count(status))
    return estimate if status.generations_done is None else status.generations_done


def seconds_left(spec: SearchSpec, status: SearchStatus, now: datetime) -> float | None:
    """Estimate the time left at the pace so far. There is none in the finals, or while nothing trains."""
    if status.completion_time:
        return 0
    share, progressing = _share_of_the_plan(spec, status, now), status.condition("Progressing")
    has_a_pace = 0 < share < 1 and status.active_since and progressing and progressing.status == "True"
    return status.elapsed(now) * (1 - share) / share if has_a_pace else None
