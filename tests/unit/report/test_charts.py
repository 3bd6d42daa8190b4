"""What the charts say, apart from how they look."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.report.analysis.axes import Numbers
from evosearch.report.figure import told_apart, usual_range
from evosearch.report.generations import ancestry
from evosearch.report.page import page
from evosearch.report.table import table
from evosearch.report.timeline import busy_share, stints_of
from tests.unit.cli.commands import choice, numbers
from tests.unit.report.searches import snapshot

RANDOM = {"algorithm": {"name": "Random"}, "parameters": numbers(1, 1000) + numbers(1, 1000, "y")}


def test_the_timeline_shows_a_generation_waiting_for_its_slowest():
    algorithm = {"name": "GA", "populationSize": 2}
    search = snapshot(individuals=2, seconds=[30, 10].__getitem__, algorithm=algorithm, parallelism=2)
    stints = stints_of(search)
    assert [(stint.lane, stint.start, stint.end) for stint in stints] == [(0, 0, 30), (1, 0, 10)]
    assert busy_share(search) == pytest.approx(2 / 3)


def test_the_ancestry_has_the_winners_parents():
    search = snapshot()
    ancestors = " ".join(ancestry(search, search.ranked[0]).figure["data"][1]["hovertext"])
    parents = [search.original_of(search.by_name[name]) for name in search.ranked[0].spec.parents]
    assert parents and all(f"<b>{parent.name}</b>" in ancestors for parent in parents)


def test_the_score_axis_leaves_out_an_outlier_and_keeps_the_start():
    scores = iter([-1000, *[0.5] * 10, *(0.9 + step / 1e9 for step in range(49))])
    low, high = usual_range(snapshot(lambda p: {"score": next(scores)}, **RANDOM).ranked)
    assert (low, high) == pytest.approx((0.5, 0.9))


def test_the_table_tells_a_chosen_null_from_an_inactive_parameter():
    space = [*choice(None, 1), numbers(5, 6, "y")[0] | {"when": {"x": [1]}}]
    listed = table(snapshot(lambda p: {"score": 1}, 3, **RANDOM | {"parameters": space}))
    x, y = map(listed["columns"].index, ("x", "y"))
    assert {(row[x], row[y]) for row in listed["rows"]} == {("null", None), (1, 5), (1, 6)}


def test_close_values_get_distinct_labels():
    assert sorted(Numbers.of([0.90001, 0.90002, 0.90003]).ticks.values()) == [
        "0.90001",
        "0.90002",
        "0.90003",
    ]


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        ([f"microsoft/deberta-v3-{size}" for size in ("base", "large", "small")], ["base", "large", "small"]),
        ([f"{size}-on-the-second-cleaned-corpus" for size in ("base", "large")], ["base", "large"]),
        ([f"experiments/2030/{run}/checkpoints/last.ckpt" for run in ("red", "blue")], ["red", "blue"]),
        (["1", "1", "2"], ["1 #1", "1 #2", "2"]),
    ],
)
def test_long_labels_keep_what_tells_them_apart(names, parts):
    labels = told_apart(names, 18)
    assert all(part in label and len(label) <= 18 for part, label in zip(parts, labels, strict=True))


@given(st.lists(st.text("ab/", max_size=40), unique=True, max_size=8))
@settings(derandomize=True, max_examples=50, deadline=None)
def test_no_two_labels_read_alike(names):
    assert len(set(told_apart([f"a-shared-beginning/{name}/a-shared-end" for name in names], 16))) == len(
        names
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("train", "fields"),
    [
        (lambda p: {"score": 1}, {}),
        (lambda p: {"score": (p["x"] - 500) * 3e305, "size": 0}, {}),
        (
            lambda p: {"score": 10.0 ** -(p["x"] // 4)},
            {"objective": {"metric": "score", "direction": "Minimize"}},
        ),
        (lambda p: "crashed", {}),
        (lambda p: {"score": 1, "size": 9}, {"constraints": [{"metric": "size", "max": 1}]}),
        (lambda p: {"size": p["x"]}, {"objective": {"metric": "size"}}),
        (lambda p: {"score": 1}, {"parameters": choice("only")}),
        (lambda p: {"score": len(str(p))}, {"parameters": choice(True, 1, "1", "", 0.5), "trainer": None}),
        (lambda p: {"score": 1}, {"seconds": lambda index: 0}),
    ],
    ids=["equal", "huge", "tiny", "failed", "outside", "size", "constant", "mixed", "instant"],
)
def test_an_awkward_search_gives_data_that_a_browser_can_parse(train, fields):
    search = snapshot(train, 12, **RANDOM | fields)
    data = re.search('<script id="data" type="application/json">(.*?)</script>', page(search))[1]
    assert len(json.loads(data, parse_constant=pytest.fail)["table"]["rows"]) == len(search.individuals)
