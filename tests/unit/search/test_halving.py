import numpy as np
import pytest

from evosearch.api.reasons import Reason
from evosearch.search.attempt_state import Lost
from tests import builders
from tests.builders import START
from tests.unit.algorithms.searches import PLANE, best, optimized
from tests.unit.search.trainings import show, waiting


def search_with(objective=None, stored=(), **rule):
    return builders.search(
        stored,
        earlyStopping={"minSteps": 1, "maxSteps": 1e6} | rule,
        objective={"metric": "score"} | (objective or {}),
        parallelism=100,
        budget={"maxIndividuals": 100},
    )


def judge(search, scores, stride=1):
    """A new individual reports all of these."""
    return show(search, waiting(search), scores, stride)


def test_rungs_stand_at_min_steps_times_powers_of_the_factor():
    assert judge(search_with(minSteps=2, reductionFactor=3), range(1, 20)).rung_scores == (2, 6, 18)


@pytest.mark.parametrize(("direction", "sign"), [("Maximize", 1), ("Minimize", -1)])
@pytest.mark.parametrize(("score", "phase"), [(9, "Running"), (6, "Running"), (5.9, "Stopped")])
def test_the_best_third_goes_on(direction, sign, score, phase):
    search = search_with({"direction": direction})
    for earlier in range(1, 9):
        judge(search, [sign * earlier])
    assert judge(search, [sign * score]).phase == phase


def test_a_stopped_individual_says_why_and_is_neither_a_failure_nor_best():
    search = search_with()
    judge(search, [0.9])
    status = judge(search, [0.2, 1.0, 1.0])
    assert (status.reason, status.score, status.metrics) == (Reason.EARLY_STOPPED, None, {"score": 1.0})
    assert status.message == "At step 1, 1 of 1 others had a better score."
    assert search.history.best is None and search.history.count("Failed") == 0


def test_equal_scores_stop_nobody():
    search = search_with()
    assert {judge(search, [0.5] * 9).phase for _ in range(9)} == {"Running"}


def test_nobody_is_stopped_at_the_last_step():
    search = search_with(minSteps=3, maxSteps=4)
    judge(search, [1, 1, 1])
    assert judge(search, [0, 0, 0, 0]).phase == "Running"
    assert judge(search, [0, 0, 0]).phase == "Stopped"


@pytest.mark.parametrize(("aggregate", "counted"), [("Last", 2), ("Best", 5)])
def test_a_rung_counts_the_score_as_the_objective_does(aggregate, counted):
    assert judge(search_with({"aggregate": aggregate}, minSteps=3), [1, 5, 2, 9]).rung_scores == (counted,)


def test_a_passed_rung_is_not_judged_again_after_a_retry_or_a_restart():
    search = search_with()
    judge(search, [0.1])
    judge(search, [0.9])
    search.observe(0, 1, Lost("Evicted."), START)
    rebuilt = search_with(stored=search.history.individuals)
    status = show(rebuilt, 0, [0.05, 0.05])
    assert (status.phase, status.rung_scores) == ("Running", (0.1,))
    assert judge(rebuilt, [0.5]).message == "At step 1, 1 of 2 others had a better score."


def test_a_score_that_passes_several_rungs_is_judged_once():
    scores, by_one, by_500 = np.random.default_rng(0).random(60), search_with(), search_with()
    assert [judge(by_500, [s], stride=500).phase for s in scores] == [
        judge(by_one, [s]).phase for s in scores
    ]


def test_later_repeats_run_to_their_end():
    search = search_with()
    judge(search, [0.9])
    search.history.put(search.history[1].with_status(repeats=1))
    assert show(search, 1, [0.1]).phase == "Running"


def test_stopping_saves_most_steps_and_keeps_the_winner():
    steps = []

    def train(parameters):
        for step in range(1, 28):
            steps.append(step)
            yield parameters["x"] * (1 - 0.5**step)

    stopped = optimized(train, "Random", PLANE, 40, earlyStopping={"minSteps": 1, "maxSteps": 27})
    assert len(steps) < 40 * 27 / 3
    assert best(stopped)["score"] == best(optimized(train, "Random", PLANE, 40))["score"]


def test_individuals_outside_a_constraint_do_not_stop_those_inside():
    def train(parameters):
        yield from [{"score": parameters["x"], "size": parameters["x"]}] * 10

    small = {"constraints": [{"metric": "size", "max": 0.3}], "initial": [{"x": 0.9}]}
    entries = optimized(train, "Random", PLANE, 60, earlyStopping={"minSteps": 1, "maxSteps": 10}, **small)
    inside = [entry for entry in entries if entry["parameters"]["x"] <= 0.3]
    assert max(inside, key=lambda entry: entry["parameters"]["x"])["phase"] == "Succeeded"
    assert any(entry["phase"] == "Stopped" for entry in inside)


@pytest.mark.parametrize("has_steps", [True, False], ids=["as stored today", "stored without rungSteps"])
def test_only_scores_of_equal_steps_are_compared(has_steps):
    search = search_with(minSteps=5)
    for _ in range(4):
        judge(search, [0.6], stride=10)
    stored = [i if has_steps else i.with_status(rung_steps=()) for i in search.history.individuals]
    search = search_with(stored=stored, minSteps=5)
    assert judge(search, [0.5, 0.9], stride=5).phase == "Running"
    assert judge(search, [0.5], stride=10).message == "At step 10, 4 of 4 others had a better score."
