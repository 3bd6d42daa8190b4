"""What `report()` writes to the status gives the same readings as the lines that it prints."""

import contextlib
import io
import json
import os
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.individual import Report
from evosearch.contract.log_reader import LogReader
from evosearch.contract.readings import Readings
from evosearch_trainer import reporting
from tests.builders import spec


def by_both_routes(calls, metric="acc", step=None):
    searched = spec(objective={"metric": metric, "step": step, "aggregate": "Best", "direction": "Maximize"})
    env = {"EVOSEARCH_METRIC": metric} | ({} if step is None else {"EVOSEARCH_STEP": step})
    with (
        mock.patch.dict(os.environ, env),
        mock.patch.object(reporting, "_reporter", reporting._Reporter()) as reporter,
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        for call in calls:
            reporting.report(**call)
    reported, reader = Readings(searched), LogReader(searched)
    patch = json.loads(reporter.take_unsent())["status"]["report"]
    # In a merge patch, null removes a field.
    patch["metrics"] = {name: value for name, value in patch["metrics"].items() if value is not None}
    reported.add_report(Report.model_validate(patch))
    reader.feed(output.getvalue().encode())
    return reported, reader.close()


COUNTERS = {
    "nothing": lambda n: {},
    "step": lambda n: {"step": 50 * n},
    "epoch": lambda n: {"epoch": n - 1},
    "both": lambda n: {"epoch": n, "step": 50 * n},
    "two scores in an epoch": lambda n: {"epoch": (n + 1) // 2, "step": 50 * n},
    "a step that starts again": lambda n: {"epoch": n, "step": 50},
    "and two scores in an epoch": lambda n: {"epoch": (n + 1) // 2, "step": 50 * (2 - n % 2)},
    "global_step": lambda n: {"global_step": 50 * n},
    "global_step and epoch": lambda n: {"global_step": 50 * n, "epoch": n},
    "tokens": lambda n: {"tokens": 999 * n, "iteration": n},
}
LAYOUTS = {
    "together": lambda at, acc, size: [at | acc | size],
    "size first": lambda at, acc, size: [size, at | acc],
    "size last": lambda at, acc, size: [at | acc, size],
    "each with its step": lambda at, acc, size: [at | acc, at | size],
    "the step first": lambda at, acc, size: [at | size, acc],
}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.integers(0, 99), min_size=2, max_size=6, unique=True),
    st.sampled_from(list(COUNTERS)),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([None, None, None, "", "tokens", "epoch"]),
)
def test_the_curve_and_the_best_evaluation_agree(scores, counters, layout, step):
    calls = [
        call
        for n, score in enumerate(scores, 1)
        for call in LAYOUTS[layout](COUNTERS[counters](n), {"acc": score}, {"size": 1000 + score})
    ]
    reported, logged = by_both_routes(calls, step=step)
    assert reported.curve == logged.curve and reported.curve
    for metrics in (reported.metrics(), logged.metrics()):
        assert (metrics["acc"], metrics["size"]) == (max(scores), 1000 + max(scores))


@pytest.mark.parametrize(("metric", "score"), [("val/loss", 0.9), ("f1", 0.5), ("loss", None)])
def test_nested_dicts_are_named_by_their_path(metric, score):
    for readings in by_both_routes([{"val": {"loss": 0.9, "f1": 0.5}, "train": {"loss": 0.1}}], metric):
        assert readings.metrics().get(metric) == score
        assert score or "ambiguous" in readings.why_missing()[metric]


@pytest.mark.parametrize("after", [0, 1, 4])
def test_both_count_the_steps_since_the_last_finite_score(after):
    scores = [0.5, float("nan"), 0.6] + [float("nan")] * after
    for readings in by_both_routes([{"acc": score, "epoch": n} for n, score in enumerate(scores, 1)]):
        assert (readings.state.steps_not_finite, readings.state.latest_step) == (after, 3 + after)
