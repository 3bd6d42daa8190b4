"""Retries, warm starts and interruptions: which score stands, and what the algorithm makes of it."""

import numpy as np
import pytest

from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.history import winner
from evosearch.search import attempts, summarize
from evosearch.search.attempt_state import Ended, Failure, Lost, Training, bad_exit
from evosearch.search.export import export
from tests import builders
from tests.builders import START, begin, finish, first_individual, readings_of, run_to_end
from tests.unit.algorithms import searches
from tests.unit.algorithms.searches import PLANE, best, hill, optimized, real
from tests.unit.search.trainings import train

THREE = {"initial": [{"x": x} for x in (10, 5, 1)], "budget": {"maxIndividuals": 3}}


def retrying_the_best(**fields):
    search = builders.search(**THREE | fields)
    run_to_end(search, lambda values: {"score": values["x"], "size": values["x"]})
    search.edit(builders.spec(**THREE | fields, requests=[{"id": "a", "retry": "0"}]))
    return search, first_individual(search)


def test_a_retry_s_score_takes_the_place_of_the_old_one_everywhere():
    search, retry = retrying_the_best(secondaryObjectives=[{"metric": "size", "direction": "Minimize"}])
    assert search.history.best.name == "i0"
    finish(search, retry, score=2, size=10)
    status = summarize(search, SearchStatus(), START)
    assert (status.best.individual, status.generations[0].best) == ("i1", 2)
    assert [member.individual for member in status.pareto_front] == ["i1", "i2"]
    assert winner(search.spec, search.history.individuals).name == "i1"
    heir = builders.search()
    assert [i.status.score for i in heir.take_warm_start([export(search.history.individuals)], START)] == [
        5,
        2,
        1,
    ]


def test_a_retry_that_gives_no_score_leaves_the_old_one_and_its_folder():
    search, retry = retrying_the_best(retention={"keepBest": 1})
    assert search.kept_indices() == {0, 1, 3}
    search.history.put(attempts.failed(begin(search, retry), START, bad_exit(1)))
    assert search.history.best.name == "i0" and search.kept_indices() == {0}


def test_a_retry_is_not_stopped_for_trailing_the_score_that_it_is_to_replace():
    fields = {"earlyStopping": {"minSteps": 1, "maxSteps": 9}, "budget": {"maxIndividuals": 1}}
    search = builders.search(**fields)
    train(search, [1.0] * 9)
    search.edit(builders.spec(**fields, requests=[{"id": "a", "retry": "0"}]))
    assert train(search, [0.2] * 9).score == search.history.best.status.score == 0.2


@pytest.mark.parametrize("algorithm", ["GA", "GP-UCB"])
def test_a_replaced_score_no_longer_draws_the_algorithm(algorithm):
    fluke = {"x": 0.1, "y": 0.9}
    fields = {"initial": [fluke], "individuals": 6}
    search, _ = searches.drive(searches.spec(algorithm, **fields), lambda p: 9 if p == fluke else hill(p))
    more = fields | {"individuals": 30, "requests": [{"id": "a", "retry": "0"}]}
    search.edit(searches.opened(searches.spec(algorithm, **more)).spec)
    searches.drive(None, hill, search=search)
    assert np.median([hill(i.spec.parameters) for i in search.history.individuals[-10:]]) > -0.1


def warm(earlier, function, algorithm="GP-UCB", individuals=12, **fields):
    return optimized(function, algorithm, PLANE, individuals, warmStart={"individuals": earlier}, **fields)


