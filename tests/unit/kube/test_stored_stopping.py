"""The first release's operator left these objects in the middle of early stopping. Never edit them."""

import json
from pathlib import Path

from evosearch.kube.client import INDIVIDUALS, JOBS, SEARCHES
from tests.fakes.cluster import FakeCluster

SAMPLE = Path(__file__).with_name("v1alpha1-stopping.json")
KINDS = {"EvolutionSearch": SEARCHES, "Individual": INDIVIDUALS, "Job": JOBS}


def test_an_upgraded_operator_takes_over_the_running_trainer_and_the_rungs():
    cluster = FakeCluster()
    cluster.api.objects[SEARCHES].clear()
    for item in json.loads(SAMPLE.read_text())["items"]:
        cluster.api.put(KINDS[item["kind"]], item)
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
