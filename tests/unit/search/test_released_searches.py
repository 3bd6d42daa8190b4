"""A seeded search proposes what 0.2.0 did, and has the same winner. 0.2.0 wrote the sample; never edit it."""

import json
from pathlib import Path

import pytest

from tests.unit.search.scripted_search import play

SCRIPTS = json.loads(Path(__file__).with_name("proposals-0.2.0.json").read_text())


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_same_individuals_are_proposed(name):
    assert play(SCRIPTS[name]) == SCRIPTS[name]["proposals"]
