"""The same records give the same readings through `report()`, its status, a log, a file and Python."""

import contextlib
import io
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from evosearch.api.individual import Report
from evosearch.contract.log_reader import LogReader
from evosearch.contract.readings import Readings, add_returned
from evosearch_trainer import reporting
from tests.builders import spec
from tests.unit.contract.metrics_files.following import Following


def reported(records, metric):
    """What `report()` prints, and what it writes to the status."""
    with (
        mock.patch.dict(os.environ, {"EVOSEARCH_METRIC": metric, "EVOSEARCH_STATUS_PATH": "/status"}),
        mock.patch.object(reporting, "_reporter", reporting._Reporter()) as reporter,
        mock.patch.object(reporter, "sender", "busy"),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        for record in records:
            reporting.report(**record)
        patch = json.loads(reporter.take_unsent())["status"]["report"]
    # In a merge patch, null removes a field.
    patch["metrics"] = {name: value for name, value in patch["metrics"].items() if value is not None}
    return output.getvalue(), Report.model_validate(patch)


def by_every_route(records, metric="acc", **objective):
    objective = {"aggregate": "Best", "direction": "Maximize"} | objective
    searched = spec(objective={"metric": metric} | objective)
    tagged, report = reported(records, metric)
    lines = "".join(json.dumps(record) + "\n" for record in records)
    routes = {"status": Readings(searched), "python": Readings(searched)}
    routes["status"].add_report(report)
    for record in records:
        add_returned(routes["python"], record)
    for route, text in (("report()", tagged), ("log", lines)):
        reader = LogReader(searched)
        reader.feed(text.encode())
        routes[route] = reader.close()
    with tempfile.TemporaryDirectory() as folder:
        following = Following(Path(folder), "m.jsonl", metric, **objective).write("m.jsonl", lines).end()
    routes["file"] = Readings(searched) if following.fault else following.readings
    for readings in routes.values():
        readings.close()
    return routes


COUNTERS = {
    "nothing": (lambda n: {}, [1, 2, 3]),
    "step": (lambda n: {"step": 50 * n}, [50, 100, 150]),
    "epoch": (lambda n: {"epoch": n - 1}, [0, 1, 2]),
    "both": (lambda n: {"epoch": n, "step": 50 * n}, [50, 100, 150]),
    "two scores in an epoch": (lambda n: {"epoch": (n + 1) // 2, "step": 50 * n}, [50, 100, 150]),
    "a step that starts again": (lambda n: {"epoch": n, "step": 50}, [1, 2, 3]),
    "and two in an epoch": (lambda n: {"epoch": (n + 1) // 2, "step": 50 * (2 - n % 2)}, [50, 100, 150]),
    "global_step": (lambda n: {"global_step": 50 * n}, [50, 100, 150]),
    "global_step and epoch": (lambda n: {"global_step": 50 * n, "epoch": n}, [1, 2, 3]),
    "iteration": (lambda n: {"tokens": 999 * n, "iteration": 7 * n}, [7, 14, 21]),
}
LAYOUTS = {
    "together": lambda at, acc, size: [at | acc | size],
    "size first": lambda at, acc, size: [size, at | acc],
    "size last": lambda at, acc, size: [at | acc, size],
    "each with its step": lambda at, acc, size: [at | acc, at | size],
    "the step first": lambda at, acc, size: [at | size, acc],
}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.integers(0, 99), min_size=3, max_size=3, unique=True),
    st.sampled_from(list(COUNTERS)),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([None, None, None, "", "tokens", "epoch"]),
)
def test_the_curve_and_the_best_evaluation_agree(scores, counters, layout, step):
    assume(
        step != "epoch" or "two" not in counters
    )  # nothing says which of an epoch's scores a size goes with
    at, steps = COUNTERS[counters]
    records = [
        record
        for n, score in enumerate(scores, 1)
        for record in LAYOUTS[layout](at(n), {"acc": score}, {"size": 1000 + score})
    ]
    routes = by_every_route(records, step=step)
    assert step is not None or list(routes["python"].curve.steps) == steps
    for route, readings in routes.items():
        metrics = readings.metrics()
        assert readings.curve == routes["python"].curve, route
        assert (metrics["acc"], metrics["size"]) == (max(scores), 1000 + max(scores)), route


@pytest.mark.parametrize(("metric", "score"), [("val/loss", 0.9), ("f1", 0.5), ("loss", None)])
@pytest.mark.parametrize("is_one_record", [True, False])
def test_nested_dicts_are_named_by_their_path(metric, score, is_one_record):
    val, train = {"val": {"loss": 0.9, "f1": 0.5}}, {"train": {"loss": 0.1}}
    for route, readings in by_every_route([val | train] if is_one_record else [val, train], metric).items():
        assert readings.metrics().get(metric) == score, route


@pytest.mark.parametrize(
    "counters",
    [
        [{"epoch": n} for n in (0, 0, 1, 2)],
        [{"step": n} for n in (0, 0, 1, 2)],
        [{"epoch": max(n - 1, 0), "step": 50 * n} for n in range(4)],
        [{"epoch": max(n - 1, 0), "global_step": 50 * n} for n in range(4)],
        [{"global_step": 50 * n} for n in range(4)],
    ],
)
def test_a_sanity_check_is_not_the_best(counters):
    records = [at | {"acc": score} for at, score in zip(counters, (0.94, 0.6, 0.7, 0.8), strict=True)]
    for route, readings in by_every_route(records).items():
        assert (readings.metrics()["acc"], list(readings.curve.scores)) == (0.8, [0.6, 0.7, 0.8]), route


@pytest.mark.parametrize(("window", "curve"), [(None, [10, 15, 40, 50]), (2, [10, 15, 55, 85])])
def test_the_mean_is_the_score_and_the_curve_is_the_mean_so_far(window, curve):
    records = [{"acc": score, "episode": n} for n, score in enumerate([10, 20, 90, 80])]
    for route, readings in by_every_route(records, aggregate="Mean", window=window).items():
        readings.add_termination_message('{"acc": 80}')
        assert (readings.metrics()["acc"], list(readings.curve.scores)) == (curve[-1], curve), route


def test_every_score_of_one_step_counts_towards_the_mean():
    records = [{"acc": score, "epoch": 0} for score in (1, 1, 0, 1, 0, 0, 1, 1)]
    for route, readings in by_every_route(records, aggregate="Mean").items():
        assert readings.metrics()["acc"] == 5 / 8, route


@pytest.mark.parametrize("after", [0, 1, 4])
def test_all_count_the_steps_since_the_last_finite_score(after):
    scores = [0.5, float("nan"), 0.6] + [float("nan")] * after
    for readings in by_every_route([{"acc": s, "epoch": n} for n, s in enumerate(scores, 1)]).values():
        assert (readings.state.steps_not_finite, readings.state.latest_step) == (after, 3 + after)


@pytest.mark.parametrize("losses", [0, 20])
def test_the_status_of_a_long_training_stays_small_and_keeps_its_best_and_its_steps(losses):
    scores = [n * 37 % 3001 for n in range(3000 // (losses + 1))]
    records = [r for s in scores for r in [*[{"loss": 1}] * losses, {"acc": s}, {"size": s + 1}]]
    _, report = reported(records, "acc")
    readings = Readings(spec(objective={"metric": "acc", "aggregate": "Best"}))
    readings.add_report(report)
    assert (readings.metrics()["acc"], readings.metrics()["size"]) == (max(scores), max(scores) + 1)
    assert len(readings.curve) > 30 and readings.curve.steps[-1] == len(scores)
    assert all(scores[int(step) - 1] == score for step, score in readings.curve.points())


def test_the_status_that_a_released_copy_of_report_writes_is_read():
    report = Report(
        metrics={"acc": 0.5, "size": 3},
        curve=[{"step": 10, "score": 0.9}, {"step": 20, "score": 0.5}],
        extremes=[{"step": 10, "metrics": {"acc": 0.9, "size": 2}}],
    )
    readings = Readings(spec(objective={"metric": "acc", "aggregate": "Best"}))
    readings.add_report(report)
    assert (readings.metrics(), list(readings.curve.steps)) == ({"acc": 0.9, "size": 2}, [10, 20])
