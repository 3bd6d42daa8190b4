"""Scores on a scale that a Gaussian process can fit, whatever their unit and however wild the worst are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from evosearch.algorithms.gp.sample import Observation, Sample
from evosearch.algorithms.variation import Array
from evosearch.api.curve import Curve, Pacing
from evosearch.api.individual import Individual, Stop
from evosearch.api.objective import Objective

_UNIT_QUANTILE, _WIDEST_GAP = 0.3, 30


class Gaps(NamedTuple):
    """How far each score is behind the best."""

    widths: Array
    """In units. A failure is twice as far as the worst."""
    unit: float
    """The gap of a good score, so that the model tells the good ones apart."""


def on_one_scale(sample: Sample, gains: Array) -> Array:
    """The gains, where those of an unconfirmed warm start keep only their order.

    Each becomes the gain that has the same rank among this search's own.
    """
    is_foreign = np.array([observation.index in sample.on_another_scale for observation in sample.kept])
    own = gains[~is_foreign & ~np.isnan(gains)]
    if not is_foreign.any() or not own.size:
        return gains
    if own.min() == own.max():  # any unit will do, since the targets are standardised
        own = np.r_[own[0], own[0] - (abs(own[0]) or 1) / 2]
    foreign = gains[is_foreign]
    ranks = np.searchsorted(np.sort(foreign), foreign, "right") / len(foreign)
    rescaled = gains.copy()
    rescaled[is_foreign] = np.quantile(own / 2, ranks) * 2  # halved, so that no difference overflows
    return rescaled


def gaps_to_the_best(gains: Array) -> Gaps:
    """Measure how far each gain is behind the best. A failure is given as NaN."""
    failed = np.isnan(gains)
    quarters = gains[~failed] / 4  # or the sum of two gaps might overflow
    gaps, unit = quarters.max(initial=-np.inf) - quarters, 1.0
    if gaps.any():
        unit = float(np.quantile(gaps[gaps > 0], _UNIT_QUANTILE))
        gaps = np.minimum(gaps, _WIDEST_GAP * unit) / unit
    widths = np.full(len(gains), 2 * gaps.max(initial=1))
    widths[~failed] = gaps
    return Gaps(widths, 4 * unit)


def log_gaps(gaps: Gaps) -> Array:
    """Linear near the best, so that a smooth summit stays smooth, and logarithmic far below it."""
    return _standardised(-np.log1p(gaps.widths))


def plain_scores(gains: Array) -> Array:
    """Standardise the gains, as the paper does. A failure, given as NaN, counts as the worst score."""
    failed = np.isnan(gains)
    gains = np.where(failed, min(gains[~failed], default=0), gains)
    return _standardised(gains / (np.abs(gains).max() or 1))  # or their squares might overflow


def normal_scores(values: Sequence[tuple[float, ...]]) -> Array:
    """The normal quantile of each value's rank, for values that have an order but no common unit."""
    places = {value: place for place, value in enumerate(sorted(set(values)))}
    groups = np.array([places[value] for value in values])
    sizes = np.bincount(groups)
    return np.asarray(ndtri((sizes.cumsum() - sizes / 2)[groups] / len(values)))


def _standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() or 1))


class Projection(NamedTuple):
    gains: Array
    """Of each observation. NaN for a failure."""
    guesses: Array
    """What each was taken to gain after its stop. 0 for one that was not stopped."""


def projected(objective: Objective, kept: list[Observation]) -> Projection:
    """One that was stopped early is taken to keep its distance from the leader."""
    gains, guesses = np.array([observation.gain for observation in kept]), np.zeros(len(kept))
    stops = {place: stop for place, o in enumerate(kept) if (stop := o.individual.status.stop)}
    places = list(stops)
    gains[places] = [objective.gain(stop.score) for stop in stops.values()]
    trained = (o for o in kept if o.has_metrics and o.individual.status.curve)
    leader = min(trained, key=lambda observation: observation.key, default=None)
    if stops and leader and (lead := leader.individual.status.curve):
        steps = [_leaders_step(lead, kept[place].individual, stop) for place, stop in stops.items()]
        bests = np.maximum.accumulate([objective.gain(score) for score in lead.scores])
        stood = np.minimum(np.interp(steps, lead.steps, bests), leader.gain)
        with np.errstate(over="ignore"):
            # It would gain what the leader gained from that step on, but is not taken to beat it.
            guesses[places] = leader.gain - stood
            gains[places] = np.fmin(gains[places] + guesses[places], leader.gain)
    return Projection(gains, guesses)


def _leaders_step(lead: Curve, individual: Individual, stop: Stop) -> float:
    curve = individual.status.curve
    return Pacing.of(lead).matching_step(stop.step, curve, lead) if curve else stop.step
