"""The values for TensorBoard's table of hyper-parameters, which look like the points of a curve."""

import pytest
from tensorboardX import SummaryWriter
from tensorboardX.summary import hparams

from tests.unit.contract.metrics_files.following import Following

CURVE = [(0, 0.5), (1, 0.25), (2, 0.375)]


def train(writer, tag="val_loss"):
    for step, score in CURVE:
        writer.add_scalar(tag, score, step)


def log_hyperparams(writer, metrics):
    """The calls of Lightning's TensorBoardLogger, in their order."""
    for tag, value in metrics.items():
        writer.add_scalar(tag, value)
    for summary in hparams({"lr": 0.1}, metrics):
        writer.file_writer.add_summary(summary)


def read(folder, write, metric="val_loss"):
    following = Following(folder, "**/*tfevents*", metric, direction="Minimize")
    with SummaryWriter(str(folder / "logs")) as writer:
        write(writer)
    return following.end()


@pytest.mark.parametrize("final", [0.25, 0.375, 9])
@pytest.mark.parametrize("comes_first", [False, True])
def test_add_hparams_is_no_second_curve(tmp_path, final, comes_first):
    def write(writer):
        calls = [train, lambda writer: writer.add_hparams({"lr": 0.1}, {"val_loss": final, "size": 3})]
        for call in reversed(calls) if comes_first else calls:
            call(writer)

    following = read(tmp_path, write)
    assert (following.curve, following.fault) == (CURVE, None)
    assert following.readings.metrics().items() >= {"val_loss": 0.375, "size": 3}.items()


def test_add_hparams_gives_the_score_where_there_is_no_curve(tmp_path):
    following = read(tmp_path, lambda writer: writer.add_hparams({"lr": 0.1}, {"val_loss": 0.25}))
    assert (following.readings.metrics()["val_loss"], following.fault) == (0.25, None)


@pytest.mark.parametrize(("tag", "placeholder"), [("hp_metric", -1), ("val_loss", 0)])
def test_a_placeholder_of_lightning_is_no_score(tmp_path, tag, placeholder):
    def training(logged):
        return lambda writer: (log_hyperparams(writer, {tag: placeholder}), train(writer, logged))

    assert read(tmp_path / "logged", training(tag), tag).curve == CURVE
    assert read(tmp_path / "never", training("loss"), tag).curve == []


def test_lightning_s_minus_one_is_no_score_even_if_nothing_follows(tmp_path):
    assert read(tmp_path, lambda writer: log_hyperparams(writer, {"hp_metric": -1}), "hp_metric").curve == []


def test_what_lightning_is_given_after_the_training_is_a_score(tmp_path):
    following = read(tmp_path, lambda w: (train(w, "loss"), log_hyperparams(w, {"val_loss": 0.25})))
    assert following.readings.metrics()["val_loss"] == 0.25


def test_a_curve_may_follow_the_table_s_record_in_its_file(tmp_path):
    def write(writer):
        writer.file_writer.add_summary(hparams({"lr": 0.1}, {"val_loss": 0})[0])
        train(writer)

    assert read(tmp_path, write).curve == CURVE
