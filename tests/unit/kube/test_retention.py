"""`retention` on a cluster. The pods' commands really run, on a folder that stands for the claim."""

import pytest

from evosearch.kube.client import JOBS
from evosearch.kube.workload.folders import FOLDER_MAKER
from tests.fakes.cluster import FakeCluster, run_folder_command


@pytest.fixture
def claim(tmp_path):
    return tmp_path / "a claim"


def search_of(individuals, **fields):
    trainer = {"image": "train", "output": {"claimName": "results"}}
    fields |= {"budget": {"maxIndividuals": individuals}, "retention": {"keepBest": 1}}
    return FakeCluster(trainer=trainer, **fields)


def train(cluster, claim, count, **outcome):
    """The first individual is the best."""
    for _ in range(count):
        pod = cluster.pods[0]
        ended = outcome or run_folder_command(pod.body, claim)
        pod.bind(initContainerStatuses=[{"name": FOLDER_MAKER, "state": {"terminated": ended}}])
        pod.run().print(f"score={-pod.index}\n").exit()


def prune(cluster, claim):
    [pod] = cluster.pods
    ended = run_folder_command(pod.body, claim)
    pod.exit(ended["exitCode"], message=ended["message"])


def folders(claim):
    return sorted(folder.name[-4:] for folder in claim.glob("*/*"))


def test_a_small_claim_is_enough_and_costs_one_job_in_all(claim):
    with search_of(12, parallelism=2) as cluster:
        train(cluster, claim, 1)
        [search_folder] = claim.iterdir()
        (search_folder / f"{search_folder.name}-note").mkdir()
        for _ in range(11):
            train(cluster, claim, 1)
            assert len(folders(claim)) <= 4
        assert cluster.progressing.reason == "Pruning"
        prune(cluster, claim)
        assert (cluster.status.phase, folders(claim)) == ("Succeeded", ["0000", "note"])
        assert sum(call[:2] == ("create", JOBS) for call in cluster.api.calls) == 13


@pytest.mark.parametrize("trained", [2, 3], ids=["a trainer waits", "the pruning Job waits"])
@pytest.mark.parametrize(
    "edit", [{"retention": None}, {"retention": {"keepBest": 5}}, {"retention": None, "where": ["widht > 3"]}]
)
def test_what_waits_removes_nothing_that_an_edit_has_saved(claim, trained, edit):
    with search_of(3) as cluster:
        train(cluster, claim, trained)
        before = folders(claim)
        cluster.edit(**edit)
        train(cluster, claim, 3 - trained)
        assert set(before) <= set(folders(claim)) and len(before) == 2
        assert (cluster.status.phase, cluster.jobs) == ("Succeeded", [])


def test_retention_that_is_lowered_applies_to_a_finished_search(claim):
    with search_of(3) as cluster:
        cluster.edit(retention={"keepBest": 2})
        train(cluster, claim, 3)
        prune(cluster, claim)
        assert (cluster.status.phase, folders(claim)) == ("Succeeded", ["0000", "0001"])
        cluster.edit(retention={"keepBest": 1})
        prune(cluster, claim)
        assert folders(claim) == ["0000"]


def test_a_failure_is_shown_and_tried_again(claim):
    with search_of(4) as cluster:
        train(cluster, claim, 2)
        train(cluster, claim, 1, exitCode=0, message="rm: Stale file handle")
        assert "Stale file handle" in cluster.progressing.message
        train(cluster, claim, 1)
        assert not cluster.status.warnings
        cluster.pods[0].exit(1, message="rm: Permission denied")
        assert cluster.status.phase == "Running" and "Permission denied" in cluster.progressing.message
        cluster.wait(15)
        prune(cluster, claim)
        assert (cluster.status.phase, cluster.status.warnings, folders(claim)) == ("Succeeded", (), ["0000"])


@pytest.mark.parametrize("cause", ["queue", "Permission denied"])
def test_a_search_whose_last_folders_cannot_be_removed_finishes_and_says_so(claim, cause):
    with search_of(2) as cluster:
        train(cluster, claim, 2)
        if cause == "queue":
            cluster.suspend_job()
        for _ in range(31):
            for pod in cluster.pods:
                pod.exit(1, message=cause)
            cluster.wait(10)
        cluster.restart_operator()
        assert (cluster.status.phase, cluster.jobs) == ("Succeeded", [])
        assert "all but that of 0000" in cluster.progressing.message and cause in cluster.progressing.message
