"""A parent's folder on a cluster."""

from tests.fakes.cluster import FakeCluster
from tests.unit.algorithms.searches import real

PBT = {"algorithm": {"name": "PBT", "populationSize": 2}, "parameters": [real("x")]}


def test_without_a_claim_nothing_trains():
    with FakeCluster(**PBT) as cluster:
        assert cluster.progressing.reason == "InvalidSpec" and not cluster.jobs
        assert "spec.trainer.output: is required" in cluster.progressing.message


def test_a_child_can_read_its_parent_s_folder_and_no_other():
    with FakeCluster(**PBT, trainer={"image": "train", "output": {"claimName": "results"}}) as cluster:
        for score in (1, 2):
            cluster.pods[0].run().print(f"score={score}\n").exit()
        [container] = cluster.pod(2).body["spec"]["containers"]
        folder = cluster.individuals[1].status.output_path
        own, parent = (mount for mount in container["volumeMounts"] if "subPath" in mount)
        assert (parent["subPath"], parent["readOnly"], own.get("readOnly")) == (folder, True, None)
        assert {"name": "EVOSEARCH_PARENT", "value": parent["mountPath"]} in container["env"]
