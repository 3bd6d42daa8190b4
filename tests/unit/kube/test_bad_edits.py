"""An edit with a mistake is refused, and the last good spec holds."""

import pytest

from evosearch.kube.client import SEARCHES, ApiError
from evosearch.kube.reconcile.records import IndividualStore
from evosearch.kube.settings import Settings
from evosearch.sources.cluster.search import SearchObject
from tests.fakes.api_server import merged
from tests.fakes.cluster import FakeCluster

TRAINER = {"image": "train", "timeout": "6m"}
OPERATORS = Settings(service_account="test/evosearch")


def pod_with(**fields):
    return {"trainer": {"jobTemplate": {"spec": {"template": {"spec": fields}}}}}


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("edit", "field"),
    [
        ({"where": ["widht > 3"]}, "where"),
        ({"budget": {"maxDuration": "0s"}}, "maxDuration"),
        ({"requests": [{"id": ""}]}, "requests"),
        ({"trainer": {"jobTemplate": {"spec": {"managedBy": "kueue.x-k8s.io/multikueue"}}}}, "managedBy"),
        (pod_with(serviceAccountName="evosearch"), "operator's own account"),
        (pod_with(serviceAccount="evosearch"), "operator's own account"),
    ],
)
def test_trainers_stay_timed_and_counted(edit, field, restarts):
    with FakeCluster(OPERATORS, trainer=TRAINER) as cluster:
        cluster.pod().run()
        if restarts:
            cluster.kill_operator()
        cluster.edit(**edit)
        if restarts:
            cluster.start_operator()
            cluster.restart_operator()
        cluster.wait(361)
        status = cluster.status
        assert (status.phase, status.gpu_hours) == ("Running", pytest.approx(0.1, abs=0.005))
        assert field in status.refused_edit and field in cluster.progressing.message
        assert cluster.individuals[0].status.reason == "TimedOut"
        assert ("EditRefused", status.refused_edit) in cluster.events
        assert "serviceAccountName" not in cluster.pod(1).body["spec"]


def test_a_search_can_be_steered_until_the_edit_is_mended():
    with FakeCluster(parallelism=2) as cluster:
        cluster.pod().run()
        cluster.edit(where=["widht > 3"], parallelism=3)
        cluster.edit(suspend=True, requests=[{"id": "a", "stop": cluster.individuals[0].name}])
        assert (cluster.status.phase, cluster.pods) == ("Suspended", [])
        assert cluster.individuals[0].status.reason == "StoppedByUser"
        read_by_commands = SearchObject.of(cluster.search).spec
        assert (read_by_commands.parallelism, read_by_commands.suspend) == (2, True)
        cluster.edit(where=["x > 3"], suspend=False)
        assert (len(cluster.pods), cluster.status.refused_edit, cluster.status.warnings) == (3, None, ())


def test_a_finished_search_stays_finished():
    with FakeCluster(budget={"maxIndividuals": 1}) as cluster:
        cluster.train()
        cluster.edit(where=["widht > 3"], budget={"maxIndividuals": 2})
        assert (cluster.status.phase, cluster.pods) == ("Succeeded", []) and cluster.status.refused_edit


def test_no_trainer_starts_before_its_spec_is_kept():
    cluster = FakeCluster()
    cluster.api.refusals["patch", SEARCHES] = ApiError(500, "etcd is away")
    with cluster:
        assert not cluster.pods


def test_where_no_spec_can_hold_the_trainers_end_and_their_results_wait():
    account = pod_with(serviceAccountName="evosearch")["trainer"]
    with FakeCluster(parallelism=2, trainer=TRAINER | account) as cluster:
        done, _ = (pod.run() for pod in cluster.pods)
        cluster.kill_operator()
        done.print("score=1\n").exit()
        cluster.settings = OPERATORS
        cluster.start_operator()
        assert cluster.progressing.reason == "InvalidSpec" and [pod.index for pod in cluster.pods] == [0]
        cluster.edit(**pod_with(serviceAccountName="own"))
        assert cluster.status.best.score == 1


def test_an_edit_that_comes_while_the_search_is_loaded_is_not_missed(monkeypatch):
    async def load_and_edit(store, load=IndividualStore.load):
        change = {"spec": {"parallelism": 3}, "metadata": {"generation": 2}}
        cluster.api.put(SEARCHES, merged(cluster.search, change))
        return await load(store)

    monkeypatch.setattr(IndividualStore, "load", load_and_edit)
    cluster = FakeCluster()
    with cluster:
        assert len(cluster.pods) == 3
