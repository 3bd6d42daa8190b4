"""The rows that every format is read into, and their joining into evaluations.

Rows of one step are joined, and an evaluation that several files hold counts once.
"""

import math
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import Protocol

from evosearch.api.base import Json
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


_PLACES_KEPT, _SCORES_KEPT = 10_000, 100_000


@dataclass(frozen=True)
class Source:
    name: str
    """A file, or the folder of an event file."""
    reading: tuple[str, int]
    """The file, and which pass over it."""


@dataclass
class _Evaluation:
    place: Place
    metrics: dict[str, float] = field(default_factory=dict)
    earlier: dict[str, float] = field(default_factory=dict)
    """The latest values, when its score came, of the metrics that are written at other steps."""


class Evaluations:
    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._by_place: OrderedDict[Place, _Evaluation] = OrderedDict()
        self._waiting: deque[_Evaluation] = deque()
        self._given: deque[_Evaluation] = deque(maxlen=2)
        self._unscored: dict[str, float] = {}
        """The latest values from rows without a score, since the last score."""
        self._late: dict[str, float] = {}
        """What has joined the last evaluation since it was given."""
        self._counted: OrderedDict[int, tuple[str, int]] = OrderedDict()
        self._latest: tuple[Place, str] | None = None
        self._steps_of_earlier_epochs = 0.0
        self.rivals: tuple[str, str] | None = None
        """Two sources that each have a curve of their own for the score."""

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def add(self, row: Row, source: Source) -> None:
        has_score = self._wanted.score in row.metrics
        if has_score and self._is_copy(row, source):
            return
        evaluation = self._by_place.get(row.place)
        if not evaluation or (has_score and self._wanted.score in evaluation.metrics):
            evaluation = self._begin(row.place)
        if self._given and evaluation is self._given[-1]:
            self._late |= row.metrics
        elif not has_score and self._wanted.score not in evaluation.metrics:
            self._unscored = self._wanted.fewer(self._unscored | row.metrics)
        evaluation.metrics = self._wanted.fewer(evaluation.metrics | row.metrics)
        if has_score:
            evaluation.earlier, self._unscored = self._unscored, {}
            self._waiting.append(evaluation)

    def take(self, is_last: bool = False) -> list[Json]:
        """The messages for what is complete. The newest evaluation waits for the metrics that it lacks."""
        messages: list[Json] = [{"metrics": self._late}] if self._late else []
        self._late = {}
        while self._waiting and (is_last or len(self._waiting) > 1 or self._is_whole(self._waiting[0])):
            evaluation = self._waiting.popleft()
            metrics = evaluation.earlier | evaluation.metrics
            messages.append({"metrics": metrics, "step": self._step_of(evaluation)})
            self._given.append(evaluation)
        if is_last:
            # Such as a test's result. A later value of a metric that has one beside the score is left out.
            evaluated = self._given[-1].earlier | self._given[-1].metrics if self._given else {}
            rest = {name: value for name, value in self._unscored.items() if name not in evaluated}
            messages += [{"metrics": rest}] if rest else []
        return messages

    def _begin(self, place: Place) -> _Evaluation:
        evaluation = _Evaluation(place)
        if place:
            self._by_place[place] = evaluation
            if len(self._by_place) > _PLACES_KEPT:
                self._by_place.popitem(last=False)
        return evaluation

    def _is_copy(self, row: Row, source: Source) -> bool:
        """Each checkpoint of Hugging Face's repeats the history of the one before."""
        if not row.place:
            return False
        mark = hash((row.place, repr(row.metrics[self._wanted.score])))
        is_copy = self._counted.setdefault(mark, source.reading) != source.reading
        if len(self._counted) > _SCORES_KEPT:
            self._counted.popitem(last=False)
        place, name = self._latest or (row.place, source.name)
        if not is_copy and name != source.name and row.place <= place:
            self.rivals = self.rivals or (name, source.name)
        if not is_copy or row.place == place:
            self._latest = row.place, source.name
        return is_copy

    def _is_whole(self, evaluation: _Evaluation) -> bool:
        names = [given.metrics.keys() for given in self._given]
        usual = names[0] & names[-1] if names else {self._wanted.step or self._wanted.score}
        return evaluation.metrics.keys() >= usual

    def _step_of(self, evaluation: _Evaluation) -> float | None:
        if self._wanted.step:
            return (evaluation.earlier | evaluation.metrics).get(self._wanted.step)
        if not evaluation.place:
            return None
        place, before = evaluation.place, self._given[-1].place if self._given else ()
        # A step that starts again in each epoch is counted on.
        if len(before) == len(place) and place[0] <= before[0] and place[-1] > before[-1]:
            self._steps_of_earlier_epochs += before[0]
        return self._steps_of_earlier_epochs + place[0]
