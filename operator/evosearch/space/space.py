"""All of a search's parameters as one gene."""

import graphlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError, suggestion
from evosearch.api.parameters import Parameter, identity
from evosearch.space.codecs import (
    SILENT,
    Choice,
    Codec,
    Continuous,
    Gene,
    SequenceOfChoices,
    Stepped,
    number_codec,
)
from evosearch.space.nucleus_graph import NucleusGraph

CODECS: dict[str, Callable[[Parameter], Codec]] = {
    "Real": number_codec,
    "Integer": number_codec,
    "Choice": Choice,
    "Sequence": SequenceOfChoices,
    "NucleusGraph": NucleusGraph,
}
MAX_LOCI = 1000
_DRAWS_BEFORE_LISTING = 100


class Space:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.codecs = {parameter.name: CODECS[parameter.type](parameter) for parameter in parameters}
        self.loci = tuple(locus for codec in self.codecs.values() for locus in codec.loci)
        if len(self.loci) > MAX_LOCI:
            raise SpecError(
                f"spec.parameters: the gene would have {len(self.loci)} loci; the limit is {MAX_LOCI}"
            )
        self.stretches: dict[str, slice] = {}
        start = 0
        for name, codec in self.codecs.items():
            self.stretches[name] = slice(start, start := start + len(codec.loci))
        self._conditions = self._checked_conditions(parameters)

    def decode(self, gene: Sequence[float]) -> Parameters:
        """The active parameters, in the spec's order."""
        active: Parameters = {}
        for name in self._conditions:
            if self._is_active(name, active):
                active[name] = self.codecs[name].decode(gene[self.stretches[name]])
        return {name: active[name] for name in self.codecs if name in active}

    def encode(self, parameters: Parameters, rest: Sequence[float]) -> Gene:
        """The gene of these parameters, or of the nearest in range. Open loci come from `rest`."""
        gene = [SILENT] * len(self.loci)
        for name, value in parameters.items():
            gene[self.stretches[name]] = self.codecs[name].encode(value)
        return tuple(float(other if math.isnan(own) else own) for own, other in zip(gene, rest, strict=True))

    def sample(self, rng: np.random.Generator) -> Gene:
        return tuple(rng.random(len(self.loci)).tolist())

    def sample_unseen(self, is_new: Callable[[Parameters], bool], rng: np.random.Generator) -> Gene | None:
        """A random gene with new parameters, or None when the space holds none."""
        for _ in range(_DRAWS_BEFORE_LISTING):
            if is_new(self.decode(gene := self.sample(rng))):
                return gene
        # Nearly everything has been seen, so the space is little larger than the history.
        genes = (self.encode(found, gene) for found in self.points() if is_new(found))
        return next((gene for gene in genes if is_new(self.decode(gene))), None)

    def points(self) -> Iterator[Parameters]:
        """Yield every point of the space, lazily."""
        return self._all({}, list(self._conditions))

    def canonical(self, genes: NDArray[np.float64]) -> NDArray[np.float64]:
        """One row for each row of `genes`, equal where the parameters are equal, and NaN at silent loci."""
        rows = np.array(genes, dtype=np.float64)
        for name, conditions in self._conditions.items():
            codec, columns = self.codecs[name], rows[:, self.stretches[name]]
            if len(codec.loci) == 1 and (levels := codec.loci[0].levels):
                columns[:] = (np.minimum(np.floor(columns * levels), levels - 1) + 0.5) / levels
            elif len(rows) and not isinstance(codec, Continuous):
                columns[:] = [codec.encode(codec.decode(row)) for row in columns.tolist()]
            for parent, allowed in conditions.items():
                positions = [self.codecs[parent].encode(value)[0] for value in allowed.values()]
                met = np.abs(rows[:, self.stretches[parent]] - positions) < 1e-12
                columns[~met.any(axis=1)] = SILENT
        return rows

    def exact(self, name: str, value: Any) -> Any:
        """The value as `decode` would spell it. One that the parameter cannot take raises ValueError."""
        codec = self.codecs[name]
        if isinstance(codec, Continuous) and codec.holds(value):
            return float(value)
        nearest = codec.decode(np.nan_to_num(codec.encode(value)).tolist())
        if identity(nearest) == identity(codec.tidy(value) if isinstance(codec, NucleusGraph) else value):
            return nearest
        if isinstance(codec, Stepped) and codec.spans(value):
            steps = f"{identity(float(codec.low))} plus a multiple of the step {identity(float(codec.step))}"
            raise ValueError(f"must be {steps}; the nearest such value is {identity(nearest)}")
        raise ValueError(f"is outside the parameter's range; the nearest inside is {identity(nearest)}")

    def _is_active(self, name: str, active: Parameters) -> bool:
        conditions = self._conditions[name].items()
        return all(parent in active and identity(active[parent]) in allowed for parent, allowed in conditions)

    def _all(self, chosen: Parameters, names: list[str]) -> Iterator[Parameters]:
        if not names:
            yield chosen
        elif not self._is_active(names[0], chosen):
            yield from self._all(chosen, names[1:])
        else:
            for value in self.codecs[names[0]].values():
                yield from self._all(chosen | {names[0]: value}, names[1:])

    def _checked_conditions(self, parameters: Sequence[Parameter]) -> dict[str, dict[str, dict[str, Any]]]:
        """For each parameter, parents first: the values, by identity, that each of its parents must have."""
        can_decide = [parameter.name for parameter in parameters if parameter.type in ("Choice", "Integer")]
        conditions: dict[str, dict[str, dict[str, Any]]] = {parameter.name: {} for parameter in parameters}
        for position, parameter in enumerate(parameters):
            for parent, values in (parameter.when or {}).items():
                field = f"spec.parameters[{position}].when.{parent}"
                if parent not in can_decide:
                    raise SpecError(f"{field}: names no Choice or Integer{suggestion(parent, can_decide)}")
                if not values:
                    raise SpecError(f"{field}: lists no value, so {parameter.name} would never be active")
                try:
                    conditions[parameter.name][parent] = {identity(v): self.exact(parent, v) for v in values}
                except ValueError as error:
                    raise SpecError(f"{field}: {error}") from None
        try:
            return {name: conditions[name] for name in graphlib.TopologicalSorter(conditions).static_order()}
        except graphlib.CycleError as error:
            raise SpecError(
                f"spec.parameters: `when` goes in a circle: {' -> '.join(error.args[1])}"
            ) from None


def generator(seed: int, *key: int) -> np.random.Generator:
    """A random stream that depends on the seed and the key alone, so a restart draws the same numbers."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
