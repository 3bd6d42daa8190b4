"""`trainer.nodes` as processes of this machine."""

from datetime import timedelta

import psutil
import pytest

from evosearch.local.folder import RunFolder
from tests.harness.cluster import wait_until
from tests.harness.ddp import DDP
from tests.unit.cli.commands import choice, exported, results, run, shell

PEER_IS_GONE = "echo Connection closed by peer"


def two_nodes(first, second, **fields):
    return shell(f'if [ "$NODE_RANK" = 0 ]; then {first}; else {second}; fi', nodes=2, **fields)


def last_lines(folder, entry):
    return RunFolder(folder / "run").individuals()[entry["index"]].status.log_tail


def once_gone(file):
    """Waits for the process that has written its id there."""
    return f"until [ -s {file} ] && ! kill -0 $(cat {file}) 2>/dev/null; do sleep 0.02; done"


def test_plain_torchrun_trains_two_individuals_at_once_and_the_one_that_crashes_shows_its_error(tmp_path):
    (tmp_path / "train.py").write_text(DDP)
    trainer = {"command": ["torchrun", str(tmp_path / "train.py"), "10", "$(x)"], "nodes": 2, "gpus": 0}
    found = results(tmp_path, parameters=choice("ends", "crashes"), parallelism=2, trainer=trainer)
    ends, crashes = (next(i for i in found if i["parameters"]["x"] == x) for x in ("ends", "crashes"))
    assert ends["score"] == 15
    assert crashes["message"] == "Node 1 of 2: The trainer exited with code 1."
    assert last_lines(tmp_path, crashes).endswith("ValueError: a broken shard")
    logs = tmp_path / "run/logs"
    assert "score: -1" in (logs / f"{ends['name']}.node-1.log").read_text()
    assert "score: -1" not in (logs / f"{ends['name']}.log").read_text()


def test_each_node_has_its_share_of_the_slots_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7,8")
    script = "echo $1 of $NNODES: $CUDA_VISIBLE_DEVICES $EVOSEARCH_GPUS $PET_NPROC_PER_NODE; echo score=$2"
    trainer = shell(script, "$(NODE_RANK)", "$(x)", nodes=2, gpus=2)
    outcome = run(tmp_path, individuals=2, parallelism=3, trainer=trainer)
    assert "Training 2 at once" in outcome.err and "NODE_RANK" not in outcome.err
    assert {log.name: log.read_text().splitlines()[0] for log in (tmp_path / "run/logs").iterdir()} == {
        "t-0000.log": "0 of 2: 0,1 2 2",
        "t-0000.node-1.log": "1 of 2: 2,3 2 2",
        "t-0001.log": "0 of 2: 4,5 2 2",
        "t-0001.node-1.log": "1 of 2: 6,7 2 2",
    }
    refusal = run(tmp_path, trainer=trainer | {"nodes": 5}).err
    assert "is 2 on each of 5 nodes, and this machine has 9" in refusal


@pytest.mark.parametrize(("first_says", "blamed"), [("echo no such file", 0), (PEER_IS_GONE, 1)])
def test_the_first_bad_exit_is_blamed_unless_it_only_missed_its_peer(tmp_path, first_says, blamed):
    first = f"echo $$ >{tmp_path}/pid; {first_says}; exit 2"
    second = f"{once_gone(tmp_path / 'pid')}; echo broken shard; exit 3"
    (failed,) = results(tmp_path, individuals=1, trainer=two_nodes(first, second))
    assert (failed["message"], last_lines(tmp_path, failed)) == [
        ("Node 0 of 2: The trainer exited with code 2.", "no such file"),
        ("Node 1 of 2: The trainer exited with code 3.", "broken shard"),
    ][blamed]


def test_a_bad_exit_after_the_first_node_has_scored_still_fails_it(tmp_path):
    trainer = two_nodes(f"echo $$ >{tmp_path}/pid; echo score=1", f"{once_gone(tmp_path / 'pid')}; exit 3")
    assert results(tmp_path, individuals=1, trainer=trainer)[0]["phase"] == "Failed"


@pytest.mark.parametrize(
    ("ending", "timeout", "outcome"),
    [("exit 0", "1m", "Succeeded"), ("exit 3", "1m", "Failed"), ("exec sleep 600", "1s", "Failed")],
)
def test_a_node_that_hangs_is_ended_with_the_attempt(tmp_path, monkeypatch, ending, timeout, outcome):
    for patience in ("AFTER_A_BAD_EXIT", "AFTER_THE_FIRST_NODE"):
        monkeypatch.setattr(f"evosearch.local.attempt.{patience}", timedelta(milliseconds=50))
    pid = tmp_path / "pid"
    first = f"until [ -s {pid} ]; do sleep 0.02; done; echo score=1; {ending}"
    run(tmp_path, individuals=1, trainer=two_nodes(first, f"echo $$ >{pid}; exec sleep 600", timeout=timeout))
    (individual,) = exported(tmp_path)
    assert (individual["phase"], individual["reason"] == "TimedOut") == (outcome, timeout == "1s")
    wait_until(lambda: not psutil.pid_exists(int(pid.read_text())), interval=0.02)


def test_a_bundled_trainer_is_refused_a_second_node(tmp_path):
    assert "spec.trainer.nodes: must be 1" in run(tmp_path, trainer={"args": ["nuclei"], "nodes": 2}).err
