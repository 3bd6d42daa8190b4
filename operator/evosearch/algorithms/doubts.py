"""How little GP-UCB's model trusts some results: a variance that is added to the noise of their targets."""

import numpy as np
from scipy.spatial.distance import cdist

from evosearch.algorithms.observations import Observations
from evosearch.algorithms.variation import Array
from evosearch.history.ranking import Standing

# The targets have a variance of 1.
_HINT_VARIANCE, _PROJECTION_VARIANCE, _LONE_FAILURE_VARIANCE = 0.5, 0.2, 1.0


def doubts_about_hints(observations: Observations) -> Array:
    """A hint's score was measured at a point nearby."""
    return np.array([_HINT_VARIANCE * (o.key[0] == Standing.HINT) for o in observations.kept])


def doubts_about_projections(observations: Observations) -> Array:
    """One that was stopped early might have caught up, so its surroundings stay worth a look."""
    return np.array([_PROJECTION_VARIANCE * (o.key[0] == Standing.STOPPED) for o in observations.kept])


def doubts_about_failures(observations: Observations) -> Array:
    """One failure may be bad luck, and must not condemn its surroundings.

    It counts in full once the result nearest to it is a failure too, as in a region that runs out of memory.
    """
    points = observations.points
    failed = np.array([o.key[0] == Standing.UNSCORED for o in observations.kept])
    distances = cdist(points[failed], points)
    distances[np.arange(len(distances)), np.flatnonzero(failed)] = np.inf  # None is its own neighbour.
    doubts = np.zeros(len(points))
    doubts[failed] = np.where(failed[distances.argmin(axis=1)], 0, _LONE_FAILURE_VARIANCE)
    return doubts
