import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from evosearch.algorithms.gp.noise import of_projections
from evosearch.algorithms.gp.sample import Observation
from evosearch.algorithms.gp.transforms import gaps_to_the_best, projected
from evosearch.api.curve import Curve
from evosearch.api.individual import Stop
from evosearch.api.reasons import Reason
from evosearch.history import rank_key
from tests.builders import spec
from tests.unit.algorithms.searches import individual, scored


def stopped(step, score):
    return individual(9, phase="Stopped", reason=Reason.EARLY_STOPPED, stop=Stop(step=step, score=score))


def observed(individuals, direction="Maximize"):
    searched = spec(objective={"metric": "score", "direction": direction})
    kept = [Observation(each, rank_key(searched, each)) for each in individuals]
    return searched.objective, kept


def gains(*individuals, direction="Maximize"):
    return projected(*observed(individuals, direction)).gains.tolist()


def noise(*individuals):
    objective, kept = observed(individuals)
    projection = projected(objective, kept)
    gaps = gaps_to_the_best(projection.gains)
    return of_projections(SimpleNamespace(kept=kept), gaps, projection.guesses)


@pytest.mark.parametrize(("direction", "sign"), [("Maximize", 1), ("Minimize", -1)])
def test_a_stopped_individual_keeps_its_distance_from_the_leader(direction, sign):
    leader = scored(0, sign * 9).with_status(curve=Curve.of([1, 3, 5], [sign * 3, sign * 7, sign * 9]))
    poor = scored(1, sign * 2).with_status(curve=Curve.of([1, 5], [sign * 2, sign * 2]))
    others = [stopped(1, sign * 2), stopped(2, sign * 2), stopped(8, sign * 5), stopped(1, sign * 4)]
    assert gains(leader, poor, *others, direction=direction) == [9, 2, 8, 6, 5, 9]


def test_without_a_leaders_curve_it_counts_for_what_it_reached():
    assert gains(scored(0, 9), stopped(1, 2)) == [9, 2]


def test_a_failure_has_no_gain():
    assert math.isnan(gains(stopped(1, 2), individual(1, phase="Failed"))[1])


def test_a_small_batch_is_projected_from_the_same_epoch():
    leader = scored(0, 9).with_status(curve=Curve.of([100, 200, 300], [3, 7, 9]))
    small_batch = stopped(1600, 2).with_status(curve=Curve.of([1600], [2]))
    assert gains(leader, small_batch) == [9, 8]


def test_of_two_equal_projections_the_one_from_the_earlier_stop_is_doubted_more():
    leader = scored(0, 90).with_status(curve=Curve.of([1, 3, 5], [10, 89, 90]))
    assert gains(leader, stopped(1, 8), stopped(3, 87)) == [90, 88, 88]
    finished, early, late = noise(leader, stopped(1, 8), stopped(3, 87))
    assert finished == 0 < late < early / 10


@pytest.mark.parametrize("size", [sys.float_info.max, sys.float_info.min])
def test_noise_are_finite_whatever_the_scores(size):
    leader = scored(0, size).with_status(curve=Curve.of([1, 2], [-size, size]))
    assert np.isfinite(noise(leader, scored(1, -size), stopped(1, -size), stopped(2, 0))).all()
