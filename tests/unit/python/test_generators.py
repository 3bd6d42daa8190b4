"""A function that yields each fold's score, and returns their mean."""

import pytest

import evosearch
from tests.builders import document

FOLDS = [0.5, 1.0, 0.0]
RETURNS = {"mean": 0.5, "dict": {"score": 0.5, "std": 0.4}, "nothing": None, "pair": (0.5, 0.4), "empty": {}}


def cross_validate(parameters):
    yield from FOLDS
    return RETURNS[parameters["returns"]]


@pytest.mark.parametrize("workers", [None, 1])
def test_the_score_is_what_it_returns(workers):
    parameters = [{"name": "returns", "type": "Choice", "values": list(RETURNS)}]
    spec = document(parameters=parameters, initial=[{"returns": kind} for kind in RETURNS], trainer=None)
    entries = evosearch.optimize(spec, cross_validate, workers=workers, progress=False)
    mean, named, nothing, pair, empty = entries[:5]
    assert (mean["score"], named["score"], named["metrics"]["std"], nothing["score"]) == (0.5, 0.5, 0.4, 0)
    assert (pair["reason"], empty["reason"]) == ("NoScore", "NoScore")
    assert "0.5, 0.4" in pair["message"]
