"""Asking the user which number is the score, where a trainer has ended well and that is not certain.

Its individual waits, and the search starts nothing more. An edit of `objective` answers the question, and so
does a score from another trainer. The runner then reads the waiting individual's output again, or trains it
again if that is gone.
"""

import difflib
from collections.abc import Iterator

from evosearch.api.direction import direction_of
from evosearch.api.individual import Individual, Progress
from evosearch.api.objective import MAX_CANDIDATES, Candidate, Objective, Question
from evosearch.api.reasons import Reason
from evosearch.contract.readings import Readings
from evosearch.history import History
from evosearch.history.budget import Obstacle
from evosearch.search.attempt_state import Ended
from evosearch.search.attempts import with_attempt_noted


def series_for(history: History, individual: Individual) -> str | None:
    """The series of its log that the search has chosen, if it has."""
    return history.series.get(individual.program)


def is_open(history: History, individual: Individual) -> bool:
    """Whether it waits for an answer."""
    question = individual.status.question
    return question is not None and question.about == _circumstances(history, individual)


def is_answered(history: History, individual: Individual) -> bool:
    """Whether its output is due to be read again."""
    return individual.status.question is not None and not is_open(history, individual)


def open_question(history: History) -> Question | None:
    return next((i.status.question for i in history.active.values() if is_open(history, i)), None)


def obstacle(history: History) -> Obstacle | None:
    if not (question := open_question(history)):
        return None
    choices = [f"({place}) {candidate}" for place, candidate in enumerate(question.candidates, 1)]
    remedy = "Set one of these:" if choices else "Let the trainer report it, or correct objective."
    return Obstacle(Reason.SCORE_UNCLEAR, " ".join([question.message, remedy, *choices]))


def waiting(history: History, before: Individual, after: Individual, ended: Ended) -> Individual | None:
    """The record of an individual that has to wait. `after` is what would become of `before` otherwise."""
    readings, objective, chosen = ended.readings, history.spec.objective, series_for(history, before)
    has_none = after.status.reason == Reason.NO_SCORE and (
        bool(ended.failure) or objective.metric not in readings.metrics()
    )
    # A reader that began before the search chose, or before an edit, may have read something else.
    is_outdated = readings.spec.objective.digest != objective.digest or (
        chosen not in (None, readings.state.expected)
        and (readings.state.doubt or readings.state.series not in (None, chosen))
    )
    candidates = list(candidates_in(readings, objective)) if has_none else []
    has_a_choice = not chosen and any("series" in candidate.setting for candidate in candidates)
    if ended.failure and not has_none:
        return None
    if not (is_outdated or (has_none and (has_a_choice or not history.has_a_score))):
        return None
    question = Question(
        message=f"{before.name}: {after.status.message or ''}",
        candidates=tuple(candidates),
        about="" if is_outdated else _circumstances(history, before),
        trainer=history.spec.trainer_digest,
        since=ended.since,
    )
    # The attempt goes on counting as its current one, so that a runner keeps its log.
    return with_attempt_noted(before, ended.until).with_status(
        phase="Pending",
        attempts=before.attempt - 1,
        training_seconds=after.status.training_seconds,
        attempt_start_time=None,
        reason=Reason.SCORE_UNCLEAR.value,
        message=after.status.message if has_none else "Its output is read again.",
        question=question,
        curve=None,
        progress=Progress(bookmark=ended.bookmark.but(reader="")) if ended.bookmark else None,
    )


def without_readings(individual: Individual) -> Individual:
    """What was read of it so far has no say."""
    return individual.with_status(question=None, curve=None, progress=None, rung_scores=(), stop=None)


def candidates_in(readings: Readings, objective: Objective) -> Iterator[Candidate]:
    """What could be the score, the likeliest first, each with all the settings that make it so."""

    def unlikeliness(candidate: Candidate) -> tuple[bool, float]:
        name = candidate.setting.get("metric", objective.metric)
        likeness = difflib.SequenceMatcher(None, name.lower(), objective.metric.lower()).ratio()
        return name != objective.metric and not direction_of(name), -likeness

    stale = {field: "" for field in ("pattern", "series") if getattr(objective, field)}
    for candidate in sorted(readings.alternatives(), key=unlikeliness)[: MAX_CANDIDATES // 2]:
        name = candidate.setting.get("metric")
        usual = direction_of(name) if name and name != objective.metric else objective.direction
        for direction in [usual] if usual else ["Maximize", "Minimize"]:
            is_needed = not usual or (objective.is_direction_written and direction != objective.direction)
            setting = stale | candidate.setting | ({"direction": direction} if is_needed else {})
            yield candidate.but(setting=setting)


def _circumstances(history: History, individual: Individual) -> str:
    return f"{history.spec.objective.digest} {history.has_a_score} {series_for(history, individual)}"
