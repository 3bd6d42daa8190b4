import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.errors import SpecError
from evosearch.api.spec import edited_fields, fingerprints
from evosearch.search import checked_spec
from tests.builders import document, spec


def one(kind="Real", **fields):
    return {"parameters": [{"name": "a", "type": kind} | fields]}


def template(**job):
    return {"trainer": {"command": ["t"], "jobTemplate": {"spec": job}}}


CHOICE = {"name": "c", "type": "Choice", "values": ["p", "q"]}
NUMBER = {"name": "n", "type": "Integer", "min": 0, "max": 3}
MISTAKES = [
    (one(min=0, max=1, scale="Log"), "spec.parameters[0].min: must be above 0 on a Log scale"),
    (one(min=2, max=1), "spec.parameters[0].min: 2 is above max 1"),
    (one(min=1), "spec.parameters[0].max: is required for type Real"),
    (one(min="1e-5", max=1), "spec.parameters[0].min: must be a valid number"),
    (one(min=0, max=float("inf")), "spec.parameters[0].max: must be a finite number"),
    (one("Integer", min=0.5, max=3), "spec.parameters[0].min: must be a whole number"),
    (one("Choice", values=[1, 1.0]), "spec.parameters[0].values: lists a value twice"),
    (
        one("Choice", values=[[{"a": 1}]]),
        "spec.parameters[0].values[0]: must be a finite number, true, false, null",
    ),
    (one("Choice", values=[1], min=0), "spec.parameters[0].min: does not apply to type Choice"),
    (one("Sequence", values=[1], minLength=3, maxLength=2), "spec.parameters[0].minLength: 3 is above"),
    (one("NucleusGraph", frames=7, maxNuclei=17), "spec.parameters[0].maxNuclei: must be less than or"),
    ({"parameters": [CHOICE, CHOICE]}, "spec.parameters[1].name: 'c' names two parameters"),
    ({"parameters": [CHOICE, NUMBER | {"when": {"cc": ["p"]}}]}, "spec.parameters[1].when.cc: names no"),
    ({"parameters": [CHOICE, NUMBER | {"when": {"c": ["r"]}}]}, 'spec.parameters[1].when.c: "r" is not'),
    (
        {"parameters": [CHOICE | {"when": {"n": [1]}}, NUMBER | {"when": {"c": ["p"]}}]},
        "spec.parameters: `when` goes in a circle",
    ),
    (
        {"initial": [{"x": -1}]},
        "spec.initial[0].x: is outside the parameter's range; the nearest inside is 0",
    ),
    ({"initial": [{"X": 1}]}, "spec.initial[0].X: is not a parameter; did you mean x?"),
    ({"paralelism": 2}, "spec.paralelism: is not a field; did you mean parallelism?"),
    ({"budget": {"maxFailures": 3}}, "spec.budget: needs one of maxGenerations"),
    ({"budget": {"maxDuration": "12 hours"}}, "spec.budget.maxDuration: must be a duration such as"),
    ({"budget": {"maxDuration": "0s"}}, "spec.budget.maxDuration: must be longer than zero"),
    ({"objective": {"metric": "s", "pattern": "("}}, "spec.objective.pattern: is not an RE2 expression"),
    ({"objective": {"metric": "s", "pattern": "s"}}, "spec.objective.pattern: needs a group"),
    ({"trainer": {"args": [3]}}, "spec.trainer.args[0]: must be text, not 3; put it in quotes"),
    ({"trainer": {}}, "spec.trainer.command: a trainer needs a command"),
    (template(backoffLimit=3), "spec.trainer.jobTemplate.spec.backoffLimit: is set by the operator"),
    (template(template=[]), "spec.trainer.jobTemplate.spec.template: must be a mapping"),
    (
        {"budget": {"maxGpuHours": 1}, "trainer": {"command": ["t"], "gpus": 0}},
        "spec.budget.maxGpuHours: is never reached",
    ),
    (
        {"algorithm": {"name": "CMA-ES"}, "secondaryObjectives": [{"metric": "size"}]},
        "spec.secondaryObjectives: cannot work here",
    ),
]


@pytest.mark.parametrize(("fields", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_gets_one_message_that_names_its_field(fields, message):
    with pytest.raises(SpecError) as refusal:
        spec(**fields)
    [problem] = refusal.value.problems
    assert problem.startswith(message)


def test_every_mistake_is_told_at_once():
    with pytest.raises(SpecError) as refusal:
        spec(parallelism=0, repeats=0)
    assert {problem.partition(":")[0] for problem in refusal.value.problems} == {
        "spec.parallelism",
        "spec.repeats",
    }


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "g", "nuclei"]), inner),
    max_leaves=5,
)
RICH = document(
    parameters=[
        {"name": "x", "type": "Real", "min": 1, "max": 9, "step": 2, "scale": "Log", "when": {"c": ["p"]}},
        CHOICE,
        {"name": "s", "type": "Sequence", "values": [1, 2], "maxLength": 2},
        {"name": "g", "type": "NucleusGraph", "frames": 1, "maxNuclei": 2, "size": {"min": 1, "max": 9}},
    ],
    initial=[
        {"x": 3, "s": [1], "g": {"nuclei": [{"name": "o", "learningRate": 0.001, "inputs": ["input"]}]}}
    ],
    budget={"maxDuration": "1h"},
    **template(template={"spec": {"containers": [{"name": "trainer"}]}}),
)


def with_one_value_replaced(value, data):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    if not keys or data.draw(st.integers(0, 9)) == 9:
        return data.draw(JSON)
    key, copy = data.draw(st.sampled_from(keys)), value.copy()
    copy[key] = with_one_value_replaced(value[key], data)
    return copy


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.data())
def test_any_value_anywhere_is_accepted_or_refused_by_name(data):
    try:
        checked_spec(with_one_value_replaced(RICH, data))
    except SpecError as refusal:
        assert all(problem.startswith("spec") for problem in refusal.problems)


def test_only_the_editable_fields_may_differ_from_their_fingerprints():
    recorded = fingerprints(document(seed=1.0))
    allowed = {"budget": {"maxDuration": "1h"}, "trainer": {"command": ["train"], "timeout": "1h"}}
    assert edited_fields(recorded, document(seed=1, **allowed)) == []
    assert edited_fields(recorded, document(trainer={"command": ["t"], "gpus": 2})) == [
        "seed",
        "trainer.gpus",
    ]
