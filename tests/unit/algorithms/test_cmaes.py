import math

import cma
import numpy as np
import pytest

from evosearch.algorithms.variation import mirrored_steps
from evosearch.space import generator
from tests.unit.algorithms.searches import (
    ALGORITHMS,
    PLANE,
    best,
    choice,
    drive,
    genes,
    hill,
    integer,
    optimized,
    real,
    spec,
)


def test_the_published_settings_are_plain_cma_es():
    algorithm = ALGORITHMS["CMA-ES-published"]
    ours = genes(drive(spec(algorithm | {"cmaes": algorithm["cmaes"] | {"sigma": 0.01}}, PLANE, 18), hill)[0])
    streams = (generator(1, told, 0) for told in range(0, 18, 6))
    options = {"popsize": 6, "seed": math.nan, "verbose": -9, "signals_filename": "", "CMA_mirrors": 0}
    options["randn"] = lambda *shape: next(streams).standard_normal(shape)
    strategy, plain = cma.CMAEvolutionStrategy([0.5, 0.5], 0.01, options), []
    for _ in range(3):
        plain += (samples := strategy.ask())
        strategy.tell(samples, [-hill({"x": x, "y": y}) for x, y in samples])
    assert np.array(ours) == pytest.approx(np.array(plain))


def test_mirrored_steps_are_normal_opposite_and_at_right_angles():
    steps = mirrored_steps(6000, 3, np.random.default_rng(0))
    assert (steps[:3000] == -steps[3000:]).all()
    assert np.triu(steps[:3] @ steps[:3].T, 1) == pytest.approx(0)
    assert np.cov(steps.T) == pytest.approx(np.eye(3), abs=0.06)
    assert steps[:3000].mean(axis=0) == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize("favourite", "adh")
def test_the_share_of_a_far_better_category_grows(favourite):
    space = [*PLANE, choice("kind", "abcdefgh")]
    entries = optimized(lambda p: hill(p) + 5 * (p["kind"] == favourite), "CMA-ES", space, 150)
    assert np.mean([entry["parameters"]["kind"] == favourite for entry in entries[-40:]]) > 0.6


def test_a_best_value_on_a_bound_is_approached():
    assert best(optimized(lambda p: p["x"] - p["y"], "CMA-ES", PLANE, 150))["score"] > 0.995


def test_a_failure_ranks_last_rather_than_in_the_middle():
    # Most of the first samples fail. If they counted as the median score, the mean would not leave.
    entries = optimized(lambda p: -p["x"] if p["x"] > 0.55 else math.nan, "CMA-ES", PLANE, 60)
    assert np.mean([entry["phase"] == "Succeeded" for entry in entries[-24:]]) > 0.6


def test_an_integer_keeps_moving_after_the_reals_have_converged():
    entries = optimized(
        lambda p: hill(p) - (p["n"] - 3) ** 2 / 100, "CMA-ES", [*PLANE, integer("n", 1, 9)], 240
    )
    assert best(entries)["parameters"]["n"] == 3
    assert len({entry["parameters"]["n"] for entry in entries[-60:]}) > 1


@pytest.mark.parametrize("restarts", [True, False])
def test_a_long_search_outlives_its_convergence_and_replays(restarts):
    document = spec({"name": "CMA-ES", "cmaes": {"restarts": restarts}}, [real("x")], 700)

    def bowl(parameters):
        return -abs(parameters["x"] - 0.3)

    search, _ = drive(document, bowl)
    assert search.history.best.status.score > -1e-6
    assert genes(drive(document, bowl, restart_every=333)[0]) == genes(search)


@pytest.mark.parametrize(("size", "dimension"), [(2, 2), (3, 1), (62, 3)])
def test_any_population_size_learns(size, dimension):
    space = [real(f"x{i}") for i in range(dimension)]
    entries = optimized(lambda p: -abs(p["x0"] - 0.9), {"name": "CMA-ES", "populationSize": size}, space, 200)
    assert best(entries)["score"] > -0.01


def test_a_long_gene_learns_and_replays_with_a_diagonal_covariance():
    space = [{"name": "k", "type": "Sequence", "minLength": 60, "maxLength": 60, "values": [1, 2, 3, 4]}]
    document = spec({"name": "CMA-ES"}, [space[0], space[0] | {"name": "l"}], 150)

    def total(parameters):
        return sum(parameters["k"] + parameters["l"])

    search, _ = drive(document, total)
    assert search.history.best.status.score > 340  # Random genes have 300, give or take 12.
    assert genes(drive(document, total, restart_every=70)[0]) == genes(search)
