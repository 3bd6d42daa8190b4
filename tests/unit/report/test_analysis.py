"""Importance, good values and edges, against functions whose truth is known."""

import functools
import math
import random
import shlex
from dataclasses import replace

import pytest

import evosearch as api
from evosearch.report.analysis.edges import bounds_touched, edges_of, widening
from evosearch.report.analysis.effects import effect_cards, good_values
from evosearch.report.analysis.model import ScoreModel
from evosearch.report.analysis.parallel import names_within, parallel_chart
from evosearch.report.page import page
from tests.builders import document, spec
from tests.unit.cli.commands import choice, evosearch, exported, numbers, run
from tests.unit.dashboard.served import stored
from tests.unit.report.known import ALGORITHMS, DROPOUT, FUNCTIONS, LR, WIDTH, Function, bump, real, searched
from tests.unit.report.searches import snapshot

RANDOM = {"algorithm": {"name": "Random"}, "parameters": numbers(1, 1000) + numbers(1, 1000, "y")}
# PBT has no early stopping.
every_search = pytest.mark.parametrize(
    ("algorithm", "stops"),
    [(name, stops) for name in ALGORITHMS for stops in (False, True) if not (stops and name == "PBT")],
)


@functools.cache
def known(function, algorithm="GP-UCB", stops=True):
    return searched(FUNCTIONS[function], algorithm, stops)


@every_search
def test_the_parameter_that_decides_is_far_ahead_and_its_good_values_hold_the_best(algorithm, stops):
    search = known("one decides", algorithm, stops)
    model = ScoreModel.of(search)
    assert model.importances["lr"] > 0.9 and model.is_reliable
    [good] = good_values(model, model.axes[0])
    assert 5e-4 < good[0] < 3e-3 < good[-1] < 2e-2
    # Its best dropout is 0.
    assert edges_of(search) == []


@every_search
def test_idle_conditional_parameters_take_no_credit_from_their_parent(algorithm, stops):
    shares = ScoreModel.of(known("idle conditions", algorithm, stops)).importances
    assert shares["momentum"] + shares["dampening"] < 0.06 and min(shares["lr"], shares["optimizer"]) > 0.2


def test_a_conditional_parameter_that_matters_is_credited():
    model = ScoreModel.of(searched(FUNCTIONS["a condition matters"], "Random", False, individuals=100))
    assert model.importances["momentum"] > 0.2 and model.importances["dampening"] < 0.05


def test_trainings_that_diverge_count_as_the_worst_and_drown_nothing():
    model = ScoreModel.of(known("diverges", "Random", stops=False))
    assert list(model.importances)[:2] == ["lr", "dropout"] and model.importances["dropout"] > 0.03
    assert good_values(model, model.axes[0])[-1][-1] < 0.02


def test_importance_is_not_drowned_by_a_search_that_has_settled():
    noise, ga = random.Random(0), {"algorithm": {"name": "GA", "populationSize": 50}}
    search = snapshot(lambda p: {"score": min(p["y"], 900) + noise.gauss(0, 10)}, 1000, **RANDOM | ga)
    model = ScoreModel.of(search)
    assert model.importances["y"] > 0.95 and model.is_reliable and len(model.individuals) < 250


def test_noise_is_owned_up_to():
    noise = random.Random(0)
    search = snapshot(lambda p: {"score": noise.random()}, **RANDOM)
    chart, sheet, *_ = effect_cards(search)
    assert "too little to rely on" in chart.note and not sheet.rows and edges_of(search) == []


def test_the_good_values_are_said_in_words():
    rows = {name: rest for name, *rest in list(effect_cards(known("idle conditions")))[1].rows}
    assert rows["optimizer"] == ["sgd", "sgd"] and rows["momentum"][0] == "no clear difference"


def test_every_individual_has_a_line_of_its_kind():
    search = known("diverges")
    chart = parallel_chart(search)
    counts = {trace["name"]: trace["x"].count(None) for trace in chart.figure["data"]}
    ended = search.status.counts
    assert sum(counts.values()) == 50
    assert counts["stopped"] + counts.get("failed", 0) == 50 - ended.succeeded > 10
    high = {i.name for i in search.individuals if i.spec.parameters["lr"] >= 0.02}
    assert names_within(chart.lines, {"lr": [0.02, 1], "gone": [0, 1]}) == high != set()


def test_only_the_edges_that_are_no_natural_bounds_are_found():
    found = [(edge.parameter, edge.changes) for edge in edges_of(known("beyond the range"))]
    assert found == [("lr", {"max": 1}), ("width", {"max": 368})]


def test_the_edge_of_a_parameter_that_matters_far_less_than_another_is_found():
    function = Function(
        [LR, DROPOUT, WIDTH], lambda p: 0.8 * bump(p["lr"], 3e-3) + math.log2(p["width"]) / 33, {}
    )
    search = searched(function, "GP-UCB", stops=True, seed=10, individuals=30)
    assert [(edge.parameter, edge.side) for edge in edges_of(search)] == [("width", "top")]
    assert "The best width, 256, is at the top of its range" in page(search)


def test_the_end_of_a_level_ridge_is_seldom_taken_for_an_edge():
    """Noise can tilt the ridge in one search, so several are counted."""
    ridge = FUNCTIONS["three of seven interact"]
    searches = [searched(ridge, "GP-UCB", stops=True, seed=seed, individuals=30) for seed in range(10, 20)]
    on_the_bound = sum("batch" in [edge.parameter for edge in bounds_touched(s, [])] for s in searches)
    assert on_the_bound >= 5 and sum(bool(edges_of(search)) for search in searches) <= on_the_bound / 4


