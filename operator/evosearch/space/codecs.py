"""How a stretch of a gene is decoded to a number, a choice or a sequence.

A new type of parameter is one codec and one line in `space.CODECS`. See `nucleus_graph` for a large one.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

from evosearch.api.base import LARGEST_EXACT_INTEGER
from evosearch.api.parameters import Parameter, identity

Gene = tuple[float, ...]

# Stands at a locus that has no say in a value, such as the third item of a sequence of two.
SILENT = math.nan

_GRID_POINTS = 2**17


@dataclass(frozen=True)
class Locus:
    """One place in the gene, described so that an algorithm can vary it well."""

    levels: int | None = None
    """The number of values, each with an equal share of [0, 1]. None if continuous or unevenly shared."""
    ordered: bool = True
    """Whether neighbouring levels are alike."""
    edge: bool = False
    """A bit of a NucleusGraph's edge matrix."""
    span: float = 1
    """The length of [0, 1] in the units of the paper's gene, in which it states its mutation."""


class Codec(Protocol):
    loci: Sequence[Locus]

    def decode(self, gene: Sequence[float]) -> Any:
        """The value. Every gene has one."""

    def encode(self, value: Any) -> list[float]:
        """The gene of the nearest value in range. A value of the wrong kind raises ValueError."""

    def values(self) -> Iterator[Any]:
        """Every value, lazily. A continuous range gives a fine grid."""


def level_at(position: float, levels: int) -> int:
    return min(int(position * levels), levels - 1)


def position_of(level: int, levels: int) -> float:
    return (level + 0.5) / levels


def combinations(choices: Sequence[Callable[[], Iterator[Any]]]) -> Iterator[tuple[Any, ...]]:
    """Like itertools.product, which would first read each of these, perhaps vast, ranges to its end."""
    if not choices:
        yield ()
        return
    for head in combinations(choices[:-1]):
        for last in choices[-1]():
            yield (*head, last)


def number_codec(parameter: Parameter) -> Codec:
    assert parameter.min is not None and parameter.max is not None
    low, high, log = parameter.min, parameter.max, parameter.scale == "Log"
    if parameter.type == "Integer" or parameter.step or low == high:
        whole = not parameter.is_fractional and max(-low, high) <= LARGEST_EXACT_INTEGER
        return Stepped(low, high, parameter.step or 1, log, whole)
    return Continuous(low, high, log)


def as_number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= 1e308:
        raise ValueError(f"{value!r} is not a number")
    return value


class Scale:
    """The map between [0, 1] and a range."""

    def __init__(self, low: float, high: float, log: bool) -> None:
        self.low, self.high, self.log = low, high, log
        self.start = math.log(low) if log else low
        self.length = (math.log(high) if log else high) - self.start

    def value(self, position: float) -> float:
        along = self.start + position * self.length
        return math.exp(along) if self.log else along

    def position(self, value: float) -> float:
        inside = min(max(value, self.low), self.high)
        return ((math.log(inside) if self.log else inside) - self.start) / (self.length or 1)


class Continuous:
    loci: Sequence[Locus] = (Locus(),)

    def __init__(self, low: float, high: float, log: bool) -> None:
        self.scale = Scale(low, high, log)

    def decode(self, gene: Sequence[float]) -> float:
        # Twelve digits hide the last-bit differences between one machine's exp() and another's.
        return min(max(float(f"{self.scale.value(gene[0]):.12g}"), self.scale.low), self.scale.high)

    def encode(self, value: Any) -> list[float]:
        return [self.scale.position(as_number(value))]

    def holds(self, value: Any) -> bool:
        return self.scale.low <= as_number(value) <= self.scale.high

    def values(self) -> Iterator[float]:
        return (self.decode([point / _GRID_POINTS]) for point in range(_GRID_POINTS + 1))


class Stepped:
    """`low` plus whole steps. The arithmetic is decimal, so that three steps of 0.1 are 0.3."""

    def __init__(self, low: float, high: float, step: float, log: bool, whole: bool) -> None:
        self.low, self.step, self.whole = Decimal(repr(low)), Decimal(repr(step)), whole
        self.high = high
        self.count = int((Decimal(repr(high)) - self.low) / self.step) + 1
        # Half a step beyond each end gives the end values their full share.
        below = max(low - step / 2, low / 2) if log else low - step / 2
        self.scale = Scale(below, self._value(self.count - 1) + step / 2, log)
        self.loci: Sequence[Locus] = (Locus(levels=None if log and self.count > 1 else self.count),)

    def decode(self, gene: Sequence[float]) -> float:
        return self._value(self._nearest(self.scale.value(gene[0])))

    def encode(self, value: Any) -> list[float]:
        return [self.scale.position(self._value(self._nearest(as_number(value))))]

    def spans(self, value: float) -> bool:
        return float(self.low) <= value <= self.high

    def values(self) -> Iterator[float]:
        return map(self._value, range(self.count))

    def _nearest(self, value: float) -> int:
        return round(min(max((value - float(self.low)) / float(self.step), 0), self.count - 1))

    def _value(self, steps: int) -> float:
        exact = self.low + steps * self.step
        return int(exact) if self.whole else float(exact)


class Choice:
    def __init__(self, parameter: Parameter) -> None:
        assert parameter.values
        self.ordered = all(type(value) in (int, float) for value in parameter.values)
        options = parameter.values
        # Otherwise they stay as written, so that a Python function that was promised 1.0 never gets 1.
        if parameter.is_fractional or parameter.whole_numbers:
            options = parameter.as_defined(options)
        self.options: list[Any] = sorted(options) if self.ordered else options
        self.levels = {identity(option): level for level, option in enumerate(self.options)}
        self.loci: Sequence[Locus] = (Locus(levels=len(self.options), ordered=self.ordered),)

    def decode(self, gene: Sequence[float]) -> Any:
        return self.options[level_at(gene[0], len(self.options))]

    def encode(self, value: Any) -> list[float]:
        level = self.levels.get(identity(value))
        if level is None:
            if not self.ordered:
                raise ValueError(f"{identity(value)} is not one of its values")
            level = min(self.levels.values(), key=lambda i: abs(self.options[i] - as_number(value)))
        return [position_of(level, len(self.options))]

    def values(self) -> Iterator[Any]:
        return iter(self.options)


class SequenceOfChoices:
    def __init__(self, parameter: Parameter) -> None:
        assert parameter.max_length
        shortest = 1 if parameter.min_length is None else parameter.min_length
        self.lengths = range(shortest, parameter.max_length + 1)
        self.item = Choice(parameter)
        self.loci: Sequence[Locus] = (Locus(levels=len(self.lengths)), *[*self.item.loci] * self.lengths[-1])

    def decode(self, gene: Sequence[float]) -> list[Any]:
        length = self.lengths[level_at(gene[0], len(self.lengths))]
        return [self.item.decode([position]) for position in gene[1 : 1 + length]]

    def encode(self, value: Any) -> list[float]:
        if not isinstance(value, list):
            raise ValueError(f"{value!r} is not a list")
        items = [self.item.encode(item)[0] for item in value[: self.lengths[-1]]]
        length = position_of(max(len(items) - self.lengths[0], 0), len(self.lengths))
        return [length, *items, *[SILENT] * (self.lengths[-1] - len(items))]

    def values(self) -> Iterator[list[Any]]:
        for length in self.lengths:
            yield from map(list, itertools.product(self.item.options, repeat=length))
