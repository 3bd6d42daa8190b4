"""One table's race: how soon each entrant's median seed has what TPE has after thirty full trainings."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.stopping.measures import after_thirty, kept, time_to
from benchmarks.stopping.searches import Optuna, Ours, Searcher, replay
from benchmarks.stopping.tables import Table

LIMIT, PRUNED_LIMIT = 60, 30
"""The times at which a search is given up. With a pruner, TPE is slow to replay for longer."""
TARGET_SEEDS = 80
"""Of TPE alone and one at a time, whose median every other figure depends on."""


@dataclass(frozen=True)
class Race:
    table: Table
    folder: Path

    @cached_property
    def target(self) -> float:
        def measure() -> float:
            searches = (replay(Optuna(self.table, seed, "TPE", None)) for seed in range(TARGET_SEEDS))
            return statistics.median_low(gain for _, gain in after_thirty(searches))

        return kept(self.folder / "Optuna target" / f"{self.table.name}.json", measure)

    def ours(self, seeds: int, at_once: int) -> float:
        return self.time("cold", lambda seed: self.default(seed, at_once), seeds, at_once)

    def default(self, seed: int, at_once: int = 1, exports: Sequence[list[dict]] = ()) -> Ours:
        return Ours(self.table, seed, "GP-UCB", {}, at_once, exports)

    def tpe(self, pruner: str | None, seeds: int, at_once: int) -> float:
        def entrant(seed: int) -> Optuna:
            return Optuna(self.table, seed, "TPE", pruner, at_once)

        limit = PRUNED_LIMIT if pruner else LIMIT
        return self.time(f"Optuna {pruner or 'TPE'}", entrant, seeds, at_once, limit)

    def time(
        self, name: str, entrant: Callable[[int], Searcher], seeds: int, at_once: int = 1, limit: int = LIMIT
    ) -> float:
        """In full trainings. An entrant that does not get there is given the limit, as an integer."""

        def measure() -> float:
            searches = (replay(entrant(seed), at_once) for seed in range(seeds))
            return time_to(self.target, searches, limit) or limit

        return kept(self.folder / f"{name}, {at_once} at once" / f"{self.table.name}x{seeds}.json", measure)
