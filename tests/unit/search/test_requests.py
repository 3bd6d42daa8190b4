"""Trying, stopping and retrying, in the core."""

import pytest

from evosearch.api.reasons import Reason
from tests import builders
from tests.builders import START, at, begin, finish, run_to_end

PLANE = [{"name": name, "type": "Integer", "min": 0, "max": 1000} for name in "xy"]


def total(parameters):
    return {"score": sum(parameters.values())}


def asked(search, *requests, **fields):
    search.edit(builders.spec(requests=list(requests), **{"parameters": PLANE} | fields))
    return search.plan(START, 0, set())


@pytest.mark.parametrize(
    "fields",
    [
        {"budget": {"maxIndividuals": 2}},
        {"budget": {"maxGenerations": 2}},
        {"objective": {"metric": "score", "target": 0}},
    ],
    ids=["individuals", "generations", "target"],
)
def test_a_finished_search_trains_a_tried_point_once_and_ends_as_before(fields):
    search = builders.search(parameters=PLANE, **fields)
    verdict, best, count = run_to_end(search, total), search.history.best, len(search.history)
    request = {"id": "a", "try": {"x": 1000}}
    plan = asked(search, request, **fields)
    [tried] = plan.start
    assert (tried.spec.parameters, plan.verdict) == ({"x": 1000, "y": best.spec.parameters["y"]}, None)
    restarted = builders.search(search.history.individuals, parameters=PLANE, requests=[request], **fields)
    assert run_to_end(restarted, total) == verdict
    assert len(restarted.history) == count + 1 and restarted.history[count].status.phase == "Succeeded"


def test_a_tried_point_starts_before_others_that_wait_and_takes_none_of_their_places():
    fields = {"budget": {"maxIndividuals": 2}}
    search = builders.search(parameters=PLANE, parallelism=2, **fields)
    search.plan(START, 0, set())
    plan = asked(search, {"id": "a", "try": {"x": 1, "y": 1}}, **fields)
    assert ([i.index for i in plan.start], plan.changed) == ([2], [])
    run_to_end(search, total)
    assert search.history.count("Succeeded") == 3


def test_a_try_keeps_the_bests_values_unless_they_would_leave_it_inactive():
    nested = [
        {"name": "optimizer", "type": "Choice", "values": ["adam", "sgd", "lion"]},
        {"name": "momentum", "type": "Real", "min": 0, "max": 1, "when": {"optimizer": ["sgd"]}},
        {"name": "lr", "type": "Real", "min": 0, "max": 1},
    ]
    search = builders.search(parameters=nested, initial=[{"optimizer": "adam", "lr": 0.1 + 0.2}])
    finish(search, builders.first_individual(search), score=1)
    plan = asked(search, {"id": "a", "try": {"momentum": 0.5}}, parameters=nested)
    assert plan.start[0].spec.parameters == {"optimizer": "sgd", "momentum": 0.5, "lr": 0.1 + 0.2}


def test_a_stopped_individual_is_not_trained_again_until_that_is_asked_for():
    fields = {"parameters": [{"name": "x", "type": "Choice", "values": [1, 2]}]}
    search = builders.search(**fields)
    begin(search, builders.first_individual(search))
    [stopped] = asked(search, {"id": "a", "stop": "0"}, **fields).changed
    assert stopped.status.reason == Reason.STOPPED_BY_USER and not search.wants(0, 1)
    restarted = builders.search(search.history.individuals, budget={"maxIndividuals": 99}, **fields)
    assert (run_to_end(restarted, total).reason, len(restarted.history)) == (Reason.SPACE_EXHAUSTED, 2)
    [again] = asked(restarted, {"id": "a", "stop": "0"}, {"id": "b", "retry": "i0"}, **fields).start
    assert (again.spec.retry_of, again.spec.parameters) == ("i0", stopped.spec.parameters)
    assert not restarted.refusals


def test_retrying_all_failures_is_completed_after_a_kill_and_then_never_repeated():
    fields = {"budget": {"maxIndividuals": 3}, "parameters": PLANE}
    search = builders.search(**fields)
    run_to_end(search, lambda _: {})
    fields["requests"] = [{"id": "a", "retryFailed": True}]
    search.edit(builders.spec(**fields))
    assert len(search.plan(at(5), 0, set()).new) == 3
    search = builders.search(search.history.individuals[:4], **fields)
    assert [i.spec.retry_of for i in search.plan(at(9), 0, set()).new] == ["i1", "i2"]
    run_to_end(search, lambda _: {})
    assert not builders.search(search.history.individuals, **fields).plan(at(20), 0, set()).new


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({}, "needs exactly one of"),
        ({"stop": "1", "retry": "0"}, "needs exactly one of"),
        ({"try": {"x": -1}}, "the nearest inside is 0"),
        ({"try": {"x": {"a": 1}}}, "is not a number"),
        ({"try": {"x": 2, "y": 2}}, "i1 has these parameters, and is Running"),
        ({"stop": "0"}, "i0 has already finished"),
        ({"stop": "9"}, "no individual 9"),
        ({"retry": "i1"}, "is Running"),
        ({"retryFailed": True}, "No individual has failed"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_and_the_search_goes_on(request_, message):
    fields = {"initial": [{"x": 1, "y": 1}, {"x": 2, "y": 2}], "parallelism": 2}
    search = builders.search(parameters=PLANE, **fields)
    first, second = search.plan(START, 0, set()).start
    finish(search, first, score=1)
    begin(search, second)
    plan = asked(search, {"id": "a"} | request_, **fields)
    assert message in search.refusals[0].message
    assert plan.start and not plan.verdict and not any(i.spec.request for i in plan.new)
    asked(search, **fields)
    assert not search.refusals


def test_the_limit_on_time_holds_for_requests():
    fields = {"budget": {"maxDuration": "1m"}, "requests": [{"id": "a", "try": {"x": 1}}]}
    search = builders.search(**fields)
    begin(search, builders.first_individual(search))
    fields["requests"].append({"id": "b", "try": {"x": 2}})
    search.edit(builders.spec(**fields))
    plan = search.plan(at(60), 60, {0})
    assert plan.verdict and not plan.new and "maxDuration" in search.refusals[0].message
