import numpy as np
import pytest

from evosearch_trainer.speech.corpus import open_corpus
from evosearch_trainer.speech.features import deltas
from tests.trainer.made_up import network_option, refusal, run, speak


@pytest.fixture
def recordings(tmp_path):
    folder = tmp_path / "voice"
    (folder / "lab").mkdir(parents=True)
    for number in range(6):
        words = speak(folder / f"audio/u{number}.flac", "012210", rate=16000)
        lines = "".join(f"{start} 125 pau\n{end} 125 {label}\n" for start, end, label in words)
        (folder / f"lab/u{number}.lab").write_text("separator ;\n#\n" + lines)
    return folder


def test_phones_get_the_papers_features_and_are_learnt(recordings, tmp_path):
    run("prepare", "phones", recordings, "--out", tmp_path / "corpus")
    corpus = open_corpus(tmp_path / "corpus")
    train = corpus.split("train")
    assert (corpus.frames, train.features.shape) == (5, (4 * 180, 26))
    assert np.array(corpus.classes)[train.labels[:30]].tolist() == ["pau"] * 10 + ["0"] * 20
    assert train.features.mean(axis=0) == pytest.approx(0, abs=0.01)
    last = run(
        "nuclei", "--data", corpus.folder, network_option(5), "--epochs=3", "--out", tmp_path / "model"
    )[-1]
    assert last.keys() == {"accuracy", "macroF1", "size", "loss", "step"}
    assert run("test", tmp_path / "model", "--data", corpus.folder)[0]["accuracy"] > 0.9


def test_a_listing_chooses_the_splits(recordings, tmp_path):
    (recordings / "utterances.tsv").write_text("id\tsplit\nu0\tdev\nu1\tdev\nu2\ttrain\n")
    run("prepare", "phones", recordings, "--out", tmp_path / "corpus")
    corpus = open_corpus(tmp_path / "corpus")
    assert {name: len(corpus.split(name).bounds) - 1 for name in corpus.splits} == {
        "validation": 2,
        "train": 1,
    }


def test_phones_split_anew_cannot_test_a_model_on_its_training_utterances(recordings, tmp_path):
    run("prepare", "phones", recordings, "--out", tmp_path / "corpus")
    run("nuclei", "--data", tmp_path / "corpus", network_option(5), "--epochs=1", "--out", tmp_path / "model")
    (recordings / "utterances.tsv").write_text("id\tsplit\nu0\ttest\nu1\tdev\nu5\ttrain\n")
    speak(recordings / "audio/u5.flac", "012210", voice=1.1, rate=16000)
    run("prepare", "phones", recordings, "--out", tmp_path / "corpus")
    assert "has utterances that this model heard" in refusal("test", tmp_path / "model")


def test_deltas_are_slopes():
    assert deltas(3 * np.arange(9, dtype=np.float32)[:, None])[2:-2].ravel().tolist() == [3] * 5


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "u0.flac: has no labels"),
        ("#\n", "u0.lab: labels no frame"),
        ("#\n0.5 pau\n", "u0.lab, line 2: expected 'SECONDS NUMBER PHONE'"),
        ("#\n0.5 125 pau\n0.4 125 0\n", "u0.lab, line 3: the end time 0.4 must not be before 0.5"),
        ("#\n99 125 pau\n", "u0.lab: runs to 99.0 s"),
    ],
)
def test_bad_labels_are_named(recordings, tmp_path, labels, message):
    (recordings / "lab/u0.lab").unlink()
    if labels:
        (recordings / "lab/u0.lab").write_text(labels)
    assert message in refusal("prepare", "phones", recordings, "--out", tmp_path / "corpus")
