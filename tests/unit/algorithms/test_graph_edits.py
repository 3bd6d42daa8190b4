"""Structural mutation: each edit on its own, and the GA that uses them."""

import copy

import numpy as np
import pytest

from evosearch.algorithms.graph_edits import GraphEditor, edited
from evosearch.api.defaults import with_defaults_recorded
from evosearch.api.errors import read_spec
from evosearch.api.status import SearchStatus
from evosearch.search import checked_spec
from evosearch.space import Space
from tests.unit.algorithms.searches import (
    PLANE,
    arbitrary,
    best,
    choice,
    distinct,
    drive,
    genes,
    hill,
    optimized,
    real,
    spec,
)

GRAPH = {
    "name": "network",
    "type": "NucleusGraph",
    "frames": 2,
    "maxNuclei": 5,
    "size": {"min": 16, "max": 256},
    "learningRate": {"min": 0.0001, "max": 0.03},
}
CHAIN = [
    {"name": "hidden1", "size": 64, "learningRate": 0.001, "inputs": ["input"]},
    {"name": "output", "learningRate": 0.003, "inputs": ["hidden1"]},
]
START = [{"network": {"frames": 2, "nuclei": CHAIN}}]


def ga(mutation="Structural", **settings):
    return {"name": "GA", "populationSize": 6, "ga": {"mutation": mutation} | settings}


def codec_of(parameter):
    return Space(checked_spec(spec(parameters=[parameter])).parameters).codecs["network"]


def outcomes(edit, nuclei=CHAIN, parameter=GRAPH):
    codec, rng = codec_of(parameter), np.random.default_rng(0)
    for _ in range(100):
        changed = copy.deepcopy(nuclei)
        edit(GraphEditor(codec, changed, rng))
        yield codec.tidy({"nuclei": changed})["nuclei"]


def wiring(nuclei):
    return " > ".join("+".join(nucleus["inputs"]) for nucleus in nuclei)


@pytest.mark.parametrize(
    ("edit", "wirings"),
    [
        (GraphEditor.insert_nucleus, {"input > hidden1 > hidden2"}),
        (GraphEditor.remove_nucleus, {"input"}),
        (GraphEditor.add_edge, {f"input > {source}+hidden1" for source in ("input", "frame1", "frame2")}),
        (GraphEditor.remove_edge, {"frame1 > hidden1", "frame2 > hidden1"}),
        (GraphEditor.resize, {"input > hidden1"}),
    ],
)
def test_an_edit_gives_these_wirings_and_no_other(edit, wirings):
    assert set(map(wiring, outcomes(edit))) == wirings


def test_an_edge_from_the_whole_input_replaces_those_from_its_frames():
    softmax = [{"name": "output", "learningRate": 0.003, "inputs": ["frame1"]}]
    assert set(map(wiring, outcomes(GraphEditor.add_edge, softmax))) == {"input", "frame1+frame2"}


def test_a_full_graph_gains_no_nucleus():
    assert all(n == CHAIN for n in outcomes(GraphEditor.insert_nucleus, parameter=GRAPH | {"maxNuclei": 2}))


def test_a_size_moves_either_way_by_a_step_that_is_worth_a_training():
    ratios = np.array([nuclei[0]["size"] / 64 for nuclei in outcomes(GraphEditor.resize)])
    assert ratios.min() < 0.6 < 1.8 < ratios.max()
    assert not ((ratios > 0.9) & (ratios < 1.1)).any()


def test_rates_change_one_at_a_time_or_in_proportion():
    for hidden, output in outcomes(GraphEditor.change_one_rate):
        assert (hidden["learningRate"] == 0.001) != (output["learningRate"] == 0.003)
    for hidden, output in outcomes(GraphEditor.change_all_rates):
        assert hidden["learningRate"] != 0.001
        assert output["learningRate"] / hidden["learningRate"] == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize(
    "fields",
    [{}, {"maxNuclei": 1, "frames": 1}, {"size": {"min": 8, "max": 8}}, {"maxNuclei": 16, "frames": 9}],
)
def test_any_run_of_edits_leaves_a_gene_in_the_unit_cube(fields):
    codec, rng = codec_of(GRAPH | fields), np.random.default_rng(1)
    gene = rng.random(len(codec.loci))
    for _ in range(200):
        gene = edited(codec, gene, rng)
        assert ((gene >= 0) & (gene <= 1)).all()


def depth_of_chain(parameters):
    """The nuclei that every path from the input passes, so one with a bypass earns nothing."""
    depths = {}
    for nucleus in parameters["network"]["nuclei"]:
        depths[nucleus["name"]] = 1 + min(depths.get(source, 0) for source in nucleus["inputs"])
    return depths["output"]


@pytest.mark.parametrize("seed", range(3))
def test_it_grows_a_chain_that_flips_of_single_edges_do_not_reach(seed):
    def deepest(mutation):
        algorithm = ga(mutation, founders=1)
        return best(optimized(depth_of_chain, algorithm, [GRAPH], 80, initial=START, seed=seed))["score"]

    assert deepest("Sparse") < deepest("Structural") == 5


def test_it_is_the_default_except_in_a_search_that_began_before_the_mutation_was_recorded():
    document = spec("GA", [GRAPH])
    begun = with_defaults_recorded(SearchStatus(), read_spec(document), 1)
    assert read_spec(document, begun).algorithm.ga.mutation == "Structural"
    earlier = read_spec(document, SearchStatus(seed=1))
    assert with_defaults_recorded(SearchStatus(), earlier, 1).mutation == "Sparse"


def test_a_child_names_a_mate_only_if_there_are_other_parameters_to_cross():
    def most_parents(parameters):
        return max(len(entry["parents"]) for entry in optimized(arbitrary, ga(), parameters, 40))

    assert (most_parents([GRAPH]), most_parents([GRAPH, real("x")])) == (1, 2)


def test_without_a_graph_it_is_the_sparse_mutation():
    assert genes(drive(spec(ga(), PLANE), hill)[0]) == genes(drive(spec(ga("Sparse"), PLANE), hill)[0])


def test_a_mixed_space_gives_the_same_children_after_restarts():
    parameters = [choice("kind", ["graph", "plain"]), GRAPH | {"when": {"kind": ["graph"]}}, real("x")]
    document = spec(ga(), parameters, 30)
    assert genes(drive(document, arbitrary, restart_every=4)[0]) == genes(drive(document, arbitrary)[0])


def test_it_tries_every_graph_of_a_small_space_once():
    tiny = GRAPH | {"maxNuclei": 1, "learningRate": {"min": 0.001, "max": 0.001}}
    entries = optimized(arbitrary, ga(founders=1), [tiny], 50)
    assert len(entries) == distinct(entries) == 7
