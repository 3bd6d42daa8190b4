"""What the chart of learning curves says."""

import json
from dataclasses import replace

import pytest

from evosearch.report.curves import curves_chart
from evosearch.report.generations import course
from evosearch.report.table import table
from evosearch.sources import open_source
from evosearch.sources.snapshot import as_the_runner_reads
from tests.unit.dashboard.served import stored
from tests.unit.report.searches import learning, under_way

LOSS = {"objective": {"metric": "score", "direction": "Minimize"}}


def ends(chart):
    marks = (trace for trace in chart.figure["data"] if trace["mode"] == "markers")
    return {trace["name"]: sorted(zip(trace["x"], trace["y"], strict=True)) for trace in marks}


def test_each_kind_is_marked_where_its_training_ended():
    search = under_way()
    marks = ends(curves_chart(search))
    assert list(marks) == ["succeeded", "stopped", "running", "winner"]
    stopped = [i for i in search.individuals if i.status.phase == "Stopped"]
    expected = [
        (i.status.stop.step, learning(i.spec.parameters)[int(i.status.stop.step) - 1]) for i in stopped
    ]
    assert marks["stopped"] == sorted(expected)
    assert marks["winner"] == [(30, search.ranked[0].status.score)]
    assert marks["running"] == [(2, learning(search.individuals[-1].spec.parameters)[1])]


def test_nobody_runs_in_an_abandoned_folder(tmp_path):
    marks = ends(curves_chart(open_source(folder=stored(tmp_path, under_way()).path).snapshot()))
    assert "running" not in marks and len(marks["interrupted"]) == 1


def test_single_scores_make_no_chart():
    assert curves_chart(under_way(lambda p: [p["x"]], 5)) is None


@pytest.mark.parametrize(("last", "axis_type"), [(0.5, None), (1e-5, "log")])
def test_a_diverged_training_does_not_squash_the_rest(last, axis_type):
    trainings = iter([[2, 1e9, 1e30], *[[2, 1, last]] * 5])
    chart = curves_chart(under_way(lambda p: next(trainings), 6, **LOSS))
    axis = chart.figure["layout"]["yaxis"]
    low, high = (10**end if axis_type else end for end in axis["range"])
    assert low < last and 2 < high < 10 and axis.get("type") == axis_type and "Double-click" in chart.note


def test_one_that_was_stopped_far_behind_does_not_squash_the_score_chart():
    trainings = iter([*([2, 1, 0.9, 0.9 - n / 100] for n in range(10)), [2, 9, 60, 400], [2, 2]])
    search = under_way(lambda p: next(trainings), 12, **LOSS)
    assert search.individuals[10].status.metrics["score"] == 60
    assert course(search, "score", "score").figure["layout"]["yaxis"]["range"][1] < 1


@pytest.mark.parametrize("scores", [[1, 1], [0, 0], [-1.7e308, 1.7e308], [1.79e308, 1e308], [5e-324, 1]])
def test_awkward_scores_give_numbers_that_json_holds(scores):
    trainings = iter([[-1.79e308, 0], *[scores] * 4])
    chart = curves_chart(under_way(lambda p: next(trainings), 5))
    assert json.loads(json.dumps(chart.figure), parse_constant=pytest.fail) == chart.figure


def test_one_stored_without_a_curve_shows_the_score_that_stopped_it():
    search = under_way()
    bare = [i.with_status(curve=None, stop=None) for i in search.individuals]
    read = replace(search, individuals=as_the_runner_reads(search.spec, bare))
    assert curves_chart(read) is None and table(read) == table(search)
