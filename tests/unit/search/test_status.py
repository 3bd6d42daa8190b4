"""The clocks, the progress and the limit that a search's status records."""

from unittest import mock

import pytest

from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.history import budget, ranking
from evosearch.history.budget import Verdict
from evosearch.report.progress import share_done
from evosearch.report.timeline import stints_of
from evosearch.search import attempts, summarize
from evosearch.search.status import with_clocks, with_state
from evosearch.sources import Snapshot
from tests.builders import START, at, begin, finish, first_individual, run_to_end, search, spec


@pytest.mark.parametrize("name", ["Random", "GP-UCB", "GA", "CMA-ES", "PBT"])
def test_generations_are_done_only_as_their_individuals_finish(name):
    few = {"populationSize": 2}
    settings = {"Random": few, "GP-UCB": few, "PBT": {"pbt": {"perturb": ["x"]}}}.get(name, {})
    running = search(algorithm={"name": name} | settings, budget={"maxGenerations": 2}, parallelism=3)
    shares = []
    while not (plan := running.plan(START, 0, set())).verdict:
        for individual in plan.start:
            shares.append(share_done(running.spec, summarize(running, SearchStatus(), START), START))
            finish(running, individual, score=individual.index)
    assert shares[0] == 0 and shares == sorted(set(shares)) and shares[-1] < 1
    assert running.generations_done == 2


def test_the_time_goes_on_while_anything_trains_and_the_budgets_clock_does_not():
    fields = {"budget": {"maxIndividuals": 1}, "finals": {"best": 1, "repeats": 1}}
    running = search(**fields)
    first = begin(running, first_individual(running))
    status = summarize(running, SearchStatus(), START)
    running.edit(spec(**fields, suspend=True))
    status = summarize(running, status, at(10))
    finish(running, first, at(30), score=1)
    status = summarize(running, status, at(30))
    assert (status.elapsed(at(99)), status.running_time(at(99))) == (10, 30)

    running.edit(spec(**fields))
    begin(running, running.plan(at(100), 10, set()).start[0], at(100))
    status = summarize(running, status, at(100))
    assert (status.elapsed(at(105)), status.running_time(at(105))) == (10, 35)


def test_what_is_stored_of_pauses_and_interruptions_is_bounded_and_no_time_is_lost():
    running, status = search(), SearchStatus()
    individual = first_individual(running)
    for start in range(0, 6000, 100):
        individual = begin(running, individual, at(start))
        status = with_state(status, at(start), None, None)
        individual = attempts.interrupted(running.spec, individual, at(start + 10), "", is_excused=True)
        status = with_clocks(status, at(start + 10), is_open=False)
    assert (len(status.periods), len(individual.status.earlier_attempts)) == (50, 32)
    assert status.running_time(at(9999)) == individual.status.training_seconds == 600
    stints = stints_of(Snapshot("s", running.spec, status, [individual], at(9999)))
    assert len(stints) == 33 and {stint.lane for stint in stints} == {0}


def test_the_finalists_are_worked_out_only_when_a_final_changes_its_phase():
    running = search(budget={"maxIndividuals": 1}, finals={"best": 1, "repeats": 1})
    finish(running, first_individual(running), score=1)
    final = begin(running, first_individual(running))
    with mock.patch("evosearch.history.records.finalists", wraps=ranking.finalists) as worked_out:
        for _ in range(3):
            running.history.put(final)
            assert summarize(running, SearchStatus(), START).best.score == 1
        assert worked_out.call_count == 1
        finish(running, final, score=2)
        assert summarize(running, SearchStatus(), START).best.score == 2


def test_the_limit_is_recorded_whatever_the_message_says():
    running = search(budget={"maxIndividuals": 1}, finals={"best": 1, "repeats": 1})
    verdict = run_to_end(running, lambda parameters: {"score": 1})
    status = with_state(SearchStatus(), START, Verdict(verdict.reason, "Other words.", verdict.limit), None)
    assert status.limit_reached == {"maxIndividuals": 1}
    assert budget.stored_verdict(running.spec, status).message == "Other words."
    assert not budget.stored_verdict(spec(budget={"maxIndividuals": 2}), status)


@pytest.mark.parametrize(
    ("message", "limit", "then", "raised"),
    [
        ("budget.maxIndividuals (30) is reached. t-0003 won the finals.", "maxIndividuals", 30, 31),
        ("budget.maxGpuHours (24.0) is reached.", "maxGpuHours", 24, 24.5),
        ("budget.maxGpuHours (1e-05) is reached.", "maxGpuHours", 1e-5, 1),
        ("budget.maxDuration (1.5h) is reached.", "maxDuration", "90m", "2h"),
        ("21 individuals failed, and budget.maxFailures is 20. The last", "maxFailures", 20, 50),
    ],
)
def test_the_limit_of_an_earlier_release_is_read_from_its_message(message, limit, then, raised):
    reason = Reason.TOO_MANY_FAILURES if limit == "maxFailures" else Reason.BUDGET_SPENT
    status = with_state(SearchStatus(), START, Verdict(reason, message), None)
    same, higher = (spec(budget={"maxGenerations": 9, limit: value}) for value in (then, raised))
    assert (budget.raised_limit(same, status), budget.raised_limit(higher, status)) == (None, limit)
    assert bool(budget.stored_verdict(same, status)) == (reason == Reason.BUDGET_SPENT)
    assert not budget.stored_verdict(higher, status)
