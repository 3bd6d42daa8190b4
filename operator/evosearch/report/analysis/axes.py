"""Parameters as axes from 0 to 1, for the model and the charts alike.

A number or a choice has one axis, and a sequence or a graph has a few, such as its length.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosearch.api.base import Parameters
from evosearch.api.parameters import Parameter, identity
from evosearch.report import figure
from evosearch.report.wording import brief

Array = NDArray[np.float64]
_MOST_TICKS, _LONGEST_TICK = 14, 18
# An individual from before an edit may have a value of another kind, which has no place on the axis.
_KINDS = {"Real": (int, float), "Integer": (int, float), "Sequence": (list,), "NucleusGraph": (dict,)}
_OF_A_GRAPH: dict[str, tuple[Callable[[Any], float], bool]] = {
    "nuclei": (lambda graph: len(graph["nuclei"]), False),
    "units": (lambda graph: sum(nucleus.get("size", 0) for nucleus in graph["nuclei"]), False),
    "edges": (lambda graph: sum(len(nucleus["inputs"]) for nucleus in graph["nuclei"]), False),
    "mean rate": (lambda graph: statistics.geometric_mean(n["learningRate"] for n in graph["nuclei"]), True),
    "output rate": (lambda graph: graph["nuclei"][-1]["learningRate"], True),
}


@dataclass(frozen=True)
class Numbers:
    """A scale from the lowest number that occurred to the highest."""

    values: list[float]
    is_log: bool
    is_ordered = True

    @classmethod
    def of(cls, values: Iterable[float | None], is_log: bool = False) -> "Numbers":
        known = sorted({value for value in values if value is not None})
        return cls(known, is_log and bool(known) and known[0] > 0)

    def positions(self, values: Iterable[float | None]) -> Array:
        """None becomes NaN, and a number beyond the scale lies at its end."""
        numbers = np.clip(np.array(list(values), dtype=float), self.values[0], self.values[-1])
        # Halved, so that the distance between two huge values cannot overflow.
        scaled: Callable[[Any], Array] = np.log if self.is_log else lambda number: number / 2
        low, high = scaled(float(self.values[0])), scaled(float(self.values[-1]))
        return (scaled(numbers) - low) / (high - low) if high > low else numbers * 0 + 0.5

    def label(self, value: float) -> str:
        return brief(value) if float(value).is_integer() else f"{value:.3g}"

    @cached_property
    def ticks(self) -> dict[float, str]:
        """Labels by position. They are values that occurred, so that a whole number never gets a fraction."""
        positions = self.positions(self.values)
        marks: dict[float, float] = {}
        # The ends are labelled first, and a label too close to an earlier one is left out.
        for wanted in (0, 1, 0.5, 0.25, 0.75):
            nearest = int(np.abs(positions - wanted).argmin())
            if all(abs(positions[nearest] - taken) > 0.07 for taken in marks):
                marks[float(positions[nearest])] = self.values[nearest]
        # The fewest digits that tell the labels apart.
        digits = next(n for n in range(3, 18) if len({f"{v:.{n}g}" for v in marks.values()}) == len(marks))
        return {at: brief(v) if float(v).is_integer() else f"{v:.{digits}g}" for at, v in marks.items()}


@dataclass(frozen=True)
class Choices:
    """A scale of evenly spaced choices. Each is known by its `identity`, so None is free to mean no value."""

    by_identity: dict[str, Any]
    is_ordered: bool

    @classmethod
    def of(cls, choices: Iterable[Any]) -> "Choices":
        distinct = list({identity(choice): choice for choice in choices}.values())
        is_ordered = all(type(choice) in (int, float) for choice in distinct)
        return cls(
            {identity(each): each for each in (sorted(distinct) if is_ordered else distinct)}, is_ordered
        )

    @property
    def values(self) -> list[str]:
        return list(self.by_identity)

    @cached_property
    def places(self) -> dict[str | None, float]:
        return dict(zip(self.values, np.linspace(0, 1, len(self.values)).tolist(), strict=True))

    def positions(self, values: Iterable[str | None]) -> Array:
        return np.array([self.places.get(value, math.nan) for value in values])

    def label(self, value: str) -> str:
        return brief(self.by_identity[value])

    @cached_property
    def ticks(self) -> dict[float, str]:
        labelled = self.values[:: math.ceil(len(self.values) / _MOST_TICKS)]
        labels = figure.told_apart([self.label(value) for value in labelled], _LONGEST_TICK)
        return dict(zip(self.positions(labelled).tolist(), labels, strict=True))


@dataclass(frozen=True)
class Axis:
    name: str
    parameter: Parameter
    measure: Callable[[Any], Any]
    """Turns a value of the parameter into one of the scale, or into None."""
    scale: Numbers | Choices

    def values(self, points: Iterable[Parameters]) -> list[Any]:
        """One for each point, which is None where the parameter is inactive."""
        return _measured(self.parameter, self.measure, points)

    def positions(self, points: Iterable[Parameters]) -> Array:
        return self.scale.positions(self.values(points))


def axes_of(parameters: Sequence[Parameter], points: Sequence[Parameters]) -> list[Axis]:
    """Return the axes along which these points differ."""
    axes = (axis for parameter in parameters for axis in _axes(parameter, points))
    return [axis for axis in axes if len(set(axis.values(points)) - {None}) > 1]


def _axes(parameter: Parameter, points: Sequence[Parameters]) -> Iterator[Axis]:
    name, choices = parameter.name, parameter.values or []

    def numeric(name: str, measure: Callable[[Any], float], is_log: bool = False) -> Axis:
        return Axis(name, parameter, measure, Numbers.of(_measured(parameter, measure, points), is_log))

    if parameter.type == "Choice":
        used = (point[name] for point in points if name in point)
        yield Axis(name, parameter, identity, Choices.of([*choices, *used]))
    elif parameter.type == "Sequence":
        scale = Choices.of(choices)
        yield numeric(f"{name} length", len)
        yield Axis(f"{name} first", parameter, lambda items: identity(items[0]) if items else None, scale)
        yield Axis(f"{name} last", parameter, lambda items: identity(items[-1]) if items else None, scale)
    elif parameter.type == "NucleusGraph":
        for aspect, (measure, is_log) in _OF_A_GRAPH.items():
            yield numeric(f"{name} {aspect}", measure, is_log)
    else:
        yield numeric(name, lambda number: number, parameter.scale == "Log")


def _measured(parameter: Parameter, measure: Callable[[Any], Any], points: Iterable[Parameters]) -> list[Any]:
    name, kinds = parameter.name, _KINDS.get(parameter.type)
    return [
        measure(point[name]) if name in point and (not kinds or type(point[name]) in kinds) else None
        for point in points
    ]
