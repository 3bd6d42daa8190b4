"""Real and Integer parameters."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from evosearch.api.base import LARGEST_EXACT_INTEGER
from evosearch.api.parameters import Parameter
from evosearch.space.codec import Codec, Locus

_GRID_POINTS = 2**17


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
        self.count = int((Decimal(repr(high)) - self.low) / self.step) + 1
        # Half a step beyond each end gives the end values their full share.
        below = max(low - step / 2, low / 2) if log else low - step / 2
        self.scale = Scale(below, self._value(self.count - 1) + step / 2, log)
        self.loci: Sequence[Locus] = (Locus(levels=None if log and self.count > 1 else self.count),)

    def decode(self, gene: Sequence[float]) -> float:
        return self._value(self._nearest(self.scale.value(gene[0])))

    def encode(self, value: Any) -> list[float]:
        return [self.scale.position(self._value(self._nearest(as_number(value))))]

    def values(self) -> Iterator[float]:
        return map(self._value, range(self.count))

    def _nearest(self, value: float) -> int:
        return round(min(max((value - float(self.low)) / float(self.step), 0), self.count - 1))

    def _value(self, steps: int) -> float:
        exact = self.low + steps * self.step
        return int(exact) if self.whole else float(exact)
