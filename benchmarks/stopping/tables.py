"""Tables of real learning curves, which stand in for a trainer."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

START_COST = 0.01
"""Of starting a training. All costs are in mean full trainings."""


@dataclass(frozen=True)
class Training:
    step_cost: float
    scores: list[float]


@dataclass(frozen=True)
class Table:
    name: str
    direction: str
    columns: list[dict]
    configs: np.ndarray
    trainings: list[Training]

    def gain(self, score: float) -> float:
        return score if self.direction == "Maximize" else -score

    def shuffled(self, seed: int) -> list[Training]:
        return [self.trainings[row] for row in np.random.default_rng(seed).permutation(len(self.trainings))]

    @property
    def parameters(self) -> list[dict]:
        """A search picks a choice by its place in the list, and any other column by its quantile."""
        return [
            {"name": column["name"], "type": "Integer", "min": 0, "max": len(column["values"]) - 1}
            if "values" in column
            else {"name": column["name"], "type": "Real", "min": 0, "max": 1}
            for column in self.columns
        ]

    def taken_from(self, other: "Table", parameters: dict) -> dict:
        """The parameters that here mean the values nearest to those that they meant in the other table."""
        taken = {}
        for place, (own, theirs) in enumerate(zip(self.columns, other.columns, strict=True)):
            given = parameters[own["name"]]
            if "values" not in own:
                taken[own["name"]] = float(
                    np.mean(self.configs[:, place] <= np.quantile(other.configs[:, place], given))
                )
            elif (value := theirs["values"][given]) in own["values"]:
                taken[own["name"]] = own["values"].index(value)
            else:
                taken[own["name"]] = int(np.abs(np.subtract(own["values"], value)).argmin())
        return taken

    def without_curves(self) -> "Table":
        """With only the best score of each training, which is quicker to replay where nobody is stopped."""
        trainings = [
            Training(each.step_cost * len(each.scores), [max(each.scores, key=self.gain)])
            for each in self.trainings
        ]
        return replace(self, trainings=trainings)

    def nearest(self, parameters: dict) -> Training:
        point = [parameters[column["name"]] for column in self.columns]
        distances = (((self._points - point) / self._spans) ** 2).sum(axis=1)
        return self.trainings[distances.argmin()]

    @cached_property
    def _points(self) -> np.ndarray:
        is_choice = ["values" in column for column in self.columns]
        return np.where(is_choice, self.configs, rankdata(self.configs, axis=0) / len(self.configs))

    @cached_property
    def _spans(self) -> list[int]:
        return [len(column["values"]) if "values" in column else 1 for column in self.columns]


def read_tables(folder: Path) -> list[Table]:
    index = json.loads((folder / "index.json").read_text())
    return [_read_table(folder, name, entry) for name, entry in index.items()]


def _read_table(folder: Path, name: str, entry: dict) -> Table:
    arrays = np.load(folder / f"{name}.npz")
    # A run of length 0 diverged at once, and reports one NaN.
    lengths = np.maximum(arrays["lengths"], 1)
    costs = arrays["seconds"] / np.mean(arrays["seconds"] * lengths)
    rows = zip(costs.tolist(), arrays["scores"].tolist(), lengths, strict=True)
    trainings = [Training(cost, scores[:length]) for cost, scores, length in rows]
    return Table(name, entry["direction"], entry["parameters"], arrays["configs"], trainings)
