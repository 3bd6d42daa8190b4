"""Who is trained again, who wins, and what a search with finals does when it is steered."""

from datetime import timedelta

import pytest

from evosearch.api.errors import SpecError
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.contract.invocation import invocation
from evosearch.history import finalists, winner
from evosearch.history.roles import spec_for
from evosearch.report.progress import finished_count, seconds_left, share_done
from evosearch.search import attempts, summarize
from evosearch.search.attempt_state import Training, bad_exit
from evosearch.search.export import export
from tests import builders
from tests.builders import START, at, begin, finish, readings_of
from tests.unit.algorithms import searches

X = {"name": "x", "type": "Integer", "min": 0, "max": 1_000_000}
USUAL = {
    "initial": [{"x": x} for x in (1, 2, 3, 4, 5, 6)],
    "budget": {"maxIndividuals": 4},
    "finals": {"best": 2, "repeats": 2},
}


def search_with(stored=(), **fields):
    return builders.search(stored, **USUAL | fields)


def edit(search, **fields):
    search.edit(builders.spec(**USUAL | fields))


def run(search, in_finals=None, elapsed=0):
    """The score is x. `in_finals` holds for each x the results of its next finals, where None is a crash."""
    results, now = {x: list(scores) for x, scores in (in_finals or {}).items()}, last_end(search)
    while not (plan := search.plan(now, elapsed, set())).verdict:
        now = now if plan.start else plan.wake_at
        for individual in plan.start:
            x = individual.spec.parameters["x"]
            result = results[x].pop(0) if individual.spec.final_of else x
            running, now = begin(search, individual, now), now + timedelta(seconds=1)
            if result is None:
                search.history.put(attempts.failed(running, now, bad_exit(1)))
            else:
                finish(search, running, now, **result if isinstance(result, dict) else {"score": result})
    assert not any(results.values())
    return plan.verdict


def last_end(search):
    return max((individual.status.completion_time for individual in search.history.ended), default=START)


def status_of(search, verdict=None):
    return summarize(search, SearchStatus(), START, verdict)


def warnings_at_the_end(search):
    return status_of(search, search.plan(last_end(search), 0, set()).verdict).warnings


def decided():
    search = search_with()
    run(search, {4: [10, 20], 3: [17, 19]})
    return search


def until_the_first_final(search):
    while not (started := search.plan(START, 0, set()).start)[0].spec.final_of:
        for individual in started:
            finish(search, individual, score=individual.spec.parameters["x"])
    return started[0]


def test_the_best_mean_wins_and_not_the_luckiest_seed():
    search = search_with()
    verdict = run(search, {4: [10, 20], 3: [17, 19]})
    status = status_of(search)
    assert verdict.succeeded and verdict.message.endswith("i2 won the finals.")
    assert (status.best.individual, status.best.score, status.best.parameters) == ("i7", 18, {"x": 3})
    assert [(each.individual, each.score, [r.score for r in each.runs]) for each in status.finals] == [
        ("i2", 18, [17, 19]),
        ("i3", 15, [10, 20]),
    ]
    assert status.finals[0].spread == pytest.approx(2**0.5)
    assert (status.counts.succeeded, status.counts.finals, status.warnings) == (4, 4, ())
    assert winner(search.spec, reversed(search.history.individuals)) == search.history.winner


def test_a_loss_is_won_by_the_lowest_mean():
    search = search_with(objective={"metric": "score", "direction": "Minimize"})
    run(search, {1: [5, 7], 2: [4, 6]})
    assert (status_of(search).best.individual, status_of(search).best.score) == ("i6", 5)


def test_a_final_is_told_the_longer_command_and_its_seed():
    env = [{"name": "EPOCHS", "value": "5"}, {"name": "PLAN", "value": "$(EPOCHS)"}]
    search = search_with(
        trainer={"command": ["train"], "args": ["--x=$(x)"], "env": env},
        finals={"args": ["--long=$(x)"], "env": [{"name": "EPOCHS", "value": "100"}]},
    )
    final = until_the_first_final(search)
    call = invocation(search.spec, final, 1, "/out")
    assert call.args == ["--x=4", "--long=4"]
    assert list(call.env.items())[-2:] == [("EPOCHS", "100"), ("PLAN", "$(EPOCHS)")]
    assert call.env["EVOSEARCH_SEED"] == str(final.spec.seed)
    assert invocation(search.spec, search.history[3], 1, "/out").args == ["--x=4"]


