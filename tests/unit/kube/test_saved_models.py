"""The shell that keeps a pod's models. The command is taken from a Job, and run by each shell at hand."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from evosearch.contract.references import expand
from evosearch.local.saved_models import SavedModels
from tests.unit.kube.test_shipped_code import container_of, started, trainer
from tests.unit.local.test_saved_models import files_in

CLAIM = {"claimName": "results"}


def container_with(requirements=None, output=CLAIM, **fields):
    with started(trainer=trainer(requirements=requirements, output=output, **fields)) as cluster:
        if requirements:
            cluster.pods[0].run().print("[]\n").exit()
        return container_of(cluster.pod(0))


class Pod:
    def __init__(self, folder, shell):
        self.work, self.output, self.message = folder / "work", folder / "output", folder / "message"
        self.programs, self._folder = folder / "bin", folder
        for each in (self.work, self.output, self.programs):
            each.mkdir()
        (self.programs / "sh").symlink_to(shell)

    def start(self, *command, **fields):
        container = container_with(command=[word.replace("$", "$$") for word in command], **fields)
        env = {each["name"]: expand(each["value"], {}) for each in container["env"]}
        env |= {"EVOSEARCH_OUTPUT": str(self.output), "PATH": f"{self.programs}:{os.defpath}"}
        words = [
            expand(word, env)
            .replace("/evosearch/work", str(self._folder))
            .replace("/dev/termination-log", str(self.message))
            for word in container["command"] + container.get("args", [])
        ]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(words, cwd=self.work, env=env, text=True, start_new_session=True, **streams)

    def run(self, script, **fields):
        with self.start("sh", "-c", script, **fields) as process:
            printed = process.stdout.read()
        return process.returncode, printed


@pytest.fixture(params=["sh", "bash", "busybox"])
def pod(request, tmp_path):
    return Pod(tmp_path, shutil.which(request.param) or pytest.skip(f"needs {request.param}"))


def saving(*names):
    return "".join(f"mkdir -p \"$(dirname './{name}')\"; echo new > './{name}'; " for name in names)


def from_before(file):
    file.parent.mkdir(exist_ok=True)
    file.write_text("old")
    os.utime(file, (1e9, 1e9))


def test_a_pod_keeps_what_a_laptop_keeps(pod, tmp_path):
    kept = [
        *("best.pt", "-a b*$c.PKL", "edited.pth", "lightning_logs/version_0/checkpoints/score=0.5.ckpt"),
        *("weights/pytorch_model.bin", "weights/config.json", "weights/metadata.pkl"),
        *("data/net.pt", "data/models/forest.pkl"),
        *("tf/saved_model.pb", "tf/variables/variables.index", "tf/variables/variables.data-00000-of-00001"),
    ]
    others = [
        *("train.log", "logs/train.log", "__pycache__/a.pyc", ".cache/a.pt", "weights/.lock"),
        *("data/cifar.tar.gz", "data/stl10/train_X.bin", "data.zip", "Bee_Data/a.npy", "datasets/a/b.h5"),
        *("venv/pyvenv.cfg", "venv/lib/a.pth"),
    ]
    for name in ("shipped.pt", "edited.pth", "weights/shipped.json"):
        from_before(pod.work / name)
    (pod.work / "weights/up").symlink_to(pod.work)
    (here := tmp_path / "laptop").mkdir()
    laptop = SavedModels(pod.work, here, is_alone=True)
    assert pod.run(saving(*kept, *others) + "ln -s best.pt last.pt; echo score=1") == (0, "score=1\n")
    assert laptop.keep() is None
    assert files_in(pod.output) == files_in(here) == dict.fromkeys([*kept, "last.pt"], "new")


def test_the_trainers_own_file_stays_and_an_earlier_attempts_does_not(pod):
    from_before(pod.output / "last.pt")
    pod.run('echo own > "$EVOSEARCH_OUTPUT/best.pt"; ' + saving("best.pt", "last.pt"))
    assert files_in(pod.output) == {"best.pt": "own", "last.pt": "new"}


@pytest.mark.parametrize(("end", "code"), [("exit 3", 3), ("exit 127", 127), ("kill -KILL $$", 137)])
def test_a_trainer_that_fails_has_its_own_code_and_keeps_nothing(pod, end, code):
    assert pod.run(saving("best.pt") + end) == (code, "")
    assert not files_in(pod.output)


@pytest.mark.parametrize(
    ("send", "handler", "code"),
    [
        (os.kill, "signal.SIG_DFL", 143),
        (os.killpg, "signal.SIG_DFL", 143),
        (os.kill, "lambda *_: sys.exit(5)", 5),
        (os.kill, "lambda *_: open('best.pt', 'w')", 0),
    ],
)
def test_sigterm_reaches_the_trainer_which_is_waited_for(pod, send, handler, code):
    script = f"""
