"""Weights that pass from folder to folder, under `evosearch run` and from Python."""

import subprocess

import pytest

import evosearch as library
from tests.builders import document
from tests.harness.programs import ROOT
from tests.unit.algorithms.searches import real
from tests.unit.cli.commands import evosearch, exported, run, shell, spec_file

PBT = {"algorithm": {"name": "PBT", "populationSize": 3}, "parameters": [real("x", 1, 9, step=1)]}
FIELDS = PBT | {"budget": {"maxGenerations": 4}, "retention": {"keepBest": 1}, "seed": 1}
# Its "weights" are the sum of every x that has trained them.
ADDING = shell(
    'sum=0; [ -z "$2" ] || sum=`cat "$2/weights"` || exit; sum=$((sum + ${1%.*}));'
    ' echo $sum > "$EVOSEARCH_OUTPUT/weights"; echo score=$sum',
    "$(x)",
    "$(EVOSEARCH_PARENT)",
)


def adding(parameters, trial):
    total = parameters["x"] + (float((trial.parent / "weights").read_text()) if trial.parent else 0)
    (trial.output / "weights").write_text(str(total))
    return {"score": total, "steps": trial.last_step}


def assert_is_the_sum_of_its_schedule(best, folder):
    assert len(best["schedule"]) == 4 and best["schedule"][-2]["individual"] == best["inheritsFrom"]
    assert best["score"] == sum(stage["parameters"]["x"] for stage in best["schedule"])
    assert float((folder / best["outputPath"] / "weights").read_text()) == best["score"]
    assert len(list((folder / "individuals").iterdir())) == 6  # of 12


def test_the_winner_has_its_ancestors_training_and_its_command_repeats_it(tmp_path):
    outcome = run(tmp_path, **FIELDS, trainer=ADDING, parallelism=2)
    assert outcome.code == 0 and "Schedule:" in outcome.out and "warning" not in outcome.err
    best = evosearch("best", "--dir", tmp_path / "run", "-o", "json").json
    assert_is_the_sum_of_its_schedule(best, tmp_path / "run")
    assert [entry["schedule"] for entry in exported(tmp_path) if entry["schedule"]] == [best["schedule"]]
    again = subprocess.run(best["command"], shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert again.stdout.splitlines() == [f"score={stage['score']:g}" for stage in best["schedule"]]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_function_is_given_its_folders(tmp_path, workers):
    study = library.Study(document(**FIELDS, trainer=None), tmp_path)
    study.optimize(adding, workers)
    assert_is_the_sum_of_its_schedule(study.best, tmp_path)
    assert study.best == library.load(tmp_path).best and study.best["metrics"]["steps"] == 4


def test_python_refuses_what_could_not_inherit(tmp_path):
    with pytest.raises(ValueError, match="PBT needs a `dir`"):
        library.Study(document(**FIELDS, trainer=None))
    with pytest.raises(TypeError, match="needs a second argument"):
        library.optimize(document(**FIELDS, trainer=None), lambda parameters: 1, tmp_path)


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        (PBT, "nothing passes on $(EVOSEARCH_PARENT)"),
        ({"finals": {"args": ["--long=$(xx)"]}}, "finals.args: $(xx) matches no parameter"),
        (
            {"finals": {"args": ["--long"]}, "trainer": shell("true") | {"command": ["sh", "-c", "t $(x)"]}},
            "finals.args: go to the shell",
        ),
    ],
)
def test_validate_warns_of_what_would_not_reach_the_trainer(tmp_path, fields, warning):
    assert warning in evosearch("validate", spec_file(tmp_path, **fields)).err


def test_validate_shows_what_a_founder_and_a_final_are_told(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "--epochs=5 --save=" in evosearch("validate", "manifests/examples/12-pbt.yaml").out
    assert "--epochs=5 --epochs=30" in evosearch("validate", "manifests/examples/11-finals.yaml").out


def test_the_example_trains_on_from_its_parent_s_epoch(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    smaller = ["--set", "algorithm.populationSize=2", "--set", "budget={maxIndividuals: 3}"]
    assert evosearch("run", "manifests/examples/12-pbt.yaml", "--dir", tmp_path / "run", *smaller).code == 0
    *founders, child = exported(tmp_path)
    assert [point["step"] for point in child["curve"]] == [6, 7, 8, 9, 10]
    assert child["score"] < min(founder["score"] for founder in founders)
