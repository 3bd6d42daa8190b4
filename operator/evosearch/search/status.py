"""The search's status, from its history."""

from datetime import datetime, timedelta

from evosearch.api.base import evenly_spaced
from evosearch.api.defaults import with_defaults_recorded
from evosearch.api.finals import MAX_FINALISTS
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.status import (
    Best,
    Condition,
    Counts,
    GenerationSummary,
    LatestScore,
    Period,
    Result,
    SearchPhase,
    SearchStatus,
)
from evosearch.history import History
from evosearch.history.budget import Obstacle, Verdict, done, gpu_hours
from evosearch.history.roles import Role, role_of
from evosearch.search import asking
from evosearch.search.search import Search

_LATEST, _FRONT, _GENERATIONS, _PERIODS, _LONGEST_MESSAGE = 10, 20, 50, 50, 1500


def summarize(
    search: Search,
    before: SearchStatus,
    now: datetime,
    verdict: Verdict | None = None,
    obstacle: Obstacle | None = None,
) -> SearchStatus:
    history = search.history
    training = [i for i in history.active.values() if i.status.phase == "Running" and i.status.curve]
    finished = [i for i in history.ended[-_LATEST:] if role_of(i) is not Role.DELETED]
    latest = [*training[:_LATEST], *reversed(finished)]
    generations = evenly_spaced(sorted(history.generation_best), _GENERATIONS)
    status = with_defaults_recorded(before, search.spec, search.seed).but(
        objective=search.spec.objective.to_json() if history.has_a_score else None,
        series=history.series.get((search.spec.trainer_digest, None)),
        question=asking.open_question(history),
        generation=history.generation,
        generations_done=round(search.generations_done, 4),
        warnings=search.warnings.about(history, before, is_over=verdict is not None),
        counts=_counts(history),
        done=done(history),
        refused_requests=search.refusals,
        done_requests=tuple(search.requests.done.values()),
        best=_best(history),
        finals=tuple(history.finalists[:MAX_FINALISTS]),
        pareto_front=_front(history),
        latest=tuple(map(_latest, latest)),
        generations=tuple(
            GenerationSummary(generation=g, best=history.generation_best[g]) for g in generations
        ),
        gpu_hours=round(gpu_hours(history, now), 4),
    )
    if search.spec.suspend:
        obstacle = Obstacle(Reason.SUSPENDED, "spec.suspend is set, so no more trainers start.")
    return with_state(status, now, verdict, obstacle, search.is_in_finals)


def with_state(
    status: SearchStatus,
    now: datetime,
    verdict: Verdict | None,
    obstacle: Obstacle | None,
    is_in_finals: bool = False,
) -> SearchStatus:
    """The status with its phase, conditions and clock set."""
    phase: SearchPhase = "Suspended" if obstacle and obstacle.reason == Reason.SUSPENDED else "Running"
    if verdict:
        phase = "Succeeded" if verdict.succeeded else "Failed"
    cause = verdict or obstacle
    at_work = "The finals are training." if is_in_finals else "Individuals are training."
    reason, message = (cause.reason, cause.message) if cause else (Reason.TRAINING, at_work)
    holds = {
        "Finished": str(verdict is not None),
        "Succeeded": str(verdict.succeeded) if verdict else "Unknown",
        "Progressing": str(cause is None),
    }
    conditions = tuple(
        Condition(
            type=kind,
            status=value,
            reason=reason.value,
            message=" ".join([message, *status.warnings])[:_LONGEST_MESSAGE],
            last_transition_time=_since(status.condition(kind), value, now),
            observed_generation=status.observed_generation,
        )
        for kind, value in holds.items()
    )
    is_waiting_for_its_user = status.question or reason == Reason.SUBMITTING
    is_open = phase == "Running" and not is_waiting_for_its_user
    return with_clocks(status, now, is_open, is_in_finals, bool(status.counts.running) and not verdict).but(
        phase=phase,
        conditions=conditions,
        start_time=status.start_time or now,
        completion_time=(status.completion_time or now) if verdict else None,
        limit_reached=verdict.limit if verdict else {},
    )


def with_clocks(
    status: SearchStatus, now: datetime, is_open: bool, is_in_finals: bool = False, is_training: bool = False
) -> SearchStatus:
    """Start or stop the clock of `maxDuration`, and the periods in which the search runs.

    A search `is_open` if it may start trainers. One that is not still runs until its last trainer has ended.
    """
    periods, runs = status.periods, is_open or is_training
    if not periods and status.start_time and status.elapsed(now) > 0:  # an earlier release began it
        end = status.completion_time or now
        length = timedelta(seconds=min(status.elapsed(now), (end - status.start_time).total_seconds()))
        periods = (Period(since=end - length, until=None if status.active_since else end),)
    current = periods[-1] if periods and not periods[-1].until else None
    if runs and not current:
        periods = (*periods, Period(since=now, seconds_before=status.running_time(now)))[-_PERIODS:]
    elif current and not runs:
        periods = (*periods[:-1], current.but(until=now)) if now > current.since else periods[:-1]
    is_counted = is_open and not is_in_finals
    return status.but(
        periods=periods,
        active_seconds=status.active_seconds if is_counted else status.elapsed(now),
        active_since=(status.active_since or now) if is_counted else None,
    )


def _since(before: Condition | None, value: str, now: datetime) -> datetime:
    return before.last_transition_time if before and before.status == value else now.replace(microsecond=0)


def _counts(history: History) -> Counts:
    phases = [i.status.phase for i in history.active.values() if role_of(i).trains]
    deleted = history.roles[Role.DELETED]
    return Counts(
        pending=phases.count("Pending"),
        running=phases.count("Running"),
        succeeded=history.count("Succeeded"),
        failed=history.count("Failed"),
        stopped=history.count("Stopped") - deleted,
        finals=len(history.ended) - len(history.finished),
        deleted=deleted,
        duplicates=history.roles[Role.DUPLICATE],
        inherited=sum(role_of(i) is not Role.DELETED for i in history.warm_start),
    )


def _best(history: History) -> Best | None:
    best = history.winner
    if not best or best.status.score is None:
        return None
    return Best(
        individual=best.name,
        score=best.status.score,
        metrics=best.status.metrics,
        parameters=history.as_today(best.spec.parameters),
        output_path=best.status.output_path,
    )


def _front(history: History) -> tuple[Result, ...]:
    spec = history.spec
    return tuple(
        Result(
            individual=member.name,
            score=member.status.metrics[spec.objective.metric],
            metrics={goal.metric: member.status.metrics[goal.metric] for goal in spec.goals},
        )
        for member in evenly_spaced(history.front, _FRONT)
    )


def _latest(individual: Individual) -> LatestScore:
    status = individual.status
    score = status.curve.scores[-1] if status.curve and status.phase == "Running" else status.score
    return LatestScore(individual=individual.name, phase=status.phase, score=score, reason=status.reason)
