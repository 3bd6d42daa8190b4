"""An export is used as docs/trainers/onnx.md says, and must give what `predict` prints."""

import json
import re
import unicodedata
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from evosearch_trainer import onnx_export
from evosearch_trainer.nuclei.listening import Listener
from evosearch_trainer.saved import load
from evosearch_trainer.speech.audio import read_audio
from evosearch_trainer.speech.features import Recipe, mfcc
from tests.trainer.made_up import TINY_CNN, blobs, graph, refusal, run, speak, write_patients

SAMPLES = Path(__file__).parent / "samples/version-1"


def exported(model, folder):
    run("export", model, "--out", folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    written = session.get_modelmeta().custom_metadata_map
    return session, {name: json.loads(text) for name, text in written.items()}


def assert_as_predicted(probabilities, about, records):
    assert [about["classes"][place] for place in probabilities.argmax(1)] == [r["label"] for r in records]
    assert probabilities.max(1) == pytest.approx([r["probability"] for r in records], abs=1e-4)


@pytest.mark.parametrize("options", [None, ["--kernels=1"], ["--kernels=3-2", "--pooling=mean"]])
def test_texts_of_any_length_in_one_batch(options, texts, tmp_path):
    if options:
        run("gated-cnn", "--data", texts, *TINY_CNN, *options, "--epochs=1", "--out", tmp_path)
    model = tmp_path if options else SAMPLES / "texts.safetensors"
    session, about = exported(model, tmp_path)
    lines = ["GOOD", "", "the film was so very, very bad", "a plain caf\u00e9"]
    numbers = {word: number for number, word in enumerate(about["vocabulary"])}
    rows = [re.findall(about["wordPattern"], unicodedata.normalize("NFKC", t).lower()) for t in lines]
    words = np.array([[numbers.get(word, 1) for word in row] + [0] * (9 - len(row)) for row in rows])
    (tmp_path / "new.txt").write_text("\n".join(lines))
    records = run("predict", model, tmp_path / "new.txt")
    assert_as_predicted(session.run(None, {"words": words})[0], about, records)
    assert_as_predicted(session.run(None, {"words": words[:1, :1]})[0], about, records[:1])


def test_rows_are_given_unscaled_however_large(tmp_path):
    values, labels = blobs()
    values[:, 0] += 1e9
    np.savez(tmp_path / "rows.npz", x=values, y=labels)
    network = json.dumps(graph(2, a=["frame1"], b=["input", "a"], out=["a", "frame2", "b"]))
    run("nuclei", "--data", tmp_path / "rows.npz", "--network", network, "--epochs=1", "--out", tmp_path)
    session, about = exported(tmp_path, tmp_path)
    records = run("predict", tmp_path, tmp_path / "rows.npz")
    assert_as_predicted(session.run(None, {"features": values})[0], about, records)


def test_words_are_given_by_their_numbers_and_gaps_as_nan(tmp_path):
    network = json.dumps(graph(2, a=["frame1"], out=["a", "frame2"]))
    table = write_patients(tmp_path / "table.csv")
    run("nuclei", "--data", table, "--network", network, "--epochs=3", "--out", tmp_path)
    session, about = exported(tmp_path, tmp_path)
    assert about["words"] == {"ward": ["east", "north", "west"], "visits": ["1", "2", "3+"]}
    table.write_text("ward,pulse,visits,age\nWest,70,2.0,40\nsouth,,3+,50\n,61,1,NA\n")
    features = np.array([[2, 70, 1, 40], [-1, np.nan, 2, 50], [np.nan, 61, 0, np.nan]])
    assert_as_predicted(session.run(None, {"features": features})[0], about, run("predict", tmp_path, table))


@pytest.mark.parametrize("frames", [1, 3, 70])
def test_speech_is_normalised_and_windowed(digit_model, tmp_path, frames):
    session, about = exported(digit_model, tmp_path)
    speak(tmp_path / "talk.wav", "20")
    recipe = Recipe(**about["recipe"])
    features = mfcc(read_audio(tmp_path / "talk.wav", recipe.rate), recipe)[:frames]
    ours = Listener(load(digit_model), torch.device("cpu")).hear_features(features)
    np.testing.assert_allclose(session.run(None, {"mfcc": features})[0], ours, atol=1e-5)


def test_a_wrong_graph_is_not_written_and_the_model_is_not_replaced(digit_model, tmp_path, monkeypatch):
    assert "must end with .onnx" in refusal("export", digit_model, "--out", digit_model / "model.safetensors")
    monkeypatch.setattr(onnx_export, "PRIOR_FRAMES", 1)
    assert "was not written" in refusal("export", digit_model, "--out", tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
