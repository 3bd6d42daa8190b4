"""GP-UCB's acquisition for several goals: the hypervolume that a gene's optimistic prediction would add.

Each goal has a model, and is measured on its model's scale, so neither its unit nor its worst values matter.
The volume is estimated along rays from a point behind all results (Golovin and Zhang, "Random hypervolume
scalarizations", 2020). Each proposal draws just a few. That costs the same for any number of goals, and sends
proposals all along the front, where the exact volume would keep them at its ends.
"""

import math
from collections.abc import Callable

import numpy as np

from evosearch.algorithms.gp import noise, transforms
from evosearch.algorithms.gp.features import Features
from evosearch.algorithms.gp.gaussian_process import GaussianProcess, Posterior
from evosearch.algorithms.gp.sample import Sample
from evosearch.algorithms.variation import Array
from evosearch.api.objective import Goal

_RAYS = 4
_MARGIN = 0.1
"""How far the rays start behind the worst results, whose standard deviation is 1."""
_SHARE_OF_KAPPA = 0.5
"""A gene is taken to be lucky on every goal at once, and so less lucky on each."""
_LEAST_VOLUME = 1e-6


class HypervolumeGain:
    def __init__(self, secondary_goals: list[Goal], features: Features) -> None:
        self._models = [_GoalModel(goal, features) for goal in secondary_goals]

    def acquisition(
        self,
        sample: Sample,
        score: Posterior,
        score_targets: Array,
        running: Array,
        kappa: float,
        rng: np.random.Generator,
    ) -> Callable[[Array], Array]:
        """The logarithm of the gain at some points. `score` is the first goal's model."""
        others = [model.posterior_and_targets(sample, running) for model in self._models]
        posteriors, columns = zip((score, score_targets), *others, strict=True)
        results = np.column_stack(columns)
        origin = np.nanmin(results, axis=0) - _MARGIN
        rays = np.abs(rng.normal(size=(_RAYS, len(columns))))
        rays *= (np.nanmax(results, axis=0) - origin) / np.linalg.norm(rays, axis=1, keepdims=True)

        def predictions(points: Array, optimism: float) -> Array:
            predicted = (posterior(points) for posterior in posteriors)
            return np.column_stack([mean + optimism * deviation for mean, deviation in predicted])

        def reaches(outcomes: Array) -> Array:
            """For each outcome and ray, how far along the ray it is at least as good on every goal."""
            return np.asarray(((outcomes - origin)[:, None] / rays).min(axis=2))

        members = {member.index for member in sample.front}
        front = results[[observation.index in members for observation in sample.kept]]
        # Running individuals are believed to do as predicted.
        covered = reaches(np.vstack([front, predictions(running, 0)]) if len(running) else front).max(axis=0)

        def log_gain(points: Array) -> Array:
            reach = reaches(predictions(points, kappa * _SHARE_OF_KAPPA))
            volume = (np.maximum(reach, covered) ** len(columns) - covered ** len(columns)).mean(axis=1)
            # Among those that would add nothing, the nearest to the front come first.
            shortfall = np.maximum((covered - reach).min(axis=1), 0)
            return np.asarray(np.log(volume + _LEAST_VOLUME) - shortfall)

        return log_gain


class _GoalModel:
    """That of a secondary goal. It leaves out the failures, which the score's model already avoids."""

    def __init__(self, goal: Goal, features: Features) -> None:
        self._goal, self._process = goal, GaussianProcess(features.owners, features.fine)
        self._fitted_at = 0

    def posterior_and_targets(self, sample: Sample, running: Array) -> tuple[Posterior, Array]:
        """The targets are NaN for the observations that lack this goal."""
        values = (o.individual.status.metrics.get(self._goal.metric, math.nan) for o in sample.kept)
        targets = transforms.on_one_scale(sample, np.array([self._goal.gain(value) for value in values]))
        known = ~np.isnan(targets)
        targets[known] = transforms.log_gaps(transforms.gaps_to_the_best(targets[known]))
        data = (sample.points[known], targets[known], noise.of_hints(sample)[known])
        if self._fitted_at != sample.count:
            self._process.fit(*data)
            self._fitted_at = sample.count
        return self._process.posterior(*data, running), targets
