"""Individuals as plain data: what `evosearch export` prints, `optimize` returns and `warmStart` reads."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, cast

from evosearch.api.base import Json, whole_if_possible
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.finals import Finalist
from evosearch.api.individual import Individual, Phase
from evosearch.api.parameters import with_earlier_values
from evosearch.api.spec import SearchSpec
from evosearch.history import finalists, lineage, winner
from evosearch.history.front import front_of
from evosearch.history.ranking import merit, ranked
from evosearch.history.roles import creation_order


class CurvePoint(TypedDict):
    step: float
    score: float


class FinalRun(TypedDict):
    individual: str
    seed: int
    phase: Phase
    score: float | None


class Finals(TypedDict):
    score: float | None
    """The mean over the seeds."""
    spread: float | None
    """The sample standard deviation."""
    runs: list[FinalRun]


class Stage(TypedDict):
    individual: str
    generation: int
    parameters: dict[str, Any]
    score: float | None


class Entry(TypedDict):
    """One individual, as `evosearch export` prints it."""

    name: str
    index: int
    generation: int
    phase: Phase
    parameters: dict[str, Any]
    metrics: dict[str, float]
    score: float | None
    """Only an individual that succeeded has one."""
    feasible: bool | None
    """Whether its metrics meet the `constraints`. None without a score."""
    onFront: bool
    """Whether it is on the search's Pareto front. With one goal, that is the best of the search alone."""
    curve: list[CurvePoint]
    reason: str | None
    message: str | None
    warnings: list[str]
    duplicateOf: str | None
    retryOf: str | None
    finalOf: str | None
    seed: int | None
    """For a final."""
    finals: Finals | None
    """For a finalist, and for the `best` of a search with finals."""
    request: str | None
    source: int | None
    """For a result of a `warmStart` that names several searches: the place of its search."""
    parents: list[str]
    inheritsFrom: str | None
    schedule: list[Stage] | None
    """For the winner under PBT: the individuals that trained its weights, from its founder to itself."""
    attempts: int
    trainingSeconds: float
    startTime: str | None
    completionTime: str | None
    logTail: str | None
    """For one that failed: its function's traceback, or its trainer's last lines."""
    outputPath: str | None


def whole_export(spec: SearchSpec, individuals: Sequence[Individual]) -> list[Entry]:
    """With what only all the individuals together can tell."""
    return entries_of(spec, individuals, sorted(individuals, key=creation_order))


def front_entries(spec: SearchSpec, individuals: Sequence[Individual]) -> list[Entry]:
    """The Pareto front, best first by the score."""
    return entries_of(spec, individuals, _front(spec, individuals))


def best_entry(spec: SearchSpec, individuals: Sequence[Individual]) -> Entry | None:
    """After finals it is the winner's best final, with the means over the seeds for its score and metrics."""
    if not (best := winner(spec, individuals)):
        return None
    [entry] = entries_of(spec, individuals, [best])
    if best.spec.final_of:
        entry["finals"] = _finals(finalists(spec, individuals)[0])
    return entry


def entries_of(
    spec: SearchSpec, individuals: Sequence[Individual], chosen: Iterable[Individual]
) -> list[Entry]:
    """The entries of some of a search's `individuals`."""
    standings = {finalist.individual: finalist for finalist in finalists(spec, individuals)}
    best, front = winner(spec, individuals), {member.name for member in _front(spec, individuals)}
    entries = [_entry(individual) for individual in chosen]
    for entry in entries:
        entry["finals"] = _finals(standings.get(entry["name"]))
        entry["onFront"] = entry["name"] in front
        if entry["score"] is not None:
            entry["feasible"] = not merit(spec, entry["metrics"])[0]
        if best and entry["name"] == best.name:
            entry["schedule"] = _schedule(spec, best, individuals)
    return entries


def _front(spec: SearchSpec, individuals: Iterable[Individual]) -> list[Individual]:
    return front_of(spec.goals, ranked(spec, individuals))


def export(individuals: Iterable[Individual]) -> list[Entry]:
    """In order of creation, which puts a warm start's results first."""
    return [_entry(i) for i in sorted(individuals, key=creation_order)]


def _entry(individual: Individual) -> Entry:
    spec, status = individual.spec, individual.status
    points = status.curve.points() if status.curve else ()
    return {
        "name": individual.name,
        "index": spec.index,
        "generation": spec.generation,
        "phase": status.phase,
        "parameters": spec.parameters,
        "metrics": status.metrics,
        "score": status.score,
        "feasible": None,
        "onFront": False,
        "curve": [{"step": whole_if_possible(step), "score": score} for step, score in points],
        "reason": status.reason,
        "message": status.message,
        "warnings": list(status.warnings),
        "duplicateOf": spec.duplicate_of,
        "retryOf": spec.retry_of,
        "finalOf": spec.final_of,
        "seed": spec.seed,
        "finals": None,
        "request": spec.request,
        "source": spec.source,
        "parents": list(spec.parents),
        "inheritsFrom": spec.inherits_from,
        "schedule": None,
        "attempts": status.attempts,
        "trainingSeconds": status.training_seconds,
        "startTime": status.start_time.isoformat() if status.start_time else None,
        "completionTime": status.completion_time.isoformat() if status.completion_time else None,
        "logTail": status.log_tail if status.phase == "Failed" else None,
        "outputPath": status.output_path,
    }


def _schedule(spec: SearchSpec, best: Individual, individuals: Sequence[Individual]) -> list[Stage] | None:
    if not spec.algorithm.inherits:
        return None
    return [
        {
            "individual": each.name,
            "generation": each.spec.generation,
            "parameters": copy.deepcopy(each.spec.parameters),
            "score": each.status.score,
        }
        for each in lineage(best, {individual.name: individual for individual in individuals})
    ]


def _finals(finalist: Finalist | None) -> Finals | None:
    return (
        cast(Finals, finalist.model_dump(mode="json", include={"score", "spread", "runs"}))
        if finalist
        else None
    )


def export_for_warm_start(written: Json, individuals: Iterable[Individual]) -> list[Json]:
    """`written` is their search's spec, whose `was` values an export of it would show as well."""
    try:
        definitions = read_spec(written).parameters
    except SpecError:
        definitions = []  # an edit has broken that search, and its results still hold
    return [
        dict(entry) | {"parameters": with_earlier_values(definitions, entry["parameters"])}
        for entry in export(individuals)
    ]
