"""status, logs, best and export on a run folder."""

import csv
import io
import json
import subprocess

import pytest

from tests.harness.cluster import wait_until
from tests.unit.cli.commands import choice, evosearch, numbers, results, run, shell, spec_file, start

TRAINER = """[ $1 != 2 ] || { echo broken; exit 1; }
    cd "$EVOSEARCH_OUTPUT"; mkdir -p deep; echo $1 >deep/model; echo score=$1.$EVOSEARCH_SEED"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    parent = tmp_path_factory.mktemp("results")
    initial = [{"x": x} for x in (1, 2, 4, 3)]
    run(parent, parameters=numbers(1, 4), initial=initial, trainer=shell(TRAINER, "$(x)"))
    return parent / "run"


def test_status(folder):
    summary = evosearch("status", "--dir", folder, "-o", "json", "--top", 2).json
    assert (summary["phase"], summary["progress"], summary["best"]["name"]) == ("Succeeded", 1, "t-0002")
    assert [entry["parameters"]["x"] for entry in summary["top"]] == [4, 3]
    text = evosearch("status", "--dir", folder, "--watch").out
    for part in (
        "Succeeded (BudgetSpent)",
        "3 succeeded, 1 failed",
        "1 with TrainerFailed, last t-0001",
        "x=4",
    ):
        assert part in text
    assert "\x1b" not in text


def test_a_running_search_is_watched_and_followed_to_its_end(tmp_path):
    script = (
        "echo score=$1; [ $EVOSEARCH_INDIVIDUAL = t-0000 ] || until [ -e go ]; do sleep 0.02; done; echo done"
    )
    file, source = (
        spec_file(tmp_path, individuals=2, trainer=shell(script, "$(x)")),
        ("--dir", tmp_path / "run"),
    )
    with start("run", file, *source, cwd=tmp_path) as runner:
        try:
            wait_until(lambda: '"individual": "t-0001"' in evosearch("status", *source, "-o", "json").out)
            watch, follow = (
                start("status", *source, "-w", "-o", "json"),
                start("logs", *source, 1, "--follow"),
            )
            first, line = json.loads(watch.stdout.readline()), follow.stdout.readline()
        finally:
            (tmp_path / "go").touch()
            runner.communicate()
    assert (first["phase"], first["progress"]) == ("Running", 0.5)
    assert first["secondsLeft"] == pytest.approx(first["elapsedSeconds"])
    assert line == f"score={first['training'][0]['score']:.0f}\n" and follow.communicate()[0] == "done\n"
    assert json.loads(watch.communicate()[0].splitlines()[-1])["phase"] == "Succeeded"


def test_logs_by_name_by_index_and_of_the_best(folder):
    assert (
        evosearch("logs", "--dir", folder, "t-0001").out
        == evosearch("logs", "--dir", folder, 1).out
        == "broken\n"
    )
    assert evosearch("logs", "--dir", folder).out.startswith("score=4.")
    assert "has no individual t-001; did you mean t-0001?" in evosearch("logs", "--dir", folder, "t-001").err


def test_the_command_of_the_best_repeats_its_score(folder, tmp_path):
    best = evosearch("best", "--dir", folder, "-o", "json").json
    printed = subprocess.check_output(best["command"], shell=True, cwd=tmp_path, text=True)
    assert float(printed.removeprefix("score=")) == best["score"]
    assert best["command"] in evosearch("best", "--dir", folder).out


def test_download_copies_everything_and_overwrites_nothing(folder, tmp_path):
    assert "Copied 1 file" in evosearch("best", "--dir", folder, "--download", tmp_path).err
    assert (tmp_path / "deep/model").read_text() == "4\n"
    (tmp_path / "deep/model").write_text("mine")
    assert "already has deep" in evosearch("best", "--dir", folder, "--download", tmp_path).err
    assert (tmp_path / "deep/model").read_text() == "mine" and len(list(tmp_path.iterdir())) == 1


def test_download_keeps_a_link_that_leads_nowhere(folder, tmp_path):
    (tmp_path / "deep").symlink_to("unmounted")
    assert "already has deep" in evosearch("best", "--dir", folder, "--download", tmp_path).err
    assert (tmp_path / "deep").is_symlink()


def test_a_search_without_a_score_has_no_best(tmp_path):
    assert run(tmp_path, individuals=1, trainer=shell("echo why; false")).code == 1
    assert "no individual has a score" in evosearch("best", "--dir", tmp_path / "run").err
    assert evosearch("logs", "--dir", tmp_path / "run").out == "why\n"


def test_users_text_stays_text_in_a_spreadsheet_and_a_terminal(tmp_path):
    values = ["=1+1", " +1", "-a", "@x", 'a,b;"c"\nd', "[red]\x1b[2J"]
    trainer = shell("echo score=-1")
    results(
        tmp_path,
        individuals=9,
        parameters=choice(*values),
        initial=[{"x": v} for v in values],
        trainer=trainer,
    )
    rows = list(
        csv.DictReader(io.StringIO(evosearch("export", "--dir", tmp_path / "run", "--format", "csv").out))
    )
    assert [row["parameters.x"] for row in rows] == [f"'{value}" for value in values[:4]] + values[4:]
    assert {row["score"] for row in rows} == {"-1.0"}
    assert (
        "[red]\N{REPLACEMENT CHARACTER}[2J" in evosearch("status", "--dir", tmp_path / "run", "--top", 9).out
    )


@pytest.mark.parametrize("command", ["status", "best", "export", "report"])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "name either"),
        (["tune", "--dir", "runs"], "name either"),
        (["runs/tune"], "use --dir runs/tune"),
        (["--dir", "absent"], "is not a run folder"),
    ],
)
def test_a_wrong_source_is_named(command, source, message):
    outcome = evosearch(command, *source)
    assert outcome.code == 2 and message in outcome.err
