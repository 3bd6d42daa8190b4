"""Individuals that are deleted or restored behind the operator's back, and installs that change."""

import pytest

from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.kube.client import INDIVIDUALS, NAMESPACES, SEARCHES
from evosearch.kube.settings import Settings
from tests.fakes.api_server import copied, merged
from tests.fakes.cluster import FakeCluster

THREE = {"maxIndividuals": 3}


def delete(cluster, index):
    [name] = (individual.name for individual in cluster.individuals if individual.index == index)
    cluster.api.remove(INDIVIDUALS, name)
    cluster.wait(2)


def test_a_deleted_running_individuals_trainer_stops():
    with FakeCluster(budget=THREE) as cluster:
        cluster.pod().run()
        delete(cluster, 0)
        assert (
            [pod.index for pod in cluster.pods]
            == [individual.index for individual in cluster.individuals]
            == [1]
        )
        assert (cluster.status.counts.deleted, cluster.status.counts.stopped) == (1, 0)


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_finished_search_forgets_a_deleted_winner(is_watched):
    with FakeCluster(budget=THREE) as cluster:
        cluster.train(lambda individual: individual.index)
        assert cluster.status.best.score == 2
        if not is_watched:
            cluster.kill_operator()
        delete(cluster, 2)
        if not is_watched:
            cluster.start_operator()
        status = cluster.status
        assert (status.phase, status.best.score, status.counts.succeeded) == ("Succeeded", 1, 2)
        assert len(cluster.individuals) == 2 and not cluster.pods


def restored(keeps_status=True, **fields):
    """A search that had two results, with a new UID and ownerless Individuals."""
    with FakeCluster(budget=THREE) as old:
        for score in (7, 5):
            old.pods[0].run().print(f"score={score}\n").exit()
    new = FakeCluster(budget=THREE, **fields)
    new.search["metadata"]["uid"] = "0abcdef0"
    for body in copied(list(old.api.objects[INDIVIDUALS].values())):
        del body["metadata"]["ownerReferences"]
        new.api.put(INDIVIDUALS, body if keeps_status else merged(body, {"status": None}))
    return new


def label(cluster, **labels):
    cluster.api.put(SEARCHES, merged(cluster.search, {"metadata": {"labels": labels}}))
    cluster.wait()


@pytest.mark.parametrize(("decision", "best"), [("adopt", 7), ("ignore", None)])
def test_a_restored_search_waits_for_a_word_on_its_orphans(decision, best):
    with restored() as cluster:
        assert cluster.progressing.reason == "OrphansFound" and not cluster.pods
        assert "3 Individuals" in cluster.progressing.message and "2 of them" in cluster.progressing.message
        label(cluster, **{"evosearch.dev/orphans": decision})
        cluster.restart_operator()
        assert (cluster.status.best and cluster.status.best.score) == best
        assert [pod.index for pod in cluster.pods] == [2 if best else 0]


def test_orphans_whose_results_were_not_restored_are_said_to_have_none():
    with restored(keeps_status=False) as cluster:
        assert "0 of them" in cluster.progressing.message


def test_a_search_that_velero_restored_before_its_individuals_waits():
    cluster = FakeCluster()
    label(cluster, **{"velero.io/restore-name": "monday"})
    with cluster:
        assert cluster.progressing.reason == "OrphansFound"


def test_a_namesake_with_another_trainer_is_no_relation():
    with restored(trainer={"image": "train", "args": ["other"]}) as cluster:
        assert [pod.index for pod in cluster.pods] == [0]


def test_a_warm_start_happens_once_an_invalid_search_is_mended():
    earlier = [{"parameters": {"x": 5}, "metrics": {"score": 9}}]
    with FakeCluster(
        warmStart={"individuals": earlier}, budget={"maxIndividuals": 1, "maxDuration": "0s"}
    ) as cluster:
        assert cluster.progressing.reason == "InvalidSpec"
        cluster.edit(budget={"maxDuration": "1h"})
        assert (cluster.status.counts.inherited, cluster.status.best) == (1, None)
        assert cluster.individuals[-1].spec.parameters == {"x": 5}


