"""What is searched. A search sees a problem's parameters and the results that it asks for, and no more."""

import csv
import gzip
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

GRIDS = [
    *("fcnet_protein", "fcnet_parkinsons", "mlp_vehicle", "mlp_segment", "mlp_kc1"),
    *("nb201_cifar10", "nb201_cifar100", "nasmacro_cifar10"),
]
# Left out of the searches for the defaults of GA and CMA-ES, though their results have been looked at.
HELD_OUT = {
    *("fcnet_parkinsons", "nasmacro_cifar10", "nmt_sw_en"),
    *("levy-4", "mixed-16", "ackley-20", "ellipsoid-40"),
}


class Layout(NamedTuple):
    score: str
    maximize: bool
    size: str | None = None


TABLES = {
    "fcnet_protein": Layout("val_loss", False, "n_params"),
    "mlp_vehicle": Layout("val_acc", True),
    "nb201_cifar100": Layout("val_acc", True, "params_millions"),
    "fcnet_parkinsons": Layout("val_loss", False, "n_params"),
    "nasmacro_cifar10": Layout("test_acc", True, "n_params"),
    "mlp_segment": Layout("val_acc", True),
    "mlp_kc1": Layout("val_acc", True),
    "nb201_cifar10": Layout("val_acc", True, "params_millions"),
    "nmt_sw_en": Layout("dev_bleu", True, "n_params"),
}


class Result(NamedTuple):
    """Losses: lower is better. All NaN where a table lacks the row, which is a failed training."""

    observed: float
    true: float
    size: float = math.nan


@dataclass(frozen=True)
class Problem:
    parameters: list[dict]
    evaluate: Callable[[dict, np.random.Generator | None], Result]
    """With a generator, the observed loss is that of one training run, drawn at random."""
    optimum: float
    median: float
    everything: np.ndarray | None = None
    """A table's losses and sizes, for judging a front afterwards."""

    def regret(self, loss):
        return (loss - self.optimum) / (self.median - self.optimum)


@cache
def load(name: str, tables: Path) -> Problem:
    return _table(name, tables) if name in TABLES else FUNCTIONS[name]()


def read_table(name: str, tables: Path) -> tuple[list[str], list[list[str]]]:
    with gzip.open(tables / f"{name}.csv.gz", "rt") as file:
        header, *rows = csv.reader(file)
    return header, rows


def typed(cell: str) -> float | str:
    try:
        return float(cell)
    except ValueError:
        return cell


def choices(names: list[str], keys) -> list[dict]:
    columns = zip(names, zip(*keys, strict=True), strict=True)
    return [{"name": name, "type": "Choice", "values": sorted(set(column))} for name, column in columns]


def _table(name: str, tables: Path) -> Problem:
    layout, (header, rows) = TABLES[name], read_table(name, tables)
    score = header.index(layout.score)
    names, cell = header[:score], cache(typed)
    places = {tuple(map(cell, row[:score])): place for place, row in enumerate(rows)}
    wanted = [score] + [place for place, column in enumerate(header) if "_run" in column]
    losses = np.array([[row[place] or "nan" for place in wanted] for row in rows], dtype=float)
    losses *= -1 if layout.maximize else 1
    sizes = np.array([row[header.index(layout.size)] if layout.size else "nan" for row in rows], dtype=float)

    def evaluate(parameters, noise):
        place = places.get(tuple(parameters[name] for name in names))
        if place is None:
            return Result(math.nan, math.nan)
        mean, *runs = losses[place][~np.isnan(losses[place])].tolist()
        return Result(runs[noise.integers(len(runs))] if noise else mean, mean, float(sizes[place]))

    means = losses[:, 0]
    return Problem(choices(names, places), evaluate, means.min(), np.median(means), np.c_[means, sizes])


