"""The operator's part in `submit`: it waits, resolves the requirements once, and notes which code ran."""

import os

import pytest

from evosearch.contract.references import expand
from evosearch.kube.client import JOBS, SEARCHES
from evosearch.kube.names import SUBMITTING_LABEL
from evosearch.kube.settings import Settings
from tests.fakes.api_server import merged
from tests.fakes.cluster import FakeCluster
from tests.harness.programs import run

OLD, NEW = "a" * 20, "b" * 20


def trainer(part=OLD, requirements=OLD, **fields):
    code = {"parts": [part]} | (
        {"requirements": {"file": "r.txt", "digest": requirements}} if requirements else {}
    )
    return {"command": ["python", "train.py"], "code": code, "secrets": ["keys"]} | fields


def started(**fields):
    return FakeCluster(Settings(trainer_image="bundled", operator_image="operator"), parallelism=1, **fields)


def container_of(pod):
    return pod.body["spec"]["containers"][0]


@pytest.mark.parametrize("output", [{}, {"output": {"claimName": "results"}}])
def test_requirements_are_resolved_once_without_a_gpu(output):
    with started(trainer=trainer(**output), budget={"maxIndividuals": 3}) as cluster:
        [pip] = cluster.pods
        assert "nvidia.com/gpu" not in container_of(pip)["resources"]["limits"]
        assert container_of(pip)["envFrom"] == [{"secretRef": {"name": "keys"}}]
        assert "resolving the requirements" in cluster.progressing.message
        pip.run().print('Collecting rich\n["rich==13"]\n').exit()
        assert cluster.status.packages.pins == ("rich==13",)

        cluster.restart_operator()
        cluster.pod(0).run()
        cluster.edit(trainer=trainer(NEW, **output))
        cluster.pod(0).print("score=1\n").exit()
        [pod] = cluster.pods
        installs = [each for each in pod.body["spec"]["initContainers"] if '["rich==13"]' in each["command"]]
        assert (pod.index, len(installs)) == (1, 0 if output else 1)
        cluster.train()
        assert [each.status.code for each in cluster.individuals] == [(OLD,), (NEW,), (NEW,)]
        assert cluster.status.phase == "Succeeded"


def test_a_wrong_requirement_is_tried_once_and_an_eviction_again():
    with started(trainer=trainer()) as cluster:
        cluster.pods[0].run().evict()
        cluster.wait(10)
        [pip] = cluster.pods
        pip.run().exit(1, message="ERROR: No matching distribution found for rch")
        cluster.wait(120)
        cluster.restart_operator()
        assert [pod.name for pod in cluster.pods] == [pip.name]
        assert cluster.progressing.reason == "RequirementsFailed"
        assert "No matching distribution found for rch" in cluster.progressing.message

        cluster.edit(trainer=trainer(NEW, NEW))
        cluster.wait(10)
        [again] = cluster.pods
        again.run().print("[]\n").exit()
        assert [pod.index for pod in cluster.pods] == [0]


def test_under_calls_the_hook_and_the_packages_are_both_on_the_path():
    with started(trainer=trainer(report="Calls", command=["sh", "-c", "echo $PYTHONPATH"])) as cluster:
        cluster.pods[0].run().print("[]\n").exit()
        container = container_of(cluster.pod(0))
    env = {each["name"]: each["value"] for each in container["env"]} | {"PATH": os.defpath}
    printed = run(*(expand(word, env) for word in container["command"]), env=env)
    assert printed == "/evosearch/calls:/evosearch/packages\n"


def test_nothing_starts_and_no_time_is_spent_while_it_is_being_submitted():
    cluster = started(trainer=trainer(requirements=None), budget={"maxDuration": "1m"})
    cluster.api.put(SEARCHES, merged(cluster.search, {"metadata": {"labels": {SUBMITTING_LABEL: "true"}}}))
    with cluster:
        cluster.wait(120)
        assert (cluster.progressing.reason, cluster.status.trainer_image) == ("Submitting", "bundled")
        assert not cluster.api.objects[JOBS] and not cluster.individuals
        cluster.api.put(SEARCHES, merged(cluster.search, {"metadata": {"labels": {SUBMITTING_LABEL: None}}}))
        cluster.wait()
        cluster.pod(0).run().print("score=1\n").exit()
        assert cluster.individuals[0].status.score == 1
