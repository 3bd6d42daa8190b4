import json
import math
import subprocess
import sys

import numpy as np
import pytest

import evosearch
from evosearch.api.reasons import Reason
from tests.unit.algorithms.searches import PLANE, best, hill, optimized, spec


def test_the_result_is_an_export_that_a_later_search_can_start_from(tmp_path):
    entries = evosearch.optimize(spec(individuals=5), hill)
    assert [entry["score"] for entry in entries] == [hill(entry["parameters"]) for entry in entries]
    assert entries[0].keys() >= {"name", "generation", "phase", "metrics", "reason", "duplicateOf"}
    (tmp_path / "earlier.json").write_text(json.dumps(entries))
    later = evosearch.optimize(spec(individuals=2, warmStart={"file": str(tmp_path / "earlier.json")}), hill)
    assert [entry["generation"] for entry in later] == [0] * 5 + [1] * 2


@pytest.mark.parametrize(
    ("outcome", "metrics"),
    [
        (1, {"score": 1}),
        (np.float32(0.5), {"score": 0.5}),
        (np.array(0.5), {"score": 0.5}),
        ({"score": 0.5, "size": np.int64(3), "note": "text", "lost": math.nan}, {"score": 0.5, "size": 3}),
    ],
)
def test_a_function_returns_a_number_or_metrics(outcome, metrics):
    (entry,) = optimized(lambda _: outcome, individuals=1)
    assert json.loads(json.dumps(entry))["metrics"] == metrics


@pytest.mark.parametrize(
    ("function", "reason", "message"),
    [
        (lambda _: 1 / 0, Reason.TRAINER_FAILED, "ZeroDivisionError: division by zero"),
        (lambda _: (1 / step for step in (1, 0)), Reason.TRAINER_FAILED, "ZeroDivisionError"),
        (lambda _: math.nan, Reason.SCORE_NOT_FINITE, "NaN"),
        (lambda _: (score for score in (0.5, math.nan)), Reason.SCORE_NOT_FINITE, "NaN"),
    ],
)
def test_a_fault_fails_that_individual_until_too_many_have(function, reason, message):
    entries = optimized(function, budget={"maxIndividuals": 9, "maxFailures": 2})
    assert [(entry["phase"], entry["reason"]) for entry in entries] == [("Failed", reason)] * 3
    assert message in entries[0]["message"]


def test_an_interrupt_is_not_taken_for_a_failure():
    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        optimized(interrupted)


def test_a_function_may_change_its_argument():
    assert optimized(lambda parameters: parameters.pop("x"), individuals=1)[0]["parameters"].keys() == {
        "x",
        "y",
    }


def test_the_target_ends_the_search_and_stops_those_in_waiting():
    entries = optimized(lambda _: 1, objective={"metric": "score", "target": 1}, parallelism=3)
    assert [entry["phase"] for entry in entries] == ["Succeeded", "Stopped", "Stopped"]


def test_repeats_are_averaged_and_spend_one_individual():
    calls = iter(range(99))
    entries = optimized(lambda _: next(calls), individuals=2, repeats=3)
    assert [(entry["score"], entry["attempts"]) for entry in entries] == [(1, 3), (4, 3)]


def test_a_stopped_generator_is_closed_at_the_step_that_it_names():
    ends = []

    def train(parameters):
        try:
            for step in range(100, 1000, 100):
                yield {"score": parameters["x"], "step": step}
        finally:
            ends.append(step)

    initial = [{"x": 0.9}, {"x": 0.1}]
    optimized(train, "Random", PLANE, 2, initial=initial, earlyStopping={"minSteps": 300})
    assert ends == [900, 300]


@pytest.mark.parametrize(("aggregate", "score"), [("Last", 2), ("Best", 3)])
def test_a_generator_is_scored_as_the_objective_says(aggregate, score):
    objective = {"metric": "score", "aggregate": aggregate}
    assert (
        best(optimized(lambda _: (n for n in (1, 3, 2)), individuals=1, objective=objective))["score"]
        == score
    )


def test_without_a_seed_each_search_differs():
    assert best(optimized(hill, seed=None))["score"] != best(optimized(hill, seed=None))["score"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"trainer": {"command": ["train"]}}, "spec.trainer: does not apply"),
        ({"suspend": True}, "spec.suspend: does not apply"),
        ({"warmStart": {"search": "earlier"}}, "spec.warmStart.search: needs a cluster"),
        ({"paralelism": 2}, "spec.paralelism: is not a field"),
    ],
)
def test_a_bad_spec_is_refused_before_any_call(fields, message):
    with pytest.raises(ValueError, match=message):
        optimized(pytest.fail, **fields)


def test_swapped_arguments_are_refused():
    with pytest.raises(TypeError, match="needs a function"):
        evosearch.optimize(hill, spec())


def test_a_ga_loads_no_heavy_library():
    program = f"import sys, evosearch; evosearch.optimize({spec()}, len); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"scipy", "sklearn", "cma", "torch", "kubernetes"} & set(loaded.stdout.split())
