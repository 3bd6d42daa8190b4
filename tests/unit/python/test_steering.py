"""A study obeys the commands, a handle on its folder, and its own steering calls."""

import threading

import pytest

from evosearch import Study, UserError, load, optimize
from tests.harness.cluster import wait_until
from tests.unit.algorithms.searches import hill, real, spec
from tests.unit.cli.commands import evosearch


def test_a_study_obeys_the_commands(tmp_path):
    study = Study(spec("Random"), tmp_path)
    dud = study.ask()
    assert evosearch("stop", "--dir", tmp_path, dud.name).code == 0
    assert dud.report(0.1)
    study.tell(dud)
    assert evosearch("try", "--dir", tmp_path, "x=0.25", "y=0.5").code == 0
    hunch = study.ask()
    study.tell(hunch, error="no luck")
    assert evosearch("retry", "--dir", tmp_path, "--failed").code == 0
    assert hunch.parameters == study.ask().parameters == {"x": 0.25, "y": 0.5}
    assert [entry["reason"] for entry in study.individuals] == ["StoppedByUser", "TrainerFailed", None]
    assert not list((tmp_path / "requests").iterdir())


def test_a_stop_is_recorded_while_the_caller_makes_no_call(tmp_path):
    study = Study(spec(), tmp_path)
    trial, handle = study.ask(), load(tmp_path)
    handle.stop(trial.index)
    wait_until(lambda: handle.individuals[0]["phase"] == "Stopped")
    study.tell(trial, 1)
    assert study.best is None


@pytest.mark.parametrize("through", ["a study in memory", "a study", "a handle"])
def test_a_finished_study_reopens_for_the_steering_calls(tmp_path, through):
    study = Study(spec(individuals=2, initial=[{"x": 0}]), None if "memory" in through else tmp_path)
    study.optimize(lambda parameters: 1 / parameters["x"])
    steered, best = load(tmp_path) if through == "a handle" else study, study.best
    with pytest.raises(UserError, match="x: "):
        steered.try_point({"x": 7})
    steered.try_point({"x": 1})
    steered.retry_failed()
    steered.retry(1)
    study.optimize(hill)
    tried, mended, again = study.individuals[2:]
    assert tried["parameters"] == best["parameters"] | {"x": 1} and again["retryOf"] == best["name"]
    assert mended["score"] == hill(study.individuals[0]["parameters"])


def test_waiting_for_a_request_that_nothing_will_take_is_refused(tmp_path):
    optimize(spec(individuals=1), hill, tmp_path)
    load(tmp_path).retry(0)
    with pytest.raises(UserError, match="nothing runs it"):
        load(tmp_path).wait()


def test_a_loop_waits_while_suspended_and_takes_a_new_budget(tmp_path):
    study, handle = Study(spec("Random", individuals=2), tmp_path), load(tmp_path)
    handle.edit(suspend=True)
    loop = threading.Thread(target=study.optimize, args=[hill], daemon=True)
    loop.start()
    wait_until(lambda: handle.state.reason == "Suspended")
    assert handle.individuals == []
    handle.edit(suspend=False, budget={"maxIndividuals": 3})
    assert len(handle.wait(timeout=60).individuals) == 3
    loop.join()
    handle.edit(budget={"maxIndividuals": 4})
    study.optimize(hill)
    assert len(study.individuals) == 4


def test_a_folder_resumes_with_a_wider_range_and_a_new_parameter(tmp_path):
    before = optimize(spec("Random", individuals=3), hill, tmp_path)
    edited = [real("x", 0, 9), real("y"), real("z", was=0)]
    after = optimize(spec("Random", edited, individuals=9), hill, tmp_path)
    assert [(e["parameters"], e["score"]) for e in after[:3]] == [
        (e["parameters"] | {"z": 0}, e["score"]) for e in before
    ]
    assert max(entry["parameters"]["x"] for entry in after) > 1
    assert load(tmp_path).individuals == after
