"""The rules of `where`."""

import pytest

from evosearch.api.errors import SpecError
from evosearch.api.reasons import Reason
from evosearch.search import checked_spec
from evosearch.space.checks import allowed_share
from evosearch.space.rule import Rule
from evosearch.space.ruled import RuledSpace
from tests.unit.algorithms.searches import ALGORITHMS, arbitrary, choice, drive, integer, real, spec

MODEL = [integer("width", 8, 256), integer("heads", 1, 16), real("lr")]


def points(search):
    return [individual.spec.parameters for individual in search.history.individuals]


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "GP-UCB-published"])
def test_no_algorithm_spends_anything_on_a_point_that_breaks_a_rule(algorithm):
    rules = ["width % heads == 0", "heads > 2", "lr * width < 50"]
    search, _ = drive(spec(algorithm, MODEL, individuals=14, where=rules, initial=[{"heads": 7}]), arbitrary)
    assert len(points(search)) == search.history.count("Succeeded") == 14
    assert all(
        p["width"] % p["heads"] == 0 and p["heads"] > 2 and p["lr"] * p["width"] < 50 for p in points(search)
    )


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "GP-UCB", "Random"])
def test_the_space_is_exhausted_when_every_allowed_point_is_trained(algorithm):
    document = spec(algorithm, [integer("a", 1, 6), integer("b", 1, 6)], where=["a * b == 6"])
    search, verdict = drive(document, arbitrary)
    assert verdict.reason == Reason.SPACE_EXHAUSTED and sorted(p["a"] for p in points(search)) == [1, 2, 3, 6]


def test_rules_that_share_no_parameter_are_met_however_rare_they_are_together():
    document = spec(
        "Random", [real(name) for name in "abcd"], individuals=3, where=[f"{n} < 0.02" for n in "abcd"]
    )
    assert all(max(point.values()) < 0.02 for point in points(drive(document, arbitrary)[0]))


def test_a_warm_start_neither_trains_nor_crowns_a_point_that_breaks_a_rule():
    earlier = {"individuals": [{"parameters": {"width": 9, "heads": 2, "lr": 0}, "score": 9}]}
    search, _ = drive(
        spec("GA", MODEL, individuals=4, where=["width % heads == 0"], warmStart=earlier), arbitrary
    )
    assert search.history.best.index >= 0 and all(p["width"] % p["heads"] == 0 for p in points(search))


@pytest.mark.parametrize(
    ("rule", "point", "holds"),
    [
        ("model.width % batch-size == 0", {"model.width": 8, "batch-size": 4}, True),
        ("model.width-1 > lambda", {"model.width": 2, "lambda": 1}, False),
        ("max(max, 2) == 3", {"max": 3}, True),
        ("kind in ['kind', 'b']", {"kind": "kind"}, True),
        ("kind != 'sgd' or lambda > 1", {"kind": "sgd", "lambda": 0}, False),
        ("lambda > 1", {}, True),
        ("kind == 'a' and lambda > 1", {"kind": "b"}, False),
        ("kind is None or kind == null", {"kind": None}, True),
        ("8 % max == 0", {"max": 0}, False),
        ("kind == sorted(kind) and sum(kind[1:]) < 9 and len(kind) > 1", {"kind": [1, 2]}, True),
        ("kind[3] > 1", {"kind": [1]}, False),
        ("max & (max - 1) == 0\nand 1e-5 < 2 ** -max", {"max": 8}, True),
    ],
)
def test_what_a_rule_means(rule, point, holds):
    assert Rule(rule, 0, ["model.width", "batch-size", "lambda", "max", "kind"]).holds(point) is holds


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("widht > 1", "widht is not a parameter; did you mean width"),
        ("width.real > 1", "width.real is not a parameter"),
        ("width = 8", "is not a Python expression"),
        ("width > 8 && heads > 1", "is not a Python expression"),
        ("(" * 500 + "width" + ")" * 500, "is not a Python expression"),
        ("-" * 1000 + "width", "parts|is not a Python expression"),
        ("open('f') == width", "may call only"),
        ("[1 for _ in [width]] == []", "may hold only"),
        ("width << 99999999999 > 0", "may hold only"),
        ("1 < 2", "names no parameter"),
        ("width % heads", "and not true or false"),
        ("9 ** 9 ** 9 ** 9 > width", "would take too long"),
        ("round(width, -999999999) > 1", "would take too long"),
        ("len('a' * 99999999999 * width) > 1", "is not a number"),
        ("width < 'wide'", "cannot be worked out"),
        ("width < 8", "none of .* random points meets `width < 8`"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_rule_is_refused_with_its_cause(rule, message):
    with pytest.raises(SpecError, match=rf"spec.where\[1\]: .*({message})"):
        checked_spec(spec(parameters=MODEL, where=["lr < 2", rule]))


def test_rules_that_contradict_each_other_are_both_named():
    with pytest.raises(SpecError, match=r"`heads < 3` together with spec.where\[0\] \(heads > 9\)"):
        checked_spec(spec(parameters=MODEL, where=["heads > 9", "heads < 3"]))


def test_an_initial_point_that_breaks_a_rule_is_refused():
    with pytest.raises(SpecError, match=r"spec.initial\[0\]: .* breaks spec.where\[0\]"):
        checked_spec(spec(parameters=MODEL, where=["width % heads == 0"], initial=[{"width": 9, "heads": 2}]))


def test_the_share_counts_points_at_which_a_rule_is_inactive():
    nested = [choice("kind", ["a", "b"]), real("x", when={"kind": ["a"]}), real("y")]
    checked = checked_spec(spec(parameters=nested, where=["x < 0.5", "y < 0.4"]))
    assert allowed_share(RuledSpace(checked.parameters, checked.where)) == pytest.approx(0.75 * 0.4, rel=0.1)
