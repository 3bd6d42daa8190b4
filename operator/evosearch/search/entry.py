"""The type of an export's entry, for the editors and type checkers of users."""

from typing import Any, TypedDict

from evosearch.api.individual import Phase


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
