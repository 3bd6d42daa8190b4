"""What every algorithm owes the planning core, on every parameter type."""

import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evosearch.api.reasons import Reason
from evosearch.history.roles import Role
from tests.unit.algorithms import searches
from tests.unit.algorithms.searches import (
    ALGORITHMS,
    PLANE,
    arbitrary,
    choice,
    distinct,
    drive,
    genes,
    hill,
    integer,
    optimized,
    real,
    spec,
)

SEQUENCE = {"name": "kernels", "type": "Sequence", "maxLength": 4, "values": [2, 3, 4, 5]}
GRAPH = {"name": "network", "type": "NucleusGraph", "frames": 2, "maxNuclei": 3}
SPACES = {
    "real": [real("x", -1, 1)],
    "log": [real("rate", 1e-6, 1, scale="Log"), integer("width", 1, 4096, scale="Log")],
    "stepped": [real("x", 0, 1, step=0.1), integer("width", 16, 512, step=16)],
    "choices": [choice("dropout", [0, 0.1, 0.3]), choice("word", "abcdefghijklmnopqrst")],
    "conditional": [choice("optimizer", ["adam", "sgd"]), real("momentum", when={"optimizer": ["sgd"]})],
    "constant": [real("fixed", 3, 3), choice("only", ["one"]), real("x")],
    "sequence": [SEQUENCE],
    "graph": [GRAPH],
}
MIXED = [*SPACES["log"], *SPACES["conditional"], choice("word", "abc"), SEQUENCE]
GRID = [integer("a", 1, 5), choice("b", "wxyz"), choice("c", [0, 0.1, 0.3])]
GENERATIONAL = ["GA", "GA-published", "CMA-ES", "CMA-ES-published"]
DEFAULTS = ["GA", "GA-async", "CMA-ES", "GP-UCB"]

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
every_default = pytest.mark.parametrize("algorithm", DEFAULTS)


@every_algorithm
@pytest.mark.parametrize("space", SPACES)
def test_proposals_are_valid_and_new(algorithm, space):
    search, verdict = drive(spec(algorithm, SPACES[space], 14, parallelism=2), arbitrary)
    assert verdict.reason == Reason.BUDGET_SPENT
    assert len(search.history) == 14 and not search.history.roles[Role.DUPLICATE]
    for individual in search.history.individuals:
        assert all(type(position) is float and 0 <= position <= 1 for position in individual.spec.gene)
        for name, value in individual.spec.parameters.items():
            assert search.space.exact(name, value) == value


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "GA-async"])
def test_a_restart_at_any_point_changes_nothing(algorithm):
    document = spec(algorithm, MIXED, 15, initial=[{"word": "b"}])

    def sometimes_fails(parameters):
        return arbitrary(parameters) if parameters["word"] != "c" else math.nan

    assert genes(drive(document, sometimes_fails, restart_every=1)[0]) == genes(
        drive(document, sometimes_fails)[0]
    )


@pytest.mark.parametrize("algorithm", GENERATIONAL)
def test_generations_do_not_depend_on_parallelism_or_on_who_ends_first(algorithm):
    space = [*MIXED, GRAPH]
    disturbed, _ = drive(spec(algorithm, space, 30, parallelism=4), arbitrary, restart_every=7, order=3)
    assert genes(disturbed) == genes(drive(spec(algorithm, space, 30), arbitrary)[0])


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "GP-UCB"])
def test_a_restart_changes_nothing_after_a_warm_start(algorithm):
    earlier = optimized(hill, "Random", [real("x", 0, 2), real("y")], 12)
    document = spec(algorithm, individuals=14, warmStart={"individuals": earlier})
    assert genes(drive(document, hill, restart_every=1)[0]) == genes(drive(document, hill)[0])


@every_algorithm
def test_a_search_survives_restarts_while_trainers_run(algorithm):
    search, _ = drive(spec(algorithm, MIXED, 18, parallelism=5), arbitrary, restart_every=4, order=1)
    assert search.history.count("Succeeded") == len(search.history) == 18


@every_algorithm
def test_the_seed_decides_and_no_global_generator_is_used(algorithm):
    before = np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()

    def run(seed):
        return genes(drive(spec(algorithm, individuals=13, seed=seed), hill)[0])

    with ThreadPoolExecutor(3) as threads:
        one, again, other = threads.map(run, [0, 0, 1])
    assert one == again != other
    assert before == (np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate())


@every_algorithm
def test_lost_records_do_not_end_the_search(algorithm):
    search, _ = drive(spec(algorithm, individuals=14), hill)
    longer = spec(algorithm, individuals=22)
    search, verdict = drive(longer, hill, search=searches.restarted(longer, search, lost=range(7)))
    assert verdict.succeeded and len(search.history) == 22


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "GP-UCB-published"])
def test_sixty_choices_take_sixty_trainers(algorithm):
    search, verdict = drive(spec(algorithm, GRID, 100, parallelism=7), arbitrary, order=0)
    assert verdict.reason == Reason.SPACE_EXHAUSTED
    assert search.history.count("Succeeded") == len(search.history) == 60


