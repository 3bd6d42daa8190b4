import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.search.attempt_state import Lost
from tests.builders import START
from tests.unit.algorithms.searches import PLANE, best, optimized
from tests.unit.search.trainings import search_with, show, train, waiting


def rising(level, steps=40, lag=4):
    return [level * step / (step + lag) for step in range(1, steps + 1)]


def last_step(status):
    return status.curve.steps[-1]


def after(leader, **fields):
    search = search_with(**fields)
    assert train(search, leader).phase == "Succeeded"
    return search


def test_one_that_trails_is_stopped_after_a_twentieth_and_says_why():
    search = after(rising(0.9))
    status = train(search, [0.1] * 40)
    assert (status.reason, status.score, last_step(status)) == (Reason.EARLY_STOPPED, None, 2)
    assert (
        status.message == "At step 2, 1 of 1 others had a better score, and it was not catching up with i0."
    )
    assert search.history.count("Failed") == 0


def test_the_closer_one_is_to_the_leader_the_longer_it_trains():
    ends = [last_step(train(after(rising(0.9)), rising(level))) for level in (0.2, 0.5, 0.7, 0.89)]
    assert ends == sorted(set(ends)) and ends[-1] == 40


def test_a_slow_starter_that_keeps_gaining_wins():
    assert train(after(rising(0.7)), rising(1.0, lag=12)).score > 0.7


def test_nobody_is_stopped_before_the_leader_took_off():
    search = after([0.012] * 20 + rising(0.8, 20))
    assert train(search, [0.001] * 20 + rising(0.9, 20)).phase == "Succeeded"


def test_the_best_two_fifths_go_on_however_far_ahead_the_leader_is():
    search = after([0.9] * 40)
    for _ in range(4):
        train(search, [0.1] * 40)
    assert train(search, [0.5] * 40).stop.step > 3


def test_a_rank_that_spares_one_early_does_not_spare_it_late():
    search = search_with()
    for level in (0.1, 0.2, 0.3, 0.9):
        train(search, [level] * 40)
    # It is behind one of four. The spared share falls to a quarter halfway through.
    assert train(search, [0.5] * 40).stop.step in (20, 21)


def test_a_short_schedule_does_not_stop_a_long_one():
    def scheduled(level, steps):
        return [level * (step / steps) ** 2 for step in range(1, steps + 1)]

    search = after(scheduled(0.5, 100))
    assert train(search, scheduled(0.6, 20)).phase == "Succeeded"
    assert train(search, scheduled(0.7, 100)).phase == "Succeeded"


@pytest.mark.parametrize(("epochs", "offset"), [(10, 0), (10, -1), (10, 10**6), (200, 0), (200, -1)])
def test_a_small_batch_is_compared_by_epochs_although_its_steps_are_updates(epochs, offset):
    search = search_with()
    for level, updates in [(0.8, 100), (0.7, 400), (0.9, 1600), (0.95, 100)]:
        status = train(search, rising(level, epochs, lag=epochs / 3), stride=updates, offset=offset)
        assert status.phase == "Succeeded" or level == 0.7
    for updates in (100, 1600):
        status = train(search, rising(0.2, epochs, lag=epochs / 3), stride=updates, offset=offset)
        assert status.stop.step < offset + updates * epochs / 3


def test_one_that_evaluates_more_often_is_compared_by_steps():
    search = search_with()
    train(search, rising(0.8, 10, lag=4), stride=1000)
    assert train(search, rising(0.9, 100, lag=40), stride=100).phase == "Succeeded"


def test_equal_scores_stop_nobody():
    search = search_with()
    assert {train(search, [0.5] * 9).phase for _ in range(9)} == {"Succeeded"}


@pytest.mark.parametrize(("aggregate", "phase"), [("Last", "Succeeded"), ("Best", "Stopped")])
def test_a_peak_sets_the_bar_only_if_it_is_the_score(aggregate, phase):
    search = after([0.9] * 10 + [0.3] * 10, objective={"metric": "score", "aggregate": aggregate})
    assert train(search, [0.5] * 20).phase == phase


def test_nobody_is_stopped_at_max_steps():
    search = after([0.9] * 3, earlyStopping={"maxSteps": 3})
    assert show(search, waiting(search), [0.1] * 3).phase == "Running"
    assert show(search, waiting(search), [0.1] * 2).phase == "Stopped"


def test_one_that_trails_at_its_last_step_keeps_its_result():
    assert train(after([0.9]), [0.1]).score == 0.1


