"""Parameters as numbers between 0 and 1, for the charts that set them side by side.

A number or a choice is one trait. A sequence and a graph are each described by a few.
"""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosearch.api.individual import Individual
from evosearch.api.parameters import Parameter, identity
from evosearch.report.wording import brief

_MOST_TICKS = 8
# Not None, which a Choice may hold.
_INACTIVE = math.nan
_KINDS = {"Real": (int, float), "Integer": (int, float), "Sequence": (list,), "NucleusGraph": (dict,)}
_OF_A_GRAPH: dict[str, tuple[Callable[[Any], float], bool]] = {
    "nuclei": (len, False),
    "units": (lambda nuclei: sum(nucleus.get("size", 0) for nucleus in nuclei), False),
    "edges": (lambda nuclei: sum(len(nucleus["inputs"]) for nucleus in nuclei), False),
    "mean rate": (lambda nuclei: statistics.geometric_mean(n["learningRate"] for n in nuclei), True),
    "output rate": (lambda nuclei: nuclei[-1]["learningRate"], True),
}


@dataclass(frozen=True)
class Trait:
    name: str
    positions: NDArray[np.float64]
    """One for each individual; NaN where the parameter is inactive."""
    ticks: dict[float, str]


def traits_of(parameters: Sequence[Parameter], individuals: Sequence[Individual]) -> list[Trait]:
    """Those in which these individuals differ."""
    traits = [
        trait
        for parameter in parameters
        for trait in _traits(
            parameter, [i.spec.parameters.get(parameter.name, _INACTIVE) for i in individuals]
        )
    ]
    return [trait for trait in traits if len(np.unique(trait.positions)) > 1]


def numeric(name: str, values: Sequence[float | None], is_log: bool = False) -> Trait:
    known = sorted({value for value in values if value is not None})

    def scale(value: float) -> float:
        # Halved, so that the distance between two huge values cannot overflow.
        return math.log(value) if is_log else value / 2

    low, high = (scale(known[0]), scale(known[-1])) if known else (0, 0)

    def position(value: float | None) -> float:
        if value is None:
            return math.nan
        return (scale(value) - low) / (high - low) if high > low else 0.5

    # Labels are values that occurred, so that a whole number never gets a fraction.
    marks = {min(known, key=lambda value: abs(position(value) - step / 4)) for step in range(5) if known}
    ticks: dict[float, str] = {}
    # The fewest digits that tell the labels apart.
    digits = next(n for n in range(3, 18) if len({f"{mark:.{n}g}" for mark in marks}) == len(marks))
    # The ends of the axis are labelled first, and a label too close to an earlier one is left out.
    for mark in sorted(marks, key=lambda value: -abs(position(value) - 0.5)):
        if all(abs(position(mark) - taken) > 0.07 for taken in ticks):
            ticks[position(mark)] = brief(mark) if float(mark).is_integer() else f"{mark:.{digits}g}"
    return Trait(name, np.array([position(value) for value in values]), ticks)


def _traits(parameter: Parameter, values: list[Any]) -> Iterator[Trait]:
    name, choices = parameter.name, parameter.values or []

    def each(measure: Callable[[Any], Any]) -> list[Any]:
        # An individual from before an edit may have a value of another kind, which has no place on the axis.
        kinds = _KINDS[parameter.type]
        return [
            measure(value) if type(value) in kinds and value is not _INACTIVE else None for value in values
        ]

    if parameter.type == "Choice":
        used = {identity(value): value for value in [*choices, *values] if value is not _INACTIVE}
        yield _chosen(name, list(used.values()), values)
    elif parameter.type == "Sequence":
        yield numeric(f"{name} length", each(len))
        yield _chosen(f"{name} first", choices, each(lambda items: items[0] if items else None))
        yield _chosen(f"{name} last", choices, each(lambda items: items[-1] if items else None))
    elif parameter.type == "NucleusGraph":
        nuclei = each(lambda graph: graph["nuclei"])
        for aspect, (measure, is_log) in _OF_A_GRAPH.items():
            yield numeric(f"{name} {aspect}", [measure(n) if n else None for n in nuclei], is_log)
    else:
        numbers = each(lambda number: number)
        is_positive = all(number > 0 for number in numbers if number is not None)
        yield numeric(name, numbers, parameter.scale == "Log" and is_positive)


def _chosen(name: str, choices: list[Any], values: list[Any]) -> Trait:
    if all(type(choice) in (int, float) for choice in choices):
        choices = sorted(choices)
    places = np.linspace(0, 1, len(choices)).tolist()
    by_value = dict(zip(map(identity, choices), places, strict=True))
    stride = math.ceil(len(choices) / _MOST_TICKS)
    ticks = list(zip(places, map(brief, choices), strict=True))[::stride]
    return Trait(name, np.array([by_value.get(identity(value), math.nan) for value in values]), dict(ticks))