def test_a_final_has_its_own_timeout_and_no_repeats():
    search = search_with(trainer={"command": ["train"], "timeout": "1m"}, finals={"timeout": "1h"})
    final = until_the_first_final(search)
    training = Training(START, readings_of(search.spec, [1]))
    assert search.observe(final.index, 1, training, at(61)).status.phase == "Running"
    assert search.wake_at(at(61), 0) == at(3600)
    assert "finals.timeout, 1h" in search.observe(final.index, 1, training, at(3600)).status.message
    assert spec_for(search_with(repeats=5).spec, final).repeats == 1


def test_a_finalist_whose_seed_crashes_twice_ranks_behind_until_it_is_retried():
    search = search_with(budget={"maxIndividuals": 4, "maxFailures": 0})
    assert run(search, {4: [30, None, None], 3: [17, 19]}).succeeded
    assert status_of(search).best.score == 18 and "1 of the finals failed" in warnings_at_the_end(search)[0]
    edit(search, requests=[{"id": "a", "retryFailed": True}])
    run(search, {4: [32]})
    assert (status_of(search).best.score, warnings_at_the_end(search)) == (31, ())
    assert search.history[9].spec.seed == search.history[5].spec.seed


def test_a_final_that_crashes_once_is_trained_again_and_its_finalist_can_win():
    search = search_with()
    assert run(search, {4: [30, None, 32], 3: [17, 19]}).succeeded
    assert (status_of(search).best.score, warnings_at_the_end(search)) == (31, ())


def test_the_last_final_is_blamed_only_when_the_search_has_waited_for_an_outage_to_end():
    search = search_with()
    assert run(search, {4: [10, 20], 3: [17, *[None] * 7]}).succeeded
    assert status_of(search).best.score == 15 and last_end(search) > at(75)


def test_an_outage_that_outlasts_the_wait_crowns_no_finalist_that_was_behind():
    search = search_with(finals={"best": 3, "repeats": 1}, parallelism=3)
    first = until_the_first_final(search)
    for final in list(search.history.active.values()):
        if final.spec.parameters["x"] == 2:
            finish(search, final, score=1)
        else:
            search.history.put(attempts.failed(begin(search, final, at(1)), at(2), bad_exit(1)))
    verdict = run(search, {4: [None] * 3, 3: [None] * 3})
    assert verdict.reason == Reason.FINALS_FAILED and "kept crashing" in verdict.message
    assert status_of(search).best.individual == first.spec.final_of


def test_a_final_that_began_in_the_second_of_a_crash_does_not_show_that_the_outage_is_over():
    search = search_with(finals={"best": 2, "repeats": 1}, parallelism=2)
    until_the_first_final(search)
    leader, other = sorted(search.history.active.values(), key=lambda final: -final.spec.parameters["x"])
    search.history.put(attempts.failed(begin(search, leader, at(1)), at(1), bad_exit(1)))
    finish(search, begin(search, other, at(1)), at(4), score=1)
    [retry] = search.plan(at(4), 0, set()).start
    search.history.put(attempts.failed(begin(search, retry, at(5)), at(5), bad_exit(1)))
    run(search, {4: [30]})
    assert status_of(search).best.score == 30


def test_a_final_that_crashes_late_without_a_score_is_trained_only_once_more():
    search = search_with(finals={"best": 1, "repeats": 1})
    final = until_the_first_final(search)
    for hour in (0, 1):
        running = begin(search, final, at(3600 * hour))
        search.history.put(attempts.failed(running, at(3600 * (hour + 1)), bad_exit(1)))
        plan = search.plan(at(3600 * (hour + 1)), 0, set())
        final = next(iter(plan.start), None)
    assert plan.verdict.reason == Reason.FINALS_FAILED


@pytest.mark.parametrize("edits", [{"where": ["x != 3"]}, {"parameters": [X | {"min": 4}]}])
def test_a_winner_that_an_edit_excludes_loses_at_once_and_for_good(edits):
    search, edits = decided(), edits | {"initial": []}
    edit(search, **edits)
    assert status_of(search).best.parameters == {"x": 4}
    run(search, {2: [1, 1]} if "where" in edits else {})
    edit(search, **edits, finals={"best": 2, "repeats": 3})
    run(search, {4: [15], 2: [1]} if "where" in edits else {4: [15]})
    assert (status_of(search).best.parameters, status_of(search).best.score) == ({"x": 4}, 15)


def test_finals_can_be_retried_when_the_time_is_up():
    search = search_with()
    run(search, {4: [30, None, None], 3: [17, 19]})
    edit(
        search, budget={"maxDuration": "1m"}, requests=[{"id": "a", "retry": "5"}, {"id": "b", "retry": "0"}]
    )
    run(search, {4: [32]}, elapsed=60)
    assert [refusal.id for refusal in search.refusals] == ["b"] and status_of(search).best.score == 31


