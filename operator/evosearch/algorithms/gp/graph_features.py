"""A NucleusGraph as a person would describe it: how deep and wide it is, what it reads, how fast it learns.

In the gene, one more layer moves every later nucleus to other loci, so a network and its child look like
strangers. In this description they are neighbours.
"""

import numpy as np

from evosearch.algorithms.variation import Array
from evosearch.space.nucleus_graph import NucleusGraph

# What a change counts for, beside one that crosses the whole range of an ordinary parameter.
_RATES, _SIZES, _ONE_LAYER, _WIRING, _ONE_NUCLEUS, _ONE_EDGE = 4.0, 2.5, 0.4, 0.8, 0.7, 0.12


def described(codec: NucleusGraph, rows: Array) -> list[Array]:
    """Return blocks of columns for a graph's stretch of canonical genes. Each block has one length scale."""
    sizes, rates, edges = _unpacked(codec, rows)
    count, frames = len(rows), codec.frames
    is_live = ~np.isnan(sizes)
    output_rate = np.nan_to_num(rates[:, -1:], nan=0.5)
    size, rate = _mean(sizes, 0), _mean(rates[:, :-1], output_rate)
    # An absent nucleus looks like an average one, so that adding such a one is a small step.
    sizes, rates = np.where(is_live, sizes, size), np.where(is_live, rates[:, :-1], rate)
    reads = np.maximum(edges[:, :, :1], edges[:, :, 1 : frames + 1])
    from_hidden = edges[:, :, frames + 1 :]
    depths = np.zeros(reads.shape[:2])
    for place in range(1, len(codec.plastic)):
        depths[:, place] = (from_hidden[:, place] * (depths[:, :-1] + 1)).max(axis=1)
    seen = np.where(is_live[:, :, None], reads[:, :-1], 0).max(axis=1, initial=0)
    return [
        rate * _RATES,
        output_rate * _RATES / 2,
        size * _SIZES,
        np.c_[depths[:, -1], is_live.sum(axis=1) / 2] * _ONE_LAYER,
        np.c_[seen.mean(axis=1) * 2, reads[:, -1].mean(axis=1)] * _WIRING,
        np.c_[(rates - rate) * _RATES / 2, (sizes - size) * _SIZES] * _ONE_NUCLEUS,
        np.c_[reads.reshape(count, -1), from_hidden.reshape(count, -1) * 2] * _ONE_EDGE,
    ]


def _unpacked(codec: NucleusGraph, rows: Array) -> tuple[Array, Array, Array]:
    """Return each hidden nucleus's size, each nucleus's rate, and its edges from all that can be a source."""
    is_edge = np.array([locus.edge for locus in codec.loci])
    numbers = rows[:, ~is_edge]
    edges = np.zeros((len(rows), len(codec.plastic), codec.output))
    edges[:, np.arange(codec.output) < np.array(codec.plastic)[:, None]] = rows[:, is_edge] >= 0.5
    return numbers[:, :-1:2], np.c_[numbers[:, 1::2], numbers[:, -1]], edges


def _mean(values: Array, otherwise: Array | float) -> Array:
    """Return a column with the mean of each row's numbers, or `otherwise` where all are NaN."""
    counts = (~np.isnan(values)).sum(axis=1, keepdims=True)
    return np.where(counts, np.nansum(values, axis=1, keepdims=True) / np.maximum(counts, 1), otherwise)
