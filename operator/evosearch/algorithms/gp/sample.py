"""What GP-UCB's model learns from: a bounded selection of the finished individuals."""

import math
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from evosearch.algorithms.gp.features import Features
from evosearch.algorithms.variation import Array
from evosearch.api.base import evenly_spaced
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history.observations import Observations
from evosearch.history.ranking import Rank, Standing, rank_key

# The best say where to look, the latest keep it from looking there twice, and a sample of all the others
# says where not to.
_BEST, _LATEST, _OTHERS = 100, 100, 56
_MOST_OF_THE_FRONT = 64


@dataclass(frozen=True)
class Observation:
    individual: Individual
    key: Rank

    @property
    def index(self) -> int:
        return self.individual.index

    @property
    def is_telling(self) -> bool:
        """Failing or diverging says something about the parameters. Being lost or cut short does not."""
        status = self.individual.status
        went_wrong = status.phase == "Failed" or status.reason == Reason.SCORE_NOT_FINITE
        return self.key[0] != Standing.UNSCORED or went_wrong

    @property
    def has_metrics(self) -> bool:
        return self.key[0] in (Standing.SCORED, Standing.OUTSIDE, Standing.HINT)

    @property
    def gain(self) -> float:
        """NaN without a score. Constraints have no part in it, since they have models of their own."""
        return -self.key[2] if self.has_metrics else math.nan


class Sample:
    def __init__(self, spec: SearchSpec, features: Features) -> None:
        self.spec, self.features = spec, features
        self.kept: list[Observation] = []
        """By index, so that it does not matter in which order they finished or were read back."""
        self.points: Array = np.empty((0, len(features.owners)))
        self.count = 0
        """Of all that arrived, kept or not."""
        self.on_another_scale: Set[int] = frozenset()
        self.front: list[Observation] = []
        """With several goals: members from all along the Pareto front. They are among `kept`."""
        self._selection: list[Observation] = []
        self._read = 0

    def update(self, observations: Observations) -> None:
        self.on_another_scale = observations.on_another_scale
        earlier = observations.earlier[self._read :]
        finished = observations.finished[max(self._read - len(observations.earlier), 0) :]
        self._read += len(earlier) + len(finished)
        arrivals = [Observation(i, rank_key(self.spec, i)) for i in earlier + finished]
        left_out = observations.superseded, observations.refuted
        arrivals = [o for o in arrivals if o.is_telling and not any(o.index in each for each in left_out)]
        if not arrivals:
            return
        self.count += len(arrivals)
        rows = {o.index: row for o, row in zip(self.kept, self.points, strict=True)}
        current = [o for o in self._selection if o.index not in observations.superseded]
        self._selection = _worth_keeping(current + arrivals)
        members = evenly_spaced(observations.front, _MOST_OF_THE_FRONT)
        self.front = [Observation(member, rank_key(self.spec, member)) for member in members]
        self.kept = [o for _, o in sorted({o.index: o for o in self._selection + self.front}.items())]
        if new := [o.individual for o in self.kept if o.index not in rows]:
            points = self.features(np.array([individual.spec.gene for individual in new]))
            rows |= {individual.index: row for individual, row in zip(new, points, strict=True)}
        self.points = np.array([rows[o.index] for o in self.kept])

    @property
    def has_stops(self) -> bool:
        """Whether trainings are stopped early, so that a wrong guess costs a fraction of one."""
        return any(observation.key[0] == Standing.STOPPED for observation in self.kept)

    def leaders(self, count: int) -> Array:
        """The genes of the best `count` or, with several goals, of the front."""
        best = self.front or sorted(self.kept, key=lambda observation: observation.key)[:count]
        return np.array([observation.individual.spec.gene for observation in best])


def _worth_keeping(observations: list[Observation]) -> list[Observation]:
    """An observation that is dropped would never be picked later, so a restart selects the same ones."""
    by_index = sorted(observations, key=lambda o: o.index)
    older = sorted(by_index[:-_LATEST], key=lambda o: o.key)
    # Fibonacci hashing spreads the sample evenly over the history, and keeps it the same from call to call.
    others = sorted(older[_BEST:], key=lambda o: o.index * 0.6180339887 % 1)
    return sorted(older[:_BEST] + others[:_OTHERS] + by_index[-_LATEST:], key=lambda o: o.index)
