"""A study in a folder, beside other processes and the commands."""

import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from evosearch import Study, UserError, load, optimize, submit
from evosearch.local.folder import RunFolder
from evosearch.report.timeline import busy_share
from evosearch.sources import open_source
from tests.harness.cluster import wait_until
from tests.unit.algorithms.searches import hill, real, spec
from tests.unit.cli.commands import evosearch, run


def points(entries):
    return [(entry["parameters"], entry["score"]) for entry in entries]


def in_another_process(program, folder, **fields):
    start = f"import os, evosearch; study = evosearch.Study({spec(**fields)}, {str(folder)!r})\n"
    return subprocess.run([sys.executable, "-c", start + program], capture_output=True, text=True)


def test_a_killed_study_goes_on_as_if_it_had_not_been(tmp_path):
    program = """
for trial in study:
    if trial.index == 8:
        os.kill(os.getpid(), 9)
    study.tell(trial, trial.parameters["x"])
"""
    assert in_another_process(program, tmp_path).returncode == -signal.SIGKILL
    with pytest.raises(UserError, match="nothing runs it"):
        load(tmp_path).wait()
    calls = []
    resumed = optimize(spec(), lambda parameters: calls.append(1) or parameters["x"], tmp_path)
    assert points(resumed) == points(optimize(spec(), lambda parameters: parameters["x"]))
    assert len(calls) == sum(not entry["duplicateOf"] for entry in resumed[8:])


def test_the_commands_read_a_folder_without_a_trainer(tmp_path):
    def train(parameters):
        yield 1 / parameters["x"]
        yield parameters["x"]

    folder = tmp_path / "my tune"
    entries = optimize(spec(individuals=3, initial=[{"x": 0}, {"x": 1}]), train, folder)
    assert evosearch("export", "--dir", folder).json == entries
    status = evosearch("status", "--dir", folder, "-o", "json").json
    assert (status["phase"], status["counts"]["failed"]) == ("Succeeded", 1)
    assert evosearch("best", "--dir", folder, "-o", "json").json["score"] == 1
    for command in ("status", "best", "report -o -", "export --format csv"):
        outcome = evosearch(*command.split(), "--dir", folder)
        assert outcome.code == 0 and entries[1]["name"] in outcome.out and "None" not in outcome.out[:2000]
    assert 'yield 1 / parameters["x"]' in evosearch("logs", "--dir", folder, 0).out


def test_the_status_keeps_up_while_the_caller_trains(tmp_path):
    with Study(spec(), tmp_path) as study:
        study.tell(study.ask(), 1)
        study.ask().report(0.5)
        handle = load(tmp_path)
        wait_until(lambda: evosearch("status", "--dir", tmp_path, "-o", "json").json["counts"]["succeeded"])
        assert handle.state.phase == "Running" and handle.best["score"] == 1
        with pytest.raises(TimeoutError, match="has not ended"):
            handle.wait(timeout=0)
        assert "is using this folder" in in_another_process("", tmp_path).stderr
    assert handle.state.phase == "Suspended"
    assert handle.individuals[1]["curve"] == [{"step": 1, "score": 0.5}]


def test_a_study_at_rest_locks_nobody_out_and_sees_what_others_did(tmp_path):
    study = Study(spec(individuals=3), tmp_path)
    for trial in study:
        study.tell(trial, 1)
        break
    assert in_another_process("study.tell(study.ask(), 2)", tmp_path, individuals=3).stderr == ""
    study.optimize(lambda _: 3)
    assert [entry["score"] for entry in study.individuals] == [1, 2, 3]


def test_a_pool_that_was_forked_does_not_keep_the_folder(tmp_path):
    study = Study(spec(individuals=2), tmp_path)
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        while trial := study.ask():
            study.tell(trial, pool.submit(hill, trial.parameters).result())
    assert study.finished


def test_a_cell_that_is_run_again_takes_the_folder_over(tmp_path):
    old = Study(spec(), tmp_path)
    trial = old.ask()
    assert Study(spec(), tmp_path).ask().parameters == trial.parameters
    with pytest.raises(UserError, match="newer Study"):
        old.tell(trial, 1)


def test_a_raised_budget_reopens_a_search_and_a_new_objective_is_refused(tmp_path):
    parameters = [real("x", np.float64(0), np.int64(1)), real("y")]
    first = optimize(spec("Random", parameters, 2), hill, tmp_path)
    assert optimize(spec("Random", parameters, 2), pytest.fail, tmp_path) == first
    with pytest.raises(ValueError, match=r"spec\.objective: differs"):
        Study(spec("Random", parameters, objective={"metric": "loss"}), tmp_path)
    assert load(tmp_path).wait().state.phase == "Succeeded"
    assert optimize(spec("Random", parameters, 3), hill, tmp_path)[:2] == first


def test_a_study_stays_in_its_folder_when_the_caller_moves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study, handle = Study(spec(individuals=2), "tune"), load("tune")
    monkeypatch.chdir("/")
    study.optimize(hill)
    assert handle.individuals == study.individuals and handle.best == study.best
    assert list(handle.to_dataframe()["score"]) == [entry["score"] for entry in study.individuals]


def test_a_folder_of_the_run_command_is_loaded_and_not_taken_over(tmp_path):
    assert run(tmp_path, individuals=2).code == 0
    with pytest.raises(UserError, match="has a trainer"):
        Study(spec(), tmp_path / "run")
    assert load(tmp_path / "run").individuals == evosearch("export", "--dir", tmp_path / "run").json


def test_loading_what_is_no_run_folder_says_so(tmp_path):
    with pytest.raises(UserError, match="is not a run folder"):
        load(f"{tmp_path}/nothing")


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("tune", {}, "spec.trainer: is required"),
        ("My/Tune", {"trainer": {"image": "a"}}, "metadata.name: must"),
    ],
)
def test_a_bad_search_is_refused_before_any_cluster_is_asked(monkeypatch, tmp_path, name, fields, message):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    with pytest.raises(ValueError, match=message):
        submit(spec(**fields), name)


def test_the_report_counts_the_slots_that_a_study_really_used(tmp_path):
    study = Study(spec(individuals=3), tmp_path)
    for trial in [study.ask() for _ in range(3)]:
        study.tell(trial, trial.index)
    snapshot = open_source(folder=tmp_path).snapshot()
    assert 0 < busy_share(snapshot) <= 1


def test_a_study_without_an_open_trial_renews_its_folder_and_claims_no_gpu(tmp_path):
    with Study(spec(), tmp_path) as study:
        study.tell(study.ask(), 1)
        folder = RunFolder(tmp_path)
        told = wait_until(lambda: (stored := folder.search()).status.counts.succeeded and stored.saved_at)
        wait_until(lambda: folder.search().saved_at > told)
    assert open_source(folder=tmp_path).overview().gpus == 0
