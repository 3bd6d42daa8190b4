"""How far a search has come, judged by the limit of its budget that is nearest."""

from datetime import datetime

from evosearch.api.base import seconds
from evosearch.api.spec import SearchSpec
from evosearch.api.status import Counts, SearchStatus
from evosearch.sources import Snapshot


def finished_count(status: SearchStatus) -> int:
    """Return `status.done`, or an estimate of it for a status that 0.2.0 or an earlier release wrote."""
    counts = status.counts
    estimate = counts.succeeded + counts.failed + counts.stopped + counts.deleted
    return estimate if status.done is None else status.done


def counts_of(snapshot: Snapshot) -> Counts:
    """Return the status's counts. In an abandoned folder nothing runs, so the running count as pending."""
    counts = snapshot.status.counts
    return counts.but(running=0, pending=counts.pending + counts.running) if snapshot.abandoned else counts


def share_done(spec: SearchSpec, status: SearchStatus, now: datetime) -> float:
    if status.completion_time:
        return 1
    share, finished = _share_of_budget(spec, status, now), finished_count(status)
    if not spec.finals or not finished or not share:
        return share
    # Nothing tells how long a final takes, so it counts as any other individual.
    finals = spec.finals.best * spec.finals.repeats
    return (finished + min(status.counts.finals, finals - 1)) / (finished / share + finals)


def _share_of_budget(spec: SearchSpec, status: SearchStatus, now: datetime) -> float:
    budget, finished = spec.budget, finished_count(status)
    shares = [0.0]
    if budget.max_individuals:
        shares.append(finished / budget.max_individuals)
    if budget.max_generations and (size := spec.algorithm.population_size):
        shares.append((finished + status.counts.duplicates) / (size * budget.max_generations))
    elif budget.max_generations:
        shares.append((status.generation - 1) / budget.max_generations)
    if budget.max_duration:
        shares.append(status.elapsed(now) / seconds(budget.max_duration))
    if budget.max_gpu_hours:
        shares.append(status.gpu_hours / budget.max_gpu_hours)
    return min(max(shares), 1)


def seconds_left(spec: SearchSpec, status: SearchStatus, now: datetime) -> float | None:
    """Estimate the time left at the pace so far, or return None while there is no pace."""
    is_in_finals = spec.finals and status.phase == "Running" and not status.active_since
    if is_in_finals:
        return None
    share = share_done(spec, status, now)
    return status.elapsed(now) * (1 - share) / share if share else None
