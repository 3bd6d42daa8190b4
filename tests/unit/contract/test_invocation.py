import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch import optimize
from evosearch.api.base import whole_if_possible
from evosearch.contract.invocation import invocation, trainer_seed
from evosearch.contract.references import expand, spelt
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


def as_stored(value):
    """The API server keeps no `.0`."""
    return json.loads(json.dumps(value), parse_float=lambda text: whole_if_possible(float(text)))


@pytest.mark.parametrize(
    ("definition", "value", "text"),
    [
        ({"type": "Choice", "values": [0.5, 1.0]}, 1.0, "1.0"),
        ({"type": "Choice", "values": ["sqrt", None, 0.5, 1]}, 1, "1.0"),
        ({"type": "Choice", "values": [[0.08, 1.0]]}, [0.08, 1.0], "[0.08,1.0]"),
        ({"type": "Choice", "values": ["sqrt", 1.0], "wholeNumbers": "Real"}, 1.0, "1.0"),
        ({"type": "Choice", "values": [0.1, 2], "wholeNumbers": "Integer"}, 2, "2"),
        ({"type": "Choice", "values": [16, 32]}, 32, "32"),
        ({"type": "Choice", "values": [0.5, True]}, True, "true"),
        ({"type": "Sequence", "values": [0.5, 1.0], "maxLength": 2}, [1.0, 0.5], "[1.0,0.5]"),
        ({"type": "Real", "min": 0, "max": 1}, 1.0, "1.0"),
        ({"type": "Real", "min": 1, "max": 1}, 1.0, "1.0"),
        ({"type": "Real", "min": 0, "max": 1, "step": 0.25}, 1.0, "1.0"),
        ({"type": "Real", "min": 16, "max": 64, "step": 16}, 32.0, "32"),
        ({"type": "Integer", "min": 0, "max": 9}, 1, "1"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*arrives as")
@pytest.mark.parametrize("stored", [lambda value: value, as_stored])
def test_a_number_is_spelt_as_its_definition_says_on_every_runner(definition, value, text, stored):
    fields = stored({"parameters": [{"name": "v"} | definition], "initial": [{"v": value}]})
    search = builders.search(**fields, trainer={"command": ["t"], "args": ["$(v)"]})
    individual = builders.first_individual(search)
    individual = individual.but(spec=individual.spec.but(parameters=stored(individual.spec.parameters)))
    call = invocation(search.spec, individual, 1, "/out")
    assert (call.args, call.env["EVOSEARCH_PARAMETERS"]) == ([text], f'{{"v":{text}}}')

    seen = []
    alone = builders.document(**fields, trainer=None, budget={"maxIndividuals": 1})
    optimize(alone, lambda told: seen.append(told) or 0)
    assert spelt(seen[0]["v"]) == text


@pytest.mark.parametrize(
    ("value", "args", "words"),
    [
        ([32, 64], ["--layers", "$(v...)", "x"], ["--layers", "32", "64", "x"]),
        (["a b", "$(v)"], ["$(v...)"], ["a b", "$(v)"]),
        ([32, 64], ["t --layers $(v...)"], ["t --layers 32 64"]),
        (7, ["--layers", "$(v...)"], ["--layers", "7"]),
        ("", ["--suffix", "$(v)", "x"], ["--suffix", "", "x"]),
        (None, ["depth=$(v)"], ["depth=null"]),
        (1, ["--momentum", "$(idle)", "--v", "$(v)"], ["--v", "1"]),
        (1, ["-m", "$(idle...)", "--v=$(v)"], ["--v=1"]),
        (1, ["--cuda", "--momentum=$(idle)"], ["--cuda"]),
        (1, ["--momentum", "$(VIA)", "--other=$(VIA)"], []),
    ],
)
def test_no_option_is_left_without_its_value(value, args, words):
    assert told(value, *args, env=[{"name": "VIA", "value": "$(idle)"}])[0] == words


def test_a_flag_stays_when_the_flag_after_it_goes():
    flag = {"name": "f", "type": "Choice", "values": ["--nesterov", ""], "when": {"switch": ["on"]}}
    for start in ({"switch": "off"}, {"f": ""}):
        trainer = {"command": ["t"], "args": ["--cuda", "$(f)"]}
        search = builders.search(parameters=[SWITCH, flag], initial=[start], trainer=trainer)
        assert invocation(search.spec, builders.first_individual(search), 1, "/out").args == ["--cuda"]


def test_a_function_keeps_a_written_fraction_and_is_warned_of_a_changed_count():
    def given_to_a_function(*values):
        seen, parameters = [], [{"name": "v", "type": "Choice", "values": values}]
        optimize(builders.document(parameters=parameters, trainer=None), lambda told: seen.append(told) or 0)
        return {spelt(told["v"]) for told in seen}

    assert given_to_a_function("sqrt", 1.0) == {"sqrt", "1.0"}
    with pytest.warns(UserWarning, match="2 arrives as 2.0"):
        assert given_to_a_function(0.5, 2) == {"0.5", "2.0"}
