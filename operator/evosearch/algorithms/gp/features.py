"""Genes as points between which distance means something to a Gaussian process."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from evosearch.algorithms.gp.graph_features import described
from evosearch.algorithms.graph_edits import graphs_of
from evosearch.algorithms.variation import Array, Loci
from evosearch.space import Space
from evosearch.space.codecs import Choice, SequenceOfChoices

_WIDEST_CODE = 16
_SHORT_LIST = 16
# Every column has the same prior length scale, so these say which kinds of locus the score is expected to
# change faster along: a step in a short list of numbers is a large one, and names seldom interact much.
_LIST_STRETCH, _BIT_STRETCH, _CODE_STRETCH = 1.45, 1.4, 0.65


class Features:
    """An ordered locus is one column. An unordered one has a code that puts its values equally far apart.

    A name that several loci can take, such as an operation that each layer may use, also has a column that
    counts it. So what one layer shows about the name is a hint for the others. A NucleusGraph has the
    columns of `graph_features`. The published model has neither these, nor the tallies, nor the stretches.
    """

    def __init__(self, space: Space, loci: Loci, *, published: bool) -> None:
        self.space, self.loci = space, loci
        coded = loci.unordered & (loci.levels > 2)
        fine = ~coded & (loci.gap < 1 / _SHORT_LIST)
        self.graphs = [] if published else graphs_of(space)
        plain = ~coded & loci.free
        for stretch, _ in self.graphs:
            plain[stretch] = False
        self.plain = np.flatnonzero(plain)
        self.ranges = np.flatnonzero(fine[self.plain])
        """The columns of the real numbers, and of the loci that nearly are."""
        self.codes = {int(place): _code(int(loci.levels[place])) for place in np.flatnonzero(coded)}
        # The two values of a bit stand at 0.25 and 0.75.
        self.stretch = np.where(loci.levels == 2, 2.0, 1.0)[self.plain]
        self.tallies: list[NDArray[np.intp]] = []
        if not published:
            self.stretch[(~fine & (loci.levels > 2))[self.plain]] = _LIST_STRETCH
            self.stretch[(loci.levels == 2)[self.plain]] = _BIT_STRETCH
            self.codes = {place: code * _CODE_STRETCH for place, code in self.codes.items()}
            self.tallies = _shared_names(space)
        tallied = len(self.tallies)
        widths = [1] * len(self.plain) + [code.shape[1] for code in self.codes.values()] + [1] * tallied
        blocks = self._described(np.zeros((1, len(space.loci))))
        widths += [block.shape[1] for block in blocks]
        # The prior's length scales grow with their number. For the other parameters, a graph counts as one.
        self.beside_graphs = (
            (len(widths) / (len(widths) - len(blocks) + len(self.graphs))) ** 0.5 if blocks else 1
        )
        self.owners = np.repeat(np.arange(len(widths)), widths)
        """For each column, the number of the length scale that it shares with its locus's others."""
        self.fine = np.r_[fine[[*self.plain, *self.codes]], np.zeros(tallied + len(blocks), dtype=bool)]
        """For each length scale, whether its locus is a real number or nearly one."""

    def __call__(self, genes: Array) -> Array:
        rows = self.space.canonical(genes)
        blocks, silent = self._described(rows), np.isnan(rows)
        rows[silent] = 0.5
        columns = [(rows[:, self.plain] - 0.5) * self.stretch]
        for place, code in self.codes.items():
            columns.append(code[(rows[:, place] * len(code)).astype(int)] * ~silent[:, [place]])
        chosen = np.where(silent, -1, self.loci.level(rows))
        for places, levels in self.tallies:
            uses = (chosen[:, places] == levels).sum(axis=1, keepdims=True)
            columns.append(uses * _CODE_STRETCH / 2**0.5)
        return np.hstack([np.hstack(columns) * self.beside_graphs, *blocks])

    def _described(self, rows: Array) -> list[Array]:
        return [block for stretch, codec in self.graphs for block in described(codec, rows[:, stretch])]


def _code(levels: int) -> Array:
    if levels <= _WIDEST_CODE:
        return np.eye(levels) / 2**0.5
    # Random directions are nearly equally far apart, in far fewer columns.
    directions = np.random.default_rng(levels).normal(size=(levels, _WIDEST_CODE))
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True) / 2**0.5)


def _shared_names(space: Space) -> list[NDArray[np.intp]]:
    """For each name that is in several short unordered lists, a row of their loci and a row of its levels."""
    uses: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for parameter, codec in space.codecs.items():
        choice = codec.item if isinstance(codec, SequenceOfChoices) else codec
        if not isinstance(choice, Choice) or not 2 < len(choice.options) <= _WIDEST_CODE:
            continue
        stretch = space.stretches[parameter]
        places = [place for place in range(stretch.start, stretch.stop) if not space.loci[place].ordered]
        for name, level in choice.levels.items():
            uses[name] += [(place, level) for place in places]
    return [np.array(pairs, dtype=np.intp).T for pairs in uses.values() if len(pairs) > 1]
