"""Continuous dynamic programming: match a keyword against every stretch of the target speech.

With d(i, j) the distance from keyword frame i to target frame j, a path may start at any target frame and

    D(i, j) = d(i, j) + min(D(i-1, j-1), D(i-1, j-2), D(i-2, j-1) + d(i-1, j))

This keeps the speed between a half and double, and counts each keyword frame once, so D over the keyword's
length compares across segments. Row i needs only earlier rows, so it is four array operations over all
the utterances at once. Each cell is one integer, with the cost in its high bits and the path's starting
frame in its low bits, so `minimum` carries the start along and nothing is traced back or compiled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LONGEST_KEYWORD = 500  # frames; the cost's bits still tell 1,000 distances apart
_BARRED = 2**30
_GAP = 2  # barred columns before each utterance, since a step can skip one
_ROUNDER = 2**23  # added to a float32, it leaves the nearest whole number in the low bits
_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 8, 32768  # to stay in the cache

Vectors = NDArray[np.float32]
Cells = NDArray[np.int32]

_MOST_OVERLAP = 0.25  # of a hit's length; neighbouring words blur into each other
_LEAST_SPACING = 0.75


@dataclass(frozen=True)
class Matches:
    """The best segment that ends at each target frame."""

    distances: NDArray[np.float32]  # mean cosine distance; infinite where no segment fits
    lengths: NDArray[np.int32]


def match(keyword: Vectors, utterances: Sequence[Vectors]) -> Matches:
    """Match within each utterance. Frames are rows of length 1; the result lays the utterances end to end."""
    start_bits = max(8, (2 * len(keyword)).bit_length())
    start_mask = (1 << start_bits) - 1
    scale = int(0.99 * (_BARRED >> start_bits) / (2 * len(keyword)))
    # A last feature that is always 1 lets one product give _ROUNDER + scale * (1 - cosine).
    weights = np.column_stack([-scale * keyword, np.full(len(keyword), _ROUNDER + scale)]).astype(np.float32)
    firsts = np.cumsum([_GAP, *(len(utterance) + _GAP for utterance in utterances)])
    columns = np.zeros((weights.shape[1], firsts[-1] - _GAP), np.float32)
    columns[-1] = 1
    for first, utterance in zip(firsts, utterances, strict=False):
        columns[:-1, first : first + len(utterance)] = utterance.T
    gaps = (firsts[:-1, None] - _GAP + np.arange(_GAP)).ravel()

    places = np.arange(columns.shape[1], dtype=np.int32)
    cells = np.empty_like(places)
    for first in range(0, len(cells), _COLUMNS_AT_ONCE):
        # A block starts early enough to hold the longest path into its first new column.
        early, end = max(0, first - 2 * len(keyword) - _GAP), first + _COLUMNS_AT_ONCE
        barred = np.concatenate([np.arange(_GAP), gaps[(early <= gaps) & (gaps < end)] - early])
        costs = _cost_rows(weights, columns[:, early:end], start_bits)
        cells[first:end] = _last_row(costs, places[early:end] & start_mask, barred)[first - early :]

    lengths = ((places - cells) & start_mask) + 1
    distances = (cells >> start_bits).astype(np.float32) / np.float32(scale * len(keyword))
    impossible = cells > int(0.995 * _BARRED)
    distances[impossible], lengths[impossible] = np.inf, 1
    return Matches(np.delete(distances, gaps), np.delete(lengths, gaps))


def _cost_rows(weights: Vectors, columns: Vectors, start_bits: int) -> Iterator[Cells]:
    for first in range(0, len(weights), _ROWS_AT_ONCE):
        costs = (weights[first : first + _ROWS_AT_ONCE] @ columns).view(np.int32)
        costs <<= start_bits  # This drops the exponent too.
        yield from costs


def _last_row(rows: Iterator[Cells], starts: Cells, barred: NDArray[np.int64]) -> Cells:
    last = next(rows) | starts
    last[barred] = _BARRED
    row, earlier, last_costs = np.empty_like(last), np.empty_like(last), None
    for costs in rows:
        best = row[_GAP:]
        if last_costs is None:  # The first two keyword frames may share the frame where the path starts.
            best[:] = last[2:]
        else:
            np.add(earlier[1:-1], last_costs[2:], out=best)
        np.minimum(best, last[1:-1], out=best)
        np.minimum(best, last[:-2], out=best)
        best += costs[2:]
        row[barred] = _BARRED
        earlier, last, row, last_costs = last, row, earlier, costs
    return last


def frame_distances(matches: Matches) -> NDArray[np.float32]:
    """Give each frame the smallest distance among the segments that cover it.

    Two spans whose length is a power of two cover any segment. Its distance is noted on both, and each
    level of spans is then handed down to its halves.
    """
    count = len(matches.distances)
    levels = np.frexp(matches.lengths.astype(np.float32))[1] - 1
    spans = np.full((int(levels.max()) + 1, count), np.inf, np.float32)
    ends = levels * np.int64(count) + np.arange(1, count + 1)
    spans.ravel()[ends - (1 << levels)] = matches.distances
    np.minimum.at(spans.ravel(), ends - matches.lengths, matches.distances)
    for level in range(len(spans) - 1, 0, -1):
        half, wide, narrow = 1 << (level - 1), spans[level], spans[level - 1]
        np.minimum(narrow, wide, out=narrow)
        np.minimum(narrow[half:], wide[:-half], out=narrow[half:])
    covered: NDArray[np.float32] = spans[0]
    return covered


@dataclass(frozen=True)
class Hit:
    first: int
    end: int
    distance: float

    @property
    def middle(self) -> int:
        return (self.first + self.end) // 2


def find_hits(examples: Sequence[Vectors], recording: Vectors, word_length: float) -> list[Hit]:
    """The segments that end where the examples, on average, match best. The nearest come first.

    A short example can match both ends of one slow word, so hits also keep most of a `word_length` apart.
    """
    matches = [match(example, [recording]) for example in examples]
    distances = np.mean([each.distances for each in matches], axis=0)
    lengths = np.mean([each.lengths for each in matches], axis=0).round().astype(int)
    neighbours = np.pad(distances, 1, constant_values=np.inf)
    dips = np.flatnonzero((distances < neighbours[:-2]) & (distances <= neighbours[2:]))
    reach = round(_LEAST_SPACING * word_length)
    taken, too_near = np.zeros((2, len(recording)), bool)
    hits = []
    for last in dips[np.argsort(distances[dips], kind="stable")].tolist():
        hit = Hit(last + 1 - int(lengths[last]), last + 1, float(distances[last]))
        if not too_near[hit.middle] and taken[hit.first : hit.end].mean() <= _MOST_OVERLAP:
            taken[hit.first : hit.end] = True
            too_near[max(0, hit.middle - reach) : hit.middle + reach + 1] = True
            hits.append(hit)
    return hits
