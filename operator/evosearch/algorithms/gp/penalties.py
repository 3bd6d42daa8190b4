"""What GP-UCB takes off a candidate's upper bound where poor trainings are stopped early.

A near copy of a good point is trained to its end for next to nothing, while a distant guess that is wrong is
soon stopped. So near copies are penalised. The bolder search that follows would run into the corners of the
space, where the model is least sure and of which many dimensions have many, so the ends of ranges are too.

Both fade as the results come in, so that a long search still closes in on a summit, wherever it lies.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from evosearch.algorithms.gp.sample import Sample
from evosearch.algorithms.variation import Array
from evosearch.history.ranking import Standing

# The weights are in standard deviations of the model's targets, and the radius is a share of each range.
_COPY_WEIGHT, _COPY_RADIUS, _EDGE_WEIGHT = 1.0, 0.15, 0.35
_MANY_DIMENSIONS = 6
_WIDEST_RADIUS = _COPY_RADIUS * 8**0.5
"""Or in a long gene, a point that differs along only a few loci would always be a copy."""
_COARSE_STRETCH = 10
"""Another name, or another value from a short list, makes a different point."""
_FADED_AT = 100


def penalty(sample: Sample, running: Array) -> Callable[[Array], Array]:
    """Return the penalty as a function of the candidates' features."""
    features = sample.features
    known = np.vstack([sample.points[[o.key[0] != Standing.HINT for o in sample.kept]], running])
    strength, count = 1 - len(known) / _FADED_AT, len(features.ranges)
    if strength <= 0 or not count or not sample.has_stops:
        return lambda points: np.zeros(len(points))
    scale = np.full(len(features.owners), _COARSE_STRETCH / features.beside_graphs)
    scale[features.ranges] /= _COARSE_STRETCH
    radius = min(_COPY_RADIUS * count**0.5, _WIDEST_RADIUS)
    edge_weight = _EDGE_WEIGHT * min(count / _MANY_DIMENSIONS, 1) ** 2

    def of(points: Array) -> Array:
        scaled = points * scale
        nearness = np.exp(-cdist(scaled, known * scale, "sqeuclidean").min(axis=1) / radius**2)
        edges = (np.square(2 * scaled[:, features.ranges]) ** 2).sum(axis=1)
        return np.asarray(strength * (_COPY_WEIGHT * nearness + edge_weight * edges))

    return of
