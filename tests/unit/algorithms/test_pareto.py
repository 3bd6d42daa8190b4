import numpy as np
import pytest

from evosearch.algorithms.ga.selection import pareto_order
from evosearch.api.errors import SpecError
from evosearch.search import checked_spec
from tests.unit.algorithms.searches import drive, genes, gp_ucb_of, opened, optimized, real, spec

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


def area_under(results):
    """The hypervolume of some results of `trade`, up to a score of 0 and a size of 1. At most 2/3."""
    sizes, scores = np.transpose(sorted((result["size"], max(result["score"], 0)) for result in results))
    return np.maximum.accumulate(scores) @ np.diff([*sizes, 1])


@pytest.mark.parametrize(("parallelism", "units"), [(1, (1, 1)), (6, (1, 1)), (1, (1e-9, 1e300))])
def test_gp_ucb_covers_more_of_the_front_than_the_ga_in_any_units(parallelism, units):
    def in_units(parameters):
        return {
            name: value * unit for (name, value), unit in zip(trade(parameters).items(), units, strict=True)
        }

    def covered(algorithm):
        document = spec(algorithm, SPACE, 50, secondaryObjectives=SMALL, parallelism=parallelism)
        return area_under(
            trade(member.spec.parameters) for member in drive(document, in_units)[0].history.front
        )

    assert covered("GP-UCB") > max(covered({"name": "GA"}), 0.5)


def test_gp_ucb_serves_five_goals_of_which_one_is_constant_while_some_trainings_fail():
    def distances(parameters):
        x, y = parameters["x"], parameters["y"]
        corners = {"score": -np.hypot(x - 0.2, y - 0.2), "a": np.hypot(x - 0.2, y - 0.5)}
        return {} if x > 0.8 else corners | {"b": np.hypot(x - 0.5, y - 0.2), "c": x + y, "d": 1}

    goals = [{"metric": name, "direction": "Minimize"} for name in "abcd"]
    history = drive(spec("GP-UCB", individuals=30, secondaryObjectives=goals), distances)[0].history
    assert len(history.front) > 15 and history.failures <= 3


@pytest.mark.parametrize(("algorithm", "individuals"), [("GA", 80), ("GP-UCB", 30)])
def test_the_front_holds_only_individuals_within_the_constraints(algorithm, individuals):
    bounds = [{"metric": "size", "min": 0.2, "max": 0.6}]
    search, _ = drive(
        spec(algorithm, SPACE, individuals, secondaryObjectives=SMALL, constraints=bounds), trade
    )
    assert len(search.history.front) > 2
    assert all(0.2 <= member.status.metrics["size"] <= 0.6 for member in search.history.front)


@pytest.mark.parametrize(
    ("algorithm", "individuals", "order"),
    [("GA", 40, 0), ("GP-UCB", 20, None), ("GP-UCB-published", 12, None)],
)
def test_a_restart_changes_nothing_with_several_goals(algorithm, individuals, order):
    document = spec(algorithm, SPACE, individuals, secondaryObjectives=SMALL, parallelism=3)
    assert genes(drive(document, trade, restart_every=2, order=order)[0]) == genes(drive(document, trade)[0])


def test_gp_ucb_remembers_the_small_end_of_the_front_in_a_long_search():
    search, _ = drive(spec("Random", SPACE, 600, secondaryObjectives=SMALL), trade)
    document = spec("GP-UCB", SPACE, 600, secondaryObjectives=SMALL)
    kept = gp_ucb_of(opened(document, search.history.individuals))[0].sample.kept
    assert len(kept) < 300 and {m.index for m in search.history.front} <= {o.index for o in kept}


@pytest.mark.parametrize("shift", [0, 5])
def test_gp_ucb_trains_a_front_of_its_own_after_a_warm_start(shift):
    earlier = optimized(trade, "GP-UCB", SPACE, 40, secondaryObjectives=SMALL)

    def on_new_data(parameters):
        return trade(parameters) | {"score": trade(parameters)["score"] - shift}

    def covered(**fields):
        entries = optimized(on_new_data, "GP-UCB", SPACE, 14, secondaryObjectives=SMALL, seed=2, **fields)
        return area_under(trade(entry["parameters"]) for entry in entries if entry["onFront"])

    assert covered(warmStart={"individuals": earlier}) > covered() + 0.1


def test_gp_ucb_extends_its_front_after_an_edit_of_the_ranges():
    def ranging(low, high, individuals):
        return spec("GP-UCB", [real("x", low, high), *SPACE[1:]], individuals, secondaryObjectives=SMALL)

    search, _ = drive(ranging(0, 0.5, 25), trade)
    search.edit(checked_spec(ranging(0.2, 1, 45)))
    sizes = [member.spec.parameters["x"] for member in drive(None, trade, search=search)[0].history.front]
    assert min(sizes) < 0.2 and max(sizes) > 0.9


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"algorithm": "CMA-ES"}, "CMA-ES follows one score"),
        ({"algorithm": {"name": "PBT"}}, "PBT follows one score"),
        ({"algorithm": {"name": "GA", "ga": {"preferSmaller": {}}}}, "already trade score for size"),
    ],
)
def test_what_cannot_follow_several_goals_is_refused(fields, reason):
    with pytest.raises(SpecError, match=f"spec.secondaryObjectives: .*{reason}"):
        checked_spec(spec(secondaryObjectives=SMALL, **fields))
