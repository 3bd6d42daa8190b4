"""Real pods train under the chart's RBAC, in namespaces that enforce Pod Security `restricted`."""

import pytest

from tests.e2e.searches import individuals, score_of, script, search, succeeded, wait_for_counts
from tests.harness.programs import CommandFailed

ACCURACY = {"metric": "accuracy"}


@pytest.fixture(scope="module")
def team(cluster, trainer_image, release):
    """Three searches that share the node's two GPUs, which are only advertised."""
    nuclei = ["nuclei", "--data=sklearn-digits", "--epochs=3", "--device=cpu"]
    network = {"name": "network", "type": "NucleusGraph", "frames": 8, "maxNuclei": 3, "size": {"max": 64}}
    with cluster.namespace() as team:
        team.claim("results")
        team.apply(
            search(
                "ga",
                {"args": [*nuclei, "--network=$(network)"], "output": {"claimName": "results"}},
                objective=ACCURACY,
                parameters=[network],
                budget={"maxIndividuals": 3},
                retention={"keepBest": 1},
            ),
            search(
                "cma-es",
                script(cluster),
                algorithm={"name": "CMA-ES", "populationSize": 4},
                budget={"maxIndividuals": 6},
            ),
            search(
                "gp-ucb",
                {"args": [*nuclei, "--batch-size=$(batch)"]},
                objective=ACCURACY,
                algorithm={"name": "GP-UCB", "gpUcb": {"randomStarts": 2}},
                parameters=[{"name": "batch", "type": "Integer", "min": 16, "max": 64}],
                budget={"maxIndividuals": 3},
                parallelism=1,
            ),
        )
        yield team


@pytest.mark.parametrize(("name", "trained"), [("ga", 3), ("cma-es", 6), ("gp-ucb", 3)])
def test_a_search_ends_with_its_best_score_in_the_status(team, name, trained):
    status = succeeded(team, name)
    scores = {each["metadata"]["name"]: each["status"]["score"] for each in individuals(team, name)}
    assert status["counts"]["succeeded"] == trained
    assert status["best"]["score"] == scores[status["best"]["individual"]] == max(scores.values())
    assert status["gpuHours"] > 0 or name == "cma-es"
    assert not team.items("jobs", f"--selector=evosearch.dev/search={name}")


def test_an_unmodified_script_is_scored_by_what_it_printed_last(team):
    succeeded(team, "cma-es")
    for individual in individuals(team, "cma-es"):
        assert individual["status"]["score"] == score_of(individual["spec"]["parameters"])


def test_the_bundled_image_learns_and_only_the_winners_files_are_kept(team, trainer_image):
    status = succeeded(team, "ga")
    results = team.volumes / "results"
    winner = results / status["best"]["outputPath"]
    assert status["trainerImage"] == trainer_image
    assert status["best"]["score"] > 0.5
    assert list(results.glob("*/*")) == [winner]
    assert list(winner.iterdir())


def test_a_bundled_trainer_fails_on_a_gpu_that_it_cannot_use(team):
    trainer = {"args": ["nuclei", "--data=sklearn-digits"]}
    team.apply(search("no-driver", trainer, objective=ACCURACY, budget={"maxIndividuals": 1}))
    wait_for_counts(team, "no-driver", failed=1)
    assert "was given a GPU, but torch" in individuals(team, "no-driver")[0]["status"]["logTail"]


def test_the_operator_was_refused_nothing_and_never_restarted(team, release):
    for name in ("ga", "cma-es", "gp-ucb"):
        succeeded(team, name)
    assert "forbidden" not in release.log().lower()
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods()] == [0]


def test_the_operators_image_has_no_torch(release):
    with pytest.raises(CommandFailed, match="No module named 'torch'"):
        release.home.kubectl("exec", "deployment/evosearch", "--", "python", "-c", "import torch")
