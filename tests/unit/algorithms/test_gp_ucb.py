import math

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from evosearch.algorithms.gp.gaussian_process import GaussianProcess
from evosearch.algorithms.gp.noise import of_failures
from evosearch.algorithms.gp.published_process import PublishedProcess
from tests.unit.algorithms.searches import (
    NOW,
    PLANE,
    best,
    choice,
    drive,
    genes,
    gp_ucb_of,
    hill,
    individual,
    integer,
    opened,
    optimized,
    real,
    restarted,
    scored,
    spec,
)

RNG = np.random.default_rng(0)
POINTS, ELSEWHERE = RNG.uniform(-0.5, 0.5, (30, 3)), RNG.uniform(-0.5, 0.5, (8, 3))
TARGETS, NO_DOUBTS, NOBODY = np.sin(7 * POINTS[:, 0]), np.zeros(30), POINTS[:0]


def over_three_reals():
    return GaussianProcess(np.arange(3), np.ones(3, bool))


def fitted(model):
    model.fit(POINTS, TARGETS, NO_DOUBTS)
    return model


def after_random(count, more=1, algorithm="GP-UCB", function=hill, **fields):
    """A search that goes on from this many random individuals."""
    earlier, _ = drive(spec("Random", PLANE, count), function)
    return restarted(spec(algorithm, PLANE, count + more, **fields), earlier)


def test_the_gradient_is_that_of_the_loss():
    model, rng = GaussianProcess(np.array([0, 1, 1]), np.array([True, False])), np.random.default_rng(1)
    offsets, data = rng.normal(size=model.offsets.shape), (POINTS, TARGETS, rng.random(30) / 10)
    by_differences = approx_fprime(offsets, lambda at: model._loss(at, *data)[0], 1e-6)
    assert model._loss(offsets, *data)[1] == pytest.approx(by_differences, rel=1e-3, abs=1e-3)


def test_the_posterior_is_scikit_learns():
    model = fitted(over_three_reals())
    scale, signal, noise = model._settings(model.offsets)
    posterior = model.posterior(POINTS, TARGETS, NO_DOUBTS, NOBODY)
    level = posterior(np.full((1, 3), 1e3))[0]
    peer = GaussianProcessRegressor(signal * Matern(scale, nu=2.5), alpha=noise, optimizer=None)
    mean, deviation = peer.fit(POINTS, TARGETS - level).predict(ELSEWHERE, return_std=True)
    assert np.array(posterior(ELSEWHERE)) == pytest.approx(np.array([mean + level, deviation]), abs=1e-6)


def test_a_locus_without_effect_gets_a_long_length_scale():
    model = fitted(over_three_reals())
    scale, _, _ = model._settings(model.offsets)
    assert min(scale[1:]) > 3 * scale[0]


@pytest.mark.parametrize("model", [over_three_reals(), PublishedProcess()], ids=["default", "paper"])
def test_a_running_individual_takes_the_doubt_and_leaves_the_mean(model):
    mean, deviation = fitted(model).posterior(POINTS, TARGETS, NO_DOUBTS, NOBODY)(ELSEWHERE)
    same_mean, less = model.posterior(POINTS, TARGETS, NO_DOUBTS, ELSEWHERE)(ELSEWHERE)
    assert same_mean == pytest.approx(mean, abs=1e-4)
    assert (less < deviation / 5).all()


def test_the_published_kernel_is_t1_times_exp_of_minus_distance_over_t2():
    kernel = fitted(PublishedProcess()).kernel
    t1, t2 = np.exp(kernel.theta)
    distances = np.linalg.norm(POINTS[:, None] - ELSEWHERE, axis=2)
    assert kernel(POINTS, ELSEWHERE) == pytest.approx(t1 * np.exp(-distances / t2))


def test_kappa_is_the_weight_of_the_deviation():
    search = after_random(9)
    algorithm, observations = gp_ucb_of(search)
    rng = np.random.default_rng(0)
    mean, once, thrice = (
        algorithm._acquisition(observations, kappa, rng)(ELSEWHERE[:, :2] + 0.5) for kappa in (0, 1, 3)
    )
    assert (once > mean).all()
    assert thrice - mean == pytest.approx(3 * (once - mean))


