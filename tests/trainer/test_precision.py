import numpy as np
import pytest
import torch

from evosearch_trainer.device import step_type
from evosearch_trainer.gated_cnn.network import GatedCnn, Shape
from evosearch_trainer.gated_cnn.texts import Texts, pack
from evosearch_trainer.nuclei.graph import graph_from_json
from evosearch_trainer.nuclei.network import NucleusNetwork
from evosearch_trainer.saved import load
from tests.trainer.made_up import graph, run


def has_bfloat16(monkeypatch, has):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has})


def assert_nearly_parallel(rounded, exact):
    for one, other in zip(rounded, exact, strict=True):
        assert 0 < (one - other).norm() < 0.05 * other.norm()


@pytest.mark.parametrize(
    ("precision", "device_type", "products", "has", "expected"),
    [
        ("auto", "cpu", 10**8, True, torch.bfloat16),
        ("auto", "cpu", 10**8, False, torch.float32),
        ("auto", "cpu", 10**5, True, torch.float32),
        ("auto", "cuda", 10**8, True, torch.float32),
        ("float32", "cpu", 10**8, True, torch.float32),
    ],
)
def test_bfloat16_is_used_only_where_it_pays(monkeypatch, precision, device_type, products, has, expected):
    has_bfloat16(monkeypatch, has)
    assert step_type(precision, torch.device(device_type), products) == expected


def test_the_nucleis_gradients_survive_bfloat16():
    torch.manual_seed(0)
    written = graph(4, a=["frame1", "frame3"], b=["input", "a"], out=["a", "frame4", "b"])
    network = NucleusNetwork(graph_from_json(written), 5, 3)
    windows, labels = torch.randn(64, 20), torch.randint(3, (64,))
    exact, rounded = (network.back_propagate(w, labels)[1] for w in (windows, windows.bfloat16()))
    assert_nearly_parallel([weight for weight, _ in rounded], [weight for weight, _ in exact])


@pytest.mark.parametrize(
    "shape", [Shape([2, 2], 8, 8, 4), Shape([3], 8, 8, 4), Shape([2, 3], 8, 8, 4, "mean")]
)
def test_the_gated_cnns_gradients_survive_bfloat16(shape):
    torch.manual_seed(0)
    network, texts = GatedCnn(shape, 50, 3), Texts(np.arange(48), np.arange(0, 49, 4))
    packed = torch.from_numpy(pack(texts, np.arange(12), shape.field, multiple=32))
    weights = [network.embedding, *(layer.weight for layer in network.layers)]
    exact, rounded = (
        torch.autograd.grad(network(packed, 12, dtype).square().sum(), weights)
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert_nearly_parallel(rounded, exact)


def test_either_precision_learns_as_much_and_saves_float32(monkeypatch, tmp_path):
    has_bfloat16(monkeypatch, True)
    command = ["nuclei", "--data=sklearn-digits", "--epochs=2", "--batch-size=128", "--device=cpu"]
    mixed, full = run(*command, "--out", tmp_path)[-1], run(*command, "--precision=float32")[-1]
    assert mixed["loss"] != full["loss"]
    assert mixed == pytest.approx(full, abs=0.05)
    assert {tensor.dtype for tensor in load(tmp_path).tensors.values()} == {torch.float32}
