"""Where GP-UCB's candidates come from: fresh genes, and mutants of good ones."""

import math

import numpy as np

from evosearch.algorithms import graph_edits
from evosearch.algorithms.variation import Array, Loci, sparse_mutation
from evosearch.space import Space

_DRIFTS = (math.log(0.002), math.log(0.2))


class Moves:
    """A NucleusGraph starts as a plain stack of layers, and changes by nuclei and edges.

    Nearly every random gene of a graph has some nucleus with a useless learning rate, and a flip of one edge
    seldom adds a layer. The published algorithm nevertheless treats its loci as any others.
    """

    def __init__(self, space: Space, loci: Loci, *, published: bool) -> None:
        self.graphs = [] if published else graph_edits.graphs_of(space)
        self.loci = loci
        self.outside_graphs = Loci(space.loci)
        for stretch, _ in self.graphs:
            self.outside_graphs.free[stretch] = False

    def fresh(self, draws: Array) -> Array:
        """Return a gene for each row of uniform numbers."""
        genes = draws.copy()
        for stretch, codec in self.graphs:
            for gene in genes:
                gene[stretch] = graph_edits.stack(codec, gene[stretch])
        return genes

    def mutants(self, parents: Array, count: int, rng: np.random.Generator) -> Array:
        genes = parents[rng.integers(len(parents), size=count)]
        mutants = sparse_mutation(self.outside_graphs, genes, rng)
        # Half of them also drift along all continuous loci at once, as one locus at a time is slow in many.
        half = count // 2
        drift = np.exp(rng.uniform(*_DRIFTS, (half, 1))) * rng.normal(size=genes[:half].shape)
        mutants[:half] = np.where(self.loci.levels == 0, np.clip(genes[:half] + drift, 0, 1), mutants[:half])
        has_others = self.outside_graphs.free.any()
        for row in range(half, count) if self.graphs else ():
            # Beside other parameters, a third change only those, a third only a graph, and a third both.
            if has_others and row % 3 == 0:
                continue
            if has_others and row % 3 == 1:
                mutants[row] = genes[row]
            stretch, codec = self.graphs[rng.integers(len(self.graphs))]
            mutants[row, stretch] = graph_edits.edited(codec, genes[row, stretch], rng)
        return mutants
