import numpy as np
import pytest

from evosearch_trainer.saved import load
from evosearch_trainer.speech.decoding import decode
from evosearch_trainer.speech.features import moments, normalise
from evosearch_trainer.speech.keywords import advice, try_thresholds
from evosearch_trainer.speech.matching import Hit, find_hits
from tests.trainer.made_up import refusal, run, speak

SOUNDS = np.eye(4, dtype=np.float32)


def test_a_short_example_hits_a_slow_word_once_and_a_repeated_word_twice():
    word = [0] * 12 + [1] * 6 + [0] * 12
    recording = SOUNDS[[3] * 40 + word + [3] * 3 + word + [3] * 40]
    exact = [hit for hit in find_hits([SOUNDS[[0] * 10]], recording, len(word)) if hit.distance < 0.01]
    assert [(hit.middle - 40) // 33 for hit in exact] == [0, 1]


def test_a_hit_must_be_near_all_the_examples():
    examples = [SOUNDS[[0] * 5 + [1] * 5], SOUNDS[[1] * 10], SOUNDS[[1] * 12]]
    recording = SOUNDS[[3] * 20 + [0] * 5 + [1] * 3 + [3] * 20 + [1] * 12 + [3] * 20]
    assert find_hits(examples[:1], recording, 10)[0].middle < 28
    assert 48 <= find_hits(examples, recording, 10)[0].middle < 60


@pytest.mark.parametrize("seed", range(5))
def test_flickering_frames_give_each_word_once(seed):
    random, classes = np.random.default_rng(seed), ["a", "b", "c", "sil"]
    said = random.integers(3, size=30)
    labels = np.concatenate([[place] * random.integers(25, 40) + [3] * 20 for place in said])
    heard = np.where(random.random(len(labels)) < 0.15, random.integers(4, size=len(labels)), labels)
    spoken = decode(0.05 + 0.8 * SOUNDS[heard], classes, [30, 30, 30, 20])
    assert [word.label for word in spoken] == [classes[place] for place in said]


def test_long_pauses_do_not_change_how_speech_is_heard():
    speech = np.random.default_rng(0).normal(20, 1, (200, 3)).astype(np.float32)
    short, long = (np.pad(speech, ((pause, pause), (0, 0))) for pause in (20, 900))
    heard = [normalise(features, moments(speech), without_pauses=True) for features in (short, long)]
    np.testing.assert_allclose(heard[0][20:-20], heard[1][900:-900])


def test_a_second_hit_in_one_word_is_a_false_alarm():
    is_word = np.isin(np.arange(3600) // 100, [1, 5])
    hits = [Hit(100, 150, 0.01), Hit(500, 600, 0.06), Hit(150, 200, 0.14), Hit(900, 950, 0.16)]
    records = try_thresholds(hits, is_word)
    assert records[0] == {
        "threshold": 0.01,
        "hits": 1,
        "precision": 1,
        "recall": 0.5,
        "f1": 0.667,
        "falseAlarmsAnHour": 0,
    }
    assert (records[15]["precision"], records[15]["falseAlarmsAnHour"]) == (0.5, 200)
    assert advice(records, "seven").startswith("Try --threshold=0.1.")
    assert "No threshold finds" in advice(try_thresholds([], is_word), "seven")


@pytest.fixture
def examples(tmp_path):
    for number, voice in enumerate([0.98, 1.02, 1.05]):
        speak(tmp_path / f"examples/{number}.wav", "1", voice, pause=0.3)
    return tmp_path / "examples"


def test_the_suggested_threshold_finds_every_spoken_keyword_and_no_other_word(
    digit_model, examples, tmp_path, capsys
):
    run("threshold", digit_model, "--keyword", examples, "--word=1")
    threshold = capsys.readouterr().err.split()[1].rstrip(".")
    spoken = speak(tmp_path / "talk.wav", "0112021" * 4, pause=0.08)
    command = ["predict", digit_model, tmp_path / "talk.wav", threshold]
    hits = run(*command, "--keyword", examples)
    assert sorted(hit["start"] for hit in hits) == pytest.approx(
        [s for s, _, w in spoken if w == "1"], abs=0.06
    )
    assert (
        run(*command, *(f"--keyword={path}" for path in sorted(examples.iterdir())), "--hits=3") == hits[:3]
    )
    assert "goes with --keyword" in refusal(*command)


def test_a_word_that_the_corpus_lacks_gives_false_alarms_alone(digit_model, examples, capsys):
    records = run("threshold", digit_model, "--keyword", examples, "--word=uno")
    assert list(records[0]) == ["threshold", "hits", "falseAlarmsAnHour"]
    assert "nobody says 'uno'" in capsys.readouterr().err


def test_each_spoken_word_is_one_line(digit_model, tmp_path):
    assert load(digit_model).configuration["input"]["lengths"][:3] == pytest.approx([20] * 3, abs=2)
    spoken = speak(tmp_path / "talk.wav", "01120221", pause=0.4)
    words = run("predict", digit_model, tmp_path / "talk.wav")
    assert [word["label"] for word in words] == [label for *_, label in spoken]
    assert [word["start"] for word in words] == pytest.approx([start for start, *_ in spoken], abs=0.06)
