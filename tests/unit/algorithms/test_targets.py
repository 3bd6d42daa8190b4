import sys

import numpy as np
import pytest

from evosearch.algorithms.gp.transforms import gaps_to_the_best, log_gaps, normal_scores, plain_scores

GAINS = np.array([0.9, 0.5, 0.88, 0.1, 0.7])
LARGEST = sys.float_info.max


def tempered(gains):
    return log_gaps(gaps_to_the_best(gains))


@pytest.mark.parametrize("scale", [tempered, plain_scores])
def test_the_unit_of_the_scores_does_not_count(scale):
    assert scale(1e200 * (GAINS - 7)) == pytest.approx(scale(GAINS))


def test_it_does_not_count_how_far_a_run_has_diverged():
    assert tempered(np.r_[GAINS, -1e3]) == pytest.approx(tempered(np.r_[GAINS, -1e300]))


@pytest.mark.parametrize("gains", [GAINS, [1.0], [1.0, 1.0], [LARGEST, -LARGEST, -LARGEST]])
def test_order_is_kept_and_a_failure_comes_last(gains):
    *scored, failed = tempered(np.r_[gains, np.nan])
    assert np.argsort(scored, stable=True).tolist() == np.argsort(gains, stable=True).tolist()
    assert failed < min(scored)


@pytest.mark.parametrize("scale", [tempered, plain_scores])
@pytest.mark.parametrize("gains", [[np.nan, np.nan], [3.0, 3.0], [0.0]])
def test_scores_that_tell_nothing_are_all_zero(scale, gains):
    assert scale(np.array(gains)).tolist() == [0] * len(gains)


def test_equal_scores_share_a_rank():
    assert normal_scores([(5,), (1e300,), (5,), (-3,)]) == pytest.approx([0, 1.1503, 0, -1.1503], abs=1e-4)
