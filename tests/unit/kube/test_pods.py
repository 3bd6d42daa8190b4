"""States that a one-node cluster cannot be made to show."""

import pytest

from evosearch.kube.workload import pods
from tests.builders import at

JOB = {"metadata": {}, "status": {}}
RUNNING = {"running": {"startedAt": at(0).isoformat()}}


def pod(state, metadata=None, **status):
    return {
        "metadata": metadata or {},
        "status": {"containerStatuses": [{"name": "trainer", "state": state}]} | status,
    }


def disrupted(reason):
    return [{"type": "DisruptionTarget", "status": "True", "reason": reason}]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (pod({"terminated": {"exitCode": 0}}, conditions=disrupted("PreemptionByScheduler")), "Preemption"),
        (pod(RUNNING, conditions=disrupted("DeletionByTaintManager")), "DeletionByTaintManager"),
        (pod({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}), "lost track"),
        (pod({"terminated": {"exitCode": 0}}, phase="Failed", reason="Terminated"), "refused or ended"),
    ],
)
def test_what_the_cluster_did_is_no_failure(body, cause):
    assert cause in pods.state_of(JOB, body, at(1)).why


def test_a_failed_init_container_is_a_failure_with_its_own_log():
    init = [{"name": "fetch", "state": {"terminated": {"exitCode": 2}}}]
    ended = pods.state_of(JOB, pod({"waiting": {}}, phase="Failed", initContainerStatuses=init), at(1))
    assert (ended.container, ended.failure.message) == (
        "fetch",
        "The init container fetch exited with code 2.",
    )


def test_a_pod_on_a_lost_node_gives_up_its_slot_in_the_end():
    stuck = pod(RUNNING, {"deletionTimestamp": at(30).isoformat()}, phase="Running")
    assert pods.may_be_training(stuck, at(89)) and not pods.may_be_training(stuck, at(90))
