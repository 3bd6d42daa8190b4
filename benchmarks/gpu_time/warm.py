"""The same race after earlier searches: on a table's siblings, or on itself with the scores reversed."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from benchmarks.algorithms import problems
from benchmarks.gpu_time.race import Race
from benchmarks.stopping.measures import INDIVIDUALS, kept
from benchmarks.stopping.searches import Ours, replay
from benchmarks.stopping.tables import START_COST, Training
from evosearch.search.export import export

SIBLINGS = [
    ["opda_alexnet", "opda_convnext"],
    ["opda_deberta", "opda_deberta_v3"],
    ["baker_metaqnn_cifar10", "baker_metaqnn_svhn"],
    ["taskset_p32_gru128", "taskset_p128_lstm128_avg", "taskset_p32_vrnn64_relu_avg"],
    ["nmt_scratch_so_en", "nmt_scratch_ja_en", "nmt_scratch_sw_en"],
    ["nmt_lora_fr_en", "nmt_lora_zh_en"],
]
GRID_SIBLINGS = [
    ["fcnet_protein", "fcnet_parkinsons"],
    ["mlp_vehicle", "mlp_segment", "mlp_kc1"],
    ["nb201_cifar10", "nb201_cifar100"],
]
_EARLIER_SEEDS = range(1000, 1020)
"""The seeds of the later searches take turns at these."""


@dataclass(frozen=True)
class Grid:
    """A table without curves, in the shape of one with them. Every training costs the same."""

    name: str
    folder: Path
    direction = "Minimize"

    @property
    def parameters(self) -> list[dict]:
        return problems.load(self.name, self.folder).parameters

    def gain(self, score: float) -> float:
        return -score

    def nearest(self, parameters: dict) -> Training:
        return Training(
            1 - START_COST, [problems.load(self.name, self.folder).evaluate(parameters, None).true]
        )

    def taken_from(self, other: "Grid", parameters: dict) -> dict:
        return parameters

    def without_curves(self) -> "Grid":
        return self


def after_related(race: Race, siblings: list[Race], seeds: int) -> float:
    def export_of(other: Race, seed: int) -> list[dict]:
        return [
            entry | {"parameters": race.table.taken_from(other.table, entry["parameters"])}
            for entry in _earlier(other, seed)
        ]

    def entrant(seed: int) -> Ours:
        return race.default(seed, exports=[export_of(other, seed) for other in siblings])

    return race.time("warm", entrant, seeds)


def after_reversed(race: Race, seeds: int) -> float:
    def entrant(seed: int) -> Ours:
        entries = [entry | {"score": -entry["score"]} for entry in _earlier(race, seed)]
        return race.default(seed, exports=[entries])

    return race.time("reversed", entrant, seeds)


def _earlier(race: Race, later_seed: int) -> list[dict]:
    """The results of thirty full trainings of GP-UCB."""
    seed = _EARLIER_SEEDS[later_seed % len(_EARLIER_SEEDS)]

    def measure() -> list[dict]:
        searcher = Ours(race.table.without_curves(), seed, "GP-UCB", None)
        list(itertools.islice(replay(searcher), INDIVIDUALS))
        entries = export(searcher.search.history.individuals)
        return [
            {"parameters": e["parameters"], "score": e["score"]} for e in entries if e["score"] is not None
        ]

    return kept(race.folder / "earlier" / f"{race.table.name}-{seed}.json", measure)