@every_algorithm
@pytest.mark.parametrize(
    ("parameters", "count"),
    [
        ([real("x", 2, 2)], 1),
        ([choice("on", [True, False]), integer("n", 1, 3, when={"on": [True]})], 4),
        ([SEQUENCE | {"minLength": 0, "maxLength": 2, "values": ["a", "b", "c"]}], 13),
    ],
)
def test_a_small_space_is_exhausted_exactly(algorithm, parameters, count):
    search, verdict = drive(spec(algorithm, parameters, 100), arbitrary)
    assert (verdict.reason, len(search.history)) == (Reason.SPACE_EXHAUSTED, count)


@every_algorithm
@pytest.mark.parametrize(
    "score",
    [
        pytest.param(lambda x, call: 0.5, id="all equal"),
        pytest.param(lambda x, call: (x - 0.5) * 3e300, id="near 1e300"),
        pytest.param(lambda x, call: (x - 0.5) * 2 * 1.7e308, id="the widest floats"),
        pytest.param(lambda x, call: x if call else math.nan, id="the first fails"),
        pytest.param(lambda x, call: x if call > 7 else math.inf, id="a whole generation fails"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_scores_do_not_stop_an_algorithm(algorithm, score):
    calls = iter(range(99))
    search, verdict = drive(spec(algorithm, individuals=13), lambda p: score(p["x"], next(calls)))
    assert verdict.succeeded and len(set(genes(search))) == 13
    assert search.history.best.status.phase == "Succeeded"


@every_algorithm
def test_initial_individuals_come_first_and_a_repeated_one_is_trained_once(algorithm):
    entries = optimized(hill, algorithm, individuals=9, initial=[{"x": 0.25, "y": 1}] * 2 + [{"y": 0}])
    assert [entry["parameters"]["y"] for entry in entries[:3]] == [1, 1, 0]
    assert entries[1]["duplicateOf"] == entries[0]["name"] and entries[1]["score"] == entries[0]["score"]
    assert (len(entries), distinct(entries)) == (10, 9)


@every_algorithm
def test_first_samples_span_the_decades(algorithm):
    space = [real("rate", 1e-6, 1, scale="Log")]
    firsts = [e for seed in range(5) for e in optimized(arbitrary, algorithm, space, 6, seed=seed)]
    assert {math.floor(math.log10(entry["parameters"]["rate"])) for entry in firsts} >= {-5, -4, -3, -2}


def typical_distance(entries, x=0.8, y=0.3):
    return np.median([math.dist((e["parameters"]["x"], e["parameters"]["y"]), (x, y)) for e in entries])


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "Random"])
@pytest.mark.parametrize(("direction", "sign"), [("Maximize", 1), ("Minimize", -1)])
def test_proposals_gather_at_the_best_point(algorithm, direction, sign):
    objective, count = {"metric": "score", "direction": direction}, 22 if "GP" in algorithm else 90
    entries = optimized(lambda p: sign * hill(p), algorithm, PLANE, count, objective=objective)
    assert typical_distance(entries[-10:]) < 0.15  # Random's is about 0.5.


@every_default
def test_a_region_that_fails_is_left(algorithm):
    entries = optimized(lambda p: hill(p) if p["x"] > 0.5 else math.nan, algorithm, PLANE, 36)
    assert sum(entry["phase"] == "Failed" for entry in entries[-18:]) <= 3


@every_default
def test_the_search_moves_inside_a_constraint_and_up_to_its_edge(algorithm):
    constraints, count = [{"metric": "size", "max": 40}], 30 if algorithm == "GP-UCB" else 120
    search, _ = drive(
        spec(algorithm, PLANE, count, constraints=constraints),
        lambda p: {"score": hill(p), "size": 100 * p["x"]},
    )
    assert 0.35 < search.history.best.spec.parameters["x"] <= 0.4


@every_default
def test_a_warm_start_begins_where_the_earlier_search_did_well(algorithm):
    earlier = optimized(hill, "Random", PLANE, 60)
    entries = optimized(hill, algorithm, PLANE, 6, warmStart={"individuals": earlier}, seed=2)
    assert typical_distance(entries) < 0.2
    assert (
        entries[0]["parameters"] == max(earlier, key=lambda e: e["score"])["parameters"]
        and distinct(earlier + entries) == 65
    )


@every_default
@pytest.mark.parametrize(
    "parameters",
    [
        pytest.param([real("x", 0.5, 3), real("y", -2, 0.6)], id="moved"),
        pytest.param([real("x", 0, 1, step=0.01), real("y", 0.001, 1, scale="Log")], id="respaced"),
        pytest.param([*PLANE, choice("added", "ab")], id="added"),
    ],
)
def test_a_warm_start_helps_when_the_space_has_changed(algorithm, parameters):
    warm = {"individuals": optimized(hill, "Random", PLANE, 60)}
    entries = optimized(hill, algorithm, parameters, 8, warmStart=warm, seed=2)
    assert searches.best(entries)["score"] > -0.03


@every_default
@pytest.mark.parametrize("policy", ["Adaptive", "Halving"])
def test_stopped_individuals_inform_the_search(algorithm, policy):
    def train(parameters):
        yield from [hill(parameters)] * 4

    stopping, count = {"policy": policy, "maxSteps": 4}, 40 if algorithm == "GP-UCB" else 90
    entries = optimized(train, algorithm, PLANE, count, earlyStopping=stopping)
    assert sum(entry["reason"] == Reason.EARLY_STOPPED for entry in entries) >= 3
    assert typical_distance(entries[-20:]) < 0.15
