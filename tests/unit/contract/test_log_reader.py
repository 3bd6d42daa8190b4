import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.contract.log_reader import LogReader
from evosearch.contract.readings import MAX_METRICS, add_returned
from tests.builders import spec

quick = settings(derandomize=True, deadline=None, max_examples=150)


def read(*pieces, **objective):
    reader = LogReader(spec(objective={"metric": "score"} | objective))
    for piece in pieces:
        reader.feed(piece if isinstance(piece, bytes) else piece.encode())
    reader.close()
    return reader


def score_in(log, metric="score", **objective):
    return read(log, metric=metric, **objective).readings.metrics().get(metric)


@pytest.mark.parametrize(
    ("log", "score"),
    [
        ("score=-7.5e-05", -7.5e-05),
        ("score=888.33\r\n", 888.33),
        ("score: .98", 0.98),
        ("score:\N{NO-BREAK SPACE}0.5", 0.5),
        ('{"score": 1}', 1),
        ("score = 1E3.", 1000),
        ("INFO 12:30:01 epoch=3, score=0.5, loss=2", 0.5),
        ("{'score': np.float64(0.25)}", 0.25),
        ("score: tensor(0.75, device='cuda:0')", 0.75),
        ("{'score': '0.5'}", 0.5),
        ("score=\x1b[1m0.5\x1b[0m", 0.5),
        ("score=1\nscore=2\nother=3", 2),
        ("\ufeffscore=1", 1),
        ("score=-inf", -math.inf),
        ("val_score=1 val/score=2 f1-score: 3 scores=4 Score=5", None),
        ("score: tensor([0.75], device='cuda:0')", 0.75),
        ("score: tensor([0.99, 0.20])", None),
        ("'score': array([0.6 0.8])", None),
        ("the score is 0.9", 0.9),
        ("score : 30.82dB", 30.82),
        ("Episode   score\n19        2272", 2272),
        ("score: [0.5]\nscore: [0.5, 0.6]", None),
        ("score=0,93", None),
        ("score: 45/50", None),
        ("score=1.2.3", None),
        ("score=nanometres", None),
    ],
)
def test_the_spellings_of_a_score(log, score):
    assert score_in(log) == score


def test_a_dict_between_progress_bars():
    log = " 50%|#| 1/2 [00:01<00:01]\r\x1b[A{'eval_loss': 0.3, 'epoch': 1.0}\x1b[0m\r100%|##| 2/2\n"
    assert (score_in(log, "eval_loss"), score_in(log, "loss")) == (0.3, None)


def test_a_later_nan_replaces_the_score_unless_the_best_counts():
    assert math.isnan(score_in("loss=0.5\nloss=nan", "loss"))
    assert score_in("loss=0.5\nloss=0.2\nloss=nan", "loss", aggregate="Best", direction="Minimize") == 0.2


@pytest.mark.parametrize(
    ("metric", "pattern", "log"),
    [
        ("Test accuracy", None, "Test accuracy: 93.5%"),
        ("score", r"got (\S+) right", "score=1\ngot 93.5 right\nscore=2"),
        ("score", r"(\w+) is (\S+)", "score is 93.5\nloss is 2"),
        ("score", r"acc (\d+(\.\d+)?)", "acc 93.5"),
        ("score", r"(\w+) is (\S+)|(\w+) was (\S+)", "score was 93.5"),
        ("score", r"(?P<size>\d+) weights, (?P<score>\S+)", "7 weights, 93.5"),
    ],
)
def test_other_spellings(metric, pattern, log):
    assert score_in(log, metric, pattern=pattern) == 93.5


def test_a_curve_takes_its_steps_from_the_log_or_else_counts_them():
    def steps(log):
        return list(read(log).readings.curve.steps)

    assert steps("Epoch: 2\nscore=1\nEpoch: 4\nscore=2") == [2, 4]
    assert steps("score=1\nscore=2") == [1, 2]


@pytest.mark.parametrize(
    ("metric", "message", "score"),
    [
        ("val/loss", '{"val": {"loss": 0.9}, "train": {"loss": 0.1}}', 0.9),
        ("loss", '{"val": {"loss": 0.9}, "train": {"loss": 0.1}}', None),
        ("loss", '{"val": {"loss": 0.9}, "loss": 0.1}', 0.1),
        ("loss", '{"val": {"loss": 0.9}}', 0.9),
        ("loss", '{"val/loss": 0.9}', None),
    ],
)
def test_a_nested_dict_is_the_same_by_every_route(metric, message, score):
    ended, returned = read(metric=metric).readings, read(metric=metric).readings
    ended.add_termination_message(message)
    add_returned(returned, json.loads(message))
    assert score_in(message, metric) == ended.metrics().get(metric) == returned.metrics().get(metric) == score


def test_the_termination_message_wins_unless_it_is_rubbish():
    readings = read("score=1").readings
    for rubbish in ("", "[1]", "[" * 4096, '{"score": true}', '{"score": {}}'):
        readings.add_termination_message(rubbish)
    assert readings.metrics() == {"score": 1}
    readings.add_termination_message('{"score": 2}')
    assert readings.metrics() == {"score": 2}


def test_what_is_kept_of_a_vast_log_is_small_and_holds_the_score():
    reader = read(*(f"m{n}={n} " + "x" * 999 + "\n" for n in range(999)), "y" * 10**6, " score=1")
    assert len(reader.readings.last) == MAX_METRICS + 1 and reader.readings.last["score"] == 1
    assert len(reader.tail()) == 2000


@quick
@given(st.floats(allow_nan=False), st.sampled_from(["score={!r}", "score: {!r}", "{{'score': {!r}}}"]))
def test_any_number_is_read_exactly(number, spelling):
    assert score_in(spelling.format(number)) == score_in(json.dumps({"score": number})) == number


@quick
@given(st.binary(max_size=200), st.data())
def test_noise_and_the_cutting_of_the_stream_change_nothing(noise, data):
    log = noise + "\né \x1b[1mscore\x1b[0m=12.5e-1 größe=3\n".encode()
    cut = data.draw(st.integers(0, len(log)))
    pieces, whole = read(log[:cut], log[cut:]), read(log)
    assert pieces.readings.last.items() >= {"score": 1.25, "größe": 3}.items()
    assert pieces.tail() == whole.tail()
