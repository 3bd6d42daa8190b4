import json
import random

import pytest

from tests.unit.contract.metrics_files.following import SAMPLES, Following, write

SCORES, ACCURACIES = [0.9, 0.4, 0.6], [0.5, 0.8, 0.7]
RECORDS = [{"epoch": n + 1, "val_loss": SCORES[n], "val_acc": ACCURACIES[n]} for n in range(3)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
PLAIN = "epoch,val_loss,val_acc\n1,0.9,0.5\n2,0.4,0.8\n3,0.6,0.7\n"
LIGHTNING = """epoch,step,train_loss,val_acc,val_loss
0,20,0.45,,
0,49,,,0.9
0,49,,0.5,
1,70,0.2,,
1,99,,,0.4
1,99,,0.8,
2,120,0.3,,
2,149,,,0.6
2,149,,0.7,
"""
FILES = {
    "plain.csv": PLAIN,
    "lightning.csv": LIGHTNING,
    "training.log": PLAIN.replace("\n", "\r\n"),
    "padded.csv": PLAIN.replace(",", ",      "),
    "spreadsheet.csv": "\ufeff" + PLAIN.replace(",", ";").replace(".", ",").rstrip(),
    "tabs.tsv": PLAIN.replace(",", "\t"),
    "quoted.csv": PLAIN.replace("\n", ',"a\n7,1,1"\n').replace('"a\n7,1,1"', "note", 1),
    "keras-gaps.csv": PLAIN.replace("2,0.4", "1.5,NA,NA\n2,0.4"),
    "repeated-header.csv": PLAIN.replace("2,0.4", "epoch,val_loss,val_acc\n2,0.4"),
    "lines.jsonl": LINES,
    "lines.json": LINES,
    "records.json": json.dumps(RECORDS, indent=1),
    "history.json": json.dumps({"val_loss": SCORES, "val_acc": ACCURACIES}),
    "trainer_state.json": json.dumps({"best_metric": 0.4, "epoch": 9, "log_history": RECORDS}, indent=1),
    "train.txt": "".join(
        "epoch={epoch} val_loss={val_loss} val_acc={val_acc}\n".format(**r) for r in RECORDS
    ),
    "events.out.tfevents.1.host": (SAMPLES / "simple-values.tfevents").read_bytes(),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("seed", range(5))
def test_a_file_reads_the_same_wherever_it_is_caught_growing(tmp_path, name, seed):
    content = FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode()
    following, rng = Following(tmp_path, name, aggregate="Best"), random.Random(seed)
    # Twice over, as when a file is rewritten.
    for _ in range(2):
        for size in [*sorted(rng.sample(range(len(content)), 10 * seed)), len(content)]:
            following.write(name, content[:size])
    following.end()
    assert (following.fault, following.readings.warnings) == (None, [])
    assert [score for _, score in following.curve] == SCORES and following.readings.state.scores_seen == 3
    assert following.readings.metrics().items() >= {"val_loss": 0.4, "val_acc": 0.8}.items()


@pytest.mark.parametrize("name", ["lightning.csv", "events.out.tfevents.1.host"])
@pytest.mark.parametrize(("step", "steps"), [("step", [49, 99, 149]), ("epoch", [0, 1, 2]), ("", [1, 2, 3])])
def test_the_objective_names_the_step(tmp_path, name, step, steps):
    following = Following(tmp_path, name, step=step).write(name, FILES[name]).end()
    assert following.curve == list(zip(steps, SCORES, strict=True))


def test_a_step_that_starts_again_in_each_epoch_is_counted_on(tmp_path):
    following = Following(tmp_path, "m.csv").write("m.csv", "epoch,step,val_loss\n1,80,3\n1,160,2\n2,80,1\n")
    assert following.end().curve == [(80, 3), (160, 2), (240, 1)]


def test_a_step_that_the_file_lacks_is_pointed_out(tmp_path):
    following = Following(tmp_path, "m.csv", step="round").write("m.csv", PLAIN).end()
    assert "has no round" in following.readings.warnings[0]


def test_nested_objects_are_named_with_slashes(tmp_path):
    following = Following(tmp_path, "m.json", "val/loss")
    following.write("m.json", {"val": {"loss": 0.9}, "train": {"loss": 0.1}}).end()
    assert following.readings.metrics() == {"val/loss": 0.9, "train/loss": 0.1}


def test_a_log_is_read_with_the_pattern(tmp_path):
    following = Following(tmp_path, "out.txt", pattern=r"loss is (\S+)")
    assert following.write("out.txt", "loss is 0.5\nloss is 0.25").end().curve == [(1, 0.5), (2, 0.25)]


def keras_events(folder, pattern, metric):
    following = Following(folder, pattern, metric)
    for run in ("train", "validation"):
        write(
            folder / "tb" / run / "events.out.tfevents.1", (SAMPLES / f"tensors-{run}.tfevents").read_bytes()
        )
    return following.end()


@pytest.mark.parametrize(
    ("pattern", "metric"), [("tb", "validation/epoch_loss"), ("**/validation/*tfevents*", "epoch_loss")]
)
def test_tensors_are_read_from_the_run_that_is_named(tmp_path, pattern, metric):
    following = keras_events(tmp_path, pattern, metric)
    assert (following.curve, following.fault) == (list(enumerate(SCORES)), None)


def test_a_tag_that_two_runs_have_is_not_guessed_at(tmp_path):
    assert (
        "Both tb/train and tb/validation hold epoch_loss" in keras_events(tmp_path, "tb", "epoch_loss").fault
    )


def test_an_image_among_the_events_is_passed_over(tmp_path):
    image = (2**21).to_bytes(8, "little") + b"\xff" * (4 + 2**21 + 4)
    name = "events.out.tfevents.1.host"
    assert len(Following(tmp_path, name).write(name, image + FILES[name]).end().curve) == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", "", "holds no number for val_loss"),
        ("m.csv", PLAIN.encode("utf-16"), "is neither UTF-8 text"),
        ("m.csv", PLAIN + "4,0,5,0,7\n", "more cells than its header"),
        ("m.csv", PLAIN + '4,"[0.1, 0.2]",1\n', "not one number"),
        ("m.csv", PLAIN + '4,"0.1\n', "never closed"),
        ("m.csv", "val_loss,val_loss\n1,2\n", "several columns"),
        ("m.json", '{"val_loss": 0.', "is not JSON"),
        ("m.json", "[" * 100_000, "is not JSON"),
        ("m.json", " " * 9 * 2**20, "larger than 8 MiB"),
        ("m.jsonl", LINES + '{"val_loss": 0.', "a line that is not JSON"),
        ("m.txt", "x" * 2**21, "more than a million characters"),
        ("m.tfevents", "val_loss=0.5, but as text", "no TensorBoard event file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, content, cause):
    fault = Following(tmp_path, name).write(name, content).end().fault
    assert fault.startswith(f"The metrics file {name} ") and cause in fault