import os, signal, sys
wakes, waker = os.pipe2(os.O_NONBLOCK)
os.set_blocking(wakes, True)
signal.set_wakeup_fd(waker)
signal.signal(signal.SIGTERM, {handler})
signal.alarm(60)
# The shell sets its traps just after it has started this.
while not int(open(f"/proc/{{os.getppid()}}/status").read().split("SigCgt:")[1].split()[0], 16) >> 14 & 1:
    pass
print(flush=True)
os.read(wakes, 1)
"""
    with pod.start(sys.executable, "-S", "-c", script) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGTERM)
    assert (process.returncode, list(files_in(pod.output))) == (code, [] if code else ["best.pt"])


def test_a_full_claim_fails_the_individual_and_leaves_no_half_model(pod):
    (pod.output / ".evosearch-copy").symlink_to("/dev/full")
    code, printed = pod.run(saving("best.pt"))
    message = pod.message.read_text()
    assert printed == f"{message}\n" and not list(pod.output.iterdir())
    with started(trainer=trainer(requirements=None, output=CLAIM)) as cluster:
        cluster.pod(0).run().print("score=1\n").exit(code, message=message)
        status = cluster.individuals[0].status
    assert status.phase == "Failed"
    assert "best.pt could not be copied to its output folder: No space left on device." in status.message


@pytest.mark.parametrize(
    ("glob", "beside"), [("**/*.csv", ["a.json"]), ("*.json", ["a.csv", "a.json"]), ("o (1)/*", [])]
)
def test_no_copy_is_taken_for_the_metrics_file(pod, glob, beside):
    names = ["best.pt", "a.csv", "a.json", "events.out.tfevents.1"]
    assert pod.run(saving(*(f"o (1)/{name}" for name in names)), metricsFile=glob) == (0, "")
    assert files_in(pod.output).keys() == {f"o (1)/{name}" for name in ["best.pt", *beside]}


@pytest.mark.parametrize("more", [{}, {"requirements": "a" * 20}, {"requirements": "a" * 20, "output": None}])
def test_the_trainer_gets_its_arguments_and_variables_as_they_are(pod, more):
    script = "import os, sys; print(sys.argv[1:], os.environ['net.depth'], os.environ['code'])"
    env = [{"name": "net.depth", "value": "a $b"}, {"name": "code", "value": "c"}]
    with pod.start(sys.executable, "-S", "-c", script, args=["-n", "* $a"], env=env, **more) as process:
        assert process.stdout.read() == "['-n', '* $a'] a $b c\n"


def test_under_calls_the_hook_and_the_packages_stay_on_the_path(pod):
    ended = pod.run("echo $PYTHONPATH", report="Calls", requirements="a" * 20)
    assert ended == (0, "/evosearch/calls:/evosearch/packages\n")


def test_no_shell_stands_before_an_entry_point_or_where_nothing_can_be_kept():
    assert "command" not in container_with(command=[], image="mine")
    assert container_with(output=None)["command"] == ["python", "train.py"]
