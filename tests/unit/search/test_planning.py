import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.history import budget
from evosearch.search import attempts, summarize
from tests import builders
from tests.builders import START, at, begin, finish, first_individual, run_to_end


def x_is_score(parameters):
    return {"score": parameters["x"]}


def as_stored(search):
    return [
        Individual.model_validate(json.loads(json.dumps(i.to_json()))) for i in search.history.individuals
    ]


@pytest.mark.parametrize(
    ("fields", "train", "reason", "trained"),
    [
        ({"budget": {"maxIndividuals": 7}, "parallelism": 3}, x_is_score, "BudgetSpent", 7),
        (
            {"budget": {"maxGenerations": 2}, "algorithm": {"name": "Random", "populationSize": 4}},
            x_is_score,
            "BudgetSpent",
            8,
        ),
        ({"objective": {"metric": "score", "target": 0}}, x_is_score, "TargetReached", 1),
        (
            {"objective": {"metric": "score", "target": -1, "direction": "Minimize"}},
            x_is_score,
            "BudgetSpent",
            10,
        ),
        (
            {"parameters": [{"name": "x", "type": "Choice", "values": [1, 2]}]},
            x_is_score,
            "SpaceExhausted",
            2,
        ),
        ({"budget": {"maxIndividuals": 99, "maxFailures": 2}}, lambda _: {}, "TooManyFailures", 3),
        ({}, lambda _: {}, "NoResult", 10),
        ({"constraints": [{"metric": "score", "max": -1}]}, x_is_score, "NoResult", 10),
    ],
)
def test_how_a_search_ends(fields, train, reason, trained):
    search = builders.search(**fields)
    assert (run_to_end(search, train).reason, search.history.trained) == (reason, trained)


def test_a_duplicate_starts_no_trainer_spends_no_budget_and_shares_the_result():
    search = builders.search(initial=[{"x": 5}, {"x": 5}], budget={"maxIndividuals": 2}, parallelism=9)
    assert [individual.index for individual in search.plan(START, 0, set()).start] == [0, 2]
    finish(search, search.history[0], score=3)
    [duplicate] = search.plan(START, 0, {2}).changed
    assert (duplicate.spec.duplicate_of, duplicate.status.score) == ("i0", 3)


@pytest.mark.parametrize("limit", [{"maxDuration": "1h"}, {"maxGpuHours": 2}])
def test_the_clock_stops_running_trainers(limit):
    search = builders.search(budget=limit, trainer={"command": ["t"], "gpus": 2})
    begin(search, first_individual(search))
    assert budget.seconds_until_hard_stop(search.history, at(600), 600) == pytest.approx(3000)
    assert not search.plan(at(3599), 3599, {0}).changed
    plan = search.plan(at(3600), 3600, {0})
    assert plan.verdict and plan.changed[0].status.reason == "SearchEnded"


def test_a_cut_budget_stops_only_those_that_have_not_begun():
    search = builders.search(parallelism=3)
    begin(search, search.plan(START, 0, set()).start[2])
    search.edit(builders.spec(parallelism=3, budget={"maxIndividuals": 1}))
    plan = search.plan(START, 0, {0, 1, 2})
    assert ([i.index for i in plan.changed], plan.verdict) == ([1, 0], None)


def test_suspending_withdraws_only_those_that_have_not_begun():
    search = builders.search(parallelism=2)
    begin(search, search.plan(START, 0, set()).start[0])
    search.edit(builders.spec(parallelism=2, suspend=True))
    plan = search.plan(START, 0, {0, 1})
    assert ([i.index for i in plan.withdraw], plan.start, plan.changed) == ([1], [], [])


def test_suspended_time_does_not_count():
    search, status = builders.search(), SearchStatus()
    for second, suspend in ((0, False), (10, True), (500, False)):
        search.edit(builders.spec(suspend=suspend))
        status = summarize(search, status, at(second))
    assert status.elapsed(at(505)) == 15


def test_a_deleted_record_keeps_its_place():
    search = builders.search(budget={"maxIndividuals": 3})
    run_to_end(search, x_is_score)
    first, _, third = as_stored(search)
    restored = builders.search([third, first])
    assert [i.status.reason for i in restored.history.individuals] == [None, "RecordLost", None]
    assert first_individual(restored).index == 3


def test_the_status_does_not_grow_with_the_history():
    def size(individuals):
        goals = [{"metric": "size", "direction": "Minimize"}]
        search = builders.search(budget={"maxIndividuals": individuals}, secondaryObjectives=goals)
        verdict = run_to_end(search, lambda parameters: {"score": parameters["x"], "size": parameters["x"]})
        return len(json.dumps(summarize(search, SearchStatus(), START, verdict).to_json()))

    assert size(400) < 1.05 * size(100)


def test_retention_keeps_the_best_and_the_unfinished():
    search = builders.search(parallelism=4, retention={"keepBest": 1})
    started = search.plan(START, 0, set()).start
    for individual, metrics in zip(started, [{"score": 1}, {"score": 2}, {}], strict=False):
        finish(search, individual, **metrics)
    assert search.kept_indices() == {1, 3}


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from(["GA", "CMA-ES", "Random"]), st.integers(1, 9), st.integers(0, 999))
def test_restarts_interruptions_and_the_order_of_results_change_nothing(name, parallelism, seed):
    rng = random.Random(seed)
    fields = {
        "algorithm": {"name": name, "populationSize": 5},
        "parameters": [{"name": axis, "type": "Integer", "min": 0, "max": 6} for axis in "xy"],
        "budget": {"maxGenerations": 4},
    }

    def train(parameters):
        return {} if parameters["y"] == 3 else {"score": parameters["x"] % 4}

    def essence(search):
        individuals = search.history.individuals
        return [(i.spec, i.status.phase, i.status.score) for i in individuals], search.history.best.name

    calm = builders.search(**fields)
    run_to_end(calm, train)

    fields |= {"parallelism": parallelism, "trainer": {"command": ["train"], "maxRetries": 99}}
    search, launched = builders.search(**fields), set()
    while not (plan := search.plan(START, 0, launched)).verdict:
        launched |= {begin(search, individual).index for individual in plan.start}
        assert len(launched) <= parallelism
        launched.remove(index := rng.choice(sorted(launched)))
        if rng.random() < 0.2:
            search.history.put(attempts.interrupted(search.spec, search.history[index], START, "Evicted."))
        else:
            finish(search, search.history[index], **train(search.history[index].spec.parameters))
        if rng.random() < 0.2:
            search = builders.search(as_stored(search), **fields)
    assert essence(search) == essence(calm)
