"""Whatever features meet in a search, its winner is right, and nothing that is needed is thrown away.

Each seed is one random search, with edits, requests, evictions, outages and restarts. winner_player.py plays
it, and winner_oracle.py judges it. To play more, set EVOSEARCH_TEST_SEEDS to their number.
"""

import os

import pytest

from tests.unit.search.winner_player import Player

SEEDS = int(os.environ.get("EVOSEARCH_TEST_SEEDS", 200))
TWO_FINALS_CRASH_AT_ONCE = 1459


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), TWO_FINALS_CRASH_AT_ONCE}))
def test_a_random_search_keeps_every_rule(seed):
    player = Player(seed)
    try:
        assert player.play() == {}
    finally:
        print(*player.diary, sep="\n")
