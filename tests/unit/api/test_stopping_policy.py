import pytest

from evosearch.api.defaults import with_defaults_recorded
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.status import SearchStatus
from tests.builders import document, spec


@pytest.mark.parametrize(
    ("rule", "policy"),
    [
        ({}, "Adaptive"),
        ({"maxSteps": 0.5}, "Adaptive"),
        ({"policy": "Halving"}, "Halving"),
        ({"minSteps": 1}, "Halving"),
        ({"reductionFactor": 3}, "Halving"),
    ],
)
def test_a_search_keeps_the_policy_that_its_fields_imply(rule, policy):
    begun = spec(earlyStopping=rule)
    status = with_defaults_recorded(SearchStatus(), begun, 1)
    assert begun.early_stopping.policy == status.stopping_policy == policy
    assert read_spec(document(earlyStopping=rule), status).early_stopping.policy == policy


def test_a_search_that_began_before_the_policy_was_recorded_stays_with_halving():
    assert read_spec(document(earlyStopping={}), SearchStatus(seed=1)).early_stopping.policy == "Halving"


@pytest.mark.parametrize("field", ["minSteps", "reductionFactor"])
def test_adaptive_refuses_the_settings_of_halving(field):
    with pytest.raises(SpecError, match=rf"spec\.earlyStopping\.{field}: applies to policy Halving alone"):
        spec(earlyStopping={"policy": "Adaptive", field: 2})
