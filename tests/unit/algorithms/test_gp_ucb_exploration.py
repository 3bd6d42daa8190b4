"""How GP-UCB answers a stall, and what it makes of names that several parameters share."""

import math

import numpy as np
import pytest

from evosearch.algorithms.gp.acquisition import PATIENCE, Exploration, climb, exploration_for
from evosearch.api.individual import Stop
from evosearch.api.reasons import Reason
from tests.unit.algorithms.searches import (
    PLANE,
    best,
    choice,
    drive,
    gp_ucb_of,
    hill,
    individual,
    integer,
    opened,
    optimized,
    real,
    restarted,
    scored,
    spec,
)


def next_exploration(search, seed=0):
    algorithm, observations = gp_ucb_of(search)
    rng = np.random.default_rng(seed)
    return exploration_for(algorithm.settings, algorithm.sample, observations, algorithm.loci, rng)


def with_scores(scores, parameters=PLANE, genes=None, **settings):
    search = opened(spec({"gpUcb": settings}, parameters, 100))
    for index, score in enumerate(scores):
        search.history.put(scored(index, score, genes[index] if genes else (0.5, 0.5)))
    return search


@pytest.mark.parametrize(
    ("scores", "stalled"),
    [
        pytest.param(range(12), False, id="improving"),
        pytest.param([0, 0, 1] + [0] * (PATIENCE - 1), False, id="one result short"),
        pytest.param([0, 1] + [0] * PATIENCE, True, id="stalled"),
        pytest.param([1] * (PATIENCE + 2), True, id="a tie is no progress"),
        pytest.param([0, 1] + [0] * (PATIENCE + 1), False, id="every second one stays near"),
        pytest.param([1] + [0] * PATIENCE + [2], False, id="a new best ends it"),
    ],
)
def test_a_stall_widens_the_search(scores, stalled):
    expected = Exploration(6, anywhere=True) if stalled else Exploration(4, anywhere=False)
    assert next_exploration(with_scores(scores, kappa=4)) == expected


@pytest.mark.parametrize(("reason", "kappa"), [(Reason.EARLY_STOPPED, 6), (Reason.RECORD_LOST, 4)])
def test_it_is_bolder_once_poor_trainings_are_stopped_early(reason, kappa):
    search = with_scores([1, 2], kappa=4)
    search.history.put(individual(2, phase="Stopped", reason=reason, stop=Stop(step=1, score=0)))
    assert next_exploration(search) == Exploration(kappa, anywhere=False)


def test_inherited_results_make_no_stall():
    earlier = optimized(hill, "Random", PLANE, 60)
    search = opened(spec("GP-UCB", warmStart={"individuals": earlier}))
    assert not next_exploration(search).anywhere


def test_the_published_schedule_takes_no_notice_of_a_stall():
    search = with_scores([1] + [0] * 15, exploration="Decaying")
    assert next_exploration(search) == Exploration(math.sqrt(math.log(16) / 16), anywhere=True)


def test_a_stall_retries_the_least_tried_name_and_holds_no_number():
    genes = [(position, 0.5) for position in [0.1] * 6 + [0.5] + [0.9] * 5]
    search = with_scores([1] + [0] * 11, [choice("word", "abc"), integer("n", 1, 3)], genes)
    held = {tuple(next_exploration(search, seed).held.items()) for seed in range(20)}
    assert held == {(), ((0, 0.5),)}


@pytest.mark.parametrize("anywhere", [False, True])
def test_candidates_keep_what_is_held_and_leave_the_leaders_only_if_allowed(anywhere):
    moves = gp_ucb_of(opened(spec("GP-UCB", [real(f"x{place}") for place in range(30)])))[0].moves
    leader, rng = np.full((1, 30), 0.02), np.random.default_rng(0)
    candidates = climb(
        lambda genes: genes.sum(axis=1), leader, Exploration(2, anywhere, {3: 0.7}), moves, rng
    )
    assert (candidates[:, 3] == 0.7).all()
    assert (candidates[0].mean() > 0.45) == anywhere


def test_a_restart_changes_nothing_in_a_stall():
    document = spec("GP-UCB", [choice("a", "wxyz"), choice("b", "wxyz"), real("x")], 22)
    steady, _ = drive(document, lambda parameters: 0)
    broken, _ = drive(document, lambda parameters: 0, restart_every=1)
    assert next_exploration(restarted(document, steady)).anywhere
    assert [i.spec for i in steady.history.individuals] == [i.spec for i in broken.history.individuals]


def distance(parameters, one, other, algorithm="GP-UCB"):
    search = opened(spec(algorithm, parameters))
    genes = [search.space.encode(values, [0.5] * len(search.space.loci)) for values in (one, other)]
    return math.dist(*gp_ucb_of(search)[0].features(np.array(genes)))


@pytest.mark.parametrize("second_list", ["abc", "cab", "bxay"])
@pytest.mark.parametrize(("algorithm", "nearer"), [("GP-UCB", True), ("GP-UCB-published", False)])
def test_swapping_two_names_is_a_smaller_change_than_replacing_them(second_list, algorithm, nearer):
    space, start = [choice("p", "abc"), choice("q", second_list)], {"p": "a", "q": "b"}
    swapped = distance(space, start, {"p": "b", "q": "a"}, algorithm)
    replaced = distance(space, start, {"p": "c", "q": "a"}, algorithm)
    assert (swapped < 0.99 * replaced) == nearer


def test_a_sequence_tallies_only_the_items_that_it_has():
    space = [{"name": "layers", "type": "Sequence", "maxLength": 4, "values": ["a", "b", "c"]}]
    search = opened(spec("GP-UCB", space))
    gene = search.space.encode({"layers": ["c", "a", "c"]}, [0.5] * 5)
    tallies = gp_ucb_of(search)[0].features(np.array([gene]))[0, -3:]
    assert tallies / tallies[0] == pytest.approx([1, 0, 2])


def test_what_one_layer_shows_about_a_name_helps_with_the_others():
    space = [choice(f"layer{place}", "abcde") for place in range(10)]

    def score(parameters):
        return sum("cadeb".index(name) for name in parameters.values())

    # 25 trainings are too few to learn the 50 effects one by one.
    assert np.median([best(optimized(score, "GP-UCB", space, 25, seed=s))["score"] for s in range(3)]) >= 39
