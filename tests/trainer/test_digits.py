from itertools import chain

import numpy as np
import pytest
import soundfile

from evosearch_trainer.speech.audio import add_noise, find_audio, power, read_audio, read_noises
from evosearch_trainer.speech.corpus import open_corpus
from evosearch_trainer.speech.digits import takes_by_speaker
from evosearch_trainer.speech.features import find_word
from evosearch_trainer.speech.speakers import assign_roles
from tests.trainer.made_up import RATE, WORD_SECONDS, refusal, run, speak, write_digits


def test_the_corpus_has_the_papers_shape(digit_corpus):
    corpus = open_corpus(digit_corpus)
    assert corpus.splits == ["train", "validation", "test", "test-seen-noise", "test-unseen-noise"]
    assert (corpus.classes, corpus.frames) == (["0", "1", "2", "sil", "sp"], 7)
    split = corpus.split("validation")
    assert split.features.shape == (split.bounds[-1], 14)
    assert split.queries.targets.shape[1] == 100
    for first, end, label in split.queries.keywords:
        assert set(split.labels[first:end]) == {label}
        assert end - first == pytest.approx(100 * WORD_SECONDS, abs=2)
        assert first >= split.bounds[split.queries.targets.max() + 1]


def test_no_voice_is_in_two_sets(digit_corpus):
    sets = ["train", "validation", "validation keywords", "test", "test keywords"]
    speakers = chain.from_iterable(open_corpus(digit_corpus).speakers[name] for name in sets)
    assert sorted(speakers) == [f"speaker_{number}" for number in range(8)]


@pytest.mark.parametrize("count", [4, 6, 8, 30, 110])
def test_few_or_many_speakers_keep_training_and_test_targets_apart(count):
    roles = assign_roles("source", map(str, range(count)))
    voices = roles.train + roles.keywords + roles.targets + roles.test_targets
    assert all(vars(roles).values())
    assert len(set(voices)) == len(voices)
    assert not set(roles.test_keywords) & {*roles.train, *roles.targets, *roles.test_targets}


def test_the_test_sets_differ_in_their_noise_alone(digit_corpus):
    clean, seen, unseen = map(
        open_corpus(digit_corpus).split, ["test", "test-seen-noise", "test-unseen-noise"]
    )
    assert clean.labels.tolist() == seen.labels.tolist() == unseen.labels.tolist()
    assert clean.queries.keywords.tolist() == unseen.queries.keywords.tolist()
    assert not np.allclose(clean.features, seen.features)
    assert not np.allclose(seen.features, unseen.features)


def test_clean_training_hears_no_noise(tmp_path, noise):
    takes = write_digits(tmp_path / "takes", 4, takes=1)
    (takes / "._0_speaker_0_0.wav").write_text("left by macOS")
    run("prepare", "digits", takes, "--out", tmp_path / "corpus")
    quiet = open_corpus(tmp_path / "corpus").split("train").features.copy()
    run("prepare", "digits", takes, "--noise", noise, "--clean-training", "--out", tmp_path / "corpus")
    corpus = open_corpus(tmp_path / "corpus")
    assert "test-seen-noise" in corpus.splits
    assert np.array_equal(corpus.split("train").features, quiet)


@pytest.mark.parametrize("snr", [-5, 15])
def test_noise_is_mixed_at_the_chosen_ratio(noise, snr):
    noises = read_noises(noise, ["hiss"], RATE)
    assert (list(noises.training), list(noises.seen), list(noises.unseen)) == (
        ["rumble"],
        ["rumble"],
        ["hiss"],
    )
    added = add_noise(
        np.zeros(9 * RATE, np.float32), 0.3, noises.seen["rumble"], snr, np.random.default_rng(0)
    )
    assert 10 * np.log10(0.3 / power(added)) == pytest.approx(snr, abs=0.01)


@pytest.mark.parametrize(("pause", "rate"), [(0, 8000), (0.4, 8000), (0.4, 44100)])
def test_the_word_is_found_trimmed_or_not_at_any_rate(tmp_path, pause, rate):
    ((start, end, _),) = speak(tmp_path / "word.wav", "1", pause=pause, rate=rate)
    word = find_word(tmp_path, read_audio(tmp_path / "word.wav", RATE), RATE)
    assert (word.start / RATE, word.stop / RATE) == pytest.approx((start, end), abs=0.021)


