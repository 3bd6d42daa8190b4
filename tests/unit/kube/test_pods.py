"""States that a one-node cluster cannot be made to show."""

import pytest

from evosearch.kube.workload import pods
from tests.builders import at

RUNNING = {"running": {"startedAt": at(0).isoformat()}}


def pod(state, metadata=None, **status):
    return {
        "metadata": {"name": "pod"} | (metadata or {}),
        "spec": {"nodeName": "a", "initContainers": [{"name": "proxy", "restartPolicy": "Always"}]},
        "status": {"containerStatuses": [{"name": "trainer", "state": state}]} | status,
    }


def ended(code, **fields):
    return {"terminated": {"exitCode": code, "startedAt": at(0).isoformat()} | fields}


def disrupted(reason):
    return [{"type": "DisruptionTarget", "status": "True", "reason": reason}]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (pod({"terminated": {"exitCode": 0}}, conditions=disrupted("PreemptionByScheduler")), "Preemption"),
        (pod(RUNNING, conditions=disrupted("DeletionByTaintManager")), "DeletionByTaintManager"),
        (pod({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}), "lost track"),
        (pod(ended(0), phase="Failed", reason="Terminated"), "The node ended its pod"),
        (pod(ended(137, reason="Error")), "SIGKILL"),
        (pod(ended(143, reason="Error")), "SIGTERM"),
    ],
)
def test_what_the_cluster_did_is_no_failure(body, cause):
    assert cause in pods.state_of(body, at(1)).why


def test_a_failed_init_container_is_blamed_and_not_the_sidecar_that_was_killed_for_it():
    init = [{"name": "proxy", "state": ended(137)}, {"name": "fetch", "state": ended(2)}]
    end = pods.state_of(pod({"waiting": {}}, phase="Failed", initContainerStatuses=init), at(1))
    assert (end.container, end.failure.message) == (
        "fetch",
        "The init container fetch exited with code 2.",
    )


@pytest.mark.parametrize(
    ("message", "is_the_nodes"),
    [
        ('unable to start container process: exec: "train": executable file not found in $PATH', False),
        ('exec: "./train.sh": permission denied', False),
        ("error running prestart hook #0: nvidia-container-cli: initialization error", True),
        ("failed to create shim task: context deadline exceeded", True),
    ],
)
def test_who_is_to_blame_for_a_start_error(message, is_the_nodes):
    state = pods.state_of(pod(ended(128, reason="StartError", message=message)), at(1))
    assert getattr(state, "faulty_node", None) == ("a" if is_the_nodes else None)


def test_a_pod_on_a_lost_node_gives_up_its_slot_in_the_end():
    stuck = pod(RUNNING, {"deletionTimestamp": at(30).isoformat()}, phase="Running")
    assert pods.may_be_training(stuck, at(89)) and not pods.may_be_training(stuck, at(90))
