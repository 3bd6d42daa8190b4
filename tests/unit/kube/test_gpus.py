"""What a pod holds is what is counted and used."""

import pytest

from evosearch.kube.client import RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS
from tests.fakes.cluster import FakeCluster

GPU = "gpu.nvidia.com"
REQUESTS = {
    "two": {"exactly": {"deviceClassName": GPU, "count": 2}},
    "slice": {"exactly": {"deviceClassName": "mig.nvidia.com"}},
    "all": {"exactly": {"deviceClassName": GPU, "allocationMode": "All"}},
    "either": {"firstAvailable": [{"deviceClassName": GPU}, {"deviceClassName": GPU, "count": 2}]},
    "network": {"exactly": {"deviceClassName": "dra.net"}},
}


def asking(resources, **pod):
    pod["containers"] = [{"name": "trainer", "resources": resources}, *pod.get("containers", ())]
    return {"jobTemplate": {"spec": {"template": {"spec": pod}}}}


def limit(count, resource="nvidia.com/gpu"):
    return asking({"limits": {resource: count}})


def claim(name, source="resourceClaimTemplateName"):
    return asking({"claims": [{"name": "c"}]}, resourceClaims=[{"name": "c", source: name}])


def cluster_with(trainer):
    cluster = FakeCluster(trainer={"image": "train"} | trainer)
    for name, request in REQUESTS.items():
        spec = {"devices": {"requests": [{"name": name} | request]}}
        cluster.api.put(RESOURCE_CLAIM_TEMPLATES, {"metadata": {"name": name}, "spec": {"spec": spec}})
        cluster.api.put(RESOURCE_CLAIMS, {"metadata": {"name": name}, "spec": spec})
    return cluster


def limits_and_variables(cluster):
    [container] = cluster.pods[0].body["spec"]["containers"]
    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    return container.get("resources", {}).get("limits", {}), variables


@pytest.mark.parametrize(
    ("trainer", "count", "limits"),
    [
        ({"gpus": 0}, 0, {}),
        ({"gpus": 8}, 8, {"nvidia.com/gpu": "8"}),
        (limit(2), 2, {"nvidia.com/gpu": 2}),
        (limit("2") | {"gpus": 2}, 2, {"nvidia.com/gpu": "2"}),
        (limit(1, "amd.com/gpu"), 1, {"amd.com/gpu": 1}),
        (limit(3000, "nvidia.com/gpumem"), 1, {"nvidia.com/gpumem": 3000, "nvidia.com/gpu": "1"}),
        (claim("two"), 2, {}),
        (claim("two", "resourceClaimName"), 2, {}),
        (claim("slice"), 1, {}),
        (claim("all") | {"gpus": 4}, 4, {}),
        (claim("network"), 1, {"nvidia.com/gpu": "1"}),
        (claim("network") | {"gpus": 0}, 0, {}),
    ],
)
def test_a_pod_asks_once_and_is_counted_and_told(trainer, count, limits):
    with cluster_with(trainer) as cluster:
        asked, told = limits_and_variables(cluster)
        assert (asked, told["EVOSEARCH_GPUS"]) == (limits, str(count))
        assert told.get("PET_NPROC_PER_NODE") == (str(count) if count > 1 else None)
        assert told.get("NVIDIA_VISIBLE_DEVICES") == (None if count else "void")
        cluster.pod().run()
        cluster.wait(360)
        cluster.restart_operator()
        assert cluster.status.gpu_hours == pytest.approx(count / 10, rel=0.02)


@pytest.mark.parametrize(
    ("trainer", "why"),
    [
        (limit(2) | {"gpus": 0}, "gpus: is 0, but jobTemplate gives each pod 2"),
        (limit(2) | {"gpus": 1}, "gpus: is 1, but jobTemplate gives each pod 2"),
        (claim("two") | {"gpus": 0}, "gpus: is 0, but jobTemplate gives each pod 2"),
        (limit("many"), "a number of GPUs is wrong"),
        (claim("all"), "must say how many"),
        (claim("either"), "must say how many"),
        (claim("missing"), "has no missing among its resourceclaimtemplates"),
        (claim("../two"), "needs a valid"),
        (asking({}, resourceClaims=[{"name": "c", "resourceClaimName": "two"}]), "cannot use"),
        (asking({}, containers=[{"name": "judge", "resources": {"limits": {"amd.com/gpu": 1}}}]), "judge"),
    ],
)
def test_a_contradiction_is_refused(trainer, why):
    with cluster_with(trainer) as cluster:
        assert cluster.progressing.reason == "InvalidSpec" and why in cluster.progressing.message
        assert not cluster.jobs


def test_a_search_waits_for_a_claim_that_comes_later():
    cluster = cluster_with(claim("two"))
    later = cluster.api.objects[RESOURCE_CLAIM_TEMPLATES].pop("two")
    with cluster:
        cluster.api.put(RESOURCE_CLAIM_TEMPLATES, later)
        cluster.wait(20)
        assert cluster.status.template_gpus == 2 and cluster.pods


def test_an_edit_waits_for_a_claim_that_comes_later():
    with cluster_with({}) as cluster:
        later = cluster.api.objects[RESOURCE_CLAIM_TEMPLATES].pop("slice")
        cluster.pod().run()
        cluster.edit(trainer=claim("slice"))
        assert "has no slice" in cluster.status.refused_edit
        cluster.api.put(RESOURCE_CLAIM_TEMPLATES, later)
        cluster.wait(70)
        cluster.pod().print("score=1\n").exit()
        assert not cluster.status.refused_edit and limits_and_variables(cluster)[0] == {}


def test_an_edit_may_change_how_gpus_are_asked_for_but_not_their_number():
    with cluster_with({}) as cluster:
        cluster.pod().run()
        assert cluster.status.counts.running == 1
        cluster.edit(trainer=claim("two"))
        assert "2 GPUs in place of 1" in cluster.status.refused_edit
        cluster.edit(trainer=claim("slice"))
        cluster.pod().print("score=1\n").exit()
        assert not cluster.status.refused_edit and limits_and_variables(cluster)[0] == {}


@pytest.mark.parametrize(("written", "held"), [({}, 1), ({"gpus": 1}, 1), ({"gpus": 0}, 2)])
def test_a_search_that_an_earlier_release_began_keeps_its_pods(written, held):
    cluster = cluster_with(limit(2) | written)
    cluster.search["status"] = {"seed": 1}
    with cluster:
        cluster.edit(trainer={"image": "newer"})
        asked, told = limits_and_variables(cluster)
        assert (int(asked["nvidia.com/gpu"]), told["EVOSEARCH_GPUS"]) == (held, str(held))
        assert not cluster.status.refused_edit
