import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.curve import STORED_POINTS
from evosearch.contract.log_reader import LogReader
from tests.builders import spec
from tests.unit.contract.logs import LOGS, epochs, lightning

each_log = pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)


def lines_of(text):
    return re.findall(rb"[^\r\n]*[\r\n]|[^\r\n]+", text.encode())


def read(text, **fields):
    reader = LogReader(spec(**{"objective": {"metric": "acc"}} | fields))
    reader.feed(text.encode())
    return reader.close()


@each_log
def test_the_curve_and_the_score(log):
    readings = read(log.text, objective=log.objective)
    assert list(readings.curve.points()) == list(zip(log.steps, log.scores, strict=True))
    assert readings.metrics()[log.metric] == (log.result or log.scores[-1])
    assert [log.warning in warning for warning in readings.warnings] == ([True] if log.warning else [])


@each_log
def test_the_best_score_is_that_of_an_evaluation(log):
    best = read(log.text, objective=log.objective | {"aggregate": "Best"}).metrics()[log.metric]
    assert best == max(*log.scores, log.result or 0)


@each_log
def test_no_point_is_wrong_for_a_moment_and_none_is_more_than_one_evaluation_late(log):
    reader, points = LogReader(spec(objective=log.objective)), list(zip(log.steps, log.scores, strict=True))
    for line in lines_of(log.text):
        reader.feed(line)
        so_far = list(reader.readings.curve.points())
        assert so_far == points[: len(so_far)]
    # Equal scores under one counter may be one evaluation on several ranks, until the log ends.
    assert len(so_far) >= len(points) - 1 or len(set(log.scores)) == 1


def assert_restarts_change_nothing(searched, lines):
    """The reader is saved and restored after every line, with the curve that an Individual would hold."""
    whole, resumed = LogReader(searched), LogReader(searched)
    for line in lines:
        whole.feed(line)
        resumed.feed(line)
        if line.endswith((b"\n", b"\r")):
            stored = resumed.readings.curve.thinned_to(STORED_POINTS, searched.objective.gain)
            resumed = LogReader(searched, resumed.save(), stored)
    curves = [r.close().curve.thinned_to(STORED_POINTS, searched.objective.gain) for r in (whole, resumed)]
    assert curves[0] == curves[1]
    assert json.loads(whole.save(), parse_constant=str) == json.loads(resumed.save(), parse_constant=str)
    assert len(whole.save()) < 8000


@each_log
def test_a_restart_after_any_line_changes_nothing(log):
    assert_restarts_change_nothing(spec(objective=log.objective), lines_of(log.text))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.sampled_from([line for log in LOGS.values() for line in lines_of(log.text)]), max_size=40),
    st.sampled_from(["Last", "Best"]),
    st.sampled_from([None, None, "", "epoch"]),
)
def test_nor_does_it_in_any_mixture_of_lines(lines, aggregate, step):
    objective = {"metric": "acc", "aggregate": aggregate, "step": step}
    assert_restarts_change_nothing(
        spec(objective=objective, constraints=[{"metric": "loss", "max": 1}]), lines
    )


def test_nor_does_it_where_the_curve_is_thinned():
    text = epochs("epoch <e> acc=<s>\nepoch <e> acc=<s>", [n * 37 % 101 / 100 for n in range(300)])
    assert_restarts_change_nothing(spec(objective={"metric": "acc"}), lines_of(text))


@pytest.mark.parametrize(
    "text",
    [
        epochs("epoch <e> acc=<s> size=<k>"),
        epochs("size=<k>\nacc=<s>"),
        epochs("acc=<s>\nsize=<k>"),
        epochs("size=<k>\nepoch <e> acc=<s>"),
        epochs("epoch <e> acc=<s>\nsize=<k>"),
        epochs("epoch <e> acc=<s>\nepoch <e> acc=<s>\nsize=<k>"),
        "size=1\n" + epochs("epoch <e> acc=<s>\nepoch <e> size=<k>"),
        "size=1\n" + epochs("Epoch <e>/3\nacc=<s>\nsize=<k>"),
        "epoch 0 acc=0.1\n" + epochs("epoch <e> size=<k>\nepoch <e> acc=<s>"),
        epochs("epoch <e> step 80 acc=<s>\nsize=<k>"),
        epochs("epoch <e> val acc=<s> size=<k>\nepoch <e> train acc=1 size=1"),
        "test size: 7\n" + epochs("epoch <e> acc=<s> size=<k>"),
        epochs("acc=<s>") + "size=400\n",
        lightning((0.35, 0.81, 0.64)).replace("0.810", "0.810, size=400").replace("0.640", "0.640, size=600"),
    ],
)
def test_the_metrics_of_the_best_are_those_of_its_evaluation(text):
    objective, constraints = {"metric": "acc", "aggregate": "Best"}, [{"metric": "size", "max": 500}]
    metrics = read(text, objective=objective, constraints=constraints).metrics()
    assert (metrics["acc"], metrics["size"]) == (0.81, 400)


def test_a_line_about_training_leaves_the_metrics_of_the_evaluation_alone():
    metrics = read(epochs("epoch <e> val acc=<s> f1=<s>\nepoch <e> train acc=1 f1=1 lr=2")).metrics()
    assert (metrics["f1"], metrics["lr"]) == (0.64, 2)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (2 * epochs("epoch <e> acc=<s>").replace("0.", "1.") + "epoch 1 acc=0\n", "went back from 3 to 1"),
        (epochs("epoch <e> acc=0.1\nepoch <e> acc=<s>"), "several scores at one step"),
    ],
)
def test_doubtful_steps_are_told(text, warning):
    [told] = read(text).warnings
    assert warning in told


@pytest.mark.parametrize(
    ("text", "is_trained"),
    [
        ("Epoch 2/3 acc=1", False),
        ("Epoch 2/3 acc=1\nEpoch 3/3", False),
        ("Epoch 3/3 acc=1", True),
        ("Epoch 0/3 acc=1\nEpoch 2/3 acc=1", True),
        ("Epoch 3 [5/5] acc=1", False),
        ("Epoch 2/9 acc=1\nEpoch 2: early stopping", True),
        ("Epoch 2/9 acc=1\nEpoch 2: early stopping\nEpoch 3/9", False),
    ],
)
def test_a_log_may_say_that_training_is_over(text, is_trained):
    assert read(text).is_trained == is_trained


@pytest.mark.parametrize("line", ["test loss, acc: 0.31, 0.92", "loss and test acc = 0.31 0.92"])
def test_the_last_of_several_names_does_not_get_the_first_of_their_values(line):
    assert "acc" not in read(line).metrics()
    assert read("done, acc: 0.31, 0.92 seconds").metrics()["acc"] == 0.31
