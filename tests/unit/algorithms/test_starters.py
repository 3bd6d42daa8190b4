import pytest

from evosearch.api.errors import SpecError
from evosearch.api.reasons import Reason
from evosearch.api.spec import MAX_EARLIER_RESULTS
from evosearch.search import checked_spec
from tests.unit.algorithms.searches import NOW, PLANE, choice, integer, opened, real, spec

NESTED = [
    choice("optimizer", ["adam", "sgd", "lion"]),
    choice("nesterov", [True, False], when={"optimizer": ["sgd"]}),
    real("momentum", when={"nesterov": [True]}),
    integer("width", 16, 64, step=16),
]


def result(score, size=1, **parameters):
    return {"parameters": parameters, "metrics": {"score": score, "size": size}}


def heir(earlier, parameters=PLANE, **fields):
    search = opened(spec("Random", parameters, parallelism=9, **fields))
    search.take_warm_start([earlier], NOW)
    return search


def first_parameters(search):
    return [individual.spec.parameters for individual in search.plan(NOW, 0, set()).start]


def test_a_given_value_is_kept_to_the_last_digit():
    search = opened(spec(parameters=[real("rate", 1e-6, 1, scale="Log")], initial=[{"rate": 0.1 + 0.2}]))
    assert first_parameters(search) == [{"rate": 0.1 + 0.2}]


def test_what_is_left_out_is_sampled_so_that_the_rest_is_active():
    (given,) = first_parameters(opened(spec(parameters=NESTED, initial=[{"momentum": 0.5}])))
    assert given | {"width": 0} == {"optimizer": "sgd", "nesterov": True, "momentum": 0.5, "width": 0}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"widht": 16}, "widht: is not a parameter; did you mean width"),
        ({"width": 8}, "width: is outside the parameter's range; the nearest inside is 16"),
        ({"width": 20}, "width: must be 16 plus a multiple of the step 16; the nearest such value is 16"),
        ({"width": "16"}, "width: '16' is not a number"),
        ({"optimizer": "rmsprop"}, "optimizer: .* is not one of its values"),
        ({"optimizer": "adam", "momentum": 0.5}, "momentum: is inactive"),
    ],
)
def test_a_bad_initial_individual_is_refused(given, message):
    with pytest.raises(SpecError, match=rf"spec.initial\[1\].{message}"):
        checked_spec(spec(parameters=NESTED, initial=[{}, given]))


def test_results_that_fit_are_inherited_best_first_and_spend_no_budget():
    history = heir([result(1, x=0.1, y=0), result(3, x=0.3, y=0), result(2, x=0.2, y=0)]).history
    assert [individual.status.score for individual in history.warm_start] == [3, 2, 1]
    assert (history.best, history.trained) == (None, 0)


def test_unusable_entries_are_passed_over():
    good = result(1, x=0, y=0)
    bare = {"parameters": {"x": 1, "y": 1}, "score": 0.5}
    others = [
        None,
        {},
        {"parameters": 3},
        result("high", x=0.5, y=0),
        result(9, x=0.4, y=0) | {"phase": "Stopped"},
    ]
    assert [i.status.score for i in heir([*others, good, good, bare]).history.warm_start] == [1, 0.5]


@pytest.mark.parametrize(
    "parameters",
    [{"x": 7, "y": 0.5}, {"y": 0.5}, {"x": 1, "y": 0.5, "removed": 3}, {"x": "wide", "y": 0.5}],
    ids=["out of range", "added since", "removed since", "of another type"],
)
def test_a_result_that_no_longer_fits_is_only_a_hint_and_its_nearest_point_is_trained(parameters):
    search = heir([result(9, **parameters), result(1, x=0, y=0)])
    hint = search.history.warm_start[0]
    assert (hint.status.reason, hint.status.score) == (Reason.OUT_OF_RANGE, None)
    assert hint.spec.parameters == parameters
    nearest = first_parameters(search)[0]
    assert nearest.keys() == {"x", "y"} and nearest["y"] == 0.5 and 0 <= nearest["x"] <= 1


def test_of_too_many_results_the_best_and_a_spread_are_kept():
    scores = [
        i.status.score for i in heir([result(n, x=n / 2000, y=0) for n in range(2000)]).history.warm_start
    ]
    assert len(set(scores)) == MAX_EARLIER_RESULTS
    assert scores[:100] == list(range(1999, 1899, -1)) and scores[-1] == 0


def test_results_within_a_new_constraint_are_kept_first():
    earlier = [result(n, size=n, x=n / 2000, y=0) for n in range(2000)]
    assert heir(earlier, constraints=[{"metric": "size", "max": 100}]).history[-1].status.score == 100


@pytest.mark.parametrize(
    ("earlier", "message"),
    [
        ([], "no earlier individual succeeded with score"),
        (
            [{"parameters": {"x": 0, "y": 0}, "metrics": {"loss": 1}}],
            "no earlier individual succeeded with score",
        ),
        ([result(1, depth=3)], "the earlier search has no parameter in common"),
    ],
)
def test_a_warm_start_with_nothing_to_teach_is_refused(earlier, message):
    with pytest.raises(SpecError, match=f"spec.warmStart: {message}"):
        heir(earlier)
