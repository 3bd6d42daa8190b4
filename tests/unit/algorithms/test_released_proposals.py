"""A seeded search proposes what the first release did. That release wrote the sample; never edit it."""

import json
from pathlib import Path

import pytest

import evosearch

SEARCHES = json.loads(Path(__file__).with_name("proposals-0.1.0.json").read_text())


def train(parameters):
    level = 1 - (parameters["x"] - 0.8) ** 2 - abs(parameters["n"] - 30) / 100 + len(parameters["word"]) / 50
    for step in range(1, 11):
        yield level * (1 - (0.2 + 0.7 * parameters["x"]) ** step)


def essence(entry):
    return [entry["parameters"] | {"x": round(entry["parameters"]["x"], 6)}, entry["phase"]]


@pytest.mark.parametrize("name", SEARCHES)
def test_the_same_individuals_are_proposed_and_stopped(name):
    entries = evosearch.optimize(SEARCHES[name]["spec"], train)
    assert list(map(essence, entries)) == SEARCHES[name]["individuals"]
