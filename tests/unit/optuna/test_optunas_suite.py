"""The tests that Optuna has for every sampler."""

import pytest
from optuna.testing import pytest_samplers as suite

from evosearch.optuna import Sampler


class TestSampler(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(seed=0)
