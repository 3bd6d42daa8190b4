"""What a pod may hold, and for how long, with the real scheduler and kubelet."""

import json

from tests.cluster.searches import apply_search, pod_template, shell

DRA = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"


def test_after_a_bad_edit_and_with_no_operator_a_time_out_holds(operator, image):
    script = "echo score=1 sees=$NVIDIA_VISIBLE_DEVICES; sleep 999 & wait"
    search = apply_search(operator.namespace, shell(image, script, timeout="1h"))
    search.training()
    search.edit(where=["widht > 3"], trainer={"timeout": "2h"})
    assert search.until(lambda status: "widht" in status["refusedEdit"])["phase"] == "Running"
    search.edit(where=None, trainer={"timeout": "1h"})
    search.until(lambda status: "refusedEdit" not in status)
    operator.kill()
    search.edit(trainer={"timeout": "1s"})
    [pod] = search.children("pods")
    assert pod["spec"]["activeDeadlineSeconds"] == 4500
    # A deadline may be lowered, which saves this test an hour.
    search.namespace.patch("pod", pod["metadata"]["name"], {"spec": {"activeDeadlineSeconds": 1}})
    search.namespace.wait_until(lambda: search.children("pods")[0]["status"]["phase"] == "Failed")
    operator.start()
    search.finished()
    [result] = search.results()
    assert (result["reason"], result["attempts"], result["logTail"]) == ("TimedOut", 1, "score=1 sees=void")


def test_the_scheduler_allocates_a_claim_and_its_gpus_are_counted(apply, image, cluster, shared_operator):
    """With no driver, the kubelet cannot prepare the devices. So the pod holds them and never starts."""
    namespace, node = shared_operator.namespace, cluster.items("nodes")[0]["metadata"]["name"]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    devices = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": [{"name": n} for n in "abc"]}
    request = {"name": "gpus", "exactly": {"deviceClassName": DRIVER, "count": 2}}
    objects = {
        "DeviceClass": {},
        "ResourceSlice": devices,
        "ResourceClaimTemplate": {"spec": {"devices": {"requests": [request]}}},
    }
    namespace.apply(
        *({"apiVersion": DRA, "kind": k, "metadata": {"name": DRIVER}, "spec": s} for k, s in objects.items())
    )
    trainer = shell(image, "echo score=1")
    del trainer["gpus"]
    trainer["jobTemplate"] = pod_template(
        {"resources": {"claims": [{"name": "gpus"}]}},
        resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": DRIVER}],
    )
    search = apply(trainer, budget={"maxGpuHours": 0.002})
    allocated = namespace.wait_until(lambda: namespace.items("resourceclaims")[0]["status"]["allocation"])
    [pod] = search.children("pods")
    assert (
        len(allocated["devices"]["results"]) == 2
        and "limits" not in pod["spec"]["containers"][0]["resources"]
    )
    status = search.finished()
    assert status["templateGpus"] == 2 and "maxGpuHours" in status["conditions"][0]["message"]
    namespace.wait_until(lambda: not namespace.items("resourceclaims"), "the claim to be freed")


def test_a_fence_keeps_a_trainer_off_a_faulty_node_for_a_while(apply, image, cluster):
    node = cluster.items("nodes")[0]["metadata"]["name"]
    sound = {"example.com/fenced": "no"}
    search = apply(shell(image, "echo score=1", jobTemplate=pod_template(nodeSelector=sound)))
    namespace = search.namespace

    def complaints():
        trainers = (
            pod for pod in search.children("pods") if "nodeAffinity" not in pod["spec"].get("affinity", {})
        )
        return str([pod["status"].get("conditions") for pod in trainers])

    # The kubelet rejects a pod that is bound to it against its selector.
    [first] = namespace.wait_until(lambda: search.children("pods"))
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": first["metadata"]["name"]}}
    namespace.kubectl("create", "--filename=-", stdin=json.dumps(binding | {"target": {"name": node}}))
    search.waiting_for("NodeFault")
    cluster.patch("node", node, {"metadata": {"labels": sound}})
    try:
        namespace.wait_until(lambda: "anti-affinity rules" in complaints(), "the fence to repel it")
        assert search.finished(45)["best"]["score"] == 1 and not search.children("jobs")
    finally:
        cluster.patch("node", node, {"metadata": {"labels": dict.fromkeys(sound)}})
