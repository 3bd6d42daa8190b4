"""`submit` against a real API server: what it leaves when it is cut short, and what it sends again."""

import itertools
import json
import random
import re
import zipfile
import zlib

import pytest

from evosearch.shipping.data import Data
from tests.e2e.searches import individuals, search, succeeded
from tests.harness.submitting import write_wheel
from tests.unit.cli.commands import evosearch
from tests.unit.local.test_saved_models import files_in
from tests.unit.shipping.test_in_the_pod import wheel

SCRIPT = """
import pathlib, zlib
pathlib.Path("scratch").write_text("the working folder is writable")
assert sorted(path.name for path in pathlib.Path("/data").iterdir()) == ["a", "big", "z"]
print(f"score={zlib.crc32(pathlib.Path('../corpus/big').read_bytes())}")
"""

SAVES_UNDER_A_FIXED_NAME = """
import os, signal, sys, time
from pathlib import Path
import hidden
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
fate, output = os.environ["its.fate"], Path(os.environ["EVOSEARCH_OUTPUT"])
Path("data").mkdir()
for name in ("best.pt", "data/images.npz"):
    Path(name).write_text("half trained")
if fate == "evicted" and not (output / "best.pt").exists():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    (output / "waits").touch()
    time.sleep(600)
Path("best.pt").write_text(fate)
print(f"score={len(fate)}")
if fate == "locked":
    output.chmod(0o555)
if fate == "greedy":
    b"x" * 2**30
"""


def test_a_submit_that_is_cut_short_goes_on(shared_operator, image, tmp_path, monkeypatch, request):
    namespace = shared_operator.namespace
    request.addfinalizer(
        lambda: namespace.kubectl("delete", "evs/sent", "--ignore-not-found", "--wait=false")
    )
    monkeypatch.setenv("KUBECONFIG", str(namespace.kubeconfig))
    (namespace.claim("shared") / "theirs").write_text("kept")
    trainer = {"image": image, "command": ["python", "train.py"], "data": {"claimName": "shared"}}
    files = {
        "search.yaml": json.dumps(search("sent", trainer, budget={"maxIndividuals": 1})),
        "train.py": SCRIPT,
    }
    for name, text in files.items():
        (tmp_path / "project").mkdir(exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    (tmp_path / "corpus").mkdir()
    for name, size in (("a", 10), ("big", 5_000_000), ("z", 10)):
        (tmp_path / "corpus" / name).write_bytes(random.Random(name).randbytes(size))
    monkeypatch.chdir(tmp_path / "project")
    whole = Data.as_tar

    def submit():
        return evosearch("submit", "search.yaml", "--data", "../corpus", "-n", namespace.name)

    def cut_short(self, names):
        yield from itertools.islice(whole(self, names), 7)
        namespace.wait_until(
            lambda: [f for f in namespace.volumes.glob("shared/*/*/big") if f.stat().st_size > 2e6]
        )
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Data, "as_tar", cut_short)
        assert submit().code == 130
        assert not namespace.kubectl("get", "evs/sent", "--ignore-not-found")
        # As if it were killed, and could not clean up.
        patch.setattr(Data, "missing", lambda *_: 1 / 0)
        patch.setattr("evosearch.sources.cluster.submit._Submission._delete", lambda *_: None)
        with pytest.raises(ZeroDivisionError):
            submit()
    assert namespace.search("sent")["status"]["conditions"][0]["reason"] == "Submitting"

    outcome = submit()
    assert outcome.code == 0 and re.search(r"Copying [12]\.\d+ MB", outcome.err), outcome.err
    assert succeeded(namespace, "sent")["best"]["score"] == zlib.crc32((tmp_path / "corpus/big").read_bytes())
    assert (namespace.volumes / "shared/theirs").read_text() == "kept"

    again = submit()
    assert "The cluster has this code already" in again.err and "pod" not in again.err
    assert namespace.search("sent")["metadata"]["generation"] == 1
    assert "Add --data, with the same folder" in evosearch("submit", "search.yaml", "-n", namespace.name).err
    (tmp_path / "corpus/a").write_text("other data")
    assert "is not the data that sent began with" in submit().err
    assert evosearch("best", "sent", "-n", namespace.name, "--download", tmp_path / "winner").code == 0
    assert (tmp_path / "winner/code/train.py").read_text() == SCRIPT


