"""`try`, `stop`, `retry` and edits, through the commands on real run folders."""

import json
import time

import pytest

from evosearch.sources import open_source
from tests.unit.cli.commands import (
    choice,
    evosearch,
    exported,
    numbers,
    results,
    run,
    shell,
    spec_file,
    start,
)

XY = numbers(0, 100) + numbers(0, 100, "z")
SUM = shell("echo score=$(($1 + $2))", "$(x)", "$(z)")


def steer(folder, command, *args):
    return evosearch(command, "--dir", folder / "run", *args)


def until(holds):
    deadline = time.monotonic() + 60
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_a_finished_folder_trains_a_tried_point_at_the_next_run(tmp_path):
    best = max(results(tmp_path, parameters=XY, trainer=SUM), key=lambda entry: entry["score"])
    outcome = steer(tmp_path, "try", "x=100")
    assert outcome.code == 0 and "evosearch run --dir" in outcome.err
    assert "1 request waits" in steer(tmp_path, "status").out
    for _ in range(2):
        assert steer(tmp_path, "run").code == 0
        [tried] = exported(tmp_path)[4:]
        assert tried["parameters"] == {"x": 100, "z": best["parameters"]["z"]}
        assert tried["score"] == 100 + best["parameters"]["z"]
    assert not list((tmp_path / "run/requests").iterdir())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["try"], "at least one parameter"),
        (["try", "x=1", "z"], "z: must be name=value"),
        (["try", "x="], "has no value"),
        (["try", "x=1", "x=2"], "given twice"),
        (["try", "xx=1"], "xx: is not a parameter; did you mean x"),
        (["try", "x=101"], "the nearest inside is 100"),
        (["try", "x=.nan"], "is not a number"),
        (["try", "x=5", "z=5"], "breaks spec.where[0] (x != z)"),
        (["stop"], "name the individual"),
        (["stop", "0"], "t-0000 has already finished"),
        (["stop", "77"], "has no individual 77"),
        (["retry", "0", "--failed"], "name either"),
        (["retry", "--failed"], "No individual has failed"),
    ],
)
def test_bad_input_is_refused_at_once_and_leaves_no_request(tmp_path, args, message):
    results(tmp_path, parameters=XY, trainer=SUM, where=["x != z"], individuals=1)
    outcome = steer(tmp_path, *args)
    assert outcome.code == 2 and message in outcome.err
    assert not list(tmp_path.glob("run/requests/*"))


def test_a_choice_is_typed_as_it_is_listed(tmp_path):
    results(
        tmp_path,
        parameters=choice("no", "1.10", None, [1, 2], 3),
        trainer=shell("echo score=1"),
        individuals=1,
    )
    for text in ("no", "1.10", "null", "[1, 2]"):
        assert steer(tmp_path, "try", f"x={text}").code == 0
    steer(tmp_path, "run")
    assert [entry["parameters"]["x"] for entry in exported(tmp_path)[1:]] == ["no", "1.10", None, [1, 2]]


def test_failures_are_retried_with_mended_arguments_and_the_search_goes_on(tmp_path):
    budget = {"maxIndividuals": 4, "maxFailures": 1}
    assert run(tmp_path, budget=budget, trainer=shell("exit 3")).code == 1
    assert steer(tmp_path, "retry", "--failed").out == "2 individuals will be trained again.\n"
    assert run(tmp_path, budget=budget).code == 0
    entries = exported(tmp_path)
    assert [entry["phase"] for entry in entries] == ["Failed"] * 2 + ["Succeeded"] * 4
    assert [entry["retryOf"] for entry in entries[2:]] == ["t-0000", "t-0001", None, None]


def test_a_running_folder_is_stopped_suspended_and_extended(tmp_path):
    trainer = shell("echo score=$1; [ $1 = 1 ] && exec sleep 600; true", "$(x)")
    file = spec_file(tmp_path, individuals=2, trainer=trainer, initial=[{"x": 1}])
    source = open_source(folder=tmp_path / "run")
    with start("run", file, "--dir", tmp_path / "run") as process:
        try:
            until(
                lambda: (
                    (tmp_path / "run/individuals.jsonl").exists()
                    and exported(tmp_path)[:1]
                    and exported(tmp_path)[0]["curve"]
                )
            )
            source.edit(suspend=True, budget={"maxIndividuals": 3})
            outcome = steer(tmp_path, "stop", "0")
            assert (outcome.out, outcome.err) == ("t-0000 will be stopped.\n", "")
            until(lambda: source.snapshot().status.counts.stopped)
            assert (source.snapshot().state.phase, len(exported(tmp_path))) == ("Suspended", 1)
            source.edit(suspend=False)
            assert process.wait(60) == 0
        finally:
            process.terminate()
    stopped, *others = exported(tmp_path)
    assert (stopped["reason"], stopped["curve"]) == ("StoppedByUser", [{"step": 1, "score": 1}])
    assert [entry["phase"] for entry in others] == ["Succeeded"] * 2


