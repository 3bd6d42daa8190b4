"""A learning curve. Its columns are packed, since an object for each point would cost 30 times the memory."""

import bisect
import itertools
import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from evosearch.api.base import LEFT_OUT_IF_EMPTY, Record, whole_if_possible

STORED_POINTS = 64


def _packed(numbers: Any) -> Sequence[float]:
    try:
        column = array("d", numbers)
    except (TypeError, OverflowError):
        raise ValueError("must be a list of numbers") from None
    if not all(map(math.isfinite, column)):
        raise ValueError("must be finite")
    return column


Column = Annotated[
    Sequence[float],
    PlainValidator(_packed),
    PlainSerializer(lambda column: [whole_if_possible(number) for number in column]),
    WithJsonSchema({"type": "array", "items": {"type": "number"}, "maxItems": STORED_POINTS}),
]


class Curve(Record):
    steps: Column
    """The step of each evaluation, rising: the number that the trainer gave, or the count of its scores."""
    scores: Column
    """The score at each of those steps."""
    thinned: Annotated[bool, LEFT_OUT_IF_EMPTY] = False
    """Set if evaluations were left out. The first, the best and the last never are."""

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.steps) != len(self.scores) or any(a >= b for a, b in itertools.pairwise(self.steps)):
            raise ValueError("needs a score for each step, and steps that rise")
        return self

    @classmethod
    def of(cls, steps: Iterable[float], scores: Iterable[float], thinned: bool = False) -> "Curve":
        """From columns that are known to be sound."""
        return cls.model_construct(steps=array("d", steps), scores=array("d", scores), thinned=thinned)

    def __len__(self) -> int:
        return len(self.steps)

    def points(self) -> Iterator[tuple[float, float]]:
        return zip(self.steps, self.scores, strict=True)

    def before(self, step: float) -> "Curve":
        end = bisect.bisect_left(self.steps, step)
        return Curve.of(self.steps[:end], self.scores[:end], self.thinned and end > 0)

    def since(self, step: float) -> "Curve":
        start = bisect.bisect_left(self.steps, step)
        return Curve.of(self.steps[start:], self.scores[start:], self.thinned)

    def continued_by(self, later: "Curve") -> "Curve":
        """A trainer that resumes trains again what came after its checkpoint, so those points go."""
        if not later:
            return self
        kept = self.before(later.steps[0])
        if not kept:
            return later
        return Curve.of(
            [*kept.steps, *later.steps], [*kept.scores, *later.scores], kept.thinned or later.thinned
        )

    def best_place(self, gain: Callable[[float], float]) -> int:
        """The first of the best points."""
        return self.scores.index(max(self.scores, key=gain))

    def thinned_to(self, most: int, gain: Callable[[float], float]) -> "Curve":
        """The best and last points, and the first in each stretch of steps.

        A stretch is a power of two long, and depends on the first and last steps alone. So individuals of
        one length keep the same steps, and thinning a curve as it grows gives the same as thinning it once.
        """
        if len(self) <= 2 or (len(self) <= most and not self.thinned):
            return self
        # Halves, so that the span of two vast steps cannot overflow.
        half_span = self.steps[-1] / 2 - self.steps[0] / 2
        stretch = math.ldexp(1, math.frexp(half_span / (most - 3))[1] + 1)
        stretches = [step // stretch for step in self.steps]
        kept = {place for place in range(1, len(self)) if stretches[place] != stretches[place - 1]}
        places = sorted(kept | {0, self.best_place(gain), len(self) - 1})
        return Curve.of((self.steps[p] for p in places), (self.scores[p] for p in places), thinned=True)


@dataclass(frozen=True)
class Pacing:
    """Which step of one training is compared with a step of another.

    It is usually the same step. But a trainer that counts updates and evaluates once an epoch ends its first
    epoch at step 100 with a large batch, and at step 1,600 with a small one. Nothing says whether steps or
    evaluations are the fair measure, so an individual is compared by the one that is kinder to it.
    """

    origin: float
    """The step at which trainings begin: 0, unless the trainer counts on from an earlier training."""

    @classmethod
    def of(cls, curve: Curve) -> "Pacing":
        first = curve.steps[0]
        spacing = curve.steps[1] - first if len(curve) > 1 else first
        return cls(min(first, max(first - spacing, 0)))

    def matching_step(self, step: float, own: Curve, other: Curve) -> float:
        """The step of `other` that `own` is compared with at `step`. It is never a later one."""
        own_interval, other_interval = self._interval(own), self._interval(other)
        if not 0 < other_interval < own_interval:
            return step
        return self.origin + (step - self.origin) * other_interval / own_interval

    def _interval(self, curve: Curve) -> float:
        """Between two evaluations, or 0 if unknown. The first step tells it even of a thinned curve."""
        first = curve.steps[0]
        gaps = [first - self.origin, *(second - first for second in curve.steps[1:2])]
        return min((gap for gap in gaps if gap > 0), default=0)
