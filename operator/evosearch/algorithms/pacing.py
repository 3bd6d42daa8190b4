"""Which step of one training answers to a step of another.

It is usually the same step. But a trainer that counts updates and evaluates once an epoch ends its first
epoch at step 100 with a large batch, and at step 1,600 with a small one. Nothing says whether steps or
evaluations are the fair measure, so an individual is compared by the one that is kinder to it.
"""

from dataclasses import dataclass

from evosearch.api.curve import Curve


@dataclass(frozen=True)
class Pacing:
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
