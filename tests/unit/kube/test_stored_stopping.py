"""Released operators left these objects in the middle of a search. Never edit them."""

import json
from pathlib import Path

from evosearch.kube.client import INDIVIDUALS, JOBS, SEARCHES
from tests.fakes.cluster import FakeCluster

KINDS = {"EvolutionSearch": SEARCHES, "Individual": INDIVIDUALS, "Job": JOBS}


def left_behind(sample):
    cluster = FakeCluster()
    cluster.api.objects[SEARCHES].clear()
    for item in json.loads(Path(__file__).with_name(sample).read_text())["items"]:
        cluster.api.put(KINDS[item["kind"]], item)
    return cluster


def reading_at_the_upgrade(silent_seconds=10):
    """One individual has a score. The other has printed these lines, and 0.2.0 has stored its bookmark."""
    cluster = left_behind("reading-0.2.0.json")
    pod = cluster.pod(1).run()
    cluster.wait(silent_seconds)
    pod.print("train acc=0.99\nval acc=0.8\n").print("train acc=0.99\nval acc=0.6\n")
    cluster.wait(60)
    assert "standings" in cluster.individuals[1].status.progress.bookmark.reader
    return cluster, pod


def test_a_log_that_the_released_reader_had_begun_gives_its_score_and_the_series():
    cluster, pod = reading_at_the_upgrade()
    with cluster:
        assert cluster.status.series is None
        pod.print("train acc=0.99\nval acc=0.7\n").exit()
        cluster.pod(2).run().print("train acc=0.99\n").exit()
        _, taken_over, last = (individual.status for individual in cluster.individuals)
        assert (taken_over.score, taken_over.attempts, list(taken_over.curve.scores)) == (
            0.8,
            1,
            [0.8, 0.6, 0.7],
        )
        assert (last.reason, cluster.status.series, cluster.status.phase) == (
            "NoScore",
            "val acc",
            "Succeeded",
        )


def test_it_is_trained_again_if_the_start_of_that_log_is_gone():
    cluster, pod = reading_at_the_upgrade()
    pod.log.rotate()
    with cluster:
        pod.print("train acc=0.99\nval acc=0.7\n").exit()
        assert cluster.individuals[1].status.reason == "Interrupted"


def test_a_log_that_has_become_unclear_is_asked_about_although_the_search_has_scores():
    cluster, pod = reading_at_the_upgrade(silent_seconds=0)
    with cluster:
        pod.print("ema val acc=0.9\nema val acc=0.95\n").exit()
        cluster.edit(objective=cluster.status.question.candidates[0].changes | {"metric": "other"})
        assert (cluster.individuals[1].status.score, cluster.status.objective["metric"]) == (0.8, "acc")


def test_an_upgraded_operator_takes_over_the_running_trainer_and_the_rungs():
    cluster = left_behind("v1alpha1-stopping.json")
    before = cluster.individuals
    pod = cluster.pod(2).run().print("epoch=1 loss=61\n")
    with cluster:
        pod.print("epoch=2 loss=62\nepoch=3 loss=63\nepoch=4 loss=64\n").exit()
        cluster.pod(3).run().print("epoch=1 loss=21\n")
        after = cluster.individuals
        assert after[:2] == before[:2] and after[1].status.reason == "EarlyStopped"
        assert (after[2].status.attempts, list(after[2].status.curve.scores)) == (1, [61, 62, 63, 64])
        assert after[3].status.message == "At step 1, 2 of 3 others had a better loss."
        assert (cluster.status.best.score, cluster.status.counts.failed) == (64, 0)
