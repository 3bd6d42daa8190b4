"""NucleusGraph parameters, after Shinozaki and Watanabe (ICASSP 2015).

Nuclei are numbered so that edges run upwards: the input, an extraction nucleus for each frame, the hidden
nuclei, and the softmax output. The gene holds one stretch for each plastic nucleus: its size (the output
has none), its learning rate, and its row of the lower-triangular edge matrix.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from evosearch.api.base import Json
from evosearch.api.parameters import LearningRateRange, Parameter, SizeRange
from evosearch.space.codecs import SILENT, Locus, Scale, as_number, combinations, position_of

RATE_UNITS = 100_000
_EDGE = Locus(levels=2, ordered=False, edge=True)


class _Nucleus(NamedTuple):
    size: int | None
    rate: int
    sources: list[int]


class _Ceiling:
    """The paper's ceil(10^x), with x spread over the values from `low` to `high`."""

    def __init__(self, low: int, high: int, decades_per_unit: int) -> None:
        self.all = range(low, max(low, high) + 1)
        self.scale = Scale(max(low - 1, 0.5), self.all[-1], log=True)
        span = self.scale.length / math.log(10) / decades_per_unit
        self.locus = Locus(levels=1) if len(self.all) == 1 else Locus(span=span)

    def decode(self, position: float) -> int:
        return min(max(math.ceil(self.scale.value(position)), self.all[0]), self.all[-1])

    def encode(self, value: float) -> float:
        return self.scale.position(round(min(max(value, self.all[0]), self.all[-1])) - 0.25)


class NucleusGraph:
    def __init__(self, parameter: Parameter) -> None:
        assert parameter.frames and parameter.max_nuclei
        size, rate = parameter.size or SizeRange(), parameter.learning_rate or LearningRateRange()
        self.frames = parameter.frames
        self.fixed = ["input", *(f"frame{frame + 1}" for frame in range(self.frames))]
        self.plastic = range(len(self.fixed), len(self.fixed) + parameter.max_nuclei)
        self.output = self.plastic[-1]
        self.size = _Ceiling(int(size.min), int(size.max), 1)
        self.rate = _Ceiling(round(rate.min * RATE_UNITS), round(rate.max * RATE_UNITS), 5)
        self.loci: Sequence[Locus] = [
            locus
            for number in self.plastic
            for locus in [self.size.locus] * (number != self.output) + [self.rate.locus] + [_EDGE] * number
        ]

    def decode(self, gene: Sequence[float]) -> Json:
        positions = iter(gene)
        nuclei = {
            number: _Nucleus(
                size=self.size.decode(next(positions)) if number != self.output else None,
                rate=self.rate.decode(next(positions)),
                sources=[source for source in range(number) if next(positions) >= 0.5],
            )
            for number in self.plastic
        }
        return self._written(self._live(nuclei))

    def encode(self, value: Any) -> list[float]:
        nuclei = self._read(value)
        gene: list[float] = []
        for number in self.plastic:
            if nucleus := nuclei.get(number):
                gene += [] if nucleus.size is None else [self.size.encode(nucleus.size)]
                gene += [self.rate.encode(nucleus.rate)]
                gene += [position_of(source in nucleus.sources, 2) for source in range(number)]
            else:
                gene += [SILENT] * (2 + number)
        return gene

    def values(self) -> Iterator[Json]:
        for hidden in range(len(self.plastic)):
            numbers = [*self.plastic[:hidden], self.output]
            choices = [
                partial(self._nuclei, number, min(number, len(self.fixed) + hidden)) for number in numbers
            ]
            for chosen in combinations(choices):
                nuclei = dict(zip(numbers, chosen, strict=True))
                if len(self._live(nuclei)) == len(nuclei):
                    yield self._written(nuclei)

    def _nuclei(self, number: int, source_count: int) -> Iterator[_Nucleus]:
        # All edges first: that graph has no defunct nucleus, so the first values come at once.
        for bits in range(2**source_count - 1, 0, -1):
            sources = [source for source in range(source_count) if bits >> source & 1]
            for size in [None] if number == self.output else self.size.all:
                yield from (_Nucleus(size, rate, sources) for rate in self.rate.all)

    def _live(self, nuclei: dict[int, _Nucleus]) -> dict[int, _Nucleus]:
        """Remove the defunct nuclei. An output that is cut off is joined to the last nucleus with input."""
        fed: dict[int, _Nucleus] = {}
        for number, nucleus in nuclei.items():
            sources = [source for source in nucleus.sources if source < len(self.fixed) or source in fed]
            if sources or number == self.output:
                fed[number] = nucleus._replace(sources=sources or [max(fed, default=0)])
        needed = {self.output}
        for number in reversed(fed):
            if number in needed:
                needed.update(fed[number].sources)
        return {number: nucleus for number, nucleus in fed.items() if number in needed}

    def _written(self, nuclei: dict[int, _Nucleus]) -> Json:
        # Names go by rank among the live nuclei, so that one network has one spelling.
        names = dict(enumerate(self.fixed))
        names |= {number: f"hidden{rank}" for rank, number in enumerate(nuclei, 1)} | {self.output: "output"}
        return {
            "frames": self.frames,
            "nuclei": [
                {"name": names[number]}
                | ({} if size is None else {"size": size})
                | {"learningRate": rate / RATE_UNITS, "inputs": [names[source] for source in sources]}
                for number, (size, rate, sources) in nuclei.items()
            ],
        }

    def tidy(self, value: Any) -> Json:
        """A graph that a person wrote, in the spelling that `decode` gives."""
        return self._written(self._live(self._read(value)))

    def _read(self, value: Any) -> dict[int, _Nucleus]:
        written = value.get("nuclei") if isinstance(value, dict) else None
        if not written or not isinstance(written, list) or value.keys() - {"frames", "nuclei"}:
            raise ValueError("must be a mapping with frames and a list of nuclei")
        if value.get("frames", self.frames) != self.frames:
            raise ValueError(f"has {value['frames']} frames, not {self.frames}")
        if len(written) > len(self.plastic):
            raise ValueError(f"has {len(written)} nuclei, and maxNuclei is {len(self.plastic)}")
        numbers = {name: number for number, name in enumerate(self.fixed)}
        nuclei = {}
        for number, entry in zip([*self.plastic[: len(written) - 1], self.output], written, strict=True):
            nuclei[number] = self._read_nucleus(entry, numbers, is_output=number == self.output)
            numbers[entry["name"]] = number
        return nuclei

    def _read_nucleus(self, entry: Any, numbers: dict[str, int], is_output: bool) -> _Nucleus:
        fields = ["name", "learningRate", "inputs"] + ([] if is_output else ["size"])
        if not isinstance(entry, dict) or entry.keys() != set(fields):
            kind = "the last nucleus, the output," if is_output else "a hidden nucleus"
            raise ValueError(f"{kind} must have exactly {', '.join(fields)}")
        name, inputs = entry["name"], entry["inputs"]
        if not isinstance(name, str) or name in numbers:
            raise ValueError(f"{name!r} cannot name a nucleus: names are text, and each is used once")
        if not inputs or not isinstance(inputs, list) or any(str(i) not in numbers for i in inputs):
            raise ValueError(f"the inputs of {name} must be some of {', '.join(numbers)}")
        return _Nucleus(
            size=None if is_output else round(as_number(entry["size"])),
            rate=round(as_number(entry["learningRate"]) * RATE_UNITS),
            sources=sorted({numbers[str(source)] for source in inputs}),
        )
