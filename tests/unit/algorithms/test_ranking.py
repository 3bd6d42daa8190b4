import pytest

from evosearch.api.individual import Stop
from evosearch.api.reasons import Reason
from evosearch.history.front import front_of
from evosearch.history.ranking import rank_key
from evosearch.search import checked_spec
from tests.unit.algorithms.searches import individual, scored, spec


@pytest.mark.parametrize(("direction", "sign"), [("Maximize", 1), ("Minimize", -1)])
def test_the_order_of_every_kind_of_outcome(direction, sign):
    def stopped(index, *scores):
        stop = Stop(step=len(scores), score=sign * scores[-1])
        return individual(index, phase="Stopped", reason=Reason.EARLY_STOPPED, stop=stop)

    objective, bounds = {"metric": "score", "direction": direction}, [{"metric": "size", "max": 100}]
    checked = checked_spec(spec(objective=objective, constraints=bounds))
    best_first = [
        scored(0, sign * 2, size=100),
        scored(1, sign * -1e300, size=1),
        stopped(2, 1, 1),
        stopped(3, 9),
        stopped(4, 8),
        scored(5, sign * 3, size=101),
        scored(6, sign * 9, size=200),
        individual(-1, phase="Stopped", reason=Reason.OUT_OF_RANGE, metrics={"score": sign * 9, "size": 1}),
        individual(8, phase="Failed", reason=Reason.SCORE_NOT_FINITE),
    ]
    keys = [rank_key(checked, each) for each in best_first]
    assert keys == sorted(set(keys))


def test_bounds_in_different_units_weigh_alike():
    bounds = [{"metric": "size", "max": 1e6}, {"metric": "recall", "min": 0.8}]
    checked = checked_spec(spec(constraints=bounds))
    slightly_large, blind = scored(0, 1, size=1.01e6, recall=0.9), scored(1, 1, size=10, recall=0.4)
    assert rank_key(checked, slightly_large) < rank_key(checked, blind)


@pytest.mark.parametrize(
    ("score", "size", "wins", "loses"),
    [
        (2, 10, True, False),
        (1, 9, True, False),
        (2, 11, False, False),
        (0, 10, False, True),
        (1, 10, False, True),
    ],
)
def test_dominance_over_an_earlier_individual(score, size, wins, loses):
    checked = checked_spec(spec(secondaryObjectives=[{"metric": "size", "direction": "Minimize"}]))
    earlier, later = scored(0, 1, size=10), scored(1, score, size=size)
    front = front_of(checked.goals, [later, earlier])
    assert (earlier not in front, later not in front) == (wins, loses)
