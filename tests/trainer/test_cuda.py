"""What only a GPU does. Tests elsewhere that take the `device` fixture also run on one."""

import pytest
import torch

from evosearch_trainer.fast_step import Adam, Replay
from evosearch_trainer.scores import own_scores
from tests.trainer.made_up import TINY_CNN, network_option, run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_each_step_runs_once_with_its_own_input_and_python_only_records():
    total, calls, replay = torch.zeros((), device="cuda"), [], Replay()

    def step(values):
        calls.append(len(values))
        total.add_(values.sum())

    for value, count in enumerate([2, 3, 2, 2, 3], 1):
        replay(step, torch.full((count,), float(value), device="cuda"))
    assert total.item() == 2 + 6 + 6 + 8 + 15
    assert calls == [2, 2, 3, 3]


def test_one_stream_records_all_the_graphs_of_a_pool():
    total, streams, replay = torch.zeros((), device="cuda"), set(), Replay()

    def step(values):
        streams.add(torch.cuda.current_stream())
        total.add_(values.sum())

    for count in (2, 3, 4):
        replay(step, torch.ones(count, device="cuda"))
    assert len(streams) == 1 and total.item() == 9


@pytest.mark.parametrize("rows", [3, 301, 9001])
def test_adam_in_pieces_equals_torchs(rows):
    ours = [torch.randn(rows, 257, device="cuda"), torch.randn(5, device="cuda")]
    theirs = [tensor.clone() for tensor in ours]
    adam, torchs = Adam(ours, 0.01), torch.optim.Adam(theirs, 0.01)
    for _ in range(3):
        for tensor in theirs:
            tensor.grad = torch.randn_like(tensor)
        adam.step([tensor.grad for tensor in theirs])
        torchs.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("trainer", ["nuclei", "gated-cnn"])
def test_a_gpu_learns_as_the_cpu_does_and_its_model_works_there(trainer, texts, digit_corpus, tmp_path):
    data, options = (digit_corpus, [network_option(7)]) if trainer == "nuclei" else (texts, TINY_CNN)
    command = [trainer, "--data", data, *options, "--epochs=2"]
    on_gpu = run(*command, "--device=cuda", "--out", tmp_path)
    for ours, theirs in zip(on_gpu, run(*command, "--device=cpu"), strict=True):
        assert ours == pytest.approx(theirs, abs=0.02)
    tests = [run("test", tmp_path, "--data", data, "--device", name)[0] for name in ("cuda", "cpu")]
    assert own_scores(tests[0]) == pytest.approx(own_scores(tests[1]), abs=0.01)
