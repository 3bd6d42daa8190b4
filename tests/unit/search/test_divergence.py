from math import inf, nan

import pytest

from evosearch.api.individual import Report
from evosearch.api.reasons import Reason
from evosearch.contract.readings import Readings
from evosearch.search.attempt_state import Training
from tests.builders import START
from tests.unit.algorithms.searches import PLANE, optimized
from tests.unit.search.trainings import search_with, show, train, waiting

BEST = {"metric": "score", "aggregate": "Best"}


@pytest.fixture(params=["Adaptive", "Halving"])
def search(request):
    return search_with(earlyStopping={"policy": request.param})


@pytest.mark.parametrize(("score", "word"), [(nan, "NaN"), (inf, "infinite"), (-inf, "infinite")])
def test_three_in_a_row_stop_it(search, score, word):
    status = train(search, [0.5] + [score] * 20)
    assert (status.phase, status.reason, status.score) == ("Stopped", Reason.SCORE_NOT_FINITE, None)
    assert status.message == f"It was stopped at step 4, since its score had stayed {word}."


@pytest.mark.parametrize(
    "scores",
    [[0.5, nan, 0.6], [0.5, nan, nan, 0.6, nan, nan, 0.7], [nan] * 5 + [0.5], ([nan] * 4 + [0.5]) * 4],
    ids=["once", "twice", "before the first score", "between evaluations"],
)
def test_one_that_recovers_goes_on(search, scores):
    assert [train(search, scores).phase for _ in range(2)] == ["Succeeded"] * 2


def test_one_that_never_had_a_score_is_stopped_sooner_once_another_shows_when_scores_come(search):
    assert "step 10," in train(search, [nan] * 30).message
    train(search, [0.5] * 30)
    assert "step 3," in train(search, [nan] * 30).message


def test_a_trainer_whose_habit_is_nan_soon_gets_through(search):
    scores = [0.5] + [nan] * 8 + [0.6]
    assert [train(search, scores).phase for _ in range(5)] == ["Stopped"] * 2 + ["Succeeded"] * 3


def test_one_step_counts_once_however_often_it_is_printed(search):
    readings = Readings(search.spec)
    for step, score in [(1, 0.5), (4, nan), (4, nan), (4, nan)]:
        readings.add({"score": score}, step)
    assert search.observe(waiting(search), 1, Training(START, readings), START).status.phase == "Running"


def test_it_is_seen_in_a_report_to_the_status(search):
    readings = Readings(search.spec)
    readings.add_report(Report(curve=[{"step": 1, "score": 0.5}], stepsNotFinite=[2, 3, 4]))
    assert search.observe(waiting(search), 1, Training(START, readings), START).status.phase == "Stopped"


def test_under_best_it_keeps_its_best_score():
    search = search_with(objective=BEST)
    status = train(search, [0.5, 0.9] + [nan] * 20)
    assert (status.phase, status.score, search.history.best.index) == ("Succeeded", 0.9, 0)
    assert status.warnings == ("It was stopped at step 5, since its score had stayed NaN.",)


def test_under_best_it_may_go_on_to_report_what_a_constraint_needs():
    search = search_with(objective=BEST, constraints=[{"metric": "size", "max": 5}])
    assert train(search, [0.9] + [nan] * 20, size=1).metrics == {"score": 0.9, "size": 1}


@pytest.mark.parametrize("rule", [None, {"maxSteps": 4}])
def test_nobody_is_stopped_without_early_stopping_or_at_max_steps(rule):
    search = search_with(earlyStopping=rule)
    assert show(search, waiting(search), [0.5, nan, nan, nan]).phase == "Running"


def test_diverging_spends_no_failures():
    def training(parameters):
        yield from [parameters["x"]] + [nan if parameters["y"] > 0.5 else parameters["x"]] * 9

    fields = {"budget": {"maxIndividuals": 30, "maxFailures": 0}, "initial": [{"x": 0, "y": 0}]}
    entries = optimized(training, "Random", PLANE, earlyStopping={}, **fields)
    assert len(entries) == 30 and "ScoreNotFinite" in {entry["reason"] for entry in entries}


def test_a_trainer_that_only_ever_gives_nan_still_ends_the_search():
    fields = {"budget": {"maxIndividuals": 100, "maxFailures": 2}, "earlyStopping": {}}
    entries = optimized(lambda _: (nan for _ in range(30)), "Random", PLANE, **fields)
    assert [entry["phase"] for entry in entries] == ["Stopped"] * 2 + ["Failed"] * 3
