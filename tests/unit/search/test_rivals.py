"""Early stopping with several goals stops only those that another beats on every goal."""

import numpy as np
import pytest

import evosearch
from evosearch.contract.readings import Readings
from evosearch.search.attempt_state import Ended, Training
from tests.builders import START
from tests.unit.search.trainings import search_with, waiting

GOOD, FAIR, POOR = ([level - 1 / step for step in range(1, 11)] for level in (9, 6, 3))
under_each_policy = pytest.mark.parametrize("policy", ["Adaptive", "Halving"])


def search_for(policy, goals=("size",), **fields):
    further = [{"metric": goal, "direction": "Minimize"} for goal in goals]
    return search_with(earlyStopping={"policy": policy}, secondaryObjectives=further, **fields)


def train(search, scores, **metrics):
    """Each metric is a constant, or a list with a value or None for each step."""
    index, readings = waiting(search), Readings(search.spec)
    for place, score in enumerate(scores):
        values = {name: v[place] if isinstance(v, list) else v for name, v in metrics.items()}
        readings.add({"score": score} | {name: v for name, v in values.items() if v is not None}, place + 1)
        search.observe(index, 1, Training(START, readings), START)
    search.observe(index, 1, Ended(START, START, readings), START)
    return search.history[index].status


@under_each_policy
def test_one_that_trails_is_stopped_only_behind_one_that_is_no_larger(policy):
    search = search_for(policy)
    assert train(search, GOOD, size=100).phase == "Succeeded"
    assert train(search, POOR, size=10).phase == "Succeeded"
    assert train(search, FAIR, size=99).phase == "Succeeded"
    for scores, size in ((POOR, 100), ([score - 1 for score in POOR], 10)):
        status = train(search, scores, size=size)
        assert (status.reason, status.metrics["size"]) == ("EarlyStopped", size)
        assert status.message.endswith("It was compared only with those of no worse size.")
    assert [member.index for member in search.history.front] == [0, 2, 1]


@under_each_policy
def test_a_rival_has_to_be_as_good_on_every_goal_and_within_the_constraints(policy):
    search = search_for(policy, ("size", "latency"), constraints=[{"metric": "memory", "max": 1}])
    train(search, GOOD, size=1, latency=9, memory=1)
    train(search, GOOD, size=9, latency=1, memory=1)
    train(search, GOOD, size=1, latency=1, memory=2)
    assert train(search, POOR, size=5, latency=5, memory=1).phase == "Succeeded"
    assert train(search, POOR, size=9, latency=5, memory=1).reason == "EarlyStopped"


@under_each_policy
def test_a_goal_that_comes_at_the_end_stops_nobody_and_says_so(policy):
    search = search_for(policy)
    for scores, size in ((GOOD, 100), (POOR, 10), (POOR, 200)):
        status = train(search, scores, size=[None] * 9 + [size])
        assert status.phase == "Succeeded" and "Report it with the first score" in status.warnings[0]


@under_each_policy
def test_once_a_goal_has_improved_in_training_nobody_is_stopped(policy):
    search = search_for(policy)
    assert "size got better" in train(search, GOOD, size=[100] * 9 + [50]).warnings[0]
    restarted = search_for(policy, stored=search.history.individuals)
    for each in (search, restarted):
        assert train(each, POOR, size=[100] * 9 + [10]).phase == "Succeeded"
        assert len(each.history.front) == 2


@under_each_policy
def test_a_running_cost_counts_by_what_it_has_reached(policy):
    search = search_for(policy, ("seconds",))
    train(search, GOOD, seconds=list(range(10, 101, 10)))
    assert train(search, POOR, seconds=list(range(9, 91, 9))).phase == "Succeeded"
    status = train(search, FAIR, seconds=list(range(40, 401, 40)))
    assert (status.reason, status.metrics["seconds"]) == ("EarlyStopped", 120)


def test_the_cost_of_the_best_evaluation_counts_where_that_is_the_result():
    search = search_for("Adaptive", ("seconds",), objective={"metric": "score", "aggregate": "Best"})
    train(search, GOOD, seconds=list(range(10, 101, 10)))
    assert train(search, POOR[::-1], seconds=list(range(40, 401, 40))).metrics["seconds"] == 40


@under_each_policy
@pytest.mark.parametrize("seed", range(3))
def test_curves_that_keep_their_order_give_the_same_front_as_without_stopping(policy, seed):
    def epochs(parameters):
        rng = np.random.default_rng(parameters["x"])
        size = rng.random()
        level = size - rng.random()
        for epoch in range(1, 10):
            yield {"score": level - 0.1 / epoch, "size": size}

    spec = {
        "seed": seed,
        "objective": {"metric": "score"},
        "secondaryObjectives": [{"metric": "size"}],
        "algorithm": {"name": "Random"},
        "parameters": [{"name": "x", "type": "Integer", "min": 0, "max": 10**6}],
        "budget": {"maxIndividuals": 30},
    }
    whole, stopped = (
        evosearch.optimize(spec | more, epochs) for more in ({}, {"earlyStopping": {"policy": policy}})
    )
    assert [entry["onFront"] for entry in stopped] == [entry["onFront"] for entry in whole]
    assert sum(entry["reason"] == "EarlyStopped" for entry in stopped) >= 3
