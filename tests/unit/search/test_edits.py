"""Editing the space in place, and what is never invented."""

import statistics

import numpy as np
import pytest

from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.search import Search, checked_spec, summarize
from tests.builders import begin, finish
from tests.unit.algorithms.searches import (
    NOW,
    PLANE,
    arbitrary,
    choice,
    drive,
    genes,
    hill,
    integer,
    opened,
    real,
    restarted,
    spec,
)

FOUR = ["GA", "CMA-ES", "GP-UCB", "Random"]
SPACES = [
    PLANE,
    [real("x", -1, 2), real("y")],
    [real("x", 0.4, 0.6), real("y")],
    [*PLANE, integer("n", 0, 9, was=3)],
    [choice("kind", ["a", "b", "c"]), *PLANE, real("z", when={"kind": ["a"]})],
    [real("y")],
]


def edited(search, document):
    search.edit(checked_spec(document, summarize(search, SearchStatus(), NOW)))
    return search


def without_digests(search):
    return [i.but(spec=i.spec.but(space=None, trainer=None)) for i in search.history.individuals]


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "GP-UCB"])
@pytest.mark.parametrize(
    "parameters", [SPACES[1], SPACES[3], [*PLANE, real("z")]], ids=["wider", "was", "added"]
)
def test_earlier_results_go_on_informing_the_algorithm(algorithm, parameters):
    search, _ = drive(spec("Random", individuals=60), hill)
    document = spec(algorithm, parameters, individuals=69)
    informed, _ = drive(document, hill, search=opened(document, search.history.individuals))
    blind, _ = drive(spec(algorithm, parameters, individuals=6), hill)
    scores = [[i.status.score for i in each.history.individuals[-6:]] for each in (informed, blind)]
    assert statistics.median(scores[0]) > statistics.median(scores[1]) / 2


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "Random"])
@pytest.mark.parametrize("seed", range(2))
def test_restarts_change_nothing_after_any_edits_with_trainers_running(algorithm, seed):
    def outcome(restarts):
        rng, running = np.random.default_rng(seed), []
        search = opened(document := spec(algorithm, individuals=40, parallelism=3))
        for step in range(1000):
            if step % 7 == 6:
                rules = ["y < 0.8"] if rng.random() < 0.3 else []
                requests = [{"id": f"t{step}", "try": {"y": step / 1000}}] if step < 30 else []
                space = SPACES[rng.integers(len(SPACES))]
                edited(
                    search, document := document | {"parameters": space, "where": rules, "requests": requests}
                )
            plan = search.plan(NOW, 0, set(running))
            if plan.verdict:
                return search.history.individuals
            running += [begin(search, individual, NOW).index for individual in plan.start]
            ended = search.history[running.pop(rng.integers(len(running)))]
            finish(search, ended, NOW, score=arbitrary(ended.spec.parameters))
            search = restarted(document, search) if restarts else search
        raise AssertionError("The search did not end.")

    calm = outcome(restarts=False)
    assert calm == outcome(restarts=True)
    assert len({individual.spec.space for individual in calm}) > 1


@pytest.mark.parametrize("algorithm", FOUR)
def test_the_same_parameters_in_another_order_change_nothing(algorithm):
    calm, _ = drive(spec(algorithm, individuals=12), hill)
    search, _ = drive(spec(algorithm, individuals=8), hill)
    document = spec(algorithm, PLANE[::-1], individuals=12)
    drive(document, hill, search=edited(search, document))
    assert genes(search) == genes(calm)


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES"])
def test_records_without_a_digest_go_on_as_they_were_unless_the_space_was_edited(algorithm):
    initial = [{"x": 0.1 + 0.2, "y": 0}]
    calm, _ = drive(document := spec(algorithm, individuals=20, initial=initial), hill)
    stored = without_digests(calm)[:8]
    assert genes(drive(document, hill, search=opened(document, stored))[0]) == genes(calm)

    with_digests = calm.history.individuals[:8]
    for parameters in (PLANE[::-1], *SPACES[1:]):
        document = spec(algorithm, parameters, individuals=16)
        old, new = (drive(document, arbitrary, search=opened(document, s))[0] for s in (stored, with_digests))
        assert genes(old) == genes(new)
        assert old.history[8].spec.generation == 3


