"""A run that is killed goes on as if it had not been. The trainers give the signal, so no test waits."""

import signal
from functools import partial

import psutil
import pytest

from tests.harness.cluster import wait_until
from tests.unit.cli.commands import (
    evosearch,
    exported,
    lasting,
    numbers,
    results,
    run,
    shell,
    spec_file,
    start,
)

SPACE = numbers(0, 10**6) + numbers(0, 10**6, "y")


def signalling(victim, name="KILL", before=""):
    """The first time that this individual trains, it signals the runner, and hangs with half a score."""
    return f"""{before}
        if [ $EVOSEARCH_INDIVIDUAL = {victim} ] && mkdir signalled 2>/dev/null; then
            trap 'exit 0' TERM; echo score=999999999; sleep 600 & echo $! >signalled/child
            kill -{name} $PPID; wait
        fi\n"""


def interrupt(folder, **fields):
    runner = start("run", spec_file(folder, **fields), "--dir", folder / "run", cwd=folder)
    _, err = runner.communicate(timeout=120)
    child = int((folder / "signalled/child").read_text())
    wait_until(
        lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie", interval=0.02
    )
    return runner.returncode, err


def essence(individuals):
    return [(i["name"], i["parents"], i["parameters"], i["phase"], i["score"]) for i in individuals]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["GA", "CMA-ES"])
def test_a_killed_search_has_the_same_individuals(tmp_path, name):
    search = {
        "algorithm": {"name": name, "populationSize": 4},
        "parameters": SPACE,
        "budget": {"maxGenerations": 4},
        "parallelism": 2,
    }
    trainer = shell(signalling("t-0008") + "echo score=$1", "$(x)")
    assert interrupt(tmp_path, trainer=trainer, **search)[0] == -signal.SIGKILL
    assert evosearch("status", "--dir", "run", "-o", "json").json["reason"] == "Interrupted"
    resumed = results(tmp_path, trainer=trainer, **search)
    assert essence(resumed) == essence(results(tmp_path / "calm", **search))
    assert resumed[8]["attempts"] == 2 and {i["attempts"] for i in resumed[:8]} <= {0, 1}


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_signal_stops_the_trainers_and_can_be_resumed(tmp_path, name):
    trainer = shell(signalling("t-0002", name) + "echo score=$1", "$(x)", maxRetries=0)
    code, err = interrupt(tmp_path, trainer=trainer)
    assert code == 128 + signal.Signals[f"SIG{name}"]
    assert "again to resume" in err and "Traceback" not in err
    assert [i["phase"] for i in exported(tmp_path)] == ["Succeeded", "Succeeded", "Pending"]
    assert all(i["score"] == i["parameters"]["x"] for i in results(tmp_path, trainer=trainer))


def test_a_search_under_nohup_outlives_its_terminal(tmp_path):
    nohup = partial(signal.signal, signal.SIGHUP, signal.SIG_IGN)
    spec = spec_file(tmp_path, trainer=shell("kill -HUP $PPID; echo score=1"))
    runner = start("run", spec, "--dir", tmp_path / "run", cwd=tmp_path, preexec_fn=nohup)
    runner.communicate(timeout=120)
    assert runner.returncode == 0
    assert {i["phase"] for i in exported(tmp_path)} == {"Succeeded"}


def test_an_unseeded_search_keeps_the_seed_that_it_chose(tmp_path):
    trainer = shell(signalling("t-0001", before="echo $EVOSEARCH_SEED >>seeds") + "echo score=1")
    interrupt(tmp_path, seed=None, trainer=trainer)
    run(tmp_path, seed=None, trainer=trainer)
    seeds = (tmp_path / "seeds").read_text().split()
    assert seeds[1] == seeds[2] and len(set(seeds)) == 4


def test_async_ga_spends_exactly_its_budget_across_a_kill(tmp_path):
    search = {
        "algorithm": {"name": "GA", "populationSize": 4, "schedule": "Async"},
        "parameters": SPACE,
        "individuals": 16,
        "parallelism": 3,
        "trainer": shell(signalling("t-0007") + "echo score=$1", "$(x)"),
    }
    interrupt(tmp_path, **search)
    finished = [individual for individual in exported(tmp_path) if individual["phase"] == "Succeeded"]
    trained = [individual for individual in results(tmp_path, **search) if not individual["duplicateOf"]]
    assert len(trained) == 16 and all(i["score"] == i["parameters"]["x"] for i in trained)
    assert finished and all(each in lasting(trained) for each in lasting(finished) if not each["duplicateOf"])


def test_early_stopping_remembers_its_rungs_across_a_kill(tmp_path):
    # Those behind the first would train for ever, unless they are stopped.
    script = (
        signalling("t-0002") + "echo epoch=1 score=$1; [ $1 -lt 50 ] && exec sleep 600; echo epoch=2 score=$1"
    )
    search = {
        "initial": [{"x": x} for x in (50, 10, 20, 90)],
        "earlyStopping": {"minSteps": 1, "reductionFactor": 4, "maxSteps": 2},
        "trainer": shell(script.replace("echo score=999999999;", ""), "$(x)", timeout="20s"),
    }
    interrupt(tmp_path, **search)
    found = results(tmp_path, **search)
    assert [(i["reason"], i["score"]) for i in found] == [
        (None, 50),
        *[("EarlyStopped", None)] * 2,
        (None, 90),
    ]


def test_repeats_are_neither_lost_nor_doubled_by_a_kill(tmp_path):
    script = """case $EVOSEARCH_OUTPUT in */repeat-3) KILL;; esac
        echo $EVOSEARCH_SEED >>seeds; echo score=$EVOSEARCH_SEED"""
    search = {"repeats": 3, "individuals": 1, "trainer": shell(script.replace("KILL", signalling("t-0000")))}
    interrupt(tmp_path, **search)
    [individual] = results(tmp_path, **search)
    seeds = list(map(int, (tmp_path / "seeds").read_text().split()))
    assert len(seeds) == len(set(seeds)) == 3 and individual["attempts"] == 4
    assert individual["score"] == pytest.approx(sum(seeds) / 3)


def test_a_warm_start_needs_its_source_only_once(tmp_path):
    (tmp_path / "old.json").write_text('[{"parameters": {"x": 5}, "metrics": {"score": 1e9}}]')
    search = {
        "warmStart": {"file": "old.json"},
        "trainer": shell(signalling("t-0001") + "echo score=$1", "$(x)"),
    }
    interrupt(tmp_path, **search)
    (tmp_path / "old.json").unlink()
    assert "Best: t-000" in run(tmp_path, **search).out
    assert [individual["index"] for individual in exported(tmp_path)] == [-1, 0, 1, 2, 3]
