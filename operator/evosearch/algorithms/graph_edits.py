"""Structural mutation: a NucleusGraph changes as a person would edit it.

In the gene, one more layer takes several edges that flip together, and each flip alone is useless or harmful.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from evosearch.algorithms.variation import Array, reflected
from evosearch.api.base import Json
from evosearch.space import Space
from evosearch.space.nucleus_graph import RATE_UNITS, NucleusGraph

_MEAN_EDITS = 2
_DEEPEST_STACK = 3
# Shares of a logarithmic range. A smaller step would spend a training on nearly the same network.
_SHORTEST_STEP, _LONGEST_STEP = 0.05, 0.25

Item = TypeVar("Item")


def graphs_of(space: Space) -> list[tuple[slice, NucleusGraph]]:
    """Return each NucleusGraph of a space, after its stretch of the gene."""
    codecs = space.codecs.items()
    return [(space.stretches[name], codec) for name, codec in codecs if isinstance(codec, NucleusGraph)]


def stack(codec: NucleusGraph, draws: Array) -> Array:
    """Return the stretch of a network whose layers follow one another, all with one size and one rate.

    The first three of these uniform numbers choose the size, the rate and the depth.
    """
    size, rate = codec.size.decode(draws[0]), codec.rate.decode(draws[1]) / RATE_UNITS
    depth = math.ceil(draws[2] * min(len(codec.plastic) - 1, _DEEPEST_STACK))
    names = ["input", *(f"hidden{layer}" for layer in range(depth)), "output"]
    nuclei = [
        {"name": name, "size": size, "learningRate": rate, "inputs": [source]}
        for source, name in pairwise(names)
    ]
    del nuclei[-1]["size"]
    return _encoded(codec, {"nuclei": nuclei}, draws)


def edited(codec: NucleusGraph, gene: Array, rng: np.random.Generator) -> Array:
    """The graph's stretch of a gene, after one edit or a few."""
    for _ in range(rng.geometric(1 / _MEAN_EDITS)):
        graph = codec.decode(gene.tolist())
        GraphEditor(codec, graph["nuclei"], rng).make_any_edit()
        gene = _encoded(codec, graph, gene)
    return gene


def _encoded(codec: NucleusGraph, graph: Json, rest: Array) -> Array:
    encoded = np.array(codec.encode(graph))
    return np.where(np.isnan(encoded), rest, encoded)


class GraphEditor:
    """Changes a list of nuclei in place. An edit that the graph has no room for does nothing."""

    def __init__(self, codec: NucleusGraph, nuclei: list[Json], rng: np.random.Generator) -> None:
        self.codec, self.nuclei, self.rng = codec, nuclei, rng
        self.hidden = nuclei[:-1]

    def make_any_edit(self) -> None:
        tunings = [self.resize, self.change_one_rate, self.change_all_rates]
        rewirings = [self.insert_nucleus, self.remove_nucleus, self.add_edge, self.remove_edge]
        self._one_of(tunings + rewirings)()

    def resize(self) -> None:
        if self.hidden:
            nucleus = self._one_of(self.hidden)
            nucleus["size"] = self._size_near(nucleus["size"])

    def change_one_rate(self) -> None:
        self._change_rates([self._one_of(self.nuclei)])

    def change_all_rates(self) -> None:
        self._change_rates(self.nuclei)

    def insert_nucleus(self) -> None:
        """Insert a nucleus between another and all of its inputs."""
        if len(self.nuclei) == len(self.codec.plastic):
            return
        follower = self._one_of(self.nuclei)
        if self.hidden:
            size = self._size_near(self._one_of(self.hidden)["size"])
        else:
            size = self.codec.size.decode(self.rng.random())
        self.nuclei.insert(self.nuclei.index(follower), follower | {"name": "inserted", "size": size})
        follower["inputs"] = ["inserted"]

    def remove_nucleus(self) -> None:
        """Remove a hidden nucleus, and give its inputs to the nuclei that it fed."""
        if not self.hidden:
            return
        removed = self._one_of(self.hidden)
        self.nuclei.remove(removed)
        for nucleus in self.nuclei:
            if removed["name"] in nucleus["inputs"]:
                nucleus["inputs"] = [n for n in nucleus["inputs"] + removed["inputs"] if n != removed["name"]]

    def add_edge(self) -> None:
        missing = [
            (nucleus, source)
            for place, nucleus in enumerate(self.nuclei)
            for source in self.codec.fixed + [earlier["name"] for earlier in self.nuclei[:place]]
            if source not in nucleus["inputs"] + self._by_frame(nucleus["inputs"])
        ]
        if missing:
            nucleus, source = self._one_of(missing)
            covered = self._by_frame([source])
            nucleus["inputs"] = [name for name in nucleus["inputs"] if name not in covered] + [source]

    def remove_edge(self) -> None:
        """The whole input counts as an edge from each frame, so that a nucleus can do without one of them."""
        spare = [
            (nucleus, [other for other in sources if other != source])
            for nucleus in self.nuclei
            if len(sources := self._by_frame(nucleus["inputs"])) > 1
            for source in sources
        ]
        if spare:
            nucleus, remaining = self._one_of(spare)
            nucleus["inputs"] = remaining

    def _by_frame(self, inputs: list[str]) -> list[str]:
        whole, *frames = self.codec.fixed
        spelt_out = frames + [name for name in inputs if name not in self.codec.fixed]
        return spelt_out if whole in inputs else inputs

    def _size_near(self, size: int) -> int:
        return self.codec.size.decode(_moved(self.codec.size.encode(size), self._step()))

    def _change_rates(self, nuclei: list[Json]) -> None:
        step, rates = self._step(), self.codec.rate
        for nucleus in nuclei:
            position = _moved(rates.encode(nucleus["learningRate"] * RATE_UNITS), step)
            nucleus["learningRate"] = rates.decode(position) / RATE_UNITS

    def _step(self) -> float:
        return self._one_of([-1, 1]) * self.rng.uniform(_SHORTEST_STEP, _LONGEST_STEP)

    def _one_of(self, items: Sequence[Item]) -> Item:
        return items[int(self.rng.integers(len(items)))]


def _moved(position: float, step: float) -> float:
    return float(reflected(np.array(position + step)))
