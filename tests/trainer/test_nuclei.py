import copy
import json

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, mse_loss

from evosearch_trainer.nuclei.graph import graph_from_json
from evosearch_trainer.nuclei.network import NucleusNetwork
from evosearch_trainer.nuclei.tasks import from_utterances, load_task
from evosearch_trainer.nuclei.training import NucleusTraining, Rbm, Settings
from evosearch_trainer.speech.corpus import Split
from tests.trainer.made_up import blobs, graph, network_option, refusal, run

CPU = torch.device("cpu")
TANGLE = graph(
    8, a=["frame1", "frame3"], b=["input", "a"], c=["a", "frame2", "b"], out=["a", "frame8", "b", "c"]
)


@pytest.fixture(scope="module")
def handwriting():
    return load_task("sklearn-digits", None, "label", CPU)


def test_a_nucleus_receives_its_frames_and_nuclei_in_order():
    network = NucleusNetwork(graph_from_json(graph(3, a=["frame2"], out=["frame3", "a"])), 2, 4)
    windows, (hidden, output) = torch.randn(5, 6), network.layers
    expected = output(torch.cat([windows[:, 4:], hidden(windows[:, 2:4]).sigmoid()], dim=1))
    torch.testing.assert_close(network(windows), expected)
    assert network.size == (2 + 1) * 16 + (18 + 1) * 4