def test_a_bound_that_the_best_touches_by_chance_is_named_but_not_offered(tmp_path):
    search = snapshot(lambda p: {"score": -abs(p["x"] - 500)}, 20, initial=[{"x": 500, "y": 1000}], **RANDOM)
    assert ["y", "no clear difference", "1000, at the top, perhaps by chance"] in list(effect_cards(search))[
        1
    ].rows
    shown = " ".join(evosearch("status", "--dir", stored(tmp_path, search).path).out.split())
    assert "lies at the top of y, but the results do not show" in shown and "To widen" not in shown


def test_values_that_break_a_constraint_are_not_called_good():
    bound = {"constraints": [{"metric": "size", "max": 600}]}
    search = snapshot(lambda p: {"score": p["x"], "size": p["x"]}, 40, **RANDOM | bound)
    model = ScoreModel.of(search)
    [good] = good_values(model, model.axes[0])
    assert good[0] > 450 and good[-1] == search.winner.spec.parameters["x"] <= 600


def rising(parameter, towards, train=None, **fields):
    """A search whose score improves along x, up to the value that it tries first."""
    scale = math.log if parameter.get("scale") == "Log" else float
    space = {"parameters": [parameter, *numbers(1, 99, "y")], "initial": [{"x": towards}]}
    train = train or (lambda point: {"score": -abs(scale(point["x"]) - scale(towards))})
    return snapshot(train, 24, **RANDOM | space | fields)


@pytest.mark.parametrize(
    ("parameter", "towards", "expected"),
    [
        (real("x", 1e-5, 0.01, scale="Log"), 0.01, {"max": 0.1}),
        (real("x", 1e-5, 0.01, scale="Log"), 1e-5, {"min": 1e-6}),
        (real("x", 0, 0.5), 0.5, {"max": 0.75}),
        (real("x", 0.1, 0.5), 0.1, {"min": 0.01}),
        (real("x", 0.5, 0.9), 0.9, {"max": 0.99}),
        (real("x", -6, -2), -2, {"max": -0.2}),
        (real("x", 0.1, 0.7, step=0.1), 0.7, {"max": 0.9}),
        (numbers(64, 512)[0] | {"step": 8}, 64, {"min": 8}),
        (numbers(2, 6)[0], 2, {"min": 1}),
        (choice(16, 32, 64)[0], 64, {"values": [16, 32, 64, 128]}),
        (choice(4, 6, 8)[0], 4, {"values": [2, 4, 6, 8]}),
        (real("x", 0, 0.5), 0, None),
        (real("x", 0.5, 1), 1, None),
        (real("x", 0.5, 0.999), 0.999, None),
        (real("x", -1, 1), -1, None),
        (numbers(1, 6)[0], 1, None),
        (numbers(0, 1)[0], 1, None),
        (choice(1, 2, 4)[0], 1, None),
        (choice(0, 0.1, 0.2)[0], 0, None),
        (choice(0.9, 0.95, 0.99)[0], 0.99, None),
    ],
)
def test_the_wider_range_that_is_offered(parameter, towards, expected):
    assert [edge.changes for edge in edges_of(rising(parameter, towards))] == ([expected] if expected else [])


def test_nothing_is_offered_where_the_search_could_not_go_or_has_been():
    [x] = numbers(1, 100)
    search = rising(x, 100)
    assert edges_of(search) and not edges_of(rising(x, 100, where=["x <= 100"]))
    assert not edges_of(rising(x, 100, lambda p: "out of memory" if p["x"] > 92 else {"score": p["x"]}))
    narrowed = spec(parameters=numbers(1, 95) + numbers(1, 99, "y"))
    assert not edges_of(replace(search, spec=narrowed))


def test_only_the_limits_that_leave_no_room_are_raised():
    search = rising(numbers(1, 100)[0], 100, budget={"maxDuration": "10m", "maxIndividuals": 1000})
    assert widening(search, edges_of(search)) == {"parameters[x].max": "149", "budget.maxDuration": "15m45s"}


@pytest.mark.parametrize(("highest", "individuals"), [(101, 10), (9, 100)], ids=["spent", "exhausted"])
def test_the_command_that_status_offers_lets_the_search_go_on_beyond_the_edge(tmp_path, highest, individuals):
    fields = {"parameters": numbers(1, highest), "initial": [{"x": highest}], "algorithm": {"name": "GP-UCB"}}
    folder = tmp_path / "my runs"
    run(folder, individuals=individuals, **fields)
    shown = evosearch("status", "--dir", folder / "run").out
    assert f"The best x, {highest}, is at the top of its range" in shown
    assert evosearch(*shlex.split(shown.splitlines()[-1])[1:]).code == 0
    assert evosearch("status", "--dir", folder / "run", "-o", "json").json["edges"] == []
    assert run(folder, individuals=individuals, **fields).code == 0
    assert max(entry["score"] for entry in exported(folder)) > highest


def test_an_edit_reaches_a_study_that_is_running_and_a_bad_one_is_refused(tmp_path):
    def edit(*settings):
        return evosearch("edit", "--dir", tmp_path, *(f"--set={setting}" for setting in settings))

    written = document(parameters=numbers(1, 2), budget={"maxIndividuals": 4})
    del written["trainer"]
    with api.Study(written, tmp_path, progress=False) as study:
        trial = study.ask()
        for setting, refusal in [
            ("parameters[x].max=0", "1 is above max 0"),
            ("parameters[y].max=9", "y is neither a name"),
            ("seed=3", "spec.seed: is not parameters, budget or suspend"),
        ]:
            outcome = edit(setting)
            assert outcome.code == 2 and refusal in outcome.err
        assert edit("parameters[x].min=50", "parameters[x].max=60").code == 0
        study.tell(trial, 1)
        assert study.ask().parameters["x"] >= 50
