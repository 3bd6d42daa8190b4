import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.contract.invocation import invocation, trainer_seed
from evosearch.contract.references import expand
from tests import builders

SWITCH = {"name": "switch", "type": "Choice", "values": ["off", "on"]}
INACTIVE = {"name": "idle", "type": "Real", "min": 0, "max": 1, "when": {"switch": ["on"]}}


def told(value, *args, env=()):
    """What the trainer receives, once the kubelet has had its turn."""
    search = builders.search(
        parameters=[{"name": "v", "type": "Choice", "values": [0]}, SWITCH, INACTIVE],
        trainer={"command": ["t"], "args": list(args), "env": list(env)},
    )
    individual = builders.first_individual(search)
    individual = individual.but(spec=individual.spec.but(parameters={"v": value, "switch": "off"}))
    call, variables = invocation(search.spec, individual, 1, "/out"), {"HOME": "/home"}
    for name, text in call.env.items():
        variables[name] = expand(text, variables)
    return [expand(arg, variables) for arg in call.args], variables


@pytest.mark.parametrize(
    ("value", "text"),
    [(128.0, "128"), (1e-5, "1e-05"), (True, "true"), ([2.0, 3], "[2,3]"), ({"a": 1}, '{"a":1}')],
)
def test_how_values_are_spelt(value, text):
    assert told(value, "--v=$(v)")[0] == [f"--v={text}"]


def test_what_is_inactive_or_empty_is_dropped():
    env = [{"name": "A", "value": "$(idle)"}, {"name": "B", "value": "$(v)"}]
    args, variables = told("", "--idle=$(idle)", "$(v)", "$(switch)", env=env)
    assert args == ["off"] and not variables.keys() & {"A", "B"}


def test_other_references_keep_their_kubernetes_meaning():
    args, _ = told(1, "$(HOME)", "$(EVOSEARCH_OUTPUT)/m", "$(UNKNOWN)", "$$(v)", "$HOME")
    assert args == ["/home", "/out/m", "$(UNKNOWN)", "$(v)", "$HOME"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"$() ;'\"\\é", "$(HOME)", "$(v)", "$$"]), min_size=1).map("".join))
def test_any_text_arrives_unchanged(value):
    args, variables = told(value, "$(v)", "<$(v)$(v)>", env=[{"name": "V", "value": "$(v)"}])
    assert args == [value, f"<{value}{value}>"]
    assert variables["V"] == json.loads(variables["EVOSEARCH_PARAMETERS"])["v"] == value


def test_the_seed_is_kept_on_a_retry_and_new_on_a_repeat():
    individual = builders.first_individual(builders.search())
    seed = trainer_seed(1, individual)
    assert seed == trainer_seed(1, individual.with_status(attempts=3, retries=3))
    assert seed not in (trainer_seed(2, individual), trainer_seed(1, individual.with_status(repeats=1)))
