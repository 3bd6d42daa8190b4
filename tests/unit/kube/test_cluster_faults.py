"""The cluster's faults are not the individual's, and a GPU is held only to train."""

import pytest

from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.kube.client import JOBS, PODS
from evosearch.kube.settings import Settings
from tests.fakes.cluster import FakeCluster

ONE = {"maxIndividuals": 1}
REJECTED = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy devices"}
NO_IMAGE = {"containerStatuses": [{"name": "trainer", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
HANGS = {"initContainerStatuses": [{"name": "fetch", "state": {"running": {}}}]}


def avoided(cluster):
    return {fence.body["spec"]["nodeName"] for fence in cluster.fences}


def jobs_made(cluster):
    return sum(call[:2] == ("create", JOBS) and "-fence-" not in call[2] for call in cluster.api.calls)


def test_the_only_node_rejects_every_pod():
    with FakeCluster(parallelism=2, trainer={"image": "train", "maxRetries": 0}) as cluster:
        for _ in range(120):
            for pod in cluster.pods:
                if pod.exists and "broken" not in avoided(cluster):
                    pod.bind("broken", **REJECTED)
                elif pod.exists and "conditions" not in pod.body["status"]:
                    pod.change(status={"conditions": [{"type": "PodScheduled", "status": "False"}]})
            cluster.wait(5)
        assert jobs_made(cluster) < 40 and len(cluster.individuals) == 2
        assert cluster.progressing.reason == "NodeFault" and "broken" in cluster.progressing.message
        status = cluster.individuals[0].status
        assert (status.phase, status.retries, status.node) == (
            "Pending",
            0,
            "broken",
        ) and "broken" in status.message
        cluster.wait(600)
        assert not avoided(cluster)
        cluster.train()
        assert (cluster.status.counts.succeeded, cluster.status.counts.failed) == (10, 0)


def test_a_faulty_node_is_avoided_without_anything_that_karpenter_refuses():
    queued = Settings(trainer_defaults=TrainerDefaults(queue="gpus"))
    with FakeCluster(queued, budget=ONE) as cluster:
        cluster.pod().bind("broken", **REJECTED)
        cluster.wait(1)
        [fence], trainer = cluster.fences, cluster.pod().body
        [[term]] = fence.body["spec"]["affinity"]["podAntiAffinity"].values()
        assert term["labelSelector"]["matchLabels"].items() <= trainer["metadata"]["labels"].items()
        assert list(trainer["spec"]["affinity"]) == ["podAntiAffinity"] and avoided(cluster) == {"broken"}
        assert "gpus" not in fence.body["metadata"]["ownerReferences"][0]["labels"].values()
        cluster.train()
        assert cluster.status.phase == "Succeeded" and not cluster.fences


def test_where_no_fence_stands_a_node_is_avoided_within_the_templates_affinity():
    zones = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in "ab"]
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": zones}}
    }
    template = {"spec": {"template": {"spec": {"affinity": affinity}}}}
    with FakeCluster(budget=ONE, trainer={"image": "train", "jobTemplate": template}) as cluster:
        cluster.pod().bind("broken", **REJECTED)
        cluster.restart_operator()
        cluster.fences[0].change(status={"phase": "Failed", "reason": "OutOfpods"})
        cluster.wait(1)
        required = cluster.pod().body["spec"]["affinity"]["nodeAffinity"]
        [terms] = (each["nodeSelectorTerms"] for each in required.values())
        not_there = [{"key": "metadata.name", "operator": "NotIn", "values": ["broken"]}]
        assert terms == [zone | {"matchFields": not_there} for zone in zones]


@pytest.mark.parametrize(("stuck", "seconds"), [(NO_IMAGE, 30), (HANGS, 70)])
def test_of_pods_that_do_not_start_one_keeps_its_gpu_until_it_is_mended(stuck, seconds):
    with FakeCluster(parallelism=4) as cluster:
        for pod in cluster.pods:
            pod.bind(**stuck)
        cluster.wait(seconds)
        assert len(cluster.pods) == 1
        cluster.wait(3600)
        assert len(cluster.pods) == 1 and 1 < cluster.status.idle_gpu_hours < 1.1
        cluster.edit(trainer={"image": "mended"})
        assert [pod.body["spec"]["containers"][0]["image"] for pod in cluster.pods] == ["mended"] * 4
        assert {individual.attempt for individual in cluster.individuals} == {1}


@pytest.mark.parametrize(
    ("event", "left"), [(("Normal", "Pulling"), range(8)), (("Warning", "FailedMount"), [0, *range(2, 8)])]
)
def test_only_a_job_that_holds_gpus_in_vain_loses_its_place_in_a_queue(event, left):
    with FakeCluster(parallelism=8) as cluster:
        for place in range(2, 8):
            cluster.suspend_job(place=place)
        for pod in cluster.pods:
            pod.bind().tell("Warning", "FailedAttachVolume").tell(*event)
        cluster.wait(300)
        assert [job["metadata"]["name"][-6:-2] for job in cluster.jobs] == [f"{i:04d}" for i in left]
        assert jobs_made(cluster) == 8


def test_a_job_that_a_webhook_gives_to_another_controller_is_refused_at_once():
    def as_multikueue(kind, body, gone):
        if kind == JOBS and not gone:
            cluster.api.objects[JOBS][body["metadata"]["name"]]["spec"]["managedBy"] = (
                "kueue.x-k8s.io/multikueue"
            )

    cluster = FakeCluster(budget=ONE)
    cluster.api.watchers.append(as_multikueue)
    with cluster:
        cluster.wait(200)
        assert cluster.progressing.reason == "JobRefused" and "multikueue" in cluster.progressing.message
        assert (cluster.jobs, jobs_made(cluster), cluster.individuals[0].status.retries) == ([], 1, 0)
        cluster.api.watchers.remove(as_multikueue)
        cluster.edit(parallelism=2)
        assert cluster.jobs


def pass_deadline(cluster, pod, start):
    """The kubelet's part, for a pod that it took on at `start`."""
    cluster.wait(pod.body["spec"]["activeDeadlineSeconds"] - (cluster.clock() - start).total_seconds())
    if pod.body["status"]["phase"] == "Running":
        pod.exit(143)
    pod.change(status={"phase": "Failed", "reason": "DeadlineExceeded", "startTime": start.isoformat()})


@pytest.mark.parametrize(
    ("pulling", "does_finish", "reason"),
    [(5, False, "TimedOut"), (5, True, None), (2000, False, "Interrupted")],
)
def test_a_pod_has_a_deadline_of_its_own(pulling, does_finish, reason):
    with FakeCluster(budget=ONE, trainer={"image": "train", "timeout": "1h", "maxRetries": 0}) as cluster:
        start, pod = cluster.clock(), cluster.pod().bind()
        assert pod.body["spec"]["activeDeadlineSeconds"] == 3600 + 900
        cluster.kill_operator()
        cluster.wait(pulling)
        pod.run().print("score=1\n")
        if does_finish:
            pod.exit()
        pass_deadline(cluster, pod, start)
        cluster.wait(9000)
        cluster.start_operator()
        status = cluster.individuals[0].status
        assert (status.reason, status.score) == (reason, 1 if does_finish else None)
        assert status.training_seconds == pytest.approx(0 if does_finish else 4500 - pulling, abs=3)
        assert cluster.status.idle_gpu_hours == pytest.approx(pulling / 3600, abs=0.002)
        if reason == "Interrupted":
            assert cluster.pod().body["spec"]["activeDeadlineSeconds"] >= 3600 + 2 * pulling


def test_a_job_that_waits_gets_a_time_out_that_was_raised():
    with FakeCluster(budget=ONE, trainer={"image": "train", "timeout": "1h"}) as cluster:
        cluster.edit(trainer={"timeout": "50m"})
        assert jobs_made(cluster) == 1
        cluster.edit(trainer={"timeout": "2h"})
        assert cluster.pod().body["spec"]["activeDeadlineSeconds"] > 7200


def test_a_start_that_is_slow_every_time_is_waited_for():
    with FakeCluster(parallelism=3) as cluster:
        for pod in cluster.pods:
            pod.bind(**HANGS)
        cluster.wait(300)
        cluster.pod(0).run()
        for index in (1, 2):
            cluster.pod(index).bind(**HANGS)
        cluster.wait(300)
        assert len(cluster.pods) == 3


def test_a_node_that_cannot_pull_what_others_can_is_left():
    with FakeCluster(parallelism=2) as cluster:
        cluster.pod(0).bind("cut-off", **NO_IMAGE)
        cluster.pod(1).bind("sound").run()
        cluster.wait(68)
        assert avoided(cluster) == {"cut-off"}


def test_an_image_without_a_shell_does_without_the_container_that_makes_its_folder():
    with FakeCluster(
        budget=ONE, trainer={"image": "distroless", "output": {"claimName": "results"}}
    ) as cluster:
        [maker] = cluster.pod().body["spec"]["initContainers"]
        error = {"exitCode": 128, "reason": "StartError", "message": 'exec: "sh": executable file not found'}
        cluster.pod().bind(
            phase="Failed", initContainerStatuses=[{"name": maker["name"], "state": {"terminated": error}}]
        )
        assert "initContainers" not in cluster.pod().body["spec"]
        cluster.train()
        assert (cluster.individuals[0].status.attempts, cluster.status.phase) == (1, "Succeeded")


def test_an_image_without_a_shell_saves_its_path_for_calls_with_python():
    with FakeCluster(budget=ONE, trainer={"image": "distroless", "report": "Calls"}) as cluster:
        for program in ("sh", "python3"):
            [saver] = cluster.pod().body["spec"]["initContainers"]
            assert saver["command"][0] == program
            error = {"exitCode": 128, "reason": "StartError", "message": f'exec: "{program}": not found'}
            statuses = [{"name": saver["name"], "state": {"terminated": error}}]
            cluster.pod().bind(phase="Failed", initContainerStatuses=statuses)
        assert '"python3": not found' in cluster.individuals[0].status.message


def exits(cluster):
    cluster.pod().exit()


def is_shut_down(cluster):
    cluster.pod().exit(143)


def vanishes(cluster):
    cluster.api.remove(JOBS, cluster.jobs[0]["metadata"]["name"])


@pytest.mark.parametrize("end", [exits, is_shut_down, vanishes])
def test_an_operators_outage_adds_no_gpu_hours(end):
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run()
        cluster.wait(100)
        pod.print("score=1\n")
        cluster.kill_operator()
        end(cluster)
        cluster.wait(3600)
        cluster.start_operator()
        assert cluster.individuals[0].status.training_seconds == pytest.approx(100, abs=2)


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_job_that_a_queue_suspends_stays_and_goes_on(is_watched):
    with FakeCluster(budget=ONE, trainer={"image": "train", "maxRetries": 0, "timeout": "1m"}) as cluster:
        cluster.pod().run().print("epoch=1 score=1\n")
        if not is_watched:
            cluster.kill_operator()
        cluster.suspend_job()
        cluster.wait(3600)
        if is_watched:
            assert cluster.individuals[0].status.reason == cluster.progressing.reason == "Queued"
        cluster.suspend_job(False)
        pod = cluster.pod().run().print("epoch=2 score=2\n")
        cluster.restart_operator()
        pod.exit()
        status = cluster.individuals[0].status
        assert (status.score, list(status.curve.scores), status.attempts, status.retries) == (2, [1, 2], 1, 0)
        assert jobs_made(cluster) == 1 and status.training_seconds < 5 and not status.warnings


def test_a_pods_deletion_that_is_seen_before_its_jobs_suspension_is_no_loss():
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run()
        cluster.jobs[0]["spec"]["suspend"] = True  # with no event
        cluster.api.remove(PODS, pod.name)
        cluster.wait()
        assert (cluster.individuals[0].status.reason, jobs_made(cluster)) == ("Queued", 1)


@pytest.mark.parametrize(("finalizers", "retries"), [([], 0), (["batch.kubernetes.io/job-tracking"], 1)])
def test_a_pod_that_leaves_after_its_job_is_resumed_is_lost_only_if_still_tracked(finalizers, retries):
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run()
        resumed = {"type": "Suspended", "status": "False", "lastTransitionTime": cluster.clock().isoformat()}
        cluster.jobs[0]["status"] = {"conditions": [resumed]}
        cluster.wait(5)
        last_delete = {"deletionTimestamp": cluster.clock().isoformat(), "deletionGracePeriodSeconds": 0}
        pod.change(metadata=last_delete | {"finalizers": finalizers})
        assert (cluster.individuals[0].status.retries, jobs_made(cluster)) == (retries, 1 + retries)


def test_a_job_is_not_made_again_on_the_word_of_a_watch_that_lags():
    with FakeCluster(budget=ONE) as cluster:
        running = {"name": "trainer", "state": {"running": {"startedAt": cluster.clock().isoformat()}}}
        cluster.pod().body["status"] = {"phase": "Running", "containerStatuses": [running]}  # with no event
        cluster.edit(trainer={"image": "newer"})
        assert (cluster.individuals[0].status.phase, jobs_made(cluster)) == ("Running", 1)


def test_a_deactivated_workload_is_not_made_again_by_an_edit():
    with FakeCluster(budget=ONE) as cluster:
        cluster.pod().run()
        cluster.suspend_job()
        cluster.edit(trainer={"image": "newer"})
        cluster.restart_operator()
        assert jobs_made(cluster) == 1
