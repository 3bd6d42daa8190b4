"""A refusal blocks only what was refused."""

import pytest

from evosearch.kube.client import INDIVIDUALS, JOBS, ROLES, ApiError
from evosearch.kube.settings import Settings
from tests.fakes.cluster import FakeCluster

QUOTA = ApiError(403, "exceeded quota: objects")


@pytest.fixture
def refused():
    """Two train, and the third Individual is refused."""
    fields = {"parallelism": 2, "trainer": {"image": "train", "timeout": "1h"}}
    with FakeCluster(**fields) as cluster:
        first, _ = (pod.run().print("score=1\n") for pod in cluster.pods)
        cluster.api.refusals["create", INDIVIDUALS] = QUOTA
        first.exit()
        yield cluster


def test_the_search_names_the_rule_and_goes_on_when_it_is_lifted(refused):
    assert (refused.progressing.reason, refused.progressing.message) == ("IndividualRefused", str(QUOTA))
    assert len(refused.jobs) == 1
    refused.api.refusals.clear()
    refused.wait(30)
    refused.train()
    assert refused.status.counts.succeeded == len(refused.individuals) == 10


def test_results_are_still_collected(refused):
    refused.pod(1).print("score=7\n").exit()
    assert (refused.status.best.score, refused.jobs) == (7, [])


def test_time_outs_still_hold(refused):
    refused.wait(3600)
    assert (refused.individuals[1].status.reason, refused.jobs) == ("TimedOut", [])


def test_suspend_still_holds(refused):
    refused.edit(suspend=True)
    assert refused.status.phase == "Suspended"


def test_the_budget_still_ends_it_and_only_stored_individuals_are_counted(refused):
    refused.edit(budget={"maxDuration": "1s"})
    status = refused.status
    assert (status.phase, refused.jobs) == ("Succeeded", [])
    assert (status.counts.succeeded, status.counts.stopped, status.counts.pending, status.counts.deleted) == (
        1,
        1,
        0,
        0,
    )


def test_a_refused_result_keeps_its_job_and_a_refused_stop_frees_its_gpu():
    with FakeCluster(parallelism=2, trainer={"image": "train", "timeout": "1m"}) as cluster:
        first, _ = (pod.run().print("score=1\n") for pod in cluster.pods)
        cluster.api.refusals["patch", INDIVIDUALS] = ApiError(403, "denied by policy")
        first.exit()
        cluster.wait(60)
        assert {pod.index for pod in cluster.pods} == {
            0,
            2,
        } and cluster.progressing.reason == "IndividualRefused"


def test_a_refused_role_is_named():
    cluster = FakeCluster(trainer={"image": "train", "report": "Status"})
    cluster.api.refusals["create", ROLES] = QUOTA
    with cluster:
        assert cluster.progressing.reason == "JobRefused"


def test_a_refused_pruning_job_holds_back_only_the_end():
    trainer = {"image": "train", "output": {"claimName": "results"}}
    fields = {"budget": {"maxIndividuals": 2}, "retention": {"keepBest": 1}, "trainer": trainer}
    with FakeCluster(Settings(operator_image="operator"), **fields) as cluster:
        cluster.pod().run().print("score=0\n").exit()
        cluster.api.refusals["create", JOBS] = QUOTA
        cluster.train()
        assert (cluster.status.best.score, cluster.progressing.reason) == (1, "JobRefused")
        cluster.api.refusals.clear()
        cluster.wait(5)
        cluster.pods[0].exit()
        assert cluster.status.phase == "Succeeded"
