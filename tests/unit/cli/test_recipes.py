"""Each recipe with its real framework, where that is installed. test_examples.py validates the specs."""

import csv
import importlib.util
import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.harness.programs import ROOT
from tests.unit.cli.commands import evosearch


def from_csv(folder, pattern, first_epoch):
    [file] = folder.glob(pattern)
    rows = csv.DictReader(file.read_text().splitlines())
    return {int(row["epoch"]) + first_epoch: float(row["val_loss"]) for row in rows if row.get("val_loss")}


def from_lightning(folder):
    return from_csv(folder, "**/metrics.csv", first_epoch=0)


def from_keras(folder):
    return from_csv(folder, "history.csv", first_epoch=1)


def from_transformers(folder):
    """It writes its history only when training is over."""
    file = folder / "trainer_state.json"
    history = json.loads(file.read_text())["log_history"] if file.exists() else []
    return {entry["epoch"]: entry["eval_loss"] for entry in history if "eval_loss" in entry}


def from_hydra(folder):
    lines = re.findall(r"Epoch (\d)/9 val_loss=(\S+)", (folder / "with_hydra.log").read_text())
    return {int(epoch): float(loss) for epoch, loss in lines}


@pytest.mark.parametrize(
    ("recipe", "module", "own_record", "last_step", "tolerance"),
    [
        ("lightning", "lightning", from_lightning, 8, 0),
        ("lightning-tqdm", "lightning", from_lightning, 8, 0.005),
        ("keras", "keras", from_keras, 9, 0.005),
        ("transformers", "transformers", from_transformers, 9, 0.005),
        ("hydra", "hydra", from_hydra, 9, 0),
    ],
)
def test_a_recipe(recipe, module, own_record, last_step, tolerance, tmp_path, monkeypatch):
    if not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed")
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # Training starts with a good learning rate, so that the poor ones after it trail.
    width = {"width": 16} if recipe == "hydra" else {}
    initial = json.dumps([{"lr": lr} | width for lr in (0.003, 0.00002, 0.00005, 0.006)])
    settings = ["--set", f"initial={initial}", "--set", "budget.maxIndividuals=4"]
    outcome = evosearch("run", f"manifests/examples/frameworks/{recipe}.yaml", "--dir", tmp_path, *settings)
    assert outcome.code == 0, outcome.out + outcome.err

    individuals = evosearch("export", "--dir", tmp_path).json
    assert [i["phase"] for i in individuals[:3]] == ["Succeeded", "Stopped", "Stopped"]
    for individual in individuals:
        curve = {point["step"]: point["score"] for point in individual["curve"]}
        recorded = own_record(tmp_path / individual["outputPath"])
        assert (max(curve) == last_step) == (individual["phase"] == "Succeeded")
        if individual["phase"] == "Stopped":
            # The trainer may have been ended between printing a score and recording it, or after a later one.
            curve, recorded = ({s: a[s] for s in curve.keys() & recorded.keys()} for a in (curve, recorded))
        assert curve == pytest.approx(recorded, rel=tolerance, abs=tolerance / 5)
