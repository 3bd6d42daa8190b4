import numpy as np
import pytest

from evosearch.api.individual import CurvePoint
from evosearch.api.reasons import Reason
from evosearch.history import History
from evosearch.search import checked_spec
from evosearch.search.stopping import halving
from tests.unit.algorithms.searches import NOW, PLANE, best, individual, optimized, spec


def history_with(objective=None, **rule):
    return History(checked_spec(spec(earlyStopping=rule, objective={"metric": "score"} | (objective or {}))))


def curve(scores, stride=1):
    return [CurvePoint(step=stride * step, score=score) for step, score in enumerate(scores, 1)]


def judge(history, scores, stride=1):
    """A new individual reports all of these."""
    running = individual(len(history), phase="Running")
    history.put(judged := halving.judged(history, running, curve(scores, stride), NOW))
    return judged.status


def test_rungs_stand_at_min_steps_times_powers_of_the_factor():
    assert judge(history_with(minSteps=2, reductionFactor=3), range(1, 20)).rung_scores == (2, 6, 18)


@pytest.mark.parametrize(("direction", "sign"), [("Maximize", 1), ("Minimize", -1)])
@pytest.mark.parametrize(("score", "phase"), [(9, "Running"), (6, "Running"), (5.9, "Stopped")])
def test_the_best_third_goes_on(direction, sign, score, phase):
    history = history_with({"direction": direction})
    for earlier in range(1, 9):
        judge(history, [sign * earlier])
    assert judge(history, [sign * score]).phase == phase


def test_a_stopped_individual_says_why_and_is_neither_a_failure_nor_best():
    history = history_with()
    judge(history, [0.9])
    status = judge(history, [0.2, 1.0, 1.0])
    assert (status.reason, status.score, status.metrics) == (Reason.EARLY_STOPPED, None, {"score": 0.2})
    assert status.message == "At step 1, 1 of 1 others had a better score."
    assert history.best is None and history.count("Failed") == 0


def test_equal_scores_stop_nobody():
    history = history_with()
    assert {judge(history, [0.5] * 9).phase for _ in range(9)} == {"Running"}


def test_nobody_is_stopped_at_the_last_step():
    history = history_with(minSteps=3, maxSteps=4)
    judge(history, [1, 1, 1])
    assert judge(history, [0, 0, 0, 0]).phase == "Running"
    assert judge(history, [0, 0, 0]).phase == "Stopped"


@pytest.mark.parametrize(("aggregate", "counted"), [("Last", 2), ("Best", 5)])
def test_a_rung_counts_the_score_as_the_objective_does(aggregate, counted):
    assert judge(history_with({"aggregate": aggregate}, minSteps=3), [1, 5, 2, 9]).rung_scores == (counted,)


def test_a_passed_rung_is_not_judged_again_after_a_retry_or_a_restart():
    history = history_with()
    judge(history, [0.1])
    judge(history, [0.9])
    rebuilt = History(history.spec)
    for record in history.individuals:
        rebuilt.put(record)
    assert rebuilt.rungs == history.rungs == [[0.1, 0.9]]
    assert halving.judged(rebuilt, rebuilt[0], curve([0.05, 0.05]), NOW) is rebuilt[0]


def test_a_score_that_passes_several_rungs_is_judged_once():
    scores, by_one, by_500 = np.random.default_rng(0).random(60), history_with(), history_with()
    assert [judge(by_500, [s], stride=500).phase for s in scores] == [
        judge(by_one, [s]).phase for s in scores
    ]


def test_later_repeats_run_to_their_end():
    history = history_with()
    judge(history, [0.9])
    repeating = individual(1, phase="Running", repeats=1)
    assert halving.judged(history, repeating, curve([0.1]), NOW) is repeating


def test_stopping_saves_most_steps_and_keeps_the_winner():
    steps = []

    def train(parameters):
        for step in range(1, 28):
            steps.append(step)
            yield parameters["x"] * (1 - 0.5**step)

    stopped = optimized(train, "Random", PLANE, 40, earlyStopping={"maxSteps": 27})
    assert len(steps) < 40 * 27 / 3
    assert best(stopped)["score"] == best(optimized(train, "Random", PLANE, 40))["score"]


def test_individuals_outside_a_constraint_do_not_stop_those_inside():
    def train(parameters):
        yield from [{"score": parameters["x"], "size": parameters["x"]}] * 10

    small = {"constraints": [{"metric": "size", "max": 0.3}], "initial": [{"x": 0.9}]}
    entries = optimized(train, "Random", PLANE, 60, earlyStopping={"maxSteps": 10}, **small)
    inside = [entry for entry in entries if entry["parameters"]["x"] <= 0.3]
    assert max(inside, key=lambda entry: entry["parameters"]["x"])["phase"] == "Succeeded"
    assert any(entry["phase"] == "Stopped" for entry in inside)
