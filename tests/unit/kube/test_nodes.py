"""`trainer.nodes`: the pods of one individual start and end together."""

import json

import pytest

from evosearch.kube.client import PODS
from evosearch.kube.settings import Settings
from evosearch.kube.workload.sidecar import SIDECAR
from tests.fakes.cluster import FakeCluster
from tests.fakes.pod_log import FakeLog


@pytest.fixture
def cluster():
    with FakeCluster(
        budget={"maxIndividuals": 1}, trainer={"image": "train", "nodes": 2, "gpus": 4}
    ) as cluster:
        yield cluster


def result(cluster):
    return cluster.individuals[0].status


def test_it_trains_once_all_run_and_the_first_node_gives_the_score(cluster):
    first, second = cluster.pods
    first.run()
    assert result(cluster).phase == "Pending"
    second.run().print("score=9\n")
    cluster.wait(900)
    first.print("score=1\n").exit()
    assert result(cluster).phase == "Running"
    second.exit()
    assert result(cluster).score == 1 and cluster.status.gpu_hours == pytest.approx(2, abs=0.01)


def test_a_node_that_outlives_the_first_is_not_waited_for_for_ever(cluster):
    first, _ = (pod.run() for pod in cluster.pods)
    first.print("score=1\n").exit()
    cluster.wait(60)
    assert (result(cluster).score, cluster.pods) == (1, [])


@pytest.mark.parametrize("first_follows", [True, False])
def test_the_earliest_bad_exit_fails_it_with_that_nodes_log(cluster, first_follows):
    first, second = (pod.run() for pod in cluster.pods)
    second.print("CUDA error\n").exit(3)
    if first_follows:
        first.print("connection closed by peer\n").exit(1)
    cluster.wait(5)
    assert (result(cluster).message, result(cluster).log_tail) == (
        "Node 1 of 2: The trainer exited with code 3.",
        "CUDA error",
    )


@pytest.mark.parametrize("seconds_between", [0, 2])
def test_a_node_that_only_missed_its_peer_is_not_blamed_for_exiting_first(cluster, seconds_between):
    first, second = (pod.run() for pod in cluster.pods)
    first.print("RuntimeError: [pair.cc:553] Connection closed by peer [10.88.0.7]:59794\n").exit(1)
    cluster.wait(seconds_between)
    second.print("ValueError: a broken shard\n").exit(3)
    assert (result(cluster).message, result(cluster).log_tail) == (
        "Node 1 of 2: The trainer exited with code 3.",
        "ValueError: a broken shard",
    )


@pytest.mark.parametrize("is_forced", [True, False])
def test_a_lost_pod_restarts_the_attempt_although_the_other_crashes(cluster, is_forced):
    first, second = (pod.run() for pod in cluster.pods)
    cluster.kill_operator()
    if is_forced:
        cluster.api.remove(PODS, second.name)
    else:
        second.evict()
    first.exit(1)
    cluster.wait(10)
    cluster.start_operator()
    assert (result(cluster).reason, result(cluster).retries, len(cluster.pods)) == ("Interrupted", 1, 2)


@pytest.mark.parametrize(("seconds", "reason"), [(3, "TrainerFailed"), (900, "Interrupted")])
def test_a_node_that_gives_up_on_a_peer_which_never_started_is_no_failure(cluster, seconds, reason):
    first, _ = (pod.bind() for pod in cluster.pods)
    first.run()
    cluster.wait(seconds)
    first.exit(1)
    cluster.wait(10)
    assert result(cluster).reason == reason


def test_pods_that_are_placed_in_part_are_withdrawn_at_no_cost(cluster):
    cluster.pods[0].bind().run()
    cluster.wait(66)
    assert not cluster.pods and cluster.progressing.reason == "Unschedulable"
    cluster.wait(35)
    first, second = (pod.bind().run() for pod in cluster.pods)
    first.print("score=1\n").exit()
    second.exit()
    assert (result(cluster).score, result(cluster).attempts, result(cluster).retries) == (1, 1, 0)


def test_a_result_stands_if_another_node_is_lost_long_after_it(cluster):
    first, second = (pod.run() for pod in cluster.pods)
    cluster.kill_operator()
    first.print("score=1\n").exit()
    cluster.wait(600)
    second.evict()
    cluster.start_operator()
    assert (result(cluster).score, result(cluster).retries) == (1, 0)


def test_the_metrics_file_is_read_although_the_first_node_ends_first():
    trainer = {"image": "train", "nodes": 2, "metricsFile": "m.csv"}
    with FakeCluster(Settings(operator_image="operator"), trainer=trainer) as cluster:
        first, second = cluster.pods
        sidecar = cluster.api.logs[first.name, SIDECAR] = FakeLog(cluster.clock)
        first.run(), second.run(), first.exit()
        ending = [{"metrics": {"score": 1}}, {"end": None, "withoutMetrics": ""}]
        sidecar.write(
            json.dumps({"ending": ending, "at": cluster.clock().timestamp(), "isLast": True}) + "\n"
        )
        sidecar.end()
        cluster.wait(5)
        second.exit()
        assert (result(cluster).score, result(cluster).attempts) == (1, 1)


def test_pods_wait_for_a_node_that_an_autoscaler_is_starting(cluster):
    first, second = cluster.pods
    first.bind().run()
    second.tell("Normal", "TriggeredScaleUp")
    cluster.wait(600)
    assert second.exists
    cluster.wait(310)
    assert not second.exists


def test_an_individual_that_never_fits_backs_off_and_spends_the_budget():
    no_room = {"type": "PodScheduled", "status": "False", "message": "Insufficient nvidia.com/gpu"}
    trainer, tries = {"image": "train", "nodes": 2, "gpus": 8}, []
    with FakeCluster(budget={"maxGpuHours": 1}, trainer=trainer) as cluster:
        while cluster.status.phase == "Running" and len(tries) < 20:
            while not cluster.pods:
                cluster.wait(5)
            tries.append(cluster.clock())
            cluster.pods[1].change(status={"conditions": [no_room]})
            cluster.pods[0].bind().run()
            cluster.wait(66)
            assert len(tries) > 6 or "withdrawn" in cluster.progressing.message
            assert len(tries) > 6 or "Insufficient" in cluster.progressing.message
        assert "maxGpuHours" in cluster.progressing.message and not cluster.pods
        assert 1 <= cluster.status.idle_gpu_hours < 1.02
        assert tries[-1] - tries[-2] > 10 * (tries[1] - tries[0])
