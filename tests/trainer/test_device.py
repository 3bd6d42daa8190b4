import subprocess
import sys

import pytest
import torch

from evosearch_trainer import device
from evosearch_trainer.fast_step import Replay
from tests.trainer.made_up import TINY_CNN, network_option, refusal, run


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ({}, None),
    ],
)
def test_the_pods_cpu_limit(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert device.cpu_limit(tmp_path) == cores


def test_asking_for_an_absent_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "sees no GPU" in refusal("nuclei", "--data=sklearn-digits", "--device=cuda")


@pytest.mark.parametrize(
    ("cuda", "causes"),
    [(None, ["without CUDA"]), ("13.0", ["580", "runtime class"]), ("12.6", ["525"]), ("99.0", ["too old"])],
)
def test_a_trainer_that_cannot_use_the_gpu_it_was_given_names_the_causes(cuda, causes, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setenv("EVOSEARCH_GPUS", "1")
    message = refusal("nuclei", "--data=sklearn-digits")
    assert all(words in message for words in ["was given a GPU", "trainer.gpus", *causes]), message


@pytest.mark.parametrize(("given", "asked"), [("1", "cpu"), ("0", "auto"), ("", "auto")])
def test_the_cpu_is_used_when_it_is_asked_for_or_no_gpu_was_given(given, asked, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("EVOSEARCH_GPUS", given)
    assert device.choose_device(asked).type == "cpu"


@pytest.mark.parametrize("trainer", ["nuclei", "gated-cnn"])
def test_the_branches_for_a_gpu_compute_what_those_for_the_cpu_do(trainer, texts, numbers, monkeypatch):
    options = [numbers] if trainer == "nuclei" else [texts, *TINY_CNN]
    command = [trainer, "--data", *options, "--epochs=2", "--device=cpu", "--precision=float32"]
    expected = run(*command)[-1]
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(Replay, "__call__", lambda _, step, *inputs: step(*inputs))
    assert run(*command)[-1] == pytest.approx(expected, rel=0.01)


def test_an_individual_imports_nothing_slow_beside_torch():
    program = "from evosearch_trainer.cli import main; main()"
    arguments = ["nuclei", "--data=sklearn-digits", network_option(8), "--epochs=1", "--device=cpu"]
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert imported & {"torch", "torch._dynamo", "sklearn", "scipy", "sympy"} == {"torch"}
