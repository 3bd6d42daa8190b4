"""What each individual tells about its parameters: how far it ended, or would have ended, behind the best."""

import bisect
from collections.abc import Sequence

import numpy as np

from evosearch.api.curve import Curve
from evosearch.api.individual import Individual
from evosearch.api.objective import Objective
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.report.analysis.axes import Array

_MOST, _BEST, _FIRST = 200, 40, 20
# In usual gaps. A gap counts in full up to the first, and then by its logarithm. Past the second it is wild.
_LINEAR, _WILD = 3, 20
_SLOPES = 0.2, 5


def telling(tried: Sequence[Individual]) -> list[Individual]:
    """Select a bounded number of those that have a score, trailed or diverged, and keep their order.

    A crash or a stop by hand says nothing about the score.
    """
    found = [i for i in tried if i.status.score is not None or i.status.stop or _has_diverged(i)]
    if len(found) <= _MOST:
        return found
    # Mostly early ones: once a search has settled, its individuals all tell the same.
    indices = sorted(individual.index for individual in found)
    kept = {indices[place - 1] for place in np.geomspace(1, len(found), _MOST, dtype=int)}
    return [i for place, i in enumerate(found) if place < _BEST or i.index in kept]


def breaks_a_constraint(spec: SearchSpec, individual: Individual) -> bool:
    """One that was stopped is judged by the last metrics that it reported."""
    metrics = individual.status.metrics
    return any(
        bound.violation(metrics[bound.metric]) for bound in spec.constraints if bound.metric in metrics
    )


def gaps_of(objective: Objective, individuals: Sequence[Individual]) -> Array:
    """Return how far each is behind the best, in no particular unit. One that diverged is as far as any."""
    gains = np.array([_last_gain(objective, individual) for individual in individuals], dtype=float)
    # Within 1 of zero, so that no sum or square can overflow.
    unit = max(float(np.nanmax(np.abs(gains))), 1)
    gains /= unit
    wild = _WILD * _usual(np.nanmax(gains) - gains, individuals)
    has_ended = np.array([individual.status.score is not None for individual in individuals])
    curves = {
        place: curve
        for place in np.flatnonzero(has_ended & (gains >= np.nanmax(gains) - wild)).tolist()
        if (curve := individuals[place].status.curve)
    }
    stops = np.array([i.status.stop.step if i.status.stop else np.nan for i in individuals])
    for step in np.unique(stops[~has_ended & ~np.isnan(stops)]) if curves else ():
        then = np.array([_gain_by(objective, curve, step) / unit for curve in curves.values()])
        is_tame = np.abs(then / 2 - np.quantile(then, 0.5, method="lower") / 2) <= wild / 2
        stopped = ~has_ended & (stops == step)
        gains[stopped] = _carried_on(gains[stopped], then[is_tame], gains[list(curves)][is_tame])

    # Under PBT a score grows with each stretch, so an individual is compared with those of its own.
    stretches = np.array([individual.spec.ancestors for individual in individuals])
    gaps = np.array([np.fmax.reduce(gains[stretches == stretch]) for stretch in stretches]) - gains
    usual = _usual(gaps, individuals)
    # A score that has exploded counts as only a little worse than the worst of the rest. One that has merely
    # stayed at chance is of the size of the best, and counts as it is.
    furthest = 1.5 * gaps[gaps <= max(_WILD * usual, 10 * abs(np.nanmax(gains)))].max()
    gaps = np.arcsinh(np.minimum(gaps, furthest) / (_LINEAR * usual))
    return np.asarray(np.nan_to_num(gaps, nan=np.nanmax(gaps) or 1))


def _carried_on(stopped: Array, then: Array, at_the_end: Array) -> Array:
    """Predict the ends of the stopped, by a line through where the finished stood then and how they ended."""
    spread = then.var()
    slope = np.cov(then, at_the_end, bias=True)[0, 1] / spread if len(then) > 2 and spread else 1
    ends = at_the_end.mean() + np.clip(slope, *_SLOPES) * (stopped - then.mean())
    return np.asarray(np.minimum(np.maximum(ends, stopped), at_the_end.max()))


def _usual(gaps: Array, individuals: Sequence[Individual]) -> float:
    """Return a middling gap among the first individuals, which were spread over the whole space."""
    in_order = gaps[np.argsort([individual.index for individual in individuals])]
    first = in_order[in_order > 0][:_FIRST]
    return float(np.quantile(first, 0.6, method="lower")) if len(first) else 1


def _has_diverged(individual: Individual) -> bool:
    return individual.status.reason == Reason.SCORE_NOT_FINITE


def _last_gain(objective: Objective, individual: Individual) -> float:
    status = individual.status
    if status.score is not None:
        return objective.gain(status.score)
    return objective.gain(status.stop.score) if status.stop and not _has_diverged(individual) else np.nan


def _gain_by(objective: Objective, curve: Curve, step: float) -> float:
    """The best up to this step, which is also what a stop records."""
    return max(map(objective.gain, curve.scores[: max(bisect.bisect_right(curve.steps, step), 1)]))
