import shutil

import numpy as np
import pytest
import torch

from evosearch_trainer.gated_cnn import training as gated_cnn
from evosearch_trainer.gated_cnn.network import GatedCnn, Shape
from evosearch_trainer.gated_cnn.texts import number_words
from evosearch_trainer.gated_cnn.training import probabilities
from evosearch_trainer.nuclei.graph import graph_from_json
from evosearch_trainer.nuclei.network import NucleusNetwork
from evosearch_trainer.nuclei.training import inherit
from evosearch_trainer.saved import CHECKPOINT, MODEL, load
from tests.trainer.made_up import TINY_CNN, graph, network_option, refusal, run


@pytest.fixture(params=["nuclei", "gated-cnn"])
def command(request, numbers, texts):
    """The command for a learning rate."""
    if request.param == "nuclei":
        return lambda rate: ["nuclei", "--data", numbers, network_option(1, rate), "--epochs=2"]
    return lambda rate: ["gated-cnn", "--data", texts, *TINY_CNN, f"--learning-rate={rate}", "--epochs=2"]


def test_a_child_goes_on_from_its_parents_weights_at_its_own_rate(command, tmp_path, monkeypatch):
    before = run(*command(0.02), "--out", tmp_path / "parent")
    monkeypatch.setenv("EVOSEARCH_PARENT", str(tmp_path / "parent"))
    run(*command(1e-12), "--seed=1", "--out", tmp_path / "still")
    torch.testing.assert_close(load(tmp_path / "still").tensors, load(tmp_path / "parent").tensors)
    after = run(*command(0.02), "--seed=1", "--out", tmp_path / "child")
    assert [epoch["step"] for epoch in after] == [1, 2]
    assert after[0]["loss"] < before[-1]["loss"]
    assert [path.name for path in (tmp_path / "parent").iterdir()] == [MODEL]


def test_a_retry_needs_no_parent_and_a_stopped_parent_serves(command, interrupt, tmp_path):
    four = [*command(0.02), "--epochs=4", "--device=cpu"]
    interrupt(*four, "--out", tmp_path / "parent")
    assert (tmp_path / "parent" / CHECKPOINT).exists()
    child = [*four, "--parent", tmp_path / "parent"]
    undisturbed = run(*child)
    interrupt(*child, "--out", tmp_path / "child")
    shutil.rmtree(tmp_path / "parent")
    assert run(*child, "--out", tmp_path / "child") == undisturbed
    assert "no such model" in refusal(*child)


def test_a_parent_that_may_know_the_validation_rows_is_refused(command, tmp_path):
    run(*command(0.02), "--out", tmp_path / "parent")
    table = command(0.02)[2]
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *sorted(rows)]))
    assert "trained with other data" in refusal(*command(0.02), "--parent", tmp_path / "parent")
    assert "cannot be the parent" in refusal(
        "nuclei", "--data=sklearn-digits", "--parent", tmp_path / "parent"
    )


def nuclei(frames, size=16, **inputs):
    written = graph(frames, **inputs)
    for nucleus in written["nuclei"][:-1]:
        nucleus["size"] = size
    return NucleusNetwork(graph_from_json(written), 2, 4)


@pytest.mark.parametrize(
    ("child", "inherited"),
    [
        (nuclei(3, 20, a=["frame1", "input"], out=["frame3", "a"]), {0, 1}),
        (nuclei(3, a=["frame1", "frame2", "frame3"], last=["a", "input"]), {0, 1}),
        (nuclei(3, new=["input"], a=["new", "input"], out=["a", "new", "frame3"]), {1, 2}),
        (nuclei(5, a=["input"], out=["frame4", "a"]), {0, 1}),
    ],
)
def test_a_graph_that_has_only_grown_computes_what_its_parent_did(child, inherited):
    parent, windows = nuclei(3, a=["input", "frame1"], out=["frame3", "a"]), torch.randn(9, 10)
    assert inherit(child, parent) == inherited
    given = windows if child.graph.frames == 5 else windows[:, 2:8]
    torch.testing.assert_close(child(given), parent(windows[:, 2:8]))


def test_a_smaller_graph_keeps_the_first_units_and_a_nucleus_with_other_inputs_starts_anew():
    parent = nuclei(3, a=["frame1"], b=["frame2"], out=["a", "b"])
    child = nuclei(3, 5, a=["frame3"], b=["frame2"], out=["a", "b"])
    assert inherit(child, parent) == {1, 2}
    assert child.layers[1].weight.equal(parent.layers[1].weight[:5])
    assert child.layers[2].weight[:, 5:].equal(parent.layers[2].weight[:, 16:21])
    assert not child.layers[2].weight[:, :5].any()


def test_a_cnn_with_more_channels_and_words_computes_what_its_parent_did():
    words, more_words = ["<PAD>", "<UNK>", "b", "d"], ["<PAD>", "<UNK>", "a", "b", "c", "d"]
    parent, child = GatedCnn(Shape([3, 2], 4, 5, 3), 4, 2), GatedCnn(Shape([3, 2], 6, 7, 5), 6, 2)
    gated_cnn.inherit(child, more_words, parent, words)
    texts = np.random.default_rng(0).choice(list("abcd"), (5, 6)).tolist()
    torch.testing.assert_close(
        probabilities(child, number_words(texts, more_words, 4)),
        probabilities(parent, number_words(texts, words, 4)),
    )


@pytest.mark.parametrize("kernels", [[2], [4, 1], [3, 2, 2]])
def test_a_cnn_with_other_kernels_keeps_the_taps_that_fit(kernels):
    parent, child = GatedCnn(Shape([3, 2], 4, 5, 3), 2, 2), GatedCnn(Shape(kernels, 4, 5, 3), 2, 2)
    gated_cnn.inherit(child, "ab", parent, "ab")
    shared = 4 * min(3, kernels[0])
    assert child.layers[0].weight[:, :shared].equal(parent.layers[0].weight[:, :shared])
    assert not child.layers[0].weight[:, shared:].any()
    assert child.hidden.weight.equal(parent.hidden.weight) == (len(kernels) == 2)
