import operator
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.curve import STORED_POINTS, Curve

quick = settings(derandomize=True, deadline=None, max_examples=100)


@st.composite
def curves(draw):
    first, stride = draw(st.sampled_from([0, 0.5, 1, 7, 500])), draw(st.sampled_from([0.01, 1, 3, 500]))
    rng, length = random.Random(draw(st.integers(0, 999))), draw(st.integers(1, 300))
    return Curve.of(
        [first + stride * place for place in range(length)], [rng.random() for _ in range(length)]
    )


def thinned(curve):
    return curve.thinned_to(STORED_POINTS, operator.pos)


@quick
@given(curves())
def test_thinning_keeps_the_first_best_and_last_points(curve):
    points, kept = list(curve.points()), list(thinned(curve).points())
    assert {points[0], max(points, key=lambda point: point[1]), points[-1]} <= set(kept) <= set(points)
    assert kept == points if len(points) <= STORED_POINTS else STORED_POINTS // 3 < len(kept) <= STORED_POINTS


@quick
@given(curves(), st.floats(0, 1))
def test_thinning_on_the_way_gives_the_same_as_thinning_once(curve, share):
    step = curve.steps[int(share * (len(curve) - 1))]
    assert thinned(thinned(curve.before(step)).continued_by(curve.since(step))) == thinned(curve)


def test_individuals_of_one_length_keep_the_same_steps():
    rising, falling = (thinned(Curve.of(range(1, 101), range(0, 100 * sign, sign))) for sign in (1, -1))
    assert list(rising.steps) == list(falling.steps) == [1, *range(2, 101, 2)]


def test_steps_that_span_all_numbers_are_thinned():
    steps = [place * 1.7e306 for place in range(-100, 101)]
    assert len(thinned(Curve.of(steps, steps))) <= STORED_POINTS


@pytest.mark.parametrize(
    "columns", [([1, 1], [0, 0]), ([1], []), (["a"], [0]), ([1], [float("nan")]), (5, 5), ([10**400], [0])]
)
def test_what_is_no_curve_is_refused(columns):
    with pytest.raises(ValueError):
        Curve.model_validate(dict(zip(("steps", "scores"), columns, strict=True)))