def test_the_budget_of_an_idle_folder_is_edited_and_a_bad_one_refused(tmp_path):
    results(tmp_path, individuals=1)
    source = open_source(folder=tmp_path / "run")
    with pytest.raises(ValueError, match=r"spec\.budget: needs one of"):
        source.edit(budget={"maxIndividuals": None})
    source.edit(budget={"maxIndividuals": 2})
    steer(tmp_path, "run")
    assert len(exported(tmp_path)) == 2


def test_a_damaged_request_is_set_aside_and_told_of(tmp_path):
    results(tmp_path, individuals=1)
    steer(tmp_path, "try", "x=5")
    (tmp_path / "run/requests/0.json").write_text("{")
    outcome = steer(tmp_path, "run")
    assert outcome.code == 0 and "0.refused is damaged" in outcome.err
    assert exported(tmp_path)[-1]["score"] == 5


def test_an_edited_file_goes_on_with_its_folder_and_nothing_is_invented(tmp_path):
    before = results(tmp_path, parameters=numbers(50, 100), initial=[{"x": 100}], retention={"keepBest": 1})
    edit = {"parameters": numbers(0, 9) + numbers(0, 9, "z"), "trainer": SUM, "where": ["x < z"]}
    after = results(tmp_path, individuals=8, initial=[{"x": 100}], retention={"keepBest": 1}, **edit)
    assert after[:4] == before
    assert all(e["parameters"]["x"] < e["parameters"]["z"] <= 9 for e in after[4:]) and len(after) == 8
    assert after[4]["generation"] == 5
    best = steer(tmp_path, "best")
    assert "t-0000" in best.out and "z" in best.err and "not repeat it" in best.err
    assert [folder.name for folder in (tmp_path / "run/individuals").iterdir()] == ["t-0000"]
    assert "t-0007" in steer(tmp_path, "report", "-o", "-").out
    assert steer(tmp_path, "export", "--format", "csv").code == steer(tmp_path, "status").code == 0


def test_a_report_shows_individuals_whose_parameters_have_since_changed_their_type(tmp_path):
    layers = {"name": "layers", "type": "Sequence", "values": [8, 16], "maxLength": 2}
    trainer = shell("echo score=$1", "$(z)")
    before = [*choice("u", "v"), layers, *numbers(0, 99, "z"), *choice("gone", name="old")]
    results(tmp_path, parameters=before, trainer=trainer)
    rate = {"name": "rate", "type": "Real", "min": 0.001, "max": 1, "scale": "Log", "was": 0}
    after = [layers | {"name": "x"}, *numbers(1, 9, "layers"), *numbers(0, 99, "z"), rate]
    results(tmp_path, individuals=7, parameters=after, trainer=trainer)
    page = steer(tmp_path, "report", "-o", "-").out
    assert 'id="parallel"' in page and '"gone"' in page


def test_the_earlier_value_of_an_added_parameter_is_shown_and_given_to_a_retry(tmp_path):
    results(tmp_path, individuals=1, initial=[{"x": 100}], parameters=numbers(0, 100))
    added = [*numbers(0, 100), numbers(0, 9, "z")[0] | {"was": 7}]
    results(tmp_path, individuals=1, parameters=added, trainer=SUM)
    assert steer(tmp_path, "best", "-o", "json").json["command"].endswith(" 100 7")
    steer(tmp_path, "retry", "0")
    steer(tmp_path, "run")
    assert [(e["parameters"], e["score"]) for e in exported(tmp_path)] == [
        ({"x": 100, "z": 7}, 100),
        ({"x": 100, "z": 7}, 107),
    ]
    heir = results(tmp_path / "heir", parameters=XY, trainer=SUM, warmStart={"file": str(tmp_path / "run")})
    assert [(e["phase"], e["parameters"]) for e in heir if e["index"] < 0] == [
        ("Succeeded", {"x": 100, "z": 7})
    ]


def test_validate_prints_the_share_that_the_rules_allow(tmp_path):
    file = spec_file(tmp_path, parameters=XY, trainer=SUM, where=["x < 10"])
    [finding] = json.loads(evosearch("validate", file, "-o", "json").out)
    assert finding["allowedShare"] == pytest.approx(10 / 101, rel=0.1)
    assert "of random points meet" in evosearch("validate", file).out


def test_an_edit_that_allows_no_point_ends_the_run_with_the_rule(tmp_path):
    results(tmp_path, individuals=1, parameters=numbers(0, 9))
    outcome = run(tmp_path, individuals=2, parameters=numbers(0, 9), where=["x > 9"])
    assert outcome.code == 1 and "spec.where[0] (x > 9)" in outcome.out + outcome.err
    assert run(tmp_path, individuals=2, parameters=numbers(0, 9)).code == 0
