"""What every format is read into."""

import math
from dataclasses import dataclass
from typing import Protocol

from evosearch.api.metrics_file import relative_glob
from evosearch.api.spec import SearchSpec

# Without `objective.step`, the first of these that an evaluation has is its step.
STEP_NAMES = ("step", "global_step", "iteration", "iter", "epoch")
_MOST_METRICS = 64

Place = tuple[float, ...]


class UnreadableFile(Exception):
    """Its text goes on from the file's name."""


@dataclass(frozen=True)
class Wanted:
    """All that the readers need to know of a spec."""

    pattern: str
    """Relative to the output folder."""
    metrics: list[str]
    """The score first."""
    step: str | None

    @classmethod
    def of(cls, spec: SearchSpec) -> "Wanted":
        assert spec.trainer and spec.trainer.metrics_file
        return cls(relative_glob(spec.trainer.metrics_file), spec.needed_metrics, spec.objective.step)

    @property
    def score(self) -> str:
        return self.metrics[0]

    def steps_in(self, metrics: dict[str, float]) -> Place:
        """Every counter among the metrics, the step first."""
        by_name = {name.lower(): value for name, value in metrics.items()}
        counters = [metrics.get(self.step or ""), *map(by_name.get, STEP_NAMES)]
        return tuple(value for value in counters if value is not None and math.isfinite(value))

    def fewer(self, metrics: dict[str, float]) -> dict[str, float]:
        """As many as are worth passing on, with every one that is needed."""
        return {
            name: value
            for position, (name, value) in enumerate(metrics.items())
            if position < _MOST_METRICS or name in (*self.metrics, self.step, *STEP_NAMES)
        }

    def row(self, metrics: dict[str, float]) -> "Row":
        return Row(self.fewer(metrics), self.steps_in(metrics))


@dataclass(frozen=True)
class Row:
    metrics: dict[str, float]
    place: Place
    """How far training had come. Rows of one place belong together. Empty if the file does not say."""


Entry = Row | str
"""A text is a line of a log."""


class Parser(Protocol):
    def feed(self, data: bytes) -> list[Entry]:
        """The entries that this piece of the file completes."""

    def close(self) -> list[Entry]:
        """The entries that are complete only because the file ends here."""
