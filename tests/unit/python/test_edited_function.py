"""A notebook's cell that is edited and run again on the same folder."""

import pytest

from evosearch import optimize
from tests.unit.algorithms.searches import spec
from tests.unit.cli.commands import evosearch

CELL = """
import functools

def loss(x):
    return x * 2

def unused():
    return 1

@functools.wraps(loss)
def logged(x):
    return loss(x)

def train(parameters):
    return sum(logged(x) for x in [parameters["x"]]) + ("a" in {"b", "c"})

class Model:
    def __call__(self, parameters):
        return train(parameters)
"""


def run(cell, folder, function="train"):
    names = {"__name__": "notebook"}
    exec(cell, names)
    return optimize(spec(budget={"maxIndividuals": 3}), eval(function, names), folder)


@pytest.mark.parametrize("function", ["train", "functools.partial(train)", "Model()", "Model().__call__"])
@pytest.mark.parametrize(("old", "new"), [("sum(", "max("), ("x * 2", "x * 3"), ("logged(x) for", "x for")])
def test_an_edit_is_named(tmp_path, caplog, function, old, new):
    run(CELL, tmp_path, function)
    assert not caplog.text
    run(CELL.replace(old, new), tmp_path, function)
    assert "before the function was edited" in caplog.text
    status = evosearch("status", "--dir", tmp_path, "-o", "json").json
    assert "changed after individuals were scored" in status["message"]


@pytest.mark.parametrize(
    ("old", "new"), [("def train", "# A comment.\n\n\ndef train"), ("return 1", "return 2")]
)
def test_what_does_not_change_its_scores_is_no_edit(tmp_path, caplog, old, new):
    run(CELL, tmp_path)
    run(CELL.replace(old, new), tmp_path)
    assert not caplog.text


def test_a_function_that_never_gave_a_score_may_be_mended(tmp_path, caplog):
    run(CELL.replace("x * 2", "x / 0"), tmp_path)
    run(CELL, tmp_path)
    assert "edited" not in caplog.text
