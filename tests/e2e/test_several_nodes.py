"""Two pods train one individual with torch's DDP over gloo, under plain torchrun."""

import pytest

from tests.cluster.searches import apply_search, choice
from tests.harness.ddp import DDP


@pytest.fixture(scope="module")
def team(cluster, release):
    with cluster.namespace() as team:
        team.claim("output")
        yield team


@pytest.fixture(scope="module")
def searches(team, trainer_image):
    """All at once, since each pod takes many seconds to import torch."""

    def apply(fate, **trainer):
        command = ["torchrun", "--no-python", "python", "-c", DDP, "$(x)", fate]
        trainer = {"image": trainer_image, "command": command, "nodes": 2, "gpus": 0} | trainer
        return apply_search(team, trainer, fate, parameters=choice("x", 10))

    return {
        "ends": apply("ends", gpus=1),
        "reports": apply("reports", report="Status"),
        "crashes": apply("crashes"),
        "hangs-once": apply("hangs-once", output={"claimName": "output"}),
    }


def result_of(search):
    search.until(lambda status: status["counts"]["succeeded"] + status["counts"]["failed"], timeout=280)
    return search.results()[0]


@pytest.mark.parametrize("fate", ["ends", "reports"])
def test_both_nodes_add_to_the_gradient_and_the_first_gives_the_score(searches, fate):
    result = result_of(searches[fate])
    assert (result["phase"], result["score"], result["attempts"]) == ("Succeeded", 15, 1), result
    assert result["curve"]["scores"] == [15]


def test_a_bad_exit_of_the_second_node_fails_it_with_that_nodes_error(searches):
    result = result_of(searches["crashes"])
    assert (result["phase"], result["attempts"]) == ("Failed", 1), result
    assert result["message"].startswith("Node 1 of 2: ")
    assert result["logTail"].endswith("ValueError: a broken shard")


def test_a_deleted_pod_restarts_both(team, searches):
    search = searches["hangs-once"]
    team.wait_until(lambda: list(team.volumes.glob("output/*/*/began")), "both to train", timeout=280)
    (second,) = (
        pod["metadata"]["name"] for pod in search.children("pods") if pod["spec"]["hostname"].endswith("-1")
    )
    team.kubectl("delete", "pod", second, "--wait=false")
    result = result_of(search)
    assert (result["phase"], result["score"], result["attempts"]) == ("Succeeded", 15, 2), result
    team.wait_until(lambda: not search.children("jobs"), "its Jobs to go")
