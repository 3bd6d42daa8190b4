"""What the commands and Python show of finals."""

import csv
import io

import pytest

import evosearch as library
from tests.builders import document
from tests.unit.cli.commands import choice, evosearch, exported, run, shell

# A short training prefers the larger x, and a long one the smaller. The seed adds 0 or 1.
TRAINER = shell(
    'score=$1; [ "$2" = --long ] && score=$((100 - $1 + EVOSEARCH_SEED % 2));'
    ' echo $score > "$EVOSEARCH_OUTPUT/model"; echo score=$score',
    "$(x)",
)
FIELDS = {
    "parameters": choice(10, 20, 30),
    "initial": [{"x": 10}, {"x": 20}, {"x": 30}],
    "individuals": 3,
    "trainer": TRAINER,
    "retention": {"keepBest": 1},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The finals are added to a search that has finished."""
    path = tmp_path_factory.mktemp("finals")
    assert run(path, **FIELDS).code == 0
    outcome = run(path, **FIELDS, finals={"best": 2, "repeats": 2, "args": ["--long"]})
    assert outcome.code == 0 and "and 4 finals" in outcome.out and "final of t-0001" in outcome.err
    return path


def test_best_gives_the_mean_and_the_files_of_the_best_seed(folder):
    outcome = evosearch("best", "--dir", folder / "run", "--download", folder / "winner")
    assert "Best: t-0001, with a mean score 80.5 in the finals" in outcome.out
    assert "t-0001  80.5 ± 0.71  (" in outcome.out and "20 --long" in outcome.out
    assert (folder / "winner/model").read_text() == "81\n" and "warning" not in outcome.err


def test_the_status_and_python_agree_on_the_winner(folder):
    status = evosearch("status", "--dir", folder / "run", "-o", "json").json
    best = library.load(folder / "run").best
    assert status["best"] == best and (best["finalOf"], best["score"]) == ("t-0001", 80.5)
    assert sorted(each["score"] for each in best["finals"]["runs"]) == [80, 81]
    assert [each["score"] for each in status["finals"]] == [80.5, 70.5]
    assert [each["score"] for each in status["top"]] == [20, 30, 10]
    shown = evosearch("status", "--dir", folder / "run").out
    assert "t-0001, score 80.5 in the finals" in shown and "100% in" in shown


def test_the_export_gives_each_seed_and_the_spread(folder):
    entries = exported(folder)
    assert [entry["finalOf"] for entry in entries[3:]] == ["t-0002", "t-0002", "t-0001", "t-0001"]
    assert [each["seed"] for each in entries[1]["finals"]["runs"]] == [entry["seed"] for entry in entries[5:]]
    rows = list(csv.DictReader(io.StringIO(evosearch("export", "--dir", folder / "run", "-o", "csv").out)))
    assert [row["finals.score"] for row in rows[:3]] == ["", "80.5", "70.5"]
    assert float(rows[1]["finals.spread"]) == pytest.approx(0.5**0.5)


def test_a_study_tells_which_trials_are_finals():
    fields = {"parameters": choice(10, 20, 30), "finals": {"best": 2, "repeats": 2}, "trainer": None}
    study = library.Study(document(**fields))
    for trial in study:
        x = trial.parameters["x"]
        study.tell(trial, 100 - x + trial.seed % 2 if trial.is_final else x)
    assert (study.best["parameters"], study.best["score"]) == ({"x": 20}, 80.5)
    assert study.best["finals"]["spread"] == pytest.approx(0.5**0.5) and len(study.individuals) == 7