@pytest.mark.parametrize(
    ("name", "samples", "message"),
    [
        ("0_speaker_0_9.wav", None, "cannot be read as audio"),
        ("0_speaker_0_9.wav", np.zeros(RATE), "is silent"),
        ("0_speaker_0_9.wav", np.ones(10), "lasts under 0.05 s"),
        ("seven.wav", np.ones(RATE), "must be named <digit>_<speaker>_<take>"),
    ],
)
def test_a_bad_recording_is_named(tmp_path, name, samples, message):
    path = write_digits(tmp_path / "takes", 4, takes=1) / name
    if samples is None:
        path.write_text("not audio")
    else:
        soundfile.write(path, samples, RATE)
    assert f"{name}: {message}" in refusal("prepare", "digits", path.parent, "--out", tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()


def test_every_recording_is_read_or_named(tmp_path, capsys):
    for name in ("a.wav", "a.mp3", "b.MP3", "c.ogg"):
        speak(tmp_path / name, "1")
    (tmp_path / "d.m4a").touch()
    paths = find_audio(tmp_path)
    assert [path.name for path in paths] == ["a.wav", "b.MP3", "c.ogg"]
    for path in paths:
        assert find_word(path, read_audio(path, RATE), RATE).start / RATE == pytest.approx(0.1, abs=0.03)
    notices = capsys.readouterr().err
    assert "another format: 'a.mp3'" in notices and "is not read: 'd.m4a'" in notices


@pytest.mark.parametrize(
    ("layout", "words", "is_told"),
    [
        ("{word}/{speaker}_nohash_0", ["up", "down"], False),
        ("{word}/{speaker}_NO_06", ["up", "down"], False),
        ("{word}/{speaker}_1", ["one", "two"], False),
        ("{word}/{speaker}_1", ["up", "down"], True),
        ("{speaker}/{word}_{speaker}_1", ["one", "two"], False),
        ("{word}/{word}_{speaker}_1", ["one", "two"], False),
    ],
)
def test_words_and_speakers_are_found_in_each_layout(tmp_path, layout, words, is_told):
    names = [layout.format(word=word, speaker=speaker) for word in words for speaker in ("ann", "bo")]
    for name in [*names, "_background_noise_/running_tap"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.wav").touch()
    takes = takes_by_speaker(tmp_path, is_told)
    assert {name: {take.word for take in takes[name]} for name in takes} == {"ann": {*words}, "bo": {*words}}


def test_unusable_folders_are_refused(tmp_path, noise):
    takes, out = write_digits(tmp_path / "takes", 3, takes=1), tmp_path / "corpus"
    assert "at least 4" in refusal("prepare", "digits", takes, "--out", out)
    assert "holds other files" in refusal("prepare", "digits", takes, "--out", takes)
    unseen = ["--noise", noise, "--unseen-noise=rain"]
    assert "has no noise 'rain'" in refusal("prepare", "digits", takes, *unseen, "--out", out)
    write_digits(takes, 4, takes=1)
    (held_out,) = assign_roles(takes, [f"speaker_{number}" for number in range(4)]).targets
    speak(takes / f"9_{held_out}_0.wav", "0")
    assert "no frame of the class '9'" in refusal("prepare", "digits", takes, "--out", out)


def test_a_model_is_scored_beside_mfcc_on_every_test_set(digit_model, digit_corpus):
    records = run("test", digit_model, "--data", digit_corpus)
    assert [record["split"] for record in records] == ["test", "test-seen-noise", "test-unseen-noise"]
    assert all(record["map"] > 0.7 and record["mfccMap"] > 0.5 for record in records)
    precisions = records[2]["keywordAp"]
    assert list(precisions) == ["0", "1", "2"]
    assert np.mean(list(precisions.values())) == pytest.approx(records[2]["map"])  # Each is said twice.


def test_a_spoken_keyword_is_found_at_its_times(digit_model, tmp_path):
    spoken = speak(tmp_path / "talks/talk.flac", "0120210", pause=0.08, rate=22050)
    speak(tmp_path / "keyword.wav", "1", voice=1.03, pause=0.3)
    hits = run("predict", digit_model, tmp_path / "talks", "--keyword", tmp_path / "keyword.wav", "--hits=2")
    found = sorted((hit["start"], hit["end"]) for hit in hits)
    assert np.allclose(found, [(start, end) for start, end, label in spoken if label == "1"], atol=0.06)
    stretches = run("predict", digit_model, tmp_path / "talks/talk.flac")
    for start, end, label in spoken:
        assert [s["label"] for s in stretches if s["start"] <= (start + end) / 2 < s["end"]] == [label]