def test_a_forgotten_option_takes_nothing_from_the_trainers(
    shared_operator, image, tmp_path, monkeypatch, request
):
    namespace = shared_operator.namespace
    request.addfinalizer(lambda: namespace.kubectl("delete", "evs/again", "secret/again", "--wait=false"))
    monkeypatch.setenv("KUBECONFIG", str(namespace.kubeconfig))
    monkeypatch.chdir(tmp_path)
    namespace.kubectl("create", "secret", "generic", "again", "--from-literal=KEY=1")
    trainer = {"image": image, "command": ["python", "train.py"]}
    (tmp_path / "search.yaml").write_text(json.dumps(search("again", trainer, suspend=True)))
    (tmp_path / "train.py").touch()
    (tmp_path / "requirements.txt").touch()

    def submit(*options):
        return evosearch("submit", "search.yaml", "-n", namespace.name, *options)

    first = submit("--requirements=requirements.txt", "--secret=again")
    assert first.code == 0 and "no model is kept" in first.err
    before = namespace.search("again")["spec"]
    refused = submit()
    assert refused.code == 2 and re.search("Add --requirements.* and --secret again", refused.err)
    assert namespace.search("again")["spec"] == before
    assert submit("--requirements=requirements.txt", "--set=trainer.secrets=[]").code == 0
    assert not namespace.search("again")["spec"]["trainer"]["secrets"]


@pytest.fixture
def submit_keeping(shared_operator, image, tmp_path, monkeypatch, request):
    """Submits a script with an output claim, and returns the folder behind that."""
    namespace = shared_operator.namespace
    monkeypatch.setenv("KUBECONFIG", str(namespace.kubeconfig))
    monkeypatch.chdir(tmp_path)

    def submit(name, script, trainer, *options, **spec):
        request.addfinalizer(lambda: namespace.kubectl("delete", "evs", name, "--wait=false"))
        claim = namespace.claim(name)
        trainer = trainer | {"image": image, "command": ["python", "train.py"], "output": {"claimName": name}}
        (tmp_path / "search.yaml").write_text(json.dumps(search(name, trainer, **spec)))
        (tmp_path / "train.py").write_text(script)
        outcome = evosearch("submit", "search.yaml", "-n", namespace.name, *options)
        assert outcome.code == 0, outcome.err
        return claim

    return submit


def test_a_model_with_a_fixed_name_is_kept_and_other_ends_stay_what_they_are(
    shared_operator, submit_keeping, tmp_path
):
    namespace, fates = shared_operator.namespace, ["plain", "evicted", "locked", "greedy"]
    (tmp_path / "requirements.txt").write_text("--no-index\n--find-links .\nouter\n")
    wheel(tmp_path, "outer", 1)
    with zipfile.ZipFile(next(tmp_path.glob("outer*.whl")), "a") as file:
        file.writestr("outer.pth", "deep")
        file.writestr("deep/hidden.py", "")
    write_wheel("pip", tmp_path)  # The image may have none.
    env = {"PYTHONPATH": next(tmp_path.glob("pip*.whl")).name, "its.fate": "$(fate)"}
    container = {"name": "trainer", "resources": {"limits": {"memory": "128Mi"}}}
    trainer = {
        "env": [{"name": name, "value": value} for name, value in env.items()],
        "jobTemplate": {"spec": {"template": {"spec": {"containers": [container]}}}},
    }
    claim = submit_keeping(
        "fixed",
        SAVES_UNDER_A_FIXED_NAME,
        trainer,
        "--requirements=requirements.txt",
        parameters=[{"name": "fate", "type": "Choice", "values": fates}],
        algorithm={"name": "Random"},
        initial=[{"fate": fate} for fate in fates],
        budget={"maxIndividuals": 4},
    )
    [waits] = namespace.wait_until(lambda: list(claim.glob("*/*/waits")), "a trainer to wait", timeout=240)
    namespace.kubectl("delete", "pod", f"--selector=evosearch.dev/individual={waits.parent.name}")
    succeeded(namespace, "fixed")

    plain, evicted, locked, greedy = (each["status"] for each in individuals(namespace, "fixed"))
    assert files_in(claim / plain["outputPath"]) == {"best.pt": "plain"}
    assert (evicted["phase"], evicted["retries"]) == ("Succeeded", 1)
    assert locked["phase"] == "Failed" and re.search("best.pt could not be.*denied", locked["message"])
    assert greedy["reason"] == "OutOfMemory"
    assert evosearch("best", "fixed", "-n", namespace.name, "--download", tmp_path / "winner").code == 0
    assert (tmp_path / "winner/best.pt").read_text() == "evicted"


def test_each_node_keeps_its_shard(shared_operator, submit_keeping):
    script = "import os\nfor name in ('all', os.environ['NODE_RANK']): open(name + '.pt', 'w').write(name)\n"
    claim = submit_keeping("shards", script + "print('score=1')", {"nodes": 2}, budget={"maxIndividuals": 1})
    succeeded(shared_operator.namespace, "shards")
    [folder] = claim.glob("*/*")
    assert files_in(folder) == {"all.pt": "all", "0.pt": "0", "1.pt": "1"}
