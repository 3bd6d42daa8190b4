import numpy as np
import pytest
import soundfile
import torch

from evosearch_trainer import epochs
from tests.trainer.made_up import RATE, network_option, run, write_digits, write_numbers, write_texts


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Networks this small only wait for further threads."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    hiss = np.random.default_rng(0).normal(0, 0.1, 2 * RATE)
    soundfile.write(folder / "hiss.wav", hiss, RATE)
    soundfile.write(folder / "rumble.wav", np.convolve(hiss, np.ones(20) / 20), RATE)
    return folder


@pytest.fixture(scope="session")
def digit_corpus(tmp_path_factory, noise):
    folder = tmp_path_factory.mktemp("digits")
    run("prepare", "digits", write_digits(folder / "takes", 8), "--noise", noise, "--out", folder / "corpus")
    return folder / "corpus"


@pytest.fixture(scope="session")
def digit_model(tmp_path_factory, digit_corpus):
    folder = tmp_path_factory.mktemp("model")
    run("nuclei", "--data", digit_corpus, network_option(7), "--epochs=2", "--out", folder)
    return folder


@pytest.fixture
def texts(tmp_path):
    return write_texts(tmp_path / "texts.tsv")


@pytest.fixture
def numbers(tmp_path):
    return write_numbers(tmp_path / "numbers.csv")


class EvictedError(Exception):
    pass


@pytest.fixture
def interrupt(monkeypatch):
    """Runs a command until it has reported its second epoch."""

    def report(step, **_):
        if step == 2:
            raise EvictedError

    def interrupted(*command):
        with monkeypatch.context() as patch, pytest.raises(EvictedError):
            patch.setattr(epochs, "report", report)
            run(*command)

    return interrupted


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param
