"""What the cluster does to trainers, and what keeps them from starting."""

import pytest

from tests.cluster.searches import UNSCHEDULED, apply_search, condition, played, pod_template, shell
from tests.cluster.stand_in_kubelet import StandInKubelet

# The first attempt waits to be ended, and then leaves as if all were well.
HALF_TRAINED = """
cd $EVOSEARCH_OUTPUT
if [ -e checkpoint ]; then echo score=2; exit; fi
trap 'echo score=99; exit 0' TERM
touch checkpoint; echo score=99; sleep 999 & wait
"""


@pytest.fixture(scope="module")
def checkpoints(shared_operator):
    shared_operator.namespace.claim("checkpoints")
    return {"claimName": "checkpoints"}


def evict(search):
    search.evict(search.pod())


def delete_pod(search):
    search.namespace.kubectl("delete", "pod", search.pod(), "--wait=false")


def delete_job(search, *flags):
    search.namespace.kubectl("delete", "job", search.children("jobs")[0]["metadata"]["name"], *flags)


def orphan_pod(search):
    delete_job(search, "--cascade=orphan")


@pytest.mark.parametrize("fault", [evict, delete_pod, delete_job, orphan_pod])
def test_an_interrupted_trainer_is_retried_and_its_score_not_ranked(apply, image, checkpoints, fault):
    search = apply(shell(image, HALF_TRAINED, output=checkpoints))
    search.until(lambda status: status["latest"][0]["score"] == 99)
    fault(search)
    status = search.finished()
    [result] = search.results()
    assert (result["score"], result["attempts"], result["retries"]) == (2, 2, 1)
    assert (status["best"]["score"], status["counts"]["failed"]) == (2, 0)


def test_retries_are_bounded(apply, kubelet):
    kubelet.paused = True
    search = apply(played("1", maxRetries=0))
    search.training()
    delete_job(search)
    search.finished()
    assert search.results()[0]["reason"] == "TooManyRetries"


def test_a_pod_that_its_node_refuses_spends_no_retry_and_names_the_node(apply, image, cluster):
    node = cluster.items("nodes")[0]["metadata"]["name"]
    search = apply(
        shell(image, "echo score=1", gpus=99, jobTemplate=pod_template(nodeName=node), maxRetries=0)
    )
    assert f"The node {node} refused its pod: OutOfnvidia.com/gpu" in search.waiting_for("NodeFault")
    search.namespace.wait_until(lambda: search.results()[0]["nodeFaults"][node] >= 2)
    [result] = search.results()
    assert (result["phase"], result["retries"], result["node"]) == ("Pending", 0, node)


def test_too_many_gpus_wait_until_a_node_has_them(apply, image, cluster):
    search = apply(shell(image, "echo score=1", gpus=99, gpuResource="example.com/gpu", timeout="30s"))
    assert "Insufficient example.com/gpu" in search.waiting_for("Unschedulable")
    node = cluster.items("nodes")[0]["metadata"]["name"]
    gpus = {"example.com/gpu": "99"}
    cluster.patch("node", node, {"status": {"capacity": gpus, "allocatable": gpus}}, "--subresource=status")
    try:
        assert search.finished()["phase"] == "Succeeded"
    finally:
        none = {"example.com/gpu": None}
        cluster.patch(
            "node", node, {"status": {"capacity": none, "allocatable": none}}, "--subresource=status"
        )


def test_a_wrong_image_waits_and_goes_on_when_mended(apply, image):
    init = {
        "name": "fetch",
        "image": "localhost/no-such-image:1",
        "imagePullPolicy": "Never",
        "command": ["true"],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    wrong = apply(
        shell(init["image"], "echo score=1", jobTemplate=pod_template({"imagePullPolicy": "Never"}))
    )
    mended = apply(shell(image, "echo score=1", jobTemplate=pod_template(initContainers=[init])))
    for search in (wrong, mended):
        assert "no-such-image" in search.waiting_for("ContainerBlocked")
    mended.edit(trainer={"jobTemplate": pod_template(initContainers=[init | {"image": image}])})
    wrong.edit(trainer={"image": image})
    assert mended.finished()["phase"] == wrong.finished()["phase"] == "Succeeded"


@pytest.mark.parametrize(("counted", "reason"), [("pods", "PodRefused"), ("count/jobs.batch", "JobRefused")])
def test_a_full_quota_waits_and_goes_on_when_lifted(apply, kubelet, counted, reason):
    namespace = kubelet.namespace
    try:
        namespace.quota("full", counted, 0)
        search = apply(played("1"))
        assert "exceeded quota" in search.waiting_for(reason)
    finally:
        namespace.kubectl("delete", "quota", "full")
    assert search.finished()["phase"] == "Succeeded"


def test_a_job_that_a_queue_holds_waits_until_it_is_admitted(apply, kubelet):
    held = {"spec": pod_template(**UNSCHEDULED)["spec"] | {"suspend": True}}
    search = apply(played("1", jobTemplate=held, timeout="1s"))
    assert "queue" in search.waiting_for("Queued")
    search.namespace.patch(
        "job", search.children("jobs")[0]["metadata"]["name"], {"spec": {"suspend": False}}
    )
    assert search.finished()["phase"] == "Succeeded"


def test_a_misspelt_job_template_is_named_and_can_be_mended(apply, kubelet):
    search = apply(played("1", jobTemplate=pod_template(nodeSelektor={"a": "b"}, **UNSCHEDULED)))
    assert "nodeSelektor" in search.waiting_for("JobRefused")
    search.edit(trainer={"jobTemplate": pod_template(nodeSelektor=None, **UNSCHEDULED)})
    assert search.finished()["phase"] == "Succeeded"


def test_a_population_larger_than_the_cluster_finishes(apply, image):
    search = apply(
        shell(image, "echo score=$1", "$(x)", gpus=1),
        algorithm={"name": "GA", "populationSize": 20},
        budget={"maxGenerations": 1},
        parallelism=20,
    )
    assert search.finished(timeout=300)["counts"]["succeeded"] == 20


def test_a_late_or_repeated_report_changes_nothing(operator, namespace):
    with StandInKubelet(namespace):
        search = apply_search(namespace, played("1", report="Status"))
        before = search.finished()
        [individual] = search.individuals()
        name = individual["metadata"]["name"]
        late = {"status": {"report": {"job": f"{name}-1", "metrics": {"score": 99}}}}
        namespace.patch("individual", name, late, "--subresource=status")
        assert not search.children("roles")[0].get("rules")
        operator.kill()
        operator.start()
        search.edit(budget={"maxIndividuals": 2})
        after = search.until(lambda status: status["counts"]["succeeded"] == 2)
    assert after["best"] == before["best"]


def test_a_status_full_of_rubbish_harms_only_its_own_individual(operator, namespace):
    with StandInKubelet(namespace) as kubelet:
        kubelet.paused = True
        search = apply_search(namespace, played("$(x)", report="Status"), individuals=3, parallelism=3)
        search.training(3)
        operator.kill()
        first, second, _ = (individual["metadata"]["name"] for individual in search.individuals())
        for name, rubbish in {
            first: {"phase": "Succeeded"},
            second: {"attempts": -5, "message": "x" * 100_000},
        }.items():
            namespace.patch("individual", name, {"status": rubbish}, "--subresource=status")
        operator.start()
        kubelet.paused = False
        status = search.finished()
    assert (status["counts"]["failed"], status["counts"]["succeeded"]) == (2, 1)
    assert condition(status, "Succeeded")["status"] == "True"