def _function(parameters: list[dict], loss: Callable[[dict], float], optimum: float = 0) -> Problem:
    rng = np.random.default_rng(0)

    def draw(parameter):
        if parameter["type"] == "Choice":
            return parameter["values"][rng.integers(len(parameter["values"]))]
        if parameter["type"] == "Integer":
            return rng.integers(parameter["min"], parameter["max"] + 1)
        return rng.uniform(parameter["min"], parameter["max"])

    def evaluate(values, _noise):
        value = float(loss(values))
        return Result(value, value)

    median = np.median([loss({p["name"]: draw(p) for p in parameters}) for _ in range(2000)])
    return Problem(parameters, evaluate, optimum, float(median))


def reals(count: int, low: float, high: float) -> list[dict]:
    return [{"name": f"x{place}", "type": "Real", "min": low, "max": high} for place in range(count)]


def _continuous(loss, count: int, low: float, high: float, optimum: float = 0, shift: float = 0) -> Problem:
    """`shift` moves the optimum off the centre, where several algorithms start."""
    offset = np.random.default_rng(count).uniform(-shift, shift, count)
    return _function(
        reals(count, low, high),
        lambda values: loss(np.array([values[f"x{place}"] for place in range(count)]) - offset),
        optimum,
    )


def _branin(unit):
    x, y = 15 * unit[0] - 5, 15 * unit[1]
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


_HARTMANN_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def _hartmann(x):
    return -np.exp(-(_HARTMANN_WIDTHS * (x - _HARTMANN_CENTRES) ** 2).sum(axis=1)) @ [1, 1.2, 3, 3.2]


def _rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def _levy(x):
    w = 1 + x / 4
    inner = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum()
    return np.sin(np.pi * w[0]) ** 2 + inner + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def _ackley(x):
    return 20 + math.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - np.exp(np.cos(2 * np.pi * x).mean())


def _ellipsoid(count: int):
    """Rotated, with axes that differ by a factor of 10."""
    rotation = np.linalg.qr(np.random.default_rng(count).normal(size=(count, count)))[0]
    weights = np.logspace(0, 2, count)
    return lambda x: weights @ (rotation @ x) ** 2


def _mixed(floats: int, integers: int, categories: int) -> Problem:
    """A bowl over reals and integers. Each category adds a cost, and moves the bottom for one real."""
    rng = np.random.default_rng(floats)
    bottom, whole = rng.uniform(-3, 3, floats), rng.integers(2, 19, integers)
    moves, costs = rng.uniform(-1.5, 1.5, (categories, 5)), [rng.permutation(5) for _ in range(categories)]

    def loss(values):
        x = np.array([values[f"x{place}"] for place in range(floats)]) - bottom
        n = np.array([values[f"n{place}"] for place in range(integers)]) - whole
        chosen = ["abcde".index(values[f"c{place}"]) for place in range(categories)]
        x[:categories] -= moves[range(categories), chosen]
        return x @ x + n @ n / 4 + 3 * sum(cost[c] for cost, c in zip(costs, chosen, strict=True))

    return _function(
        reals(floats, -5, 5)
        + [{"name": f"n{place}", "type": "Integer", "min": 0, "max": 20} for place in range(integers)]
        + [{"name": f"c{place}", "type": "Choice", "values": list("abcde")} for place in range(categories)],
        loss,
    )


FUNCTIONS = {
    "branin-2": lambda: _continuous(_branin, 2, 0, 1, optimum=5 / (4 * math.pi)),
    "hartmann-6": lambda: _continuous(_hartmann, 6, 0, 1, optimum=-3.322368011415515),
    "mixed-8": lambda: _mixed(4, 2, 2),
    "rosenbrock-10": lambda: _continuous(_rosenbrock, 10, -4, 4, shift=1.5),
    "levy-4": lambda: _continuous(_levy, 4, -10, 10, shift=6),
    "mixed-16": lambda: _mixed(8, 4, 4),
    "ackley-20": lambda: _continuous(_ackley, 20, -10, 10, shift=6),
    "ellipsoid-40": lambda: _continuous(_ellipsoid(40), 40, -5, 5, shift=3),
}
