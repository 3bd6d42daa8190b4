"""The operator of 0.2.0 left these objects on the fake API server. Never edit them.

Their trainer scores x. In a final it scores 100 - x, and under PBT 100 more for each stretch.
"""

import json
from pathlib import Path

from evosearch.kube.client import INDIVIDUALS, JOBS, SEARCHES
from tests.fakes.cluster import FakeCluster

KINDS = {"searches": SEARCHES, "individuals": INDIVIDUALS, "jobs": JOBS}


def taken_over(name, score_of=lambda spec: spec.parameters["x"]):
    """The individuals that had not finished, or did not exist, at the upgrade; and the status."""
    cluster = FakeCluster()
    cluster.api.objects[SEARCHES].clear()
    sample = json.loads((Path(__file__).parent / "left-by-0.2.0" / f"{name}.json").read_text())
    for key, kind in KINDS.items():
        for item in sample[key]:
            cluster.api.put(kind, item)
    finished = [individual for individual in cluster.individuals if individual.finished]
    for pod in cluster.pods:
        pod.run()
    with cluster:
        cluster.train(lambda individual: score_of(individual.spec))
        assert cluster.individuals[: len(finished)] == finished
        assert cluster.status.phase == "Succeeded"
        return cluster.individuals[len(finished) :], cluster.status


def test_the_finals_go_on_with_the_missing_seeds():
    trained, status = taken_over("finals", lambda spec: 100 - spec.parameters["x"])
    assert [(final.spec.parameters, final.status.attempts) for final in trained] == [({"x": 50}, 1)] * 2
    assert [finalist.score for finalist in status.finals] == [50, 10]
    assert (status.best.parameters, status.best.score) == ({"x": 50}, 50)


def test_pbt_goes_on_from_the_trained_networks():
    trained, status = taken_over("pbt", lambda spec: 100 * (spec.ancestors + 1) + spec.parameters["x"])
    assert [individual.spec.ancestors + 1 for individual in trained] == [2, 3, 3, 4, 4]
    assert status.best.score == max(individual.status.score for individual in trained)


def test_a_result_of_the_warm_start_is_no_longer_the_best():
    trained, status = taken_over("warm-start")
    assert (len(trained), status.counts.succeeded, status.counts.inherited) == (2, 4, 2)
    assert status.best.score == max(18, 48, *(individual.status.score for individual in trained)) < 100


def test_a_search_that_a_warm_start_finished_stays_finished():
    trained, status = taken_over("warm-target")
    assert (trained, status.condition("Finished").reason) == ([], "TargetReached")
