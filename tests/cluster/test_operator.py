"""The operator as a process: its lease, probes, metrics and log."""

import json
import signal

import pytest

from tests.cluster.operator_process import OperatorProcess
from tests.cluster.searches import apply_search, played
from tests.cluster.stand_in_kubelet import StandInKubelet

UNSERVE = [{"op": "replace", "path": "/spec/versions/0/served", "value": False}]
ENDLESS_FIT = """
import pathlib, numpy
from evosearch.algorithms.gp.gp_ucb import GpUcb

def ask(self, history):
    pathlib.Path(__file__).with_name("fitting").touch()
    while True:
        numpy.linalg.inv(numpy.eye(300))

GpUcb.ask = ask
"""


def leads(operator):
    return operator.total("evosearch_leader") == 1


def writes(operator):
    sent = [s for s in operator.samples() if s.name == "evosearch_api_requests_total"]
    return sum(s.value for s in sent if s.labels["verb"] != "GET" and s.labels["resource"] != "leases")


def test_one_replica_acts_and_the_other_takes_over(operator, namespace, tmp_path):
    namespace.wait_until(lambda: leads(operator))
    with OperatorProcess(namespace, tmp_path / "standby.log") as standby, StandInKubelet(namespace):
        search = apply_search(namespace, played("$(x)"), individuals=2)
        search.finished()
        assert not leads(standby) and not writes(standby)

        # A frozen leader is the hard case: it wakes up believing that it still leads.
        operator.process.send_signal(signal.SIGSTOP)
        search.edit(budget={"maxIndividuals": 4})
        search.finished()
        operator.process.send_signal(signal.SIGCONT)
        namespace.wait_until(lambda: not leads(operator))
        assert leads(standby) and len(search.individuals()) == 4

        holder = namespace.get("lease", "evosearch")["spec"]["holderIdentity"]
        assert standby.kill(signal.SIGTERM) == 0
        assert namespace.get("lease", "evosearch")["spec"].get("holderIdentity") != holder
        namespace.wait_until(lambda: leads(operator))


def test_metrics_survive_a_restart_and_leave_with_their_search(operator, namespace):
    def series():
        samples = operator.samples(search="counted")
        return {(s.name, *sorted(s.labels.items())): s.value for s in samples if "timestamp" not in s.name}

    def train(args):
        return {"score": int(args[0])} if args != ["1"] else {}

    with StandInKubelet(namespace, train, seconds=lambda args: 1):
        initial = [{"x": 1}, {"x": 2}, {"x": 3}]
        search = apply_search(
            namespace, played("$(x)"), "counted", initial=initial, individuals=3, parallelism=3
        )
        search.finished()
    namespace.wait_until(lambda: operator.total("evosearch_individuals_total") == 3)
    assert operator.total("evosearch_best_score") == 3
    assert operator.total("evosearch_individuals_total", outcome="Succeeded") == 2
    assert operator.total("evosearch_individuals_total", outcome="Failed", reason="NoScore") == 1
    assert any(
        record.get("search") == "counted" and record.get("individual") for record in operator.log_records()
    )

    before = series()
    # The kubelet's times are whole seconds, so the count made while trainers ran may be a little ahead.
    recorded = sum(result["trainingSeconds"] for result in search.results())
    gpu_seconds = next(key for key in before if key[0] == "evosearch_gpu_seconds_total")
    assert before[gpu_seconds] >= recorded - 1e-6 > 2
    before[gpu_seconds] = recorded
    operator.kill()
    operator.start()
    namespace.wait_until(lambda: series().keys() == before.keys())
    assert series() == pytest.approx(before)
    namespace.kubectl("delete", "evs", "counted")
    namespace.wait_until(lambda: not series())


def test_a_missing_crd_is_not_healthy_and_is_served_once_it_is_back(cluster, operator, namespace):
    cluster.kubectl(
        "patch", "crd", "individuals.evosearch.dev", "--type=json", f"--patch={json.dumps(UNSERVE)}"
    )
    try:
        assert operator.process.wait(120) == 1
        operator.start()
        namespace.wait_until(lambda: operator.get("/healthz")[0] == 503)
        assert operator.get("/readyz") == (503, "the evosearch CRDs are not installed")
    finally:
        cluster.install_crds()
    with StandInKubelet(namespace):
        assert apply_search(namespace, played("1")).finished()["phase"] == "Succeeded"
    assert operator.get("/healthz")[0] == operator.get("/readyz")[0] == 200


def test_a_fit_that_never_ends_delays_no_other_search(crds, namespace, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ENDLESS_FIT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with OperatorProcess(namespace, tmp_path / "operator.log") as operator, StandInKubelet(namespace):
        slow = apply_search(namespace, played("$(x)"), algorithm={"name": "GP-UCB"})
        namespace.wait_until((tmp_path / "fitting").exists)
        assert apply_search(namespace, played("$(x)"), individuals=3).finished()["counts"]["succeeded"] == 3
        assert not slow.individuals() and leads(operator)