def test_the_first_individuals_cover_every_locus_evenly():
    search, _ = drive(spec({"gpUcb": {"randomStarts": 10}}, PLANE, 10), hill)
    assert (np.arange(10) == np.sort(np.floor(np.array(genes(search)) * 10), axis=0).T).all()


def test_every_proposal_follows_from_the_curves_of_those_that_were_stopped():
    leader, rule = {"x": 0.5, "y": 0.5}, {"policy": "Halving", "reductionFactor": 16}

    def proposals(sign):
        def train(parameters):
            yield from [2 if parameters == leader else sign * parameters["x"]] * 10

        entries = optimized(train, "GP-UCB", PLANE, 10, earlyStopping=rule, initial=[leader])
        assert {entry["phase"] for entry in entries[1:]} == {"Stopped"}
        return [entry["parameters"] for entry in entries[6:]]

    assert all(one != other for one, other in zip(proposals(1), proposals(-1), strict=True))


def test_a_curved_ridge_is_climbed_beside_a_region_that_diverges():
    def score(p):
        return -1e30 if p["y"] > 0.9 else -30 * (p["y"] - p["x"] ** 2) ** 2 - (p["x"] - 0.8) ** 2

    assert min(best(optimized(score, "GP-UCB", PLANE, 40, seed=s))["score"] for s in range(5)) > -0.05


def test_unordered_values_are_all_equally_far_apart():
    features = gp_ucb_of(opened(spec("GP-UCB", [choice("word", "abcde")])))[0].features
    points = features(np.linspace(0.1, 0.9, 5)[:, None])
    one_step = math.dist(points[0], points[1])
    assert one_step > 0
    assert np.linalg.norm(points[:, None] - points, axis=2) == pytest.approx(one_step * (1 - np.eye(5)))


def test_an_inactive_parameter_makes_no_distance():
    space = [choice("optimizer", ["adam", "sgd"]), real("momentum", when={"optimizer": ["sgd"]})]
    features = gp_ucb_of(opened(spec("GP-UCB", space)))[0].features
    adam, other_adam, sgd, other_sgd = features(np.array([[0.1, 0], [0.4, 1], [0.9, 0], [0.9, 1]])).tolist()
    assert adam == other_adam and sgd != other_sgd


def test_parallel_proposals_lie_apart():
    started = after_random(8, more=5, parallelism=5).plan(NOW, 0, set()).start
    points = np.array([member.spec.gene for member in started])
    assert len(points) == 5
    assert np.linalg.norm(points[:, None] - points, axis=2)[np.triu_indices(5, 1)].min() > 0.03


def test_a_long_history_is_cut_to_the_same_selection_with_or_without_a_restart():
    capacity = 256
    stepwise = after_random(2 * capacity, more=3)
    algorithm, _ = gp_ucb_of(stepwise)
    drive(None, hill, search=stepwise)
    anew = restarted(spec("GP-UCB"), stepwise)
    observations = gp_ucb_of(stepwise)[1]
    algorithm.sample.update(observations)
    kept, again = ([o.index for o in each.sample.kept] for each in (algorithm, gp_ucb_of(anew)[0]))
    assert kept == again and len(kept) == capacity
    assert {anew.history.best.index, len(anew.history) - 1} <= set(kept)


def test_the_best_of_half_a_million_grid_points_is_found_in_forty_trainings():
    space = [*(integer(name, 0, 11) for name in "abcd"), choice("e", "vwxyz"), choice("f", "vwxyz")]

    def score(p):
        return -math.dist([p[name] for name in "abcd"], [2, 9, 5, 11]) - 2 * (p["e"] != "w") - (p["f"] != "z")

    assert np.median([best(optimized(score, "GP-UCB", space, 40, seed=s))["score"] for s in range(3)]) >= -1


@pytest.mark.parametrize(
    ("failures", "doubted"),
    [([], []), ([0.1], [True]), ([0.1, 0.15], [False, False]), ([0.1, 0.15, 0.9], [False, False, True])],
)
def test_only_a_failure_whose_nearest_result_is_a_score_is_doubted(failures, doubted):
    search = opened(spec("GP-UCB"))
    search.history.put(scored(0, 1.0))
    for index, x in enumerate(failures, 1):
        search.history.put(individual(index, (x, 0.5), phase="Failed"))
    assert (of_failures(gp_ucb_of(search)[0].sample) > 0).tolist() == [False, *doubted]