def test_one_outside_a_constraint_leads_nobody():
    search = search_with(constraints=[{"metric": "size", "max": 5}])
    train(search, [0.9] * 20, size=9)
    assert train(search, [0.5] * 20, size=1).phase == "Succeeded"
    assert train(search, [0.1] * 20, size=1).phase == "Stopped"


def test_an_inherited_best_without_a_curve_does_not_end_stopping():
    search = search_with()
    search.take_warm_start([[{"parameters": {"x": 1}, "score": 5.0}]], START)
    train(search, [0.9] * 20)
    assert train(search, [0.1] * 20).phase == "Stopped"


def test_only_the_first_repeat_is_judged():
    search = search_with(repeats=2)
    assert [train(search, [0.9] * 20).phase for _ in range(2)] == ["Pending", "Succeeded"]
    assert [train(search, [score] * 20).phase for score in (0.95, 0.1)] == ["Pending", "Succeeded"]
    assert train(search, [0.1] * 20).phase == "Stopped"


def test_side_by_side_only_those_far_behind_are_stopped_before_any_has_finished():
    search, curves = search_with(), [rising(0.9), rising(0.6), rising(1.0, lag=12), [0.01] * 40]
    waiting(search)
    for step in range(1, 40):
        phases = [show(search, index, curve[:step]).phase for index, curve in enumerate(curves)]
    assert phases == ["Running", "Running", "Running", "Stopped"]


@pytest.mark.parametrize(("final_of", "is_stopped"), [(None, True), ("earlier", False)])
def test_a_running_final_leads_nobody(final_of, is_stopped):
    search = search_with()
    waiting(search)
    show(search, 0, [0.9] * 10)
    search.history.put(search.history[0].but(spec=search.history[0].spec.but(final_of=final_of)))
    assert bool(show(search, 1, [0.1] * 8).stop) == is_stopped


def test_long_curves_are_judged_although_they_are_stored_thinned():
    search = after(rising(0.9, 500, lag=50))
    assert search.history[0].status.curve.thinned
    assert last_step(train(search, rising(0.3, 500, lag=50))) < 50
    assert train(search, rising(0.9, 500, lag=50)).phase == "Succeeded"


def test_one_that_starts_again_from_its_first_step_is_judged_afresh():
    search = after(rising(0.9))
    show(search, waiting(search), rising(0.95)[:30])
    search.observe(1, 1, Lost("Evicted."), START)
    assert train(search, rising(0.95)).phase == "Succeeded"


def outcomes(seed, sign=1, restarts=False, **steps):
    rng = np.random.default_rng(seed)
    fields = {"objective": {"metric": "score", "direction": "Maximize" if sign > 0 else "Minimize"}}
    search, found = search_with(**fields), []
    for _ in range(10):
        curve = np.add(rising(rng.random(), rng.integers(8, 30), rng.integers(1, 9)), rng.normal(0, 0.02))
        status = train(search, (sign * curve).tolist(), **steps)
        found.append((status.phase, len(status.curve)))
        if restarts:
            stored = [Individual.model_validate(i.to_json()) for i in search.history.individuals]
            search = search_with(stored, **fields)
    return found


@pytest.mark.parametrize(
    "change", [{"sign": -1}, {"stride": 500}, {"stride": 0.5}, {"offset": 10**6}, {"restarts": True}], ids=str
)
def test_the_decisions_depend_on_the_curves_alone(change):
    for seed in range(3):
        assert outcomes(seed, **change) == outcomes(seed)
        assert {phase for phase, _ in outcomes(seed)} == {"Succeeded", "Stopped"}


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.floats(), min_size=1, max_size=8), max_size=6), st.sampled_from([0, -3, -1]))
def test_whatever_the_scores_none_that_has_beaten_the_leader_is_stopped(curves, offset):
    search = search_with(objective={"metric": "score", "aggregate": "Best"})
    for curve in curves:
        leader, status = search.history.best, train(search, curve, offset=offset)
        if status.reason == Reason.EARLY_STOPPED:
            assert status.stop.score < leader.status.score


def test_it_saves_most_steps_and_keeps_a_winner_that_starts_slowly():
    steps = []

    def training(parameters):
        for step in range(1, 41):
            steps.append(step)
            yield parameters["x"] * (1 - math.exp(-step / (1 + 8 * parameters["x"])))

    stopped = optimized(training, "Random", PLANE, 40, earlyStopping={})
    assert len(steps) < 40 * 40 * 0.6
    assert best(stopped)["score"] == best(optimized(training, "Random", PLANE, 40))["score"]
