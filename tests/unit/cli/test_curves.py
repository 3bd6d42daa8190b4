"""Curves, early stops and warnings, as the commands show them."""

import csv
import io
import json

from tests.harness.cluster import wait_until
from tests.unit.cli.commands import evosearch, numbers, run, shell, spec_file, start

# Any but the best would train for ever.
LEARNING = """echo epoch=1 score=-$1.5; echo epoch=2 score=-$1.25
    [ $1 = 1 ] || exec sleep 600; echo epoch=3 score=-1"""
GOING_BACK = "echo epoch=2 score=1; echo epoch=1 score=$1"


def test_a_stopped_individual_shows_its_parameters_and_last_score(tmp_path):
    outcome = run(
        tmp_path,
        individuals=2,
        parallelism=1,
        parameters=numbers(1, 2),
        initial=[{"x": 1}, {"x": 2}],
        earlyStopping={"minSteps": 2, "reductionFactor": 2},
        trainer=shell(LEARNING, "$(x)"),
    )
    assert "\nt-0001  score -2.25 at step 2  x=2  EarlyStopped: " in outcome.err

    text = evosearch("export", "--dir", tmp_path / "run", "--format", "csv").out
    rows = list(csv.DictReader(io.StringIO(text)))
    curves = [(json.loads(row["curve.steps"]), json.loads(row["curve.scores"])) for row in rows]
    assert curves == [([1, 2, 3], [-1.5, -1.25, -1]), ([1, 2], [-2.5, -2.25])]
    assert (rows[1]["score"], rows[1]["metrics.score"]) == ("", "-2.25")
    assert list(rows[0])[-4:] == ["warnings", "schedule", "curve.steps", "curve.scores"]


def test_a_warning_is_told_once_and_counted(tmp_path):
    outcome = run(tmp_path, individuals=3, parallelism=1, trainer=shell(GOING_BACK, "$(x)"))
    (line,) = [line for line in outcome.err.splitlines() if "went back" in line]
    (warning,) = evosearch("status", "--dir", tmp_path / "run", "-o", "json").json["warnings"]
    assert line == f"warning: t-0000: {warning['message']}"
    assert (warning["count"], warning["last"]) == (3, "t-0002")
    text = evosearch("status", "--dir", tmp_path / "run").out
    assert f"3 individuals, last t-0002: {warning['message']}" in text


def test_a_warning_does_not_wait_for_its_trainer_to_end(tmp_path):
    script = f"{GOING_BACK}; until [ -e go ]; do sleep 0.02; done"
    file, log = spec_file(tmp_path, individuals=1, trainer=shell(script, "$(x)")), tmp_path / "console"
    with log.open("w") as console, start("run", file, cwd=tmp_path, stderr=console) as runner:
        try:
            wait_until(lambda: "went back" in log.read_text())
        finally:
            (tmp_path / "go").touch()
            runner.communicate()
    assert log.read_text().count("went back") == 1
