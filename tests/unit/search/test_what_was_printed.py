"""From a trainer's output to its individual: the message of a failure, the curve, and the stop."""

import numpy as np
import pytest

from evosearch.contract.log_reader import LogReader
from evosearch.contract.readings import Readings, add_returned
from evosearch.search.attempt_state import Ended, Training
from tests import builders
from tests.builders import START, at, first_individual


def ended(search, readings, index=None):
    index = first_individual(search).index if index is None else index
    search.observe(index, 1, Ended(START, at(1), readings), at(1))
    return search.history[index].status


def printed(search, log):
    reader = LogReader(search.spec)
    reader.feed(log.encode())
    return reader


@pytest.mark.parametrize(
    ("log", "pattern", "cause"),
    [
        ("f1: tensor([0.99, 0.20, 0.10])", None, "is a list, as in `f1: tensor([0.99, 0.20, 0.10])`"),
        ("{'f1': array([0.6, 0.8, 0.91])}", None, "is a list"),
        ("{'f1': [0.41, 0.72]}", None, "is a list"),
        ('{\n  "f1": [\n    0.41,\n    0.72\n  ]\n}', None, "is a list"),
        ('{"val": {"f1": 0.9}, "train": {"f1": 0.1}}', None, "ambiguous: it may mean val/f1 or train/f1"),
        ("f1: 45/50", None, "`f1: 45/50`"),
        ("got 1,6000, right", r"got (\S+)", "caught `1,6000,`"),
    ],
)
def test_a_log_without_a_score_is_asked_about_with_the_cause(log, pattern, cause):
    search = builders.search(objective={"metric": "f1", "pattern": pattern})
    status = ended(search, printed(search, log).close())
    assert status.reason == "ScoreUnclear" and cause in status.message


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        (None, "returned None"),
        ("great", "returned 'great'"),
        ([0.4, 0.7], "returned [0.4, 0.7], which is a list"),
        ({"score": np.array([0.4, 0.7])}, "is a list, as in `array([0.4, 0.7])`"),
        ({"score": None, "size": 3}, "Its score was None"),
        ({"a": {"score": 1}, "b": {"score": 2}}, "ambiguous"),
    ],
)
def test_so_is_a_function_that_returns_none(outcome, cause):
    search = builders.search()
    add_returned(readings := Readings(search.spec), outcome)
    status = ended(search, readings)
    assert status.reason == "ScoreUnclear" and cause in status.message


def test_training_values_leave_the_curve_when_validation_values_come():
    search = builders.search(objective={"metric": "score", "aggregate": "Best"})
    index = first_individual(search).index
    reader = printed(search, "".join(f"epoch {epoch} train score=0.9\n" for epoch in (1, 2, 3)))
    search.observe(index, 1, Training(START, reader.readings), START)
    reader.feed(b"epoch 3 val score=0.5\n")
    status = ended(search, reader.close(), index)
    assert (status.score, list(status.curve.points())) == (0.5, [(3, 0.5)])


@pytest.mark.parametrize(
    ("log", "at_once", "later"),
    [
        ("Epoch 1/3 score=0\n", "Stopped", "Stopped"),
        ("Epoch 1 score=0\n", "Running", "Stopped"),
        ("Epoch 1/1 score=0\n", "Running", "Running"),
        ("Epoch 1/3 score=0\nEpoch 2/3 score=0\nEpoch 3/3 score=0\n", "Running", "Running"),
    ],
)
def test_a_trainer_that_gives_its_length_is_stopped_at_once_or_never(log, at_once, later):
    search = builders.search(earlyStopping={"minSteps": 1, "reductionFactor": 3}, parallelism=2)
    leader, trailer = search.plan(START, 0, set()).start
    search.observe(leader.index, 1, Training(START, printed(search, "Epoch 1 score=1\n").readings), START)
    training = Training(START, printed(search, log).readings)
    for now, phase in ((at(1), at_once), (at(1000), later)):
        search.observe(trailer.index, 1, training, now)
        assert search.history[trailer.index].status.phase == phase


def test_a_stop_that_waits_is_called_off_when_the_trainer_says_that_it_is_done():
    search = builders.search(earlyStopping={"minSteps": 1}, parallelism=2)
    leader, trailer = search.plan(START, 0, set()).start
    search.observe(leader.index, 1, Training(START, printed(search, "Epoch 1 score=1\n").readings), START)
    reader = printed(search, "Epoch 1 score=0\n")
    search.observe(trailer.index, 1, Training(START, reader.readings), START)
    assert search.history[trailer.index].status.progress.stop_time
    reader.feed(b"`Trainer.fit` stopped: `max_epochs=2` reached.\n")
    search.observe(trailer.index, 1, Training(START, reader.readings), at(1000))
    status = search.history[trailer.index].status
    assert (status.phase, status.progress.stop_time) == ("Running", None)