def test_steps_equal_autograd_and_torchs_adam_with_a_rate_for_each_nucleus(handwriting):
    written, rates = copy.deepcopy(TANGLE), [0.02, 0.001, 0.005, 0.01]
    for nucleus, rate in zip(written["nuclei"], rates, strict=True):
        nucleus["learningRate"] = rate
    training = NucleusTraining(graph_from_json(written), handwriting, Settings(1, 64))
    twin, train = copy.deepcopy(training.network), handwriting.train
    adam = torch.optim.Adam(
        [{"params": layer.parameters(), "lr": rate} for layer, rate in zip(twin.layers, rates, strict=True)]
    )
    for rows in training.shuffled_batches(np.random.default_rng(0))[:5]:
        training.step(rows)
        adam.zero_grad()
        cross_entropy(twin(train.windows[rows]), train.labels[rows], reduction="sum").backward()
        adam.step()
    torch.testing.assert_close(training.network.state_dict(), twin.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pre_training_learns_to_reconstruct_and_changes_one_nucleus(handwriting, place, dtype):
    training = NucleusTraining(graph_from_json(TANGLE), handwriting, Settings(1, 32))
    network, windows, random = training.network, handwriting.train.windows, np.random.default_rng(0)
    before, rbm = copy.deepcopy(network.layers), Rbm(network, place)
    visible = network.run_to(place, windows)[0][-1].detach()
    error = mse_loss(rbm.visible(rbm.hidden(visible)), visible)
    rbm.train(windows, torch.cat([training.shuffled_batches(random) for _ in range(10)]), random, dtype)
    assert mse_loss(rbm.visible(rbm.hidden(visible)), visible) < 0.8 * error
    moved = [not old.weight.equal(new.weight) for old, new in zip(before, network.layers, strict=True)]
    assert moved == [number == place for number in range(4)]


def test_visible_units_are_gaussian_for_features_and_bernoulli_for_sigmoids():
    rbm = Rbm(NucleusNetwork(graph_from_json(TANGLE), 8, 10), 1)
    rbm.visible_bias.fill_(5)
    (means,) = rbm.visible(torch.zeros(1, 16))
    assert means.tolist() == pytest.approx([5] * 64 + [1 / (1 + np.exp(-5))] * 16)


def test_a_window_stays_inside_its_utterance():
    features = np.arange(5, dtype=np.float32)[:, None]
    examples = from_utterances(Split(features, np.arange(5), np.array([0, 3, 4, 5])), 3, CPU)
    assert examples.windows[examples.rows].tolist() == [[0, 0, 1], [0, 1, 2], [1, 2, 2], [3, 3, 3], [4, 4, 4]]
    assert examples.labels[examples.rows].tolist() == [0, 1, 2, 3, 4]


def test_handwritten_digits_are_learnt_and_each_epoch_is_reported(tmp_path):
    epochs = run("nuclei", "--data=sklearn-digits", network_option(8), "--epochs=5", "--out", tmp_path)
    assert [epoch["step"] for epoch in epochs] == [1, 2, 3, 4, 5]
    assert epochs[-1]["accuracy"] > 0.9
    assert epochs[-1]["size"] == 65 * 16 + 25 * 10
    assert run("test", tmp_path, "--data=sklearn-digits")[0]["accuracy"] > 0.9


def test_the_seed_and_the_folder_come_from_the_search(numbers, tmp_path, monkeypatch):
    command = ["nuclei", "--data", numbers, network_option(1), "--epochs=1"]
    by_option = run(*command, "--seed=7")
    assert run(*command) != by_option
    monkeypatch.setenv("EVOSEARCH_SEED", "7")
    monkeypatch.setenv("EVOSEARCH_OUTPUT", str(tmp_path / "individual"))
    assert run(*command) == by_option
    assert [path.name for path in (tmp_path / "individual").iterdir()] == ["model.safetensors"]


def test_a_table_and_an_npz_give_the_same_model(numbers, tmp_path):
    values, labels = blobs()
    np.savez(tmp_path / "numbers.npz", X=values.reshape(-1, 2, 2), y=labels)
    options = [network_option(2), "--epochs=10"]
    epochs = run("nuclei", "--data", numbers, *options, "--out", tmp_path / "model")
    assert epochs == run("nuclei", "--data", tmp_path / "numbers.npz", *options)
    (tmp_path / "new.csv").write_text("note,d,c,b,a\nfirst,6,6,6,6\nsecond,0,0,0,0\n")
    np.savez(tmp_path / "new.npz", x=[[6] * 4, [0] * 4])
    for name in ("new.csv", "new.npz"):
        assert [row["label"] for row in run("predict", tmp_path / "model", tmp_path / name)] == [
            "high",
            "low",
        ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.ones((9, 2))}, "has no array named 'y'"),
        ({"x": np.ones((9, 2)), "y": np.ones(8)}, "y has the shape (8,), and x has 9 rows"),
        ({"x": [[1, 1], [1, np.inf]], "y": [0, 1]}, "x[1] holds infinity"),
        ({"x": np.ones(9), "y": np.ones(9)}, "x must be rows of numbers"),
        ({"x": np.array([{}, {}]), "y": [0, 1]}, "is not an .npz of plain arrays"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    assert f"bad.npz: {message}" in refusal("nuclei", "--data", tmp_path / "bad.npz")


def test_faults_name_the_file_and_the_cause(numbers, tmp_path):
    huge = graph(1, hidden=["input"], out=["hidden"])
    huge["nuclei"][0]["size"] = 10**12
    for options, message in [
        ([network_option(1, rate=9e37)], f"{numbers}: training diverged in epoch 1"),
        ([network_option(3)], f"{numbers}: its 4 features do not divide into 3 frames"),
        (["--label-column=kind"], f"{numbers}: has no column named 'kind'"),
        (["--network", json.dumps(huge)], "the limit is 1,000,000,000"),
    ]:
        assert message in refusal("nuclei", "--data", numbers, *options)
    assert "has no corpus.json" in refusal("nuclei", "--data", tmp_path)
    assert "absent.csv: No such file" in refusal("nuclei", "--data", tmp_path / "absent.csv")


def test_scaled_rates_train_as_if_the_network_had_them(numbers):
    command = ["nuclei", "--data", numbers, "--epochs=2", "--device=cpu"]
    halved = run(*command, network_option(1, 0.02), "--rate-scale=0.5")
    assert halved == run(*command, network_option(1, 0.01)) != run(*command, network_option(1, 0.02))


@pytest.mark.parametrize("scale", ["0", "-1", "nan", "inf"])
def test_a_rate_scale_that_cannot_train_is_refused(numbers, scale):
    assert "--rate-scale" in refusal("nuclei", "--data", numbers, f"--rate-scale={scale}")
