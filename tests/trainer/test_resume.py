import pytest
import torch

from evosearch_trainer.saved import CHECKPOINT, load
from tests.trainer.made_up import TINY_CNN, network_option, refusal, run


@pytest.fixture(params=["nuclei", "gated-cnn"])
def command(request, numbers, texts):
    if request.param == "nuclei":
        return ["nuclei", "--data", numbers, network_option(1), "--epochs=4"]
    return ["gated-cnn", "--data", texts, *TINY_CNN, "--epochs=4", "--dropout=0.1", "--word-dropout=0.1"]


def test_a_retry_goes_on_from_its_last_epoch_to_the_same_model(command, interrupt, tmp_path, capsys):
    command += ["--device=cpu"]
    undisturbed = run(*command, "--out", tmp_path / "whole")
    interrupt(*command, "--out", tmp_path / "cut")
    assert run(*command, "--out", tmp_path / "cut") == undisturbed
    assert "which holds 2 epochs" in capsys.readouterr().err
    torch.testing.assert_close(
        load(tmp_path / "cut").tensors, load(tmp_path / "whole").tensors, atol=0, rtol=0
    )
    assert not (tmp_path / "cut" / CHECKPOINT).exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("first", "second"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_a_retry_may_land_on_another_device(interrupt, tmp_path, first, second):
    command = ["nuclei", "--data=sklearn-digits", "--epochs=4"]
    undisturbed = run(*command, "--device=cpu")
    interrupt(*command, "--device", first, "--out", tmp_path)
    assert run(*command, "--device", second, "--out", tmp_path)[-1] == pytest.approx(
        undisturbed[-1], abs=0.02
    )


def test_a_finished_individual_only_reports_again(command, tmp_path, capsys):
    assert run(*command, "--out", tmp_path) == run(*command, "--out", tmp_path)
    assert "which holds 4 epochs" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_replaced(command, interrupt, tmp_path, capsys):
    interrupt(*command, "--out", tmp_path)
    (tmp_path / CHECKPOINT).write_bytes((tmp_path / CHECKPOINT).read_bytes()[:-9])
    assert len(run(*command, "--out", tmp_path)) == 4
    assert "is damaged and will be replaced" in capsys.readouterr().err


def test_another_trainings_model_is_neither_used_nor_lost(command, tmp_path):
    history = run(*command, "--out", tmp_path)
    assert "comes from other data or settings" in refusal(*command, "--seed=1", "--out", tmp_path)
    assert load(tmp_path).history[-1]["loss"] == history[-1]["loss"]
