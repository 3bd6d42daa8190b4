"""The run folder is a real one, written by `evosearch run`."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.trainer.made_up import network_option, refusal, run, write_numbers

# Importing torch for each individual would take too long, so each copies a model and is told its score.
TRAINER = """
import os, shutil, sys
shutil.copytree(sys.argv[-1], os.environ["EVOSEARCH_OUTPUT"], dirs_exist_ok=True)
print(f"score={sys.argv[1]}")
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A search with finals. Only the models of the finals have learnt anything."""
    folder = tmp_path_factory.mktemp("search")
    table = write_numbers(folder / "numbers.csv")
    run("nuclei", "--data", table, network_option(1, 1e-9), "--epochs=1", "--out", folder / "short")
    run("nuclei", "--data", table, network_option(1), "--epochs=10", "--out", folder / "full")
    spec = {
        "objective": {"metric": "score", "direction": "Maximize"},
        "algorithm": {"name": "Random"},
        "parameters": [{"name": "x", "type": "Choice", "values": [1, 2]}],
        "initial": [{"x": 1}, {"x": 2}],
        "budget": {"maxIndividuals": 2},
        "finals": {"best": 2, "repeats": 2, "args": ["full"]},
        "trainer": {"command": [sys.executable, "train.py"], "args": ["$(x)", "short"], "gpus": 0},
    }
    search = {"apiVersion": "evosearch.dev/v1alpha1", "kind": "EvolutionSearch", "metadata": {"name": "tune"}}
    (folder / "train.py").write_text(TRAINER)
    (folder / "tune.yaml").write_text(json.dumps(search | {"spec": spec}))
    command = [sys.executable, "-m", "evosearch", "run", "tune.yaml", "--dir", "run"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "run"


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def status_of(folder):
    return json.loads((folder / "search.json").read_text())["status"]


def test_the_winner_of_the_finals_is_tested_and_its_scores_are_left_for_the_report(folder, capsys):
    (record,) = run("test", folder)
    best = status_of(folder)["best"]
    assert record["accuracy"] == 1
    (kept,) = folder.glob("individuals/*/test-scores.json")
    assert kept.parent == folder / best["outputPath"]
    assert json.loads(kept.read_text()) == {
        "version": 1,
        "individual": best["individual"],
        "sets": [
            {
                "name": "test",
                "examples": 12,
                "scores": {"accuracy": 1, "macroF1": 1},
                "baselines": {
                    "linear model": {"accuracy": 1, "macroF1": 1},
                    "majority class": {"accuracy": 0.5, "macroF1": pytest.approx(1 / 3)},
                },
                "confusion": {"high": {"high": 6}, "low": {"low": 6}},
            }
        ],
    }
    assert "linear model 1.000 1.000 majority class 0.500 0.333" in " ".join(capsys.readouterr().err.split())


def test_every_seed_of_the_winner_or_of_another_finalist_is_tested(folder, capsys):
    for finalist, options in zip(status_of(folder)["finals"], ([], ["--individual=0"]), strict=True):
        records = run("test", folder, "--all-seeds", *options)
        models = [
            f"{folder}/individuals/{final['individual']}/model.safetensors" for final in finalist["runs"]
        ]
        assert [record["model"] for record in records] == models
        assert "mean of 2" in capsys.readouterr().err


def test_another_individual_is_named_by_its_index_and_a_torn_line_is_passed_over(folder):
    with (folder / "individuals.jsonl").open("a") as journal:
        journal.write('{"metadata": {"na')
    assert run("test", folder, "--individual=0")[0]["accuracy"] < 1
    assert "has no individual '99'" in refusal("test", folder, "--individual=99")
    assert "is not a run folder" in refusal("test", folder / "individuals", "--individual=0")


def test_a_missing_winner_or_model_is_explained(folder):
    shutil.rmtree(folder / "individuals")
    assert "has no model.safetensors, since another trainer made it" in refusal("test", folder)
    (folder / "search.json").write_text('{"version": 1, "status": {"best": null}}')
    assert "has no winner yet" in refusal("test", folder)
    (folder / "search.json").write_text("{")
    assert "is damaged" in refusal("test", folder)


def test_a_downloaded_winner_knows_its_name_and_asks_for_data_that_is_elsewhere(
    numbers, tmp_path, monkeypatch
):
    monkeypatch.setenv("EVOSEARCH_INDIVIDUAL", "tune-7")
    command = ["nuclei", network_option(1), "--epochs=1", "--out", tmp_path]
    run(*command, "--data", numbers)
    moved = numbers.rename(tmp_path / "moved.csv")
    assert "which is not here; give --data" in refusal("test", tmp_path)
    run("test", tmp_path, "--data", moved)
    assert json.loads((tmp_path / "test-scores.json").read_text())["individual"] == "tune-7"
    (tmp_path / "model.safetensors").unlink()
    run(*command, "--data", moved)
    assert not (tmp_path / "test-scores.json").exists()
