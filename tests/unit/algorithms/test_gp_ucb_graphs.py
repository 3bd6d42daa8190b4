"""GP-UCB on a NucleusGraph: how it starts, how it moves, and what its model sees."""

import math

import numpy as np
import pytest

from evosearch.algorithms.gp.features import Features
from evosearch.algorithms.variation import Loci
from evosearch.search import checked_spec
from evosearch.space import Space
from tests.unit.algorithms.searches import arbitrary, best, choice, drive, genes, optimized, real, spec
from tests.unit.algorithms.test_graph_edits import CHAIN, GRAPH, START, depth_of_chain, wiring


def quality(parameters):
    """0 for three layers of 128 in a row that all learn at 0.003, and less for any other network."""
    nuclei = parameters["network"]["nuclei"]
    rates = np.mean([math.log10(nucleus["learningRate"] / 0.003) ** 2 for nucleus in nuclei])
    sizes = np.mean([math.log10(nucleus["size"] / 128) ** 2 for nucleus in nuclei[:-1]] or [1])
    return -rates - sizes - abs(depth_of_chain(parameters) - 4) / 10


def starts(algorithm):
    return [entry["parameters"]["network"]["nuclei"] for entry in optimized(arbitrary, algorithm, [GRAPH], 6)]


def test_it_starts_from_stacks_of_each_depth_and_of_rates_across_the_range():
    networks = starts("GP-UCB")
    stacks = ["input > hidden1", "input > hidden1 > hidden2", "input > hidden1 > hidden2 > hidden3"]
    assert sorted(map(wiring, networks)) == sorted(stacks * 2)
    rates = sorted(rate for nuclei in networks for rate in {nucleus["learningRate"] for nucleus in nuclei})
    assert len(rates) == 6 and rates[0] < 0.0003 and rates[-1] > 0.01


def test_the_published_settings_start_from_any_gene():
    assert sum("+" in wiring(nuclei) for nuclei in starts("GP-UCB-published")) > 3


@pytest.mark.parametrize("initial", [[], START])
def test_it_finds_in_20_trainings_what_random_does_not_in_100(initial):
    found = best(optimized(quality, {}, [GRAPH], 20, initial=initial))["score"]
    assert found > -0.15 > best(optimized(quality, "Random", [GRAPH], 100, initial=initial))["score"]


def test_it_grows_a_chain_that_is_deeper_than_any_start():
    assert best(optimized(depth_of_chain, {}, [GRAPH], 15))["score"] == 5


def test_the_parameters_beside_a_graph_are_searched_too():
    def score(parameters):
        return quality(parameters) - (parameters["x"] - 0.8) ** 2 - (parameters["kind"] != "c")

    found = best(optimized(score, {}, [GRAPH, real("x"), choice("kind", "abcd")], 30))["parameters"]
    assert (found["kind"], found["x"]) == ("c", pytest.approx(0.8, abs=0.2))


def test_one_more_layer_is_a_smaller_step_for_the_model_than_tenfold_rates():
    space = Space(checked_spec(spec(parameters=[GRAPH])).parameters)
    hidden, output = CHAIN
    deeper = [hidden | {"name": "first"}, hidden | {"inputs": ["first"]}, output]
    faster = [nucleus | {"learningRate": nucleus["learningRate"] * 10} for nucleus in CHAIN]
    rests = np.random.default_rng(0).random((4, len(space.loci)))
    graphs = [{"network": {"nuclei": nuclei}} for nuclei in (CHAIN, CHAIN, deeper, faster)]
    points = Features(space, Loci(space.loci), published=False)(np.array([*map(space.encode, graphs, rests)]))
    same, to_deeper, to_faster = np.linalg.norm(points[1:] - points[0], axis=1)
    assert 0 == same < to_deeper < to_faster / 2


@pytest.mark.parametrize("fields", [{}, {"maxNuclei": 1, "frames": 1}, {"size": {"min": 8, "max": 8}}])
def test_a_graph_that_may_be_absent_gives_the_same_proposals_after_restarts(fields):
    parameters = [choice("kind", ["graph", "plain"]), GRAPH | fields | {"when": {"kind": ["graph"]}}]
    document = spec("GP-UCB", parameters, 10)
    assert genes(drive(document, arbitrary, restart_every=4)[0]) == genes(drive(document, arbitrary)[0])