def test_if_every_final_fails_so_does_the_search_and_mending_finals_trains_them_anew():
    search = search_with()
    verdict = run(search, {4: [None] * 4, 3: [None] * 3})
    assert verdict.reason == Reason.FINALS_FAILED and "No final gave a score" in verdict.message
    assert status_of(search).best.individual == "i3"
    edit(search, finals={"best": 2, "repeats": 2, "args": ["--mended"]})
    assert run(search, {4: [1, 2], 3: [3, 4]}).succeeded
    assert (status_of(search).best.score, warnings_at_the_end(search)) == (3.5, ())


def test_a_finalist_must_meet_the_constraints_in_its_finals():
    search = search_with(constraints=[{"metric": "score", "max": 15}])
    run(search, {4: [10, 22], 3: [1, 2]})
    assert status_of(search).best.parameters == {"x": 3}
    assert run(
        search_with(constraints=[{"metric": "score", "max": 15}]), {4: [16] * 2, 3: [17] * 2}
    ).reason == (Reason.FINALS_FAILED)


def test_a_raised_budget_trains_only_the_finals_that_are_then_missing():
    search = decided()
    edit(search, budget={"maxIndividuals": 5})
    run(search, {5: [1, 2]})
    assert [finalist.individual for finalist in status_of(search).finals] == ["i2", "i3", "i8"]
    assert search.history.trained == 5 and status_of(search).best.score == 18


def test_a_try_builds_on_the_winner_and_gets_finals_if_it_leads():
    parameters = [{"name": name, "type": "Integer", "min": 0, "max": 99} for name in "xy"]
    search = search_with(parameters=parameters)
    run(search, {4: [10, 20], 3: [17, 19]})
    edit(search, parameters=parameters, requests=[{"id": "a", "try": {"x": 50}}])
    run(search, {50: [40, 42]})
    assert status_of(search).best.parameters == search.history[2].spec.parameters | {"x": 50}


@pytest.mark.parametrize(
    ("finals", "trained", "score"),
    [
        ({"best": 3, "repeats": 2}, {2: [20, 22]}, 21),
        ({"best": 2, "repeats": 3}, {4: [30], 3: [18]}, 20),
        ({"best": 1, "repeats": 1, "timeout": "1h"}, {}, 18),
        ({"best": 1, "repeats": 1, "args": ["--longer"]}, {4: [7]}, 7),
        (None, {}, 4),
    ],
)
def test_an_edit_of_finals_keeps_those_that_can_be_compared(finals, trained, score):
    search = decided()
    edit(search, finals=finals)
    assert run(search, trained).succeeded and status_of(search).best.score == score


def test_finals_can_be_added_to_a_finished_search():
    search = search_with(finals=None)
    run(search)
    edit(search)
    run(search, {4: [10, 20], 3: [17, 19]})
    assert status_of(search).best.score == 18


def test_an_edit_stops_a_final_whose_score_would_not_count():
    search = search_with()
    begin(search, until_the_first_final(search))
    edit(search, finals={"best": 1, "repeats": 1, "args": ["--longer"]})
    run(search, {4: [7]})
    assert search.history[4].status.reason == Reason.FINALS_EDITED


def test_a_point_that_no_longer_fits_is_no_finalist():
    search = search_with(finals=None)
    run(search)
    edit(search, where=["x != 4"], initial=[])
    run(search, {3: [1, 2], 2: [3, 4]})
    assert status_of(search).best.parameters == {"x": 2}


def test_a_point_that_was_retried_is_one_finalist():
    search = search_with(finals=None)
    run(search)
    edit(search, requests=[{"id": "a", "retry": "3"}])
    run(search, {4: [1, 2], 3: [3, 4]})
    assert len(finalists(search.spec, search.history.individuals)) == 2


def test_a_final_that_was_stopped_is_not_made_again_and_is_not_held_against_its_finalist():
    search = search_with()
    until_the_first_final(search)
    edit(search, requests=[{"id": "a", "stop": "4"}])
    assert run(search, {4: [30], 3: [1, 2]}).succeeded and status_of(search).best.score == 30


def test_the_finals_follow_a_target_and_cannot_reach_one():
    search = search_with(objective={"metric": "score", "target": 2})
    assert run(search, {2: [0, 1], 1: [0, 0]}).reason == Reason.TARGET_REACHED
    search = search_with(objective={"metric": "score", "target": 10})
    assert run(search, {4: [10, 20], 3: [17, 19]}).reason == Reason.BUDGET_SPENT


