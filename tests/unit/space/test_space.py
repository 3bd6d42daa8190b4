import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.parameters import identity
from evosearch.space import Space
from tests.builders import spec

KINDS = {
    "real": {"type": "Real", "min": -1, "max": 1},
    "log": {"type": "Real", "min": 1e-6, "max": 1, "scale": "Log"},
    "vast": {"type": "Real", "min": -1e300, "max": 1e300},
    "tenths": {"type": "Real", "min": 0, "max": 0.7, "step": 0.1},
    "constant": {"type": "Real", "min": 3, "max": 3},
    "integer": {"type": "Integer", "min": 16, "max": 500, "step": 16},
    "log_integer": {"type": "Integer", "min": 1, "max": 1000, "scale": "Log"},
    "numbers": {"type": "Choice", "values": [0.3, 0, 0.1]},
    "mixed": {"type": "Choice", "values": ["a", 1, True, ""]},
    "sequence": {"type": "Sequence", "values": [2, 3, 4], "minLength": 0, "maxLength": 3},
    "graph": {"type": "NucleusGraph", "frames": 3, "maxNuclei": 4},
    "conditional": {"type": "Integer", "min": 0, "max": 3, "when": {"mixed": ["a", True]}},
    "nested": {"type": "Real", "min": 0, "max": 1, "when": {"conditional": [0, 1]}},
}


def space_of(*names, **more):
    kinds = {name: KINDS[name] for name in names} | more
    return Space(
        spec(parameters=[{"name": name} | kind for name, kind in kinds.items()], trainer=None).parameters
    )


def samples(space, count=2000):
    rng = np.random.default_rng(0)
    return [space.decode(space.sample(rng)) for _ in range(count)]


EVERYTHING = space_of(*KINDS)
GENES = st.lists(st.floats(0, 1), min_size=len(EVERYTHING.loci), max_size=len(EVERYTHING.loci))
quick = settings(derandomize=True, deadline=None, max_examples=100)


@quick
@given(GENES, GENES)
def test_parameters_survive_json_and_encoding(gene, rest):
    parameters = json.loads(json.dumps(EVERYTHING.decode(gene), allow_nan=False))
    assert {name: EVERYTHING.exact(name, value) for name, value in parameters.items()} == parameters
    again = EVERYTHING.decode(EVERYTHING.encode(parameters, rest))
    assert again.keys() == parameters.keys()
    for name, value in parameters.items():
        scale = 1e300 if name == "vast" else 1
        assert again[name] == (pytest.approx(value, abs=1e-11 * scale) if type(value) is float else value)


@quick
@given(GENES)
def test_a_parameter_is_active_exactly_when_its_condition_holds(gene):
    parameters = EVERYTHING.decode(gene)
    assert ("conditional" in parameters) == (identity(parameters["mixed"]) in ('"a"', "true"))
    assert ("nested" in parameters) == (parameters.get("conditional") in (0, 1))


@quick
@given(GENES)
def test_every_nucleus_of_a_graph_is_fed_and_feeds_the_output(gene):
    *hidden, output = nuclei = EVERYTHING.decode(gene)["graph"]["nuclei"]
    known = {"input", "frame1", "frame2", "frame3"}
    for nucleus in nuclei:
        assert nucleus["inputs"] and known >= set(nucleus["inputs"])
        known.add(nucleus["name"])
    used = {source for nucleus in nuclei for source in nucleus["inputs"]}
    assert output["name"] == "output" and all(n["name"] in used and 16 <= n["size"] <= 512 for n in hidden)


def test_a_log_scale_gives_each_decade_its_share():
    decades = [math.floor(math.log10(sample["log"])) for sample in samples(space_of("log"), 6000)]
    assert all(850 < decades.count(decade) < 1150 for decade in range(-6, 0))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("tenths", {0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7}),
        ("constant", {3}),
        ("integer", set(range(16, 500, 16))),
    ],
)
def test_steps_are_exact_and_all_reached(name, values):
    assert {sample[name] for sample in samples(space_of(name))} == values


TINY_GRAPH = (
    KINDS["graph"]
    | {"frames": 1, "maxNuclei": 2, "size": {"min": 4, "max": 5}}
    | {"learningRate": {"min": 0.001, "max": 0.001}}
)


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (space_of("numbers", "mixed", "conditional"), 3 * (2 + 2 * 4)),
        (space_of("sequence"), 1 + 3 + 9 + 27),
        (space_of(skewed=KINDS["log_integer"] | {"max": 200}), 200),
        # No hidden nucleus: 3 sets of inputs. One: 3 sets, 2 sizes, and 4 sets for the output.
        (space_of(graph=TINY_GRAPH), 3 + 3 * 2 * 4),
    ],
)
def test_a_finite_space_gives_each_point_once_and_then_none(space, size):
    seen, rng = set(), np.random.default_rng(0)
    while gene := space.sample_unseen(lambda parameters: identity(parameters) not in seen, rng):
        seen.add(identity(space.decode(gene)))
    assert len(seen) == size


def test_a_graph_that_a_person_wrote_is_renamed_and_loses_its_defunct_nuclei():
    def nucleus(name, *inputs, **size):
        return {"name": name, **size, "learningRate": 0.001, "inputs": list(inputs)}

    written = [
        nucleus("idle", "input", size=32),
        nucleus("a", "frame2", size=64),
        nucleus("top", "a", "input"),
    ]
    assert space_of("graph").exact("graph", {"nuclei": written}) == {
        "frames": 3,
        "nuclei": [nucleus("hidden1", "frame2", size=64), nucleus("output", "input", "hidden1")],
    }
