"""How little GP-UCB's model trusts some results: a variance that is added to the noise of their targets."""

import numpy as np
from scipy.spatial.distance import cdist

from evosearch.algorithms.gp.sample import Sample
from evosearch.algorithms.gp.transforms import Gaps
from evosearch.algorithms.variation import Array
from evosearch.history.ranking import Standing

# The targets have a variance of 1.
_HINT_VARIANCE, _POOR_VARIANCE, _LONE_FAILURE_VARIANCE = 0.5, 0.1, 1.0
_FOREIGN_WEIGHT = 50
_PROJECTION_VARIANCES = (0.05, 1.5)
_LARGE_GUESS = 3
"""A guess of this many times the gap puts a projection's variance halfway between those two."""


def of_hints(sample: Sample) -> Array:
    """A hint's score was measured at a point nearby, or on other data.

    Results from other data count for less each the more they are, and fade as the search gets its own.
    """
    is_foreign = np.array([observation.index in sample.on_another_scale for observation in sample.kept])
    dilution = 1 + is_foreign * is_foreign.sum() * (~is_foreign).sum() / _FOREIGN_WEIGHT
    return np.asarray(_HINT_VARIANCE * dilution * [o.key[0] == Standing.HINT for o in sample.kept])


def of_poor_scores(sample: Sample, gaps: Gaps) -> Array:
    """Poor trainings are erratic, and the model should not bend to fit them."""
    has_score = np.array([o.key[0] != Standing.UNSCORED for o in sample.kept])
    return np.asarray(has_score * _POOR_VARIANCE * gaps.widths / (1 + gaps.widths))


def of_projections(sample: Sample, gaps: Gaps, guesses: Array) -> Array:
    """One that was stopped early might have caught up, the more so the more was to come beside its gap."""
    stopped = np.array([o.key[0] == Standing.STOPPED for o in sample.kept])
    with np.errstate(over="ignore", invalid="ignore"):
        leeway = np.nan_to_num(guesses / gaps.unit / (1 + gaps.widths) / _LARGE_GUESS) ** 2
    least, most = _PROJECTION_VARIANCES
    return np.asarray(stopped * (most - (most - least) / (1 + leeway)))


def of_failures(sample: Sample) -> Array:
    """One failure may be bad luck, and must not condemn its surroundings.

    It counts in full once the result nearest to it is a failure too, as in a region that runs out of memory.
    """
    points = sample.points
    failed = np.array([o.key[0] == Standing.UNSCORED for o in sample.kept])
    distances = cdist(points[failed], points)
    distances[np.arange(len(distances)), np.flatnonzero(failed)] = np.inf  # None is its own neighbour.
    noise = np.zeros(len(points))
    noise[failed] = np.where(failed[distances.argmin(axis=1)], 0, _LONE_FAILURE_VARIANCE)
    return noise
