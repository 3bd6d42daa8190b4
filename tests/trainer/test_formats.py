"""The samples were written by the first release, from `made_up`'s data. Never write them again."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

from evosearch_trainer.saved import CHECKPOINT, load
from tests.trainer.made_up import (
    TINY_CNN,
    network_option,
    refusal,
    run,
    speak,
    write_noise_by_class,
    write_random_labels,
)

SAMPLES = Path(__file__).parent / "samples/version-1"


def test_a_version_1_checkpoint_goes_on_with_a_version_1_corpus(tmp_path):
    shutil.copy(SAMPLES / CHECKPOINT, tmp_path)
    epochs = run("nuclei", "--data", SAMPLES / "corpus", network_option(1), "--epochs=3", "--out", tmp_path)
    assert [epoch["loss"] for epoch in epochs[:2]] == [e["loss"] for e in load(SAMPLES / CHECKPOINT).history]
    assert epochs[2]["loss"] < epochs[1]["loss"]
    assert epochs[2]["map"] > 0.5


def test_a_version_1_text_model_predicts(tmp_path):
    (tmp_path / "new.txt").write_text("good film\nso bad\nplain\n")
    records = run("predict", SAMPLES / "texts.safetensors", tmp_path / "new.txt")
    assert [record["label"] for record in records] == ["glad", "sad", "calm"]


@pytest.fixture(params=["gated-cnn", "nuclei"])
def begun(request, tmp_path):
    """A checkpoint's command and table. The table has copies, and words or numbers that format 1 misread."""
    shutil.copy(SAMPLES / f"{request.param}-checkpoint.safetensors", tmp_path / CHECKPOINT)
    if request.param == "nuclei":
        table = write_noise_by_class(tmp_path / "table.csv", "id", range(200), european=True)
        options = [network_option(1)]
    else:
        table = write_random_labels(tmp_path / "table.csv", copies=2, ending=" \u0e14\u0e35")
        options = TINY_CNN[:3]
    return [request.param, "--data", table, *options, "--epochs=3", "--out", tmp_path], table


def test_a_version_1_checkpoint_of_a_table_ends_as_it_would_have(begun, tmp_path):
    command, _ = begun
    released = json.loads((SAMPLES / "last-epochs.json").read_text())[command[0]]
    last = run(*command, "--device=cpu", "--precision=float32")[-1]
    assert {name: last[name] for name in released} == pytest.approx(released, rel=1e-3)
    assert load(tmp_path).version == 1


def test_a_version_1_model_is_tested_only_on_what_it_did_not_see(begun, tmp_path):
    command, table = begun
    run(*command)
    (scores,) = run("test", tmp_path, "--data", table)
    if command[0] == "nuclei":
        assert (scores["examples"], scores["accuracy"] < 0.75) == (20, True)  # The id alone would give 1.
    else:
        assert scores["examples"] == 12  # The other 68 of its test rows have a copy that it saw.
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *sorted(rows)]))
    assert "its rows were reordered" in refusal("test", tmp_path, "--data", table)


def test_a_version_1_speech_model_predicts(tmp_path):
    spoken = speak(tmp_path / "talk.wav", "201")
    stretches = run("predict", SAMPLES / "speech.safetensors", tmp_path / "talk.wav")
    for start, end, label in spoken:
        assert [s["label"] for s in stretches if s["start"] <= (start + end) / 2 < s["end"]] == [label]


@pytest.mark.parametrize(
    ("header", "message"),
    [({"evosearch": '{"version": 3}'}, "has format version 3"), ({}, "has no format version")],
)
def test_a_later_or_foreign_model_is_refused(tmp_path, header, message):
    safetensors.torch.save_file({"weight": torch.ones(1)}, tmp_path / "model.safetensors", header)
    assert f"model.safetensors: {message}" in refusal("test", tmp_path, "--data=sklearn-digits")


def test_a_later_or_damaged_corpus_is_refused(tmp_path):
    corpus = shutil.copytree(SAMPLES / "corpus", tmp_path / "corpus")
    (corpus / "train/features.npy").write_bytes(b"")
    assert "features.npy: cannot be read" in refusal("nuclei", "--data", corpus)
    (corpus / "corpus.json").write_text(json.dumps({"version": 2}))
    assert "corpus.json: has format version 2" in refusal("nuclei", "--data", corpus)
