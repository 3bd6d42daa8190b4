"""`init --run` leaves the user's earlier files as they were."""

import signal
import sys
from pathlib import Path

import pytest

from evosearch.specfile.init import earlier_files
from tests.unit.cli.commands import start
from tests.unit.init.projects import write
from tests.unit.init.runs import RATE, init, watched

# As in PyTorch, the file is written where Python does not see it.
TORCH = {
    "torch/__init__.py": "from .serialization import save",
    "torch/serialization.py": "import os\ndef save(obj, f): os.system(f'echo {obj} > {f}')",
}
NAMES = ("best.pt", "checkpoints/last.ckpt", "results.csv", "args.json", "logs/old/events", "final.onnx")
EARLIER = {name: f"the earlier {name}" for name in NAMES}
SAVING = f"""{RATE}
import json, os, shutil, time, torch
shutil.rmtree("logs")
json.dump(vars(args), open("args.json", "w"))
os.system("rm final.onnx")
for epoch in range(3):
    torch.save(epoch, "best.pt")
    os.replace("checkpoints/last.ckpt", "checkpoints/previous.ckpt")
    torch.save(epoch, f="checkpoints/previous.ckpt")
    torch.save(epoch, "checkpoints/last.ckpt")
    with open("results.csv", "a") as results:
        print(epoch, file=results)
    print(f"epoch {{epoch}} val_acc: 0.{{epoch + 5}}", flush=True)
assert open("results.csv").read().startswith("the earlier")
"""


def assert_nothing_is_lost():
    assert {name: Path(name).read_text() for name in EARLIER} == EARLIER
    assert not Path(".evosearch-earlier").exists()


@pytest.mark.parametrize("are_large", [False, True])
@pytest.mark.parametrize(("ending", "code"), [("", 0), ("os.kill(os.getpid(), 9)", 2)])
def test_what_the_run_overwrites_moves_or_removes_is_put_back(monkeypatch, are_large, ending, code):
    if are_large:
        monkeypatch.setattr(earlier_files, "MOST_COPIED_BYTES", 0)
    outcome = init(SAVING + ending, files=EARLIER | TORCH)
    assert outcome.code == code and "now as they were: args.json, best.pt" in outcome.err
    assert ("Too large to copy: best.pt" in outcome.err) == are_large
    assert_nothing_is_lost()


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_they_are_put_back_when_init_is_interrupted(kind):
    write({"train.py": SAVING + "time.sleep(600)"} | EARLIER | TORCH)
    with start("init", "--run", "--", sys.executable, "train.py") as process:
        assert any("epoch 2 " in line for line in process.stderr)
        process.send_signal(kind)
        process.stderr.read()
    assert_nothing_is_lost()


def test_a_model_that_another_program_overwrote_is_put_back_and_its_option_is_an_output():
    script = RATE.replace("args =", "parser.add_argument('--to', default='model.txt')\nargs =")
    script += "import os; os.system('echo new > ' + args.to); print('acc: 0.5')"
    spec, _ = watched(script, files={"model.txt": "trained"})
    assert Path("model.txt").read_text() == "trained"
    assert "--to=$(EVOSEARCH_OUTPUT)/model.txt" in spec["trainer"]["args"]


def test_what_a_killed_init_had_set_aside_is_left_alone():
    outcome = init(SAVING, files={".evosearch-earlier/files/best.pt": "trained"})
    assert outcome.code == 2 and "one was killed" in outcome.err
    assert Path(".evosearch-earlier/files/best.pt").exists()
