"""The Pareto front as data, wherever a search's results are read."""

import itertools

import numpy as np
import pytest

import evosearch
from evosearch.api.objective import Goal
from evosearch.history.front import front_of
from tests.unit.algorithms.searches import individual

# By x: the score, the size and the latency.
RESULTS = [(9, 30, 1), (9, 20, 1), (5, 10, 1), (4, 15, 1), (10, 5, 3), None, (5, 10, 1)]
SPEC = {
    "objective": {"metric": "score"},
    "secondaryObjectives": [{"metric": "size"}],
    "constraints": [{"metric": "latency", "max": 2}],
    "algorithm": {"name": "Random"},
    "parameters": [{"name": "x", "type": "Integer", "min": 0, "max": len(RESULTS) - 1}],
    "initial": [{"x": x} for x in range(len(RESULTS))],
    "budget": {"maxIndividuals": len(RESULTS)},
}


def train(parameters):
    return dict(zip(("score", "size", "latency"), RESULTS[parameters["x"]], strict=True))


def finished(folder=None, function=train, **fields):
    study = evosearch.Study(SPEC | fields, folder)
    study.optimize(function)
    return study


def indices(entries):
    return [entry["index"] for entry in entries]


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_the_front_is_those_that_nobody_beats(count):
    goals = [
        Goal(metric=f"g{place}", direction=("Maximize", "Minimize")[place % 2]) for place in range(count)
    ]
    gains = np.random.default_rng(count).integers(5, size=(60, count)).tolist()
    everyone = [
        individual(index, metrics={goal.metric: goal.gain(g) for goal, g in zip(goals, row, strict=True)})
        for index, row in enumerate(gains)
    ]
    beaten = {
        loser
        for (one, ours), (loser, theirs) in itertools.permutations(enumerate(gains), 2)
        if min(np.subtract(ours, theirs)) >= 0 and (ours != theirs or one < loser)
    }
    unbeaten = sorted(set(range(60)) - beaten, key=gains.__getitem__, reverse=True)
    assert [member.index for member in front_of(goals, everyone[::-1])] == unbeaten


def test_a_study_and_its_folder_give_the_same_front(tmp_path):
    for results in (finished(tmp_path), evosearch.load(tmp_path)):
        assert indices(results.front) == [1, 2]
        assert results.front == [entry for entry in results.individuals if entry["onFront"]]
        assert [entry["feasible"] for entry in results.individuals] == [True] * 4 + [False, None, True]
        # The first wins the tie for the score, although the second is smaller.
        assert results.best == results.individuals[0]
        frame = results.to_dataframe()
        assert list(frame[frame.onFront]["index"]) == [1, 2]
        assert list(frame[frame.feasible]["index"]) == [0, 1, 2, 3, 6]


def test_with_one_goal_the_front_is_the_best():
    assert evosearch.Study(SPEC).front == []
    study = finished(secondaryObjectives=[])
    assert study.front == [study.best]


def test_finals_and_earlier_results_are_never_on_the_front():
    earlier = [{"parameters": {"x": 3}, "metrics": {"score": 99, "size": 1, "latency": 1}}]

    def lucky_in_finals(parameters, trial):
        return train(parameters) | ({"score": 50, "size": 2} if trial.is_final else {})

    study = finished(None, lucky_in_finals, warmStart={"individuals": earlier}, finals={"repeats": 2})
    assert study.best["finalOf"] and study.best["feasible"]
    assert indices(study.front) == indices(e for e in study.individuals if e["onFront"]) == [1, 2]


def test_a_retry_that_does_worse_lets_another_onto_the_front():
    study = finished()
    study.retry(1)
    study.optimize(lambda parameters: train(parameters) | {"score": 0})
    assert indices(study.front) == [0, 2]
