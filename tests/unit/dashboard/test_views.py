"""What the server answers, without a browser."""

import json
import os
import re
from dataclasses import replace

import pytest

from evosearch.api.status import SearchStatus
from evosearch.dashboard.rows import Rows
from evosearch.dashboard.views.searches import climb_of, comparison_charts
from evosearch.report.page import page as report
from evosearch.sources import open_source
from tests.unit.cli.commands import choice, evosearch, exported, numbers, run, shell
from tests.unit.dashboard.served import stored
from tests.unit.report.searches import snapshot, under_way


def text(answer):
    return " ".join(re.sub("<[^>]*>", " ", answer["html"]).split())


def test_the_tabs_hold_every_figure_of_the_report_and_send_each_once(served, tmp_path):
    folder = stored(tmp_path / "tune", snapshot(individuals=30))
    html = report(open_source(folder=folder.path).snapshot())
    expected = json.loads(re.search('type="application/json">(.*?)</script>', html)[1])["figures"]
    figures = {}
    for tab in ("", "/analysis", "/individuals"):
        figures |= served.view(f"/searches/tune{tab}")["figures"]
    assert len(expected) > 8
    assert {key: each["data"] for key, each in figures.items()} == {
        key: e["data"] for key, e in expected.items()
    }
    again = served.view("/searches/tune", **{"Known-Figures": figures["score"]["digest"]})["figures"]
    assert list(again["score"]) == ["digest"] and "data" in again["timeline"]


def test_the_list_finds_nested_folders_and_names_what_is_wrong_with_one(served, tmp_path):
    search = under_way(individuals=3)
    for name in ("a/b/deep", "100% {odd}?#", os.fsdecode(b"latin-\xe9"), "damaged", ".hidden"):
        stored(tmp_path / name, search)
    (tmp_path / "damaged/search.json").write_text("{")
    answer = served.view("/")
    links = re.findall('href="(/searches/[^"]*)"', answer["html"])
    assert len(links) == 4 and "search.json: is damaged" in text(answer)
    troubles = [trouble for link in links for trouble in served.view(link)["troubles"]]
    assert troubles == [f"{tmp_path}/damaged/search.json: is damaged, or was not written by evosearch"]


def test_a_search_that_has_not_begun_says_why(served, tmp_path):
    folder = stored(
        tmp_path / "new", replace(under_way(individuals=1), individuals=[], status=SearchStatus())
    )
    with folder.locked():
        assert "Waiting Starting" in text(served.view("/?compare=new"))
        for tab in ("", "/analysis", "/individuals"):
            assert "Starting. Nothing has started" in text(served.view(f"/searches/new{tab}"))
    served.view("/searches/new", lambda answer: "No evosearch run is using this folder" in text(answer))
    assert served.view("/searches/new/individuals/7")["troubles"] == ["tune: has no individual 7"]


def test_each_action_reaches_the_next_run(served, tmp_path):
    trainer = shell(f"test -e {tmp_path}/mended -o $1 != 2 && echo score=$1", "$(x)")
    space = numbers(1, 9) + choice("no", 0, name="dataset")
    run(tmp_path, individuals=2, parameters=space, trainer=trainer, initial=[{"x": 1}, {"x": 2}])
    assert "TrainerFailed. " in text(served.view("/searches/run/individuals/1"))
    (tmp_path / "mended").touch()
    for action, fields, refusal in [
        ("try", {"x": "10"}, "nearest inside is 9"),
        ("try", {"x": "010"}, "nearest inside is 9"),
        ("try", {"dataset": '"007"'}, "007"),
        ("try", {}, "at least one parameter"),
        ("try", {"x": " "}, "x: needs a value"),
        ("try", {"x": "[1"}, "x: line"),
        ("stop", {"individual": "0"}, "t-0000"),
        ("retry", {}, "Name an individual"),
        ("budget", {"maxIndividuals": "1,000"}, "spec.budget.maxIndividuals: must be a valid integer"),
        ("budget", {"maxIndividuals": ""}, "needs one of"),
        ("budget", {"maxDuration": "2 hours"}, "such as 90s"),
        ("budget", {"maxDuration": "5"}, "such as 90s"),
    ]:
        status, told = served.act("run", action, **fields)
        assert status == 422 and refusal in told
    assert served.act("run", "try", x=7)[0] == 400

    assert served.act("run", "try", x=" 007 ", dataset='"no"') == (
        200,
        "This will be trained next: x=7 dataset=no."
        " Nothing runs this folder now, so this waits for `evosearch run --dir`.",
    )
    assert served.act("run", "retry-failed")[0] == served.act("run", "retry", individual="0")[0] == 200
    assert served.act("run", "budget", maxIndividuals="4")[0] == served.act("run", "suspend")[0] == 200
    served.view("/searches/run", lambda answer: "Resume" in text(answer) and "retry t-0000" in text(answer))
    assert served.act("run", "resume")[0] == 200
    assert evosearch("run", "--dir", tmp_path / "run").code == 0
    scores = [entry["score"] for entry in exported(tmp_path)]
    assert scores[:5] == [1, None, 7, 2, 1]
    assert sum(not entry["duplicateOf"] for entry in exported(tmp_path)) == 6


def test_a_log_is_its_end_as_a_terminal_would_show_it(served, tmp_path):
    folder = stored(tmp_path / "tune", under_way(individuals=2))
    folder.log("i0").write_bytes(b"early\n" + b"line\n" * 100_000 + b"10%\r\x1b[32m99%\x1b[0m\r\n\xff end")
    shown = text(served.view("/searches/tune/individuals/i0"))
    assert shown.endswith("line 99% \N{REPLACEMENT CHARACTER} end") and "early" not in shown
    assert "prints what came before" in shown and shown.count("line") == 998


def test_a_comparison_follows_the_best_so_far_in_the_order_of_finishing():
    scores = iter([5, 7, 9, 4])
    fields = {"algorithm": {"name": "Random"}, "parameters": numbers(1, 1000), "parallelism": 1}
    loss = {"metric": "loss", "direction": "Minimize"}
    gaining = snapshot(lambda p: {"score": next(scores)}, 4, lambda index: 1800, **fields)
    losing = snapshot(lambda p: {"loss": 1}, 2, objective=loss, **fields)
    climbs = {"a": climb_of(gaining), "b": climb_of(losing), "c": climb_of(gaining)}
    first, second = comparison_charts(climbs, "hours", list(climbs))
    assert [trace["name"] for trace in first.figure["data"]] == [
        "a",
        "c",
    ] and second.title == "Best loss so far"
    assert (first.figure["data"][0]["x"], first.figure["data"][0]["y"]) == ([0.5, 1, 1.5, 2], [5, 7, 9, 9])


@pytest.mark.parametrize(
    ("sort", "words", "page", "expected"),
    [
        ("name", "", "", ["i2", "i9", "i10"]),
        ("lr", "", "7", ["i9", "i10", "i2"]),
        ("-lr", "", "-1", ["i10", "i9", "i2"]),
        ("lr~2", "", "²", ["i2", "i10", "i9"]),
        ("gone", " AUTO", "0", ["i10"]),
    ],
)
def test_rows_follow_any_address(sort, words, page, expected):
    rows = Rows(["name", "lr", "lr"], [["i10", "auto", 2], ["i2", None, 1], ["i9", 0.5, 3]])
    assert [row[0] for row in rows.page(sort, words, page).rows] == expected
