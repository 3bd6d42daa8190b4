"""Where trainings are stopped early, GP-UCB keeps away from near copies and from the ends of ranges."""

import numpy as np
import pytest

from evosearch.algorithms.gp.penalties import penalty
from evosearch.api.individual import Stop
from evosearch.api.reasons import Reason
from tests.unit.algorithms.searches import choice, gp_ucb_of, individual, opened, real, scored, spec

CUBE = [real(name) for name in "abcdef"]
GOOD, POOR = (0.4,) * 6, (0.7,) * 6


def searched(parameters=CUBE, count=1, reason=Reason.EARLY_STOPPED, algorithm="GP-UCB", **fields):
    search = opened(spec(algorithm, parameters, 200, **fields))
    for index in range(count):
        search.history.put(scored(index, 1, GOOD, size=1))
    search.history.put(individual(count, POOR, phase="Stopped", reason=reason, stop=Stop(step=1, score=0)))
    return gp_ucb_of(search)


def penalties(genes, running=(), **how):
    algorithm, _ = searched(**how)
    points = algorithm.features(np.array([*genes, *running]))
    return penalty(algorithm.sample, points[len(genes) :])(points[: len(genes)])


def test_a_near_copy_and_a_corner_cost_more_than_a_new_point_inside():
    inside = (0.3, 0.7) * 3
    copy, corner, new = penalties([(0.41,) * 6, (0, 1) * 3, inside])
    assert min(copy, corner) > new + 0.5
    assert penalties([inside], running=[inside])[0] > new + 0.5


def test_another_name_makes_no_copy():
    same, other = penalties([GOOD, (*GOOD[:5], 0.9)], parameters=[*CUBE[:5], choice("word", "abc")])
    assert same > 0.9 and other < 0.1


@pytest.mark.parametrize(
    "how",
    [{"count": 99}, {"reason": Reason.RECORD_LOST}, {"parameters": [choice(n, [1, 2, 3]) for n in "abcdef"]}],
    ids=["after many results", "while nobody is stopped early", "without a range"],
)
def test_there_is_no_penalty(how):
    assert not penalties([GOOD, (1,) * 6], **how).any()


@pytest.mark.parametrize(
    ("how", "is_penalised"),
    [
        ({}, True),
        ({"algorithm": {"gpUcb": {"exploration": "Decaying"}}}, False),
        ({"secondaryObjectives": [{"metric": "size"}]}, False),
    ],
)
def test_it_moves_the_proposals_of_the_default_with_one_goal(monkeypatch, how, is_penalised):
    def proposed():
        algorithm, observations = searched(count=5, **how)
        return algorithm.ask(observations).gene

    gene = proposed()
    monkeypatch.setattr("evosearch.algorithms.gp.gp_ucb.penalty", lambda *_: lambda points: 0)
    assert (proposed() != gene) == is_penalised
