"""An install for listed namespaces, on a cluster with other GPUs, a private registry and a queue."""

import contextlib

import pytest

from tests.e2e.searches import Gate, individuals, script, search, succeeded, wait_for_counts
from tests.harness.release import installed

GPU = "amd.com/gpu"
SECRETS = [{"name": "registry"}]
QUEUE = {"kueue.x-k8s.io/queue-name": "research"}
TOLERATION = {"key": "pool", "operator": "Equal", "value": "gpu", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def teams(cluster):
    with cluster.namespace() as first, cluster.namespace() as second:
        yield first, second


@contextlib.contextmanager
def node_with_other_gpus(cluster):
    node = cluster.items("nodes")[0]["metadata"]["name"]

    def claim(count):
        status = {"capacity": {GPU: count}, "allocatable": {GPU: count}}
        cluster.patch("node", node, {"status": status}, "--subresource=status")

    claim("2")
    try:
        yield
    finally:
        claim(None)


@pytest.fixture(scope="module")
def release(cluster, teams):
    values = {"namespaces": [team.name for team in teams], "gpuResource": GPU, "imagePullSecrets": SECRETS}
    values["trainerDefaults"] = {"queue": "everybody", "tolerations": [TOLERATION]}
    with node_with_other_gpus(cluster), installed(cluster, values) as release:
        yield release


def test_listed_namespaces_are_served_with_no_cluster_role(cluster, release, teams, namespace):
    for each in (namespace, *teams):
        each.apply(search("tune", script(cluster, report="Status"), budget={"maxIndividuals": 1}))
    assert [succeeded(team, "tune")["counts"]["succeeded"] for team in teams] == [1, 1]
    assert "status" not in namespace.get("evs", "tune")
    assert not cluster.items(
        "clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/name=evosearch"
    )
    assert "forbidden" not in release.log().lower()


def test_a_job_asks_for_the_installs_gpu_and_takes_no_label_but_the_queues(cluster, release, teams):
    team, tracking = teams[0], {"app.kubernetes.io/instance": "argo-application"}
    gate = Gate(cluster, team, report="Status")
    labelled = search("labelled", gate.trainer, budget={"maxIndividuals": 1})
    labelled["metadata"]["labels"] = QUEUE | tracking
    team.apply(labelled)
    wait_for_counts(team, "labelled", running=1)

    kinds = "individuals,jobs,pods,serviceaccounts,roles,rolebindings"
    children = {each["kind"]: each for each in team.items(kinds, "--selector=evosearch.dev/search=labelled")}
    assert len(children) == len(kinds.split(","))
    assert not any(child["metadata"]["labels"].keys() & tracking for child in children.values())
    assert children["Job"]["metadata"]["labels"].items() >= QUEUE.items()
    assert children["Pod"]["spec"]["containers"][0]["resources"]["limits"] == {GPU: "1"}
    assert TOLERATION in children["Pod"]["spec"]["tolerations"]
    assert "imagePullSecrets" not in children["Pod"]["spec"]

    gate.let_end(1)
    succeeded(team, "labelled")
    assert individuals(team, "labelled")[0]["status"]["attempts"] == 1


def test_a_search_that_names_no_queue_joins_the_installs(cluster, release, teams):
    teams[1].apply(search("queued", script(cluster, gpus=99)))
    jobs = teams[1].wait_until(lambda: teams[1].items("jobs", "--selector=evosearch.dev/search=queued"))
    assert jobs[0]["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "everybody"


def test_pull_secrets_go_to_the_operator_and_the_bundled_trainer(release, teams):
    teams[1].apply(search("bundled", {"args": ["nuclei"], "gpus": 99}))
    pods = teams[1].wait_until(lambda: teams[1].items("pods", "--selector=evosearch.dev/search=bundled"))
    assert pods[0]["spec"]["imagePullSecrets"] == release.pods()[0]["spec"]["imagePullSecrets"] == SECRETS