def test_the_finals_follow_an_exhausted_space():
    parameters = [{"name": "x", "type": "Choice", "values": [1]}]
    search = search_with(parameters=parameters, initial=[])
    assert run(search, {1: [5, 6]}).reason == Reason.SPACE_EXHAUSTED


def test_the_gpu_hours_of_finals_are_shown_and_spend_no_budget():
    fields = {"budget": {"maxGpuHours": 1}, "finals": {"best": 1, "repeats": 1}}
    search = search_with(**fields)
    finish(search, begin(search, builders.first_individual(search)), at(3600), score=1)
    final = begin(search, search.plan(at(3600), 3600, set()).start[0], at(3600))
    plan = search.plan(at(9000), 3600, {final.index})
    assert (plan.changed, plan.verdict, plan.wake_at) == ([], None, None)
    finish(search, final, at(3 * 3600), score=2)
    assert status_of(search).gpu_hours == 3
    edit(search, **fields | {"budget": {"maxGpuHours": 2}})
    assert not search.plan(at(3 * 3600), 3600, set()).start[0].spec.final_of


def test_the_progress_leaves_room_for_the_finals():
    search = search_with()
    finish(search, until_the_first_final(search), score=1)
    status = status_of(search)
    assert status.condition("Progressing").message == "The finals are training."
    assert (share_done(search.spec, status, START), seconds_left(search.spec, status, START)) == (5 / 8, None)


def test_what_is_done_counts_each_place_in_the_budget_once():
    search = search_with(initial=[{"x": x} for x in (1, 1, 2, 3, 4)])
    run(search, {4: [10, 20], 3: [17, 19]})
    edit(search, initial=[{"x": x} for x in (1, 1, 2, 3, 4)], requests=[{"id": "a", "retry": "0"}])
    [retry] = search.plan(START, 0, set()).start
    assert status_of(search).done == 4
    finish(search, retry, score=1)
    status = status_of(search)
    assert (status.counts.succeeded, status.counts.duplicates, status.counts.finals) == (5, 1, 4)
    assert finished_count(status) == 4


def test_a_suspended_search_waits_for_its_finals():
    search = search_with(finals=None)
    run(search)
    edit(search, suspend=True)
    plan = search.plan(START, 0, set())
    assert (plan.new, plan.verdict) == ([], None)


def test_a_trainer_that_ignores_its_seed_is_pointed_out():
    search = search_with()
    run(search, {4: [5, 5], 3: [6, 6]})
    assert "EVOSEARCH_SEED" in warnings_at_the_end(search)[0]


def test_retention_keeps_every_final():
    search = search_with(retention={"keepBest": 1})
    run(search, {4: [10, 20], 3: [17, 19]})
    assert search.kept_indices() == {3, 4, 5, 6, 7}


def test_a_warm_start_takes_no_score_from_finals_and_brings_no_finalist():
    earlier = export(decided().history.individuals)[::-1]
    search = search_with(warmStart={"individuals": earlier}, initial=[{"x": 0}], budget={"maxIndividuals": 2})
    assert [each.status.score for each in search.take_warm_start([earlier], START)] == [4, 3, 2, 1]
    run(search, {4: [10, 20], 0: [17, 19]})
    assert [finalist.individual for finalist in status_of(search).finals] == ["i0", "i1"]


@pytest.mark.parametrize("restart_every", [None, 5])
@pytest.mark.parametrize("algorithm", ["GA", "GA-async", "CMA-ES", "GP-UCB", "Random"])
def test_finals_change_nothing_that_an_algorithm_proposes_afterwards(algorithm, restart_every):
    def proposals(**fields):
        search = None
        for individuals in (8, 15):
            document = searches.spec(algorithm, individuals=individuals, **fields)
            search = search and searches.restarted(document, search)
            search, _ = searches.drive(document, searches.hill, restart_every, search=search)
        own = [each.spec for each in search.history.individuals if not each.spec.final_of]
        return [(spec.generation, spec.parameters) for spec in own], len(search.history.finals)

    with_finals, count = proposals(finals={"best": 2, "repeats": 5} if restart_every else {})
    assert count >= 9 and with_finals == proposals()[0]


def test_args_need_a_trainer():
    with pytest.raises(SpecError, match=r"spec\.finals\.args: needs a trainer"):
        builders.spec(trainer=None, finals={"args": ["--long"]})
