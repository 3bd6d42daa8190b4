"""The rules of a played search, and the ledger of what its trainers really did."""

from dataclasses import dataclass, field
from enum import Enum
from statistics import mean
from typing import NamedTuple


class Point(NamedTuple):
    x: int
    shape: str


class Outcome(Enum):
    SCORED = "gave a score"
    CRASHED = "crashed before it had trained"
    DIVERGED = "trained, and ended with NaN"
    CUT_SHORT = "was stopped, or evicted too often"
    DROPPED = "was dropped by an edit"
    SHARED = "shares another's result"
    DELETED = "was deleted"


@dataclass
class Rules:
    """The spec as the user means it today."""

    algorithm: str
    sign: int
    is_operator: bool
    low: int = 0
    high: int = 0
    banned_x: int | None = None
    population: int = 2
    parallelism: int = 1
    budget: int = 1
    repeats: int = 1
    max_retries: int = 0
    keep_best: int | None = None
    stopping: str | None = None
    target: float | None = None
    finalists: int = 0
    final_seeds: int = 1
    final_args: str = "--long"
    initial: list[Point] = field(default_factory=list)
    earlier: list[dict[Point, float]] = field(default_factory=list)
    """The merits that each search of `warmStart` brings."""

    @property
    def is_pbt(self):
        return self.algorithm == "PBT"

    def allow(self, point):
        return self.low <= point.x <= self.high and point.x != self.banned_x


@dataclass
class Entry:
    """One individual of this search: what its trainer was told, and what it did."""

    name: str
    index: int
    point: Point
    generation: int
    parent: str | None
    retry_of: str | None
    request: str | None
    seed: int | None
    final_args: str | None
    outcome: Outcome | None = None
    merits: list[float] = field(default_factory=list)
    """One for each repeat."""
    reports: list[tuple[int, float]] = field(default_factory=list)
    epoch: int = 0
    stretches: int = 0
    has_folder: bool = False
    span: tuple[float, float] = (0, 0)
    """When its last attempt began and ended."""

    @property
    def is_final(self):
        return self.final_args is not None

    @property
    def merit(self):
        return mean(self.merits)

    def __str__(self):
        links = {"parent": self.parent, "retry of": self.retry_of, "for": self.request, "seed": self.seed}
        told = "".join(f", {name} {value}" for name, value in links.items() if value)
        merit = f" of {self.merit:.3f}" if self.outcome is Outcome.SCORED else ""
        outcome = self.outcome.value if self.outcome else "is unfinished"
        point = f"{self.point.x}{self.point.shape}"
        return f"{self.name} ({point}, generation {self.generation}{told}) {outcome}{merit}"


@dataclass
class Ledger:
    entries: dict[str, Entry] = field(default_factory=dict)
    trained: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)
    """For each attempt that got as far as a report: when it began, and when it first reported."""
    edit_times: list[float] = field(default_factory=list)
    space_edits: int = 0
    rewritten_requests: set[str] = field(default_factory=set)

    def having(self, *outcomes):
        return [entry for entry in self.entries.values() if entry.outcome in outcomes]
