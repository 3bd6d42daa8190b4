"""Points that the end of a search kept from their training get it when the budget grows."""

from evosearch.api.reasons import Reason
from evosearch.history.roles import Role
from tests import builders
from tests.builders import START, at, begin, finish, run_to_end


def x_is_score(parameters):
    return {"score": parameters["x"]}


def test_those_that_the_end_of_the_time_stopped_are_trained_first_and_spend_no_more_budget():
    fields = {"initial": [{"x": 1}, {"x": 2}, {"x": 3}], "parallelism": 2}
    search = builders.search(budget={"maxIndividuals": 4, "maxDuration": "1m"}, **fields)
    for individual in search.plan(START, 0, set()).start:
        begin(search, individual)
    assert search.plan(at(60), 60, {0, 1}).verdict.reason == Reason.NO_RESULT

    reopened = builders.search(search.history.individuals, budget={"maxIndividuals": 4}, **fields)
    assert run_to_end(reopened, x_is_score).reason == Reason.BUDGET_SPENT
    later = reopened.history.individuals[2:]
    assert [(i.spec.retry_of, i.status.score) for i in later[:3]] == [("i0", 1), ("i1", 2), (None, 3)]
    assert len(later) == 4


def test_a_budget_that_grows_by_one_brings_back_one():
    search = builders.search(budget={"maxIndividuals": 3}, parallelism=3)
    finish(search, search.plan(START, 0, set()).start[0], score=1)
    for budget, succeeded in [(1, 1), (2, 2), (3, 3), (4, 4)]:
        search.edit(builders.spec(budget={"maxIndividuals": budget}, parallelism=3))
        run_to_end(search, x_is_score)
        assert search.history.count("Succeeded") == succeeded
    assert search.history.roles[Role.RETRY] == 2


def test_a_space_is_exhausted_only_when_the_stopped_have_been_trained():
    space = [{"name": "x", "type": "Choice", "values": [1, 2]}]
    search = builders.search(parameters=space, budget={"maxDuration": "1m"}, parallelism=2)
    search.plan(START, 0, set())
    search.plan(at(60), 60, {0, 1})
    search.edit(builders.spec(parameters=space, budget={"maxDuration": "1h"}))
    assert run_to_end(search, x_is_score).reason == Reason.SPACE_EXHAUSTED
    assert search.history.count("Succeeded") == 2
