"""Test scores: how their files are found and read, and what the report makes of them."""

import json

import pytest

from evosearch.errors import UserError
from evosearch.report.held_out import held_out_cards
from evosearch.sources import open_source
from evosearch.sources.score_file import read_score_file
from tests.unit.cli.commands import evosearch
from tests.unit.dashboard.served import stored
from tests.unit.report.searches import under_way

SEARCH = under_way(individuals=3)
RESULTS = {
    "name": "tést",
    "examples": 40,
    "scores": {"map": 0.81, "macroF1": 0.7},
    "baselines": {"MFCC": {"map": 0.35}},
    "confusion": {"yes": {"yes": 27, "unsure": 3}, "no": {"no": 5, "yes": 5}},
    "byClass": {"map": {"seven": 0.9, "two": 0.72}},
    "later": "passed over",
}


def write(folder, results=RESULTS, encoding="utf-8", **fields):
    folder.mkdir(parents=True, exist_ok=True)
    content = json.dumps({"version": 1, "sets": [results]} | fields, ensure_ascii=False)
    (folder / "test-scores.json").write_text(content, encoding)
    return folder


def test_the_winner_stands_beside_the_others_and_the_baseline(tmp_path):
    stored(tmp_path, SEARCH)
    winner = SEARCH.ranked[0].name
    write(tmp_path / "individuals" / winner)
    write(tmp_path / "individuals/expert", {"name": "tést", "examples": 30, "scores": {"map": 0.8}})
    write(tmp_path / "individuals/torn", sets=[])
    faults, sheet, confusion, classes = held_out_cards(SEARCH, open_source(folder=tmp_path).test_scores())
    assert "torn/test-scores.json: sets: " in faults.note
    assert [sheet.columns, *sheet.rows] == [
        ["model", "MAP", "macro F1"],
        [f"{winner}, the winner", "0.81", "0.7"],
        ["expert, on 30 examples", "0.8", ""],
        ["baseline: MFCC", "0.35", ""],
    ]
    [squares] = confusion.figure["data"]
    assert confusion.figure["layout"]["yaxis"]["ticktext"] == ["yes ", "no ", "unsure "]
    cells = zip(squares["y"], squares["base"], squares["text"], strict=True)
    assert {(row, left + 0.5): count for row, left, count in cells} == {
        (0, 0): "27",
        (0, 2): "3",
        (1, 1): "5",
        (1, 0): "5",
    }
    bars, baseline = classes.figure["data"]
    assert (classes.title, bars["y"], baseline["y"]) == (
        "AP of each keyword on tést",
        [0.72, 0.9],
        [0.35, 0.35],
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_named_file_is_not_called_the_winners(tmp_path, encoding):
    stored(tmp_path / "run", SEARCH)
    folder = write(tmp_path / "download", encoding=encoding, individual="another")
    page = evosearch("report", "--dir", tmp_path / "run", "--test-scores", folder, "-o", "-").out
    assert "Scores on tést" in page and ">another</td>" in page and ", the winner</td>" not in page


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 2}, "version: Input should be 1"),
        ({"results": {"name": "t", "scores": {"map": float("nan")}}}, "sets.0.scores.map: .* finite"),
        ({"results": RESULTS | {"confusion": {"a": {"a": -1}}}}, "confusion.a.a"),
        ({"encoding": "latin-1"}, "save it as UTF-8"),
        ({"padding": " " * 2**24}, "larger than 16 MiB"),
    ],
    ids=["version", "nan", "count", "encoding", "size"],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, fields, message):
    with pytest.raises(UserError, match=f"test-scores.json: .*{message}"):
        read_score_file(write(tmp_path, **fields))
