"""A function in several processes, as people write it: closures, lambdas and scripts without a main guard."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from evosearch import optimize
from tests.harness.cluster import wait_until
from tests.unit.algorithms.searches import spec


def test_calls_overlap_in_processes_and_give_the_search_that_one_worker_gives(tmp_path):
    def train(parameters):
        (tmp_path / str(os.getpid())).touch()
        while len(os.listdir(tmp_path)) < 2:  # noqa: PTH208
            time.sleep(0.01)
        return {"score": np.float32(parameters["x"]), "model": threading.Lock()}

    together = optimize(spec(individuals=12), train, workers=2)
    assert len(list(tmp_path.iterdir())) == 2 and not (tmp_path / str(os.getpid())).exists()
    alone = optimize(spec(individuals=12), train)
    assert [(e["parameters"], e["metrics"]) for e in together] == [
        (e["parameters"], e["metrics"]) for e in alone
    ]


def test_a_fault_in_a_worker_fails_that_individual_alone():
    def train(parameters):
        if parameters["x"] == 0.1:
            os.kill(os.getpid(), signal.SIGKILL)
        if parameters["x"] == 0.2:
            return np.zeros(3)
        return 1 / parameters["x"]

    initial = [{"x": x} for x in (0.5, 0, 0.1, 0.2)]
    good, raised, killed, listed = optimize(spec(individuals=4, initial=initial), train, workers=2)
    assert 'return 1 / parameters["x"]' in raised["logTail"]
    assert "signal 9" in killed["message"] and "is a list" in listed["message"]
    assert good["score"] == 2


@pytest.mark.parametrize("fault", ["raises", "returns NaN", "raises after a report"])
def test_a_call_that_spoils_its_process_fails_alone(fault):
    def curve():
        yield 1
        raise RuntimeError("device-side assert triggered")

    def train(parameters):
        if parameters["x"] == 0 or "SPOILT" in os.environ:
            os.environ["SPOILT"] = "1"
            return {"raises": lambda: 1 / 0, "returns NaN": lambda: float("nan")}.get(fault, curve)()
        return parameters["x"]

    initial = [{"x": 0, "y": 0}, {"x": 0, "y": 1}]
    found = optimize(spec("Random", individuals=6, initial=initial), train, workers=2)
    assert [entry["phase"] for entry in found] == ["Failed"] * 2 + ["Succeeded"] * 4


def test_a_worker_stops_a_generator_that_trails_and_lets_it_clean_up(tmp_path):
    def train(parameters):
        while parameters["x"] < 0.5 and not (tmp_path / "0.9").exists():
            time.sleep(0.01)
        try:
            for step in range(1, 10):
                yield {"score": parameters["x"], "step": step}
        finally:
            (tmp_path / str(parameters["x"])).write_text(str(step))

    search = spec(individuals=2, initial=[{"x": 0.9}, {"x": 0.1}], earlyStopping={"minSteps": 3})
    assert [entry["phase"] for entry in optimize(search, train, workers=2)] == ["Succeeded", "Stopped"]
    assert (tmp_path / "0.1").read_text() == "3"


def test_the_end_of_the_search_ends_a_call_that_hangs():
    search = spec(initial=[{"x": 0}, {"x": 1}], objective={"metric": "score", "target": 1})
    entries = optimize(search, lambda parameters: parameters["x"] or signal.pause(), workers=2)
    assert [entry["phase"] for entry in entries] == ["Stopped", "Succeeded"]


def test_without_workers_calls_stay_in_the_callers_thread_and_parallelism_is_explained(caplog):
    threads = set()
    optimize(spec(parallelism=3), lambda _: threads.add(threading.current_thread()) or 1)
    assert threads == {threading.current_thread()} and "workers=3" in caplog.text


def test_what_cannot_be_sent_or_counted_is_refused():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to a worker"):
        optimize(spec(), lambda _: lock.locked(), workers=2)
    with pytest.raises(ValueError, match="workers must be"):
        optimize(spec(), len, workers=0)


def test_a_module_that_searches_when_imported_does_not_multiply(tmp_path):
    (tmp_path / "eager.py").write_text(
        f"import evosearch\ndef train(_): return 1\nevosearch.optimize({spec()}, train, workers=2)"
    )
    ended = subprocess.run(
        [sys.executable, "-c", "import eager"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 1 and "starts a search when it is imported" in ended.stderr


SCRIPT = """
import json, os, signal, evosearch

def train(parameters):
    if parameters["x"] == 0:
        print(os.getpid(), flush=True)
        signal.pause()
    return parameters["x"]

print(json.dumps(evosearch.optimize({spec}, train, {folder!r}, {workers})))
"""


def hanging_script(tmp_path, folder, workers):
    """Returns when it has two results, and every worker hangs."""
    initial = [{"x": 0.5}, {"x": 0.7}, {"x": 0}, {"x": 0}]
    (tmp_path / "tune.py").write_text(
        SCRIPT.format(spec=spec(initial=initial), folder=folder, workers=workers)
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    script = subprocess.Popen([sys.executable, "tune.py"], cwd=tmp_path, **pipes)
    return script, [psutil.Process(int(script.stdout.readline())) for _ in range(workers)]


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_without_a_folder_returns_the_results(tmp_path, workers):
    script, callers = hanging_script(tmp_path, None, workers)
    script.send_signal(signal.SIGINT)
    out, err = script.communicate(timeout=60)
    assert [entry["score"] for entry in json.loads(out)] == [0.5, 0.7] + [None] * workers
    assert err == "Interrupted. These are only the individuals so far.\n"
    assert not any(caller.is_running() for caller in callers)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_with_a_folder_a_signal_ends_the_program_and_its_workers(tmp_path, how):
    script, callers = hanging_script(tmp_path, "tune", 2)
    script.send_signal(how)
    script.communicate(timeout=60)
    assert script.returncode == -how
    wait_until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in callers))
    initial = [{"x": 0.5}, {"x": 0.7}, {"x": 0}, {"x": 0}]
    resumed = optimize(spec(individuals=4, initial=initial), lambda _: -1, tmp_path / "tune")
    assert [entry["score"] for entry in resumed] == [0.5, 0.7, -1, -1]
