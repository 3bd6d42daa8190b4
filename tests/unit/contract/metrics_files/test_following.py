import os

import pytest

from evosearch.api.errors import SpecError
from tests.builders import spec
from tests.unit.contract.metrics_files.following import Following, write

EARLIER = "epoch,val_loss\n1,0.9\n2,0.1\n"


def test_a_header_that_gains_a_column_repeats_no_evaluation(tmp_path):
    following = Following(tmp_path, "**/metrics.csv", step="")
    assert following.write("v0/metrics.csv", "step,val_loss\n5,0.9\n").curve == [(1, 0.9)]
    following.write("v0/metrics.csv", "step,test_acc,val_loss\n5,,0.9\n10,,0.5\n11,0.7,\n").end()
    assert following.curve == [(1, 0.9), (2, 0.5)] and following.readings.metrics()["test_acc"] == 0.7


def test_each_new_content_of_one_object_is_an_evaluation(tmp_path):
    following = Following(tmp_path, "m.json")
    for content in ({"val_loss": 0.5}, "", {"val_loss": 0.6}, '{"val_loss": 0.', {"val_loss": 0.5}):
        following.write("m.json", content)
    assert (following.end().curve, following.fault) == ([(1, 0.5), (2, 0.6), (3, 0.5)], None)


def test_checkpoints_that_repeat_their_history_give_one_curve(tmp_path):
    following, history = Following(tmp_path, "**/trainer_state.json", "eval_loss", step=""), []
    for epoch, score in enumerate([0.9, 0.4, 0.6], 1):
        place = {"epoch": epoch, "step": 5 * epoch}
        history += [place | {"loss": score / 2}, place | {"eval_loss": score}]
        following.write(f"checkpoint-{5 * epoch}/trainer_state.json", {"log_history": history})
    (tmp_path / "checkpoint-5/trainer_state.json").unlink()
    following.write("trainer_state.json", {"log_history": history}).end()
    assert (following.curve, following.fault) == ([(1, 0.9), (2, 0.4), (3, 0.6)], None)


def test_files_that_share_their_steps_are_joined(tmp_path):
    following = Following(tmp_path, "*.csv", aggregate="Best")
    write(tmp_path / "val.csv", "epoch,val_loss\n1,0.9\n2,0.1\n3,0.5\n")
    write(tmp_path / "train.csv", "epoch,loss\n1,3\n2,2\n3,1\n")
    assert following.end().readings.metrics() == {"epoch": 2, "val_loss": 0.1, "loss": 2}


@pytest.mark.parametrize(
    ("name", "content", "curve"),
    [
        ("m.csv", EARLIER + "3,0.5\n", [(3, 0.5)]),
        ("m.csv", "epoch,val_loss\n1,0.8\n2,0.7\n3,0.6\n", [(1, 0.8), (2, 0.7), (3, 0.6)]),
        ("m.csv", EARLIER, [(1, 0.9), (2, 0.1)]),
        ("next.csv", "epoch,val_loss\n2,0.5\n", [(2, 0.5)]),
    ],
    ids=["appended", "rewritten", "rewritten alike", "another file"],
)
def test_only_what_this_attempt_writes_counts(tmp_path, name, content, curve):
    write(tmp_path / "m.csv", EARLIER)
    following = Following(tmp_path, "*.csv").write(name, content).end()
    assert (following.curve, following.fault) == (curve, None)


def test_half_a_line_of_an_earlier_attempt_does_no_harm(tmp_path):
    earlier = '{"val_loss": 0.1}\n{"val_loss": 0.'
    write(tmp_path / "m.jsonl", earlier)
    following = Following(tmp_path, "m.jsonl").write("m.jsonl", earlier + '{"val_loss": 0.5}\n').end()
    assert (following.curve, following.fault) == ([(1, 0.5)], None)


def test_an_earlier_attempts_file_is_no_result(tmp_path):
    write(tmp_path / "m.csv", EARLIER)
    following = Following(tmp_path, "m.csv").end()
    assert not following.curve and "left by an earlier attempt" in following.fault


def test_a_pipe_and_a_link_out_of_the_folder_are_not_read(tmp_path):
    write(tmp_path / "shared.csv", EARLIER)
    (tmp_path / "out").mkdir()
    following = Following(tmp_path / "out", "*.csv")
    os.mkfifo(tmp_path / "out/pipe.csv")
    (tmp_path / "out/link.csv").symlink_to(tmp_path / "shared.csv")
    assert "wrote no file that matches" in following.end().fault


@pytest.mark.parametrize("written", ["a/m.csv", "./a//m.csv", "$(EVOSEARCH_OUTPUT)/a/m.csv", "**", "?/*.csv"])
def test_the_spellings_of_a_path(tmp_path, written):
    assert len(Following(tmp_path, written).write("a/m.csv", EARLIER).end().curve) == 2


@pytest.mark.parametrize(
    "written", ["/tmp/m.csv", "../m.csv", "$(EVOSEARCH_OUTPUT)/a/../../m.csv", "$(x)/m.csv", "**.csv", "m\0"]
)
def test_a_path_that_cannot_work_is_refused(written):
    with pytest.raises(SpecError, match=r"trainer\.metricsFile"):
        spec(trainer={"command": ["train"], "metricsFile": written})
