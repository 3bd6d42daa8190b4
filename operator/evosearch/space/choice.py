"""Choice parameters."""

from collections.abc import Iterator, Sequence
from typing import Any

from evosearch.api.parameters import Parameter, identity
from evosearch.space.codec import Locus, level_at, position_of
from evosearch.space.numbers import as_number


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