@pytest.fixture(scope="module")
def earlier():
    return optimized(lambda values: 100 + 50 * hill(values), "Random", PLANE, 40, seed=7)


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "GP-UCB", "Random"])
def test_higher_scores_on_other_data_neither_win_nor_meet_the_target(earlier, algorithm):
    entries = warm(earlier, hill, algorithm, objective={"metric": "score", "target": 50})
    assert len(entries) == 12 and entries[0]["parameters"] == best(earlier)["parameters"]


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "GP-UCB"])
def test_scores_that_are_not_confirmed_teach_by_their_order_alone(earlier, algorithm):
    def proposals(scale):
        rescaled = [{"parameters": each["parameters"], "score": scale(each["score"])} for each in earlier]
        return [entry["parameters"] for entry in warm(rescaled, hill, algorithm)]

    assert proposals(lambda score: score) == proposals(lambda score: -(1.1**-score) - 7)


def test_a_misleading_warm_start_is_overcome(earlier):
    def valley(values):
        return hill({"x": 1 - values["x"], "y": 1 - values["y"]})

    assert best(warm(earlier, valley, individuals=20))["score"] > -0.002


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES"])
def test_a_warm_generational_search_is_the_same_at_any_parallelism_and_after_restarts(earlier, algorithm):
    def genes(parallelism, **how):
        document = searches.spec(algorithm, warmStart={"individuals": earlier}, parallelism=parallelism)
        return searches.genes(searches.drive(document, hill, **how)[0])

    assert genes(1) == genes(4, order=1) == genes(3, order=2, restart_every=2)


def test_an_earlier_front_is_trained_again_so_that_this_one_can_hold_it():
    goals = {"secondaryObjectives": [{"metric": "size", "direction": "Minimize"}]}
    earlier = [{"parameters": {"x": x}, "metrics": {"score": x, "size": x}} for x in (0.1, 0.5, 0.9)]
    entries = optimized(
        lambda p: {"score": p["x"], "size": p["x"]},
        "GA",
        [real("x")],
        3,
        warmStart={"individuals": earlier},
        **goals,
    )
    assert [entry["score"] for entry in entries] == [0.9, 0.5, 0.1]


@pytest.mark.parametrize(("function", "count"), [(hill, 3), (lambda values: 100 + 50 * hill(values), 42)])
def test_a_search_passes_its_own_warm_start_on_only_if_it_confirmed_it(earlier, function, count):
    search, _ = searches.drive(
        searches.spec("Random", individuals=3, warmStart={"individuals": earlier}), function
    )
    entries = export(search.history.warm_start + search.history.individuals)
    assert len(searches.opened(searches.spec(warmStart={"individuals": entries})).history.warm_start) == count


def resumed_with_nothing_to_do(search, scores, failure=None):
    index = first_individual(search).index
    search.observe(index, 1, Training(START, readings_of(search.spec, scores[:-1])), START)
    search.observe(index, 1, Lost("Evicted.", readings=readings_of(search.spec, scores)), START)
    return search.observe(index, 2, Ended(START, START, readings_of(search.spec, []), failure), START).status


@pytest.mark.parametrize(("aggregate", "score"), [("Last", 0.7), ("Best", 0.8)])
def test_a_trainer_that_resumes_at_its_end_keeps_its_score(aggregate, score):
    search = builders.search(objective={"metric": "score", "aggregate": aggregate})
    assert resumed_with_nothing_to_do(search, [0.5, 0.8, 0.7]).score == score


@pytest.mark.parametrize("scores", [[0.5, 0.6], [0.5, 0.6, float("nan")]], ids=["end missed", "diverged"])
def test_it_keeps_no_score_that_was_not_its_last(scores):
    search = builders.search()
    for _ in range(2):
        train(search, [0.1, 0.2, 0.3])
    assert resumed_with_nothing_to_do(search, scores).reason == Reason.NO_SCORE


@pytest.mark.parametrize(("reason", "score"), [(Reason.NO_SCORE, 0.7), (Reason.TRAINER_FAILED, None)])
def test_a_metrics_file_that_the_resumed_trainer_left_alone_is_no_failure(reason, score):
    failure = Failure(reason, "What matches was left by an earlier attempt.")
    assert resumed_with_nothing_to_do(builders.search(), [0.5, 0.7], failure).score == score