def test_a_warm_start_waits_for_a_search_that_comes_later():
    with FakeCluster(warmStart={"search": "earlier"}) as cluster:
        assert cluster.progressing.reason == "InvalidSpec"
        before = len(cluster.api.calls)
        cluster.wait(20)
        assert ("get", SEARCHES, "earlier") in cluster.api.calls[before:]


def container_of(cluster):
    return cluster.pods[0].body["spec"]["containers"][0]


def test_an_upgrade_leaves_a_search_its_image_and_its_claim():
    first = Settings(trainer_image="bundled:1", trainer_defaults=TrainerDefaults(output_claim="old"))
    with FakeCluster(first, trainer={"args": ["nuclei"]}) as cluster:
        pod = cluster.pod().run()
        assert cluster.status.counts.running == 1
        cluster.settings = Settings(
            trainer_image="bundled:2", trainer_defaults=TrainerDefaults(output_claim="new")
        )
        cluster.restart_operator()
        pod.print("score=1\n").exit()
        claims = [
            v["persistentVolumeClaim"]
            for v in cluster.pod(1).body["spec"]["volumes"]
            if "persistentVolumeClaim" in v
        ]
        assert (container_of(cluster)["image"], claims) == ("bundled:1", [{"claimName": "old"}])


def test_a_search_that_never_trained_takes_the_mended_installs_image():
    with FakeCluster(Settings(trainer_image="misspelt"), trainer={"args": ["nuclei"]}) as cluster:
        cluster.settings = Settings(trainer_image="bundled:1")
        cluster.restart_operator()
        assert container_of(cluster)["image"] == "bundled:1"


def test_trainers_and_cleanups_get_what_the_install_the_namespace_and_the_template_give():
    gpu, own = ({"key": key, "operator": "Exists"} for key in ("gpu", "own"))
    defaults = TrainerDefaults(
        queue="ml",
        priority_class_name="low",
        runtime_class_name="nvidia",
        tolerations=[gpu],
        timeout="1m",
        output_claim="results",
    )
    pod = {"serviceAccountName": "bucket", "tolerations": [own]}
    template = {
        "spec": {"template": {"metadata": {"annotations": {"gke-gcsfuse/volumes": "true"}}, "spec": pod}}
    }
    cluster = FakeCluster(
        Settings(operator_image="operator", trainer_defaults=defaults),
        budget={"maxIndividuals": 1},
        retention={"keepBest": 1},
        trainer={"image": "train", "jobTemplate": template},
    )
    ranges = {
        "openshift.io/sa.scc.uid-range": "1000680000/10000",
        "openshift.io/sa.scc.supplemental-groups": "5000/10",
    }
    cluster.api.objects[NAMESPACES]["test"]["metadata"]["annotations"] = ranges
    with cluster:
        [trainer] = copied(cluster.jobs)
        cluster.pod().run()
        cluster.wait(60)
        [cleanup] = cluster.jobs
        assert cluster.individuals[0].status.reason == "TimedOut"
    assert trainer["spec"]["template"]["spec"]["runtimeClassName"] == "nvidia"
    assert trainer["spec"]["template"]["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
    for job in (trainer, cleanup):
        metadata, spec = job["spec"]["template"]["metadata"], job["spec"]["template"]["spec"]
        assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "ml"
        assert metadata["annotations"]["gke-gcsfuse/volumes"] == "true"
        assert (spec["serviceAccountName"], spec["priorityClassName"], spec["tolerations"]) == (
            "bucket",
            "low",
            [gpu, own],
        )
        assert (spec["securityContext"]["runAsUser"], spec["securityContext"]["fsGroup"]) == (
            1000680000,
            5000,
        )