@pytest.mark.parametrize("algorithm", FOUR)
def test_no_point_is_trained_twice_when_a_parameter_is_added_with_its_earlier_value(algorithm):
    search, _ = drive(spec(algorithm, [integer("x", 1, 4)]), arbitrary)
    document = spec(algorithm, [integer("x", 1, 4), choice("bias", [True, False], was=False)])
    _, verdict = drive(document, arbitrary, search=edited(search, document))
    later = [individual.spec.parameters for individual in search.history.individuals[4:]]
    assert verdict.reason == Reason.SPACE_EXHAUSTED and [point["bias"] for point in later] == [True] * 4


@pytest.mark.parametrize("lost", [[5], range(6)], ids=["the newest", "all"])
def test_an_edit_after_records_were_deleted(lost):
    search, _ = drive(spec("CMA-ES", individuals=6), hill)
    kept = [individual for individual in search.history.individuals if individual.index not in lost]
    search = Search(search.spec, 1, str, kept, ever_stored=6)
    document = spec("CMA-ES", SPACES[4], individuals=14)
    assert drive(document, arbitrary, search=edited(search, document))[1].reason == Reason.BUDGET_SPENT


def test_an_edit_for_which_a_new_search_would_be_refused_gives_a_warning():
    search, _ = drive(spec("Random", individuals=1), hill)
    edited(search, spec("Random", [real("x", 1e-5, 0.1, scale="Log", step=10)]))
    assert "spec.parameters[0].step" in summarize(search, SearchStatus(), NOW).warnings[0]


def test_at_an_edit_the_running_finish_and_of_the_waiting_only_those_that_fit_are_trained():
    fields = {"individuals": 3, "parallelism": 3, "initial": [{"x": 9}, {"x": 8}, {"x": 1}]}
    search = opened(spec("Random", [integer("x", 0, 9)], **fields))
    running = begin(search, search.plan(NOW, 0, set()).start[0], NOW)
    plan = edited(search, spec("Random", [integer("x", 0, 3)], **fields)).plan(NOW, 0, {0})
    assert [(i.index, i.status.reason) for i in plan.changed] == [(1, Reason.SPACE_EDITED)]
    assert [individual.index for individual in plan.start] == [2, 3]
    assert finish(search, running, NOW, score=1) == search.history.best
    assert not search.history.original({"x": 8}) and not search.refusals


def test_a_point_that_the_end_cut_short_is_given_up_if_it_no_longer_fits():
    search = opened(spec("Random", [integer("x", 5, 9)], budget={"maxDuration": "1m"}))
    search.plan(NOW, 0, set())
    search.plan(NOW, 60, {0})
    document = spec("Random", [integer("x", 0, 4)], individuals=2)
    drive(document, arbitrary, search=edited(search, document))
    assert [i.spec.parameters["x"] <= 4 for i in search.history.individuals] == [False, True, True]


def test_initial_may_be_edited_and_an_entry_that_no_longer_fits_does_not_end_the_search():
    search, _ = drive(spec("GA", individuals=3, initial=[{"x": 0.9}]), hill)
    document = spec("GA", [real("x", 0, 0.5)], individuals=5, initial=[{"x": 0.9}, {"x": 0.7}, {"x": 0.25}])
    drive(document, arbitrary, search=edited(search, document))
    assert search.history[3].spec.parameters == {"x": 0.25}
    assert [refusal.id for refusal in search.refusals] == ["initial[1]"]
    again = Search(search.spec, 1, str, search.history.individuals)
    document["budget"]["maxIndividuals"] = 6
    assert edited(again, document).plan(NOW, 0, set()).new[0].spec.parameters != {"x": 0.25}


@pytest.mark.parametrize("algorithm", FOUR)
def test_a_point_in_initial_is_trained_although_the_warm_start_knows_it(algorithm):
    earlier = {"individuals": [{"parameters": {"x": 0.5, "y": 0.5}, "score": -9}]}
    document = spec(algorithm, individuals=3, warmStart=earlier, initial=[{"x": 0.5, "y": 0.5}] * 2)
    search, _ = drive(document, hill, restart_every=1)
    first, second = search.history.individuals[:2]
    assert (first.spec.duplicate_of, first.status.score) == (None, hill({"x": 0.5, "y": 0.5}))
    assert (second.spec.duplicate_of, second.status.score) == (first.name, first.status.score)


def test_a_warm_start_takes_the_earlier_value_of_a_new_parameter():
    earlier = {"individuals": [{"parameters": {"x": 0.5, "y": 0.5}, "score": 1}]}
    best = opened(spec("Random", SPACES[3], warmStart=earlier)).history.warm_start[0]
    assert best.status.score == 1 and best.spec.parameters == {"x": 0.5, "y": 0.5, "n": 3}
