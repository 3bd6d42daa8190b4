"""Passes over a search, against a fake API server and in virtual time."""

import json

import pytest

from evosearch.kube.client import EVENTS, INDIVIDUALS, JOBS, SEARCHES, ApiError
from tests.fakes.cluster import FakeCluster

ONE = {"maxIndividuals": 1}
REPORTING = {"image": "train", "report": "Status"}


def writes(cluster):
    return sum(call[:2] == ("patch", INDIVIDUALS) for call in cluster.api.calls)


def scores(cluster):
    return list(cluster.individuals[0].status.curve.scores)


def points(*values):
    return [{"step": step, "score": score} for step, score in enumerate(values, 1)]


def test_a_job_stays_until_its_result_is_stored():
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run().print("score=1\n")
        cluster.api.refusals["patch", INDIVIDUALS] = ApiError(500, "etcd is away")
        pod.exit()
        cluster.wait(20)
        assert cluster.jobs and cluster.progressing.reason == "OperatorError"
        cluster.api.refusals.clear()
        cluster.wait(20)
        assert not cluster.jobs and cluster.status.best.score == 1


def test_a_deleted_job_is_made_again_under_a_new_name():
    with FakeCluster(budget=ONE) as cluster:
        cluster.pod().run()
        [first] = cluster.api.objects[JOBS]
        cluster.api.remove(JOBS, first)
        cluster.wait()
        assert list(cluster.api.objects[JOBS]) == [first[:-1] + "2"]


def test_a_new_best_is_stored_at_once_and_any_other_point_within_30_seconds():
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run().print("score=2\n").print("score=1\n")
        cluster.wait(25)
        assert scores(cluster) == [2] and cluster.status.latest[0].score == 1
        cluster.wait(5)
        assert scores(cluster) == [2, 1]
        pod.print("score=3\n")
        assert scores(cluster) == [2, 1, 3]


def test_many_improving_trainers_share_a_bounded_rate_of_writes():
    with FakeCluster(parallelism=40, budget={"maxIndividuals": 40}) as cluster:
        pods = [pod.run() for pod in cluster.pods]
        before = writes(cluster)
        for score in range(20):
            for pod in pods:
                pod.log.write(f"score={score}\n")
            cluster.wait(0.5)
        assert writes(cluster) - before <= 10 + 5 * 10
        cluster.wait(10)
        assert {individual.status.curve.scores[-1] for individual in cluster.individuals} == {19}


def test_a_curve_comes_by_reports_too_and_is_written_beside_them():
    with FakeCluster(budget=ONE, trainer=REPORTING) as cluster:
        pod = cluster.pod().report(curve=points(1), metrics={"score": 1}).run()
        pod.report(curve=points(1, 2), metrics={"score": 2})
        assert scores(cluster) == [1, 2] and cluster.individuals[0].status.report.metrics == {"score": 2}


def test_reports_make_up_for_a_rotated_log_and_the_log_for_a_lost_report():
    with FakeCluster(
        budget=ONE, trainer=REPORTING, objective={"metric": "score", "aggregate": "Best"}
    ) as cluster:
        best = {"step": 2, "metrics": {"score": 9, "size": 20}}
        pod = (
            cluster.pod()
            .run()
            .report(curve=points(1, 9, 3), extremes=[best], metrics={"score": 3, "size": 30})
        )
        pod.print('{"score": 3, "size": 30, "step": 3}\n{"score": 4, "size": 40, "step": 4}\n')
        pod.exit(message=json.dumps({"score": 4, "size": 40}))
        status = cluster.individuals[0].status
        assert (scores(cluster), status.score, status.metrics["size"]) == ([1, 9, 3, 4], 9, 20)


def test_a_reporting_trainer_that_times_out_keeps_its_last_lines():
    with FakeCluster(budget=ONE, trainer=REPORTING | {"timeout": "10m"}) as cluster:
        cluster.pod().run().print("waiting for a lock\n")
        cluster.wait(600)
        status = cluster.individuals[0].status
        assert (status.reason, status.log_tail, round(status.training_seconds)) == (
            "TimedOut",
            "waiting for a lock",
            600,
        )


def test_an_idle_trainer_costs_no_write():
    with FakeCluster(budget=ONE) as cluster:
        cluster.pod().run().print("score=1\n")
        before = writes(cluster)
        cluster.wait(3600)
        assert writes(cluster) == before


def test_the_status_shows_that_the_operator_is_there_while_a_trainer_runs():
    with FakeCluster(budget=ONE, trainer={"image": "train", "gpus": 0}) as cluster:
        cluster.pod().run().print("score=1\n")
        cluster.wait(3600)
        assert (cluster.clock() - cluster.status.renew_time).total_seconds() <= 90
        assert sum(call[:2] == ("patch", SEARCHES) for call in cluster.api.calls) < 70
        cluster.pod().exit()
        assert cluster.status.renew_time is None


@pytest.mark.parametrize(
    ("is_taken_up", "event", "is_made_again"),
    [(True, None, True), (True, "Normal", True), (True, "Warning", False), (False, None, False)],
    ids=["forgotten", "forgotten after a pod", "refused by a quota", "the controller is behind"],
)
def test_a_job_that_its_controller_has_forgotten_is_made_again(is_taken_up, event, is_made_again):
    cluster = FakeCluster(budget=ONE)
    control_jobs = cluster.api.watchers.pop()
    with cluster:
        [job] = cluster.jobs
        if is_taken_up:
            cluster.api.put(JOBS, job | {"status": {"startTime": cluster.clock().isoformat()}})
        if event:
            about = {"type": event, "reason": "R", "message": "M", "involvedObject": job["metadata"]}
            cluster.api.put(EVENTS, {"metadata": {"generateName": "event-"}} | about)
        cluster.api.watchers.append(control_jobs)
        cluster.wait(50)
        assert not cluster.pods
        cluster.wait(50)
        assert bool(cluster.pods) == is_made_again
        assert (cluster.jobs[0]["metadata"]["uid"] != job["metadata"]["uid"]) == is_made_again
        assert not cluster.individuals[0].status.retries
