import re

import pytest

import evosearch
from tests.harness.programs import ROOT

BLOCKS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


def test_the_examples_that_need_no_cluster_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in BLOCKS:
        if "submit(" not in block:
            exec(block, names)
    assert len(evosearch.load("runs/tune").individuals) == len(names["individuals"]) == 12
    assert names["study"].best["parameters"] == {"x": 2}


def test_the_first_example_survives_failed_individuals(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    failing_below_zero = BLOCKS[0].replace('(parameters["x"] - 2) ** 2', 'parameters["x"] ** 0.5')
    exec(failing_below_zero.replace("spec = {", 'spec = {"seed": 1,'), names)
    assert "Failed" in [entry["phase"] for entry in names["study"].individuals]
    assert capsys.readouterr().out.startswith(str(names["study"].best["score"]))


def test_the_example_for_optuna_runs():
    [block] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/optuna.md").read_text(), re.DOTALL)
    exec(block, names := {})
    assert {trial.state.name for trial in names["study"].trials} == {"COMPLETE", "PRUNED"}


@pytest.mark.parametrize(("page", "key", "count"), [("finals.md", "runs", 5), ("pbt.md", "schedule", 5)])
def test_the_examples_of_finals_and_pbt_run(page, key, count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [block] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    exec(block, names := {})
    best = names["study"].best
    assert len((best["finals"] or best)[key]) == count
