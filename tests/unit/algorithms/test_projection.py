import math

import pytest

from evosearch.algorithms.observations import Observation
from evosearch.algorithms.projection import projected_gains
from evosearch.api.curve import Curve
from evosearch.api.individual import Stop
from evosearch.api.reasons import Reason
from evosearch.history import rank_key
from tests.builders import spec
from tests.unit.algorithms.searches import individual, scored


def stopped(step, score):
    return individual(9, phase="Stopped", reason=Reason.EARLY_STOPPED, stop=Stop(step=step, score=score))


def projected(*individuals, direction="Maximize"):
    searched = spec(objective={"metric": "score", "direction": direction})
    kept = [Observation(each, rank_key(searched, each)) for each in individuals]
    return projected_gains(searched.objective, kept).tolist()


@pytest.mark.parametrize(("direction", "sign"), [("Maximize", 1), ("Minimize", -1)])
def test_a_stopped_individual_keeps_its_distance_from_the_leader(direction, sign):
    leader = scored(0, sign * 9).with_status(curve=Curve.of([1, 3, 5], [sign * 3, sign * 7, sign * 9]))
    poor = scored(1, sign * 2).with_status(curve=Curve.of([1, 5], [sign * 2, sign * 2]))
    others = [stopped(1, sign * 2), stopped(2, sign * 2), stopped(8, sign * 5), stopped(1, sign * 4)]
    assert projected(leader, poor, *others, direction=direction) == [9, 2, 8, 6, 5, 9]


def test_without_a_leaders_curve_it_counts_for_what_it_reached():
    assert projected(scored(0, 9), stopped(1, 2)) == [9, 2]


def test_a_failure_has_no_gain():
    assert math.isnan(projected(stopped(1, 2), individual(1, phase="Failed"))[1])
