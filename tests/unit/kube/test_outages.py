"""Trainers that all crash at once say nothing about their parameters."""

from tests.fakes.cluster import FakeCluster

EIGHT = [{"name": "x", "type": "Choice", "values": list(range(8))}]


def crash_for(cluster, seconds, crashes=lambda individual: True):
    for _ in range(seconds // 5):
        for pod in cluster.pods:
            if pod.exists and crashes(cluster.individuals[pod.index]):
                pod.run().print(f"12:{len(cluster.individuals)} cannot reach the data server\n").exit(1)
            elif pod.exists:
                pod.run().print("score=1\n").exit()
        cluster.wait(5)


def trained(cluster):
    return [i.spec.parameters["x"] for i in cluster.individuals if i.status.phase == "Succeeded"]


def test_the_search_holds_and_afterwards_trains_every_point_with_initial_first():
    with FakeCluster(
        parameters=EIGHT, initial=[{"x": 5}], parallelism=2, budget={"maxIndividuals": 99}
    ) as cluster:
        crash_for(cluster, 120)
        cluster.restart_operator()
        holding = cluster.progressing
        assert holding.reason == "TrainersFailing" and "cannot reach the data server" in holding.message
        assert len(cluster.individuals) < 10
        crash_for(cluster, 200, lambda _: False)
        assert trained(cluster)[0] == 5 and sorted(trained(cluster)) == list(range(8))
        assert cluster.status.condition("Finished").reason == "SpaceExhausted"


def test_a_wide_search_does_not_spend_its_failures_at_once():
    with FakeCluster(parallelism=30, budget={"maxIndividuals": 30}) as cluster:
        for pod in [pod.run() for pod in cluster.pods]:
            pod.exit(1)
        assert cluster.progressing.reason == "TrainersFailing"
        cluster.wait(5)
        cluster.train()
        assert (cluster.status.phase, cluster.status.counts.succeeded) == ("Succeeded", 30)


def test_an_edit_is_tried_at_once():
    with FakeCluster() as cluster:
        crash_for(cluster, 100)
        assert not cluster.pods
        cluster.edit(trainer={"image": "mended"})
        cluster.train()
        assert cluster.status.counts.succeeded == 10


def test_a_cause_that_stays_fails_the_search_with_the_last_line():
    with FakeCluster(budget={"maxIndividuals": 4, "maxFailures": 5}) as cluster:
        crash_for(cluster, 100)
        finished = cluster.status.condition("Finished")
        assert finished.reason == "TooManyFailures" and "cannot reach the data server" in finished.message


def test_points_that_crash_on_their_own_fail_after_one_more_try():
    initial = [{"x": x} for x in range(4)]
    with FakeCluster(parameters=EIGHT, initial=initial, budget={"maxIndividuals": 99}) as cluster:
        crash_for(cluster, 200, lambda individual: individual.spec.parameters["x"] < 3)
        assert cluster.status.condition("Finished").reason == "SpaceExhausted"
        assert sorted(trained(cluster)) == [3, 4, 5, 6, 7] and len(cluster.individuals) <= 8 + 3 + 2


def test_crashes_of_their_own_at_the_end_do_not_fail_a_search_with_a_result():
    initial = [{"x": x} for x in range(4)]
    with FakeCluster(parameters=EIGHT, initial=initial, budget={"maxIndividuals": 4}) as cluster:
        crash_for(cluster, 400, lambda individual: individual.spec.parameters["x"] > 0)
        assert cluster.status.condition("Finished").reason == "BudgetSpent"
