import numpy as np
import pytest
import torch
from torch.nn.functional import conv1d

from evosearch_trainer.gated_cnn.network import GatedCnn, Shape, parse_kernels
from evosearch_trainer.gated_cnn.texts import Texts, build_vocabulary, number_words, pack, split_words
from evosearch_trainer.messages import TrainerError
from evosearch_trainer.saved import load
from tests.trainer.made_up import TINY_CNN, refusal, run


def published(network, words):
    """One text through H = sigmoid(X * Fg) . (X * Fc), with torch's own convolution."""
    values = network.embedding[words].T
    for width, layer in zip(network.shape.kernels, network.layers, strict=True):
        filters = layer.weight.view(len(layer.weight), width, -1).transpose(1, 2)
        content, gate = conv1d(values, filters, layer.bias).chunk(2)
        values = gate.sigmoid() * content
    pooled = values.amax(1) if network.shape.pooling == "max" else values.mean(1)
    return network.output(network.hidden(pooled).sigmoid())


@pytest.mark.parametrize("pooling", ["max", "mean"])
@pytest.mark.parametrize("kernels", [[1], [3], [2, 2], [5, 2, 4]])
def test_packed_texts_give_the_published_models_outputs_and_gradients(kernels, pooling, device):
    torch.manual_seed(0)
    shape, random = Shape(kernels, 6, 5, 4, pooling), np.random.default_rng(0)
    network = GatedCnn(shape, 9, 3).double().to(device)
    bounds = np.cumsum([0, *(shape.field + np.array([0, 7, 2, 0, 11]))])
    texts, rows = Texts(random.integers(9, size=bounds[-1]), bounds), np.array([4, 0, 1, 3])
    ours = network(torch.from_numpy(pack(texts, rows, shape.field, multiple=16)).to(device), len(rows))
    theirs = torch.stack([published(network, texts.words[bounds[row] : bounds[row + 1]]) for row in rows])
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(y.square().sum(), list(network.parameters())) for y in (ours, theirs)]
    torch.testing.assert_close(*gradients)


def test_the_defaults_are_the_published_network_and_learn_rare_classes(tmp_path):
    random = np.random.default_rng(0)
    lines = ["text,label"]
    for label in ["a"] * 1540 + ["b"] * 300 + ["c"] * 120 + ["d"] * 40:
        words = [*(f"w{n}" for n in random.integers(300, size=5)), f"{label}{random.integers(3)}"]
        lines.append(f"{' '.join(random.permutation(words))},{label}")
    (tmp_path / "texts.csv").write_text("\n".join(lines))
    epochs = run("gated-cnn", "--data", tmp_path / "texts.csv", "--out", tmp_path)
    saved = load(tmp_path)
    assert len(epochs) == 5
    assert saved.configuration["shape"] == vars(Shape([2, 2], 256, 256, 100, "max"))
    assert (saved.configuration["settings"]["batch_size"], saved.configuration["reading"]["min_count"]) == (
        100,
        3,
    )
    assert epochs[-1]["size"] == sum(tensor.numel() for tensor in saved.tensors.values())
    assert run("test", tmp_path, "--data", tmp_path / "texts.csv")[0]["macroF1"] > 0.95


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don\u2019t STOP, @user!", ["don't", "stop", ",", "@", "user", "!"]),
        ("\"a\" 'b'", ["a", "'", "b", "'"]),
        ("cafe\u0301 \U0001f600", ["caf\u00e9", "\U0001f600"]),
        ("良い映画 हिन्दी", ["良", "い", "映", "画", "हिन्दी"]),
        ("ดีที่สุด ok", ["ดี", "ที่", "สุ", "ด", "ok"]),
        ("ດີຫຼາຍ", ["ດີ", "ຫຼ", "າ", "ຍ"]),
        ("ល្អណាស់", ["ល្", "អ", "ណា", "ស់"]),
        ("ကောင်း བོད", ["ကော", "င်း", "བོད"]),
        ("", []),
    ],
)
def test_words(text, words):
    assert split_words(text, 256) == words


def test_rare_words_become_unknown_and_short_texts_are_padded():
    vocabulary = build_vocabulary([["a", "b", "a"], ["a", "b"]], min_count=3)
    numbered = number_words([["b", "a"], []], vocabulary, shortest=3)
    assert [vocabulary[number] for number in numbered.words] == ["<UNK>", "a"] + ["<PAD>"] * 4


def test_kernels_are_json_or_the_papers_spelling():
    assert parse_kernels("[3, 2, 2]") == parse_kernels("3-2-2") == [3, 2, 2]


@pytest.mark.parametrize("text", ["[]", "[0]", "[2.5]", "[true]", "[65]", "-2", "$(kernels)", "[" * 9999])
def test_bad_kernels_are_refused(text):
    with pytest.raises(TrainerError, match="--kernels: expected 1 to 64 widths"):
        parse_kernels(text)


def test_three_classes_are_learnt_tested_and_predicted(texts, tmp_path):
    texts.write_text(texts.read_text().replace("text\tlabel", "review\tmood"))
    columns = ["--text-column=review", "--label-column=mood"]
    assert run("gated-cnn", "--data", texts, *columns, *TINY_CNN, "--out", tmp_path)[-1]["accuracy"] > 0.9
    assert run("test", tmp_path, "--data", texts)[0]["accuracy"] > 0.9
    (tmp_path / "new.txt").write_text("the film was good\n\nBAD\n")
    first, empty, last = run("predict", tmp_path, tmp_path / "new.txt")
    assert (first["label"], empty["text"], last["label"]) == ("glad", "", "sad")
    (tmp_path / "new.jsonl").write_text('{"review": "so very plain"}\n')
    assert run("predict", tmp_path, tmp_path / "new.jsonl")[0]["label"] == "calm"
    assert "--keyword does not apply" in refusal("predict", tmp_path, texts, "--keyword", texts)
    texts.write_text(texts.read_text().replace("calm", "bored"))
    assert "has the classes 'bored', 'glad', 'sad'" in refusal("test", tmp_path, "--data", texts)


def test_a_search_never_sees_the_test_rows(texts):
    header, *rows = texts.read_text().splitlines()

    def trained(test_text):
        lines = [f"{header}\tsplit", *(f"{row}\ttrain" for row in rows), *[f"{test_text}\tsad\ttest"] * 5]
        texts.write_text("\n".join(lines))
        return run("gated-cnn", "--data", texts, *TINY_CNN, "--epochs=1")

    assert trained("bad film") == trained("words of its own")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--text-column=tweet", "texts.tsv: has no column named 'tweet'"),
        ("--min-count=9999", "texts.tsv: no word occurs 9999 times"),
        ("--learning-rate=1e30", "texts.tsv: training diverged in epoch 1"),
        ("--channels=99999999", "the limit is 1,000,000,000"),
    ],
)
def test_faults_name_the_cause(texts, option, message):
    assert message in refusal("gated-cnn", "--data", texts, *TINY_CNN, option)
