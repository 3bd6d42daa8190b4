import numpy as np
import pytest

from evosearch.algorithms.ga.selection import pareto_order
from evosearch.api.errors import SpecError
from evosearch.search import checked_spec
from tests.unit.algorithms.searches import drive, genes, real, spec

SMALL = [{"metric": "size", "direction": "Minimize"}]
SPACE = [real("x"), *(real(f"waste{i}") for i in range(4))]


def trade(parameters):
    """Score grows with size, and the front is where nothing is wasted."""
    return {"score": parameters["x"] ** 0.5 - waste(parameters), "size": parameters["x"]}


def waste(parameters):
    return sum((parameters[f"waste{i}"] - 0.3) ** 2 for i in range(4))


@pytest.mark.parametrize("goals", [2, 3, 5])
def test_no_row_comes_before_one_that_dominates_it(goals):
    gains = np.random.default_rng(goals).integers(6, size=(80, goals)).astype(float)
    order = pareto_order(gains)
    assert sorted(order) == list(range(80))
    for place, row in enumerate(gains[order]):
        later = gains[order[place:]]
        assert not ((later >= row).all(axis=1) & (later > row).any(axis=1)).any()


@pytest.mark.parametrize("unit", [1, 1.7e307])
def test_a_front_keeps_its_ends_first_and_its_most_crowded_last(unit):
    along = np.array([0, 0.1, -10, 10, 0.2, 5]) * unit
    order = pareto_order(np.c_[along, -along])
    assert set(order[:2]) == {2, 3} and order[-1] == 1


@pytest.mark.parametrize("schedule", ["Generational", "Async"])
def test_the_ga_spreads_along_the_true_front(schedule):
    document = spec({"name": "GA", "schedule": schedule}, SPACE, 400, secondaryObjectives=SMALL)
    front = [member.spec.parameters for member in drive(document, trade)[0].history.front]
    assert {int(parameters["x"] * 4.99) for parameters in front} == set(range(5))
    assert np.median([waste(parameters) for parameters in front]) < 0.03


def test_the_front_holds_only_individuals_within_the_constraints():
    bounds = [{"metric": "size", "min": 0.2, "max": 0.6}]
    search, _ = drive(spec("GA", SPACE, 80, secondaryObjectives=SMALL, constraints=bounds), trade)
    assert len(search.history.front) > 2
    assert all(0.2 <= member.status.metrics["size"] <= 0.6 for member in search.history.front)


def test_a_restart_changes_nothing_with_several_goals():
    document = spec("GA", SPACE, 40, secondaryObjectives=SMALL, parallelism=3)
    assert genes(drive(document, trade, restart_every=2, order=0)[0]) == genes(drive(document, trade)[0])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"algorithm": "CMA-ES"}, "CMA-ES follows one score"),
        ({"algorithm": "GP-UCB"}, "GP-UCB follows one score"),
        ({"algorithm": {"name": "GA", "ga": {"preferSmaller": {}}}}, "already trade score for size"),
        ({"earlyStopping": {}}, "judges by score alone"),
    ],
)
def test_what_cannot_follow_several_goals_is_refused(fields, reason):
    with pytest.raises(SpecError, match=f"spec.secondaryObjectives: .*{reason}"):
        checked_spec(spec(secondaryObjectives=SMALL, **fields))
