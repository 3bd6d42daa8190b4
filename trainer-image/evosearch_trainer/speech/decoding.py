"""Turn the posteriors of frames into words or phones.

The likeliest class flickers from frame to frame. So this finds, by Viterbi's algorithm, the likeliest way
to cut a recording into stretches that each last some time and pay a price to begin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.speech.assembly import PAUSES
from evosearch_trainer.speech.corpus import Split

_LEAST_POSTERIOR = 1e-4  # so that a few frames cannot veto a word
_SHORTEST = 0.55  # of a class's usual length
_PRICE = 0.7  # for each frame of that length, in natural logarithms of a posterior
_PAUSE_WEIGHT = 2  # Training has few long pauses, so the network hears too little of them.


class Spoken(NamedTuple):
    first: int
    end: int
    label: str


def usual_lengths(split: Split, classes: int) -> list[int]:
    """The median number of frames that each class lasts."""
    starts = np.union1d(np.flatnonzero(np.diff(split.labels)) + 1, split.bounds)
    lengths, labels = np.diff(starts), split.labels[starts[:-1]]
    return [int(np.median(lengths[labels == place])) if place in labels else 1 for place in range(classes)]


def are_pauses(classes: Sequence[str]) -> NDArray[np.bool_]:
    return np.array([name.casefold() in PAUSES for name in classes])


def decode(posteriors: NDArray[np.float32], classes: Sequence[str], lengths: Sequence[int]) -> list[Spoken]:
    """Pauses are left out. They cost nothing and may be short, so that a word said twice can be two."""
    is_pause = are_pauses(classes)
    usual = np.where(is_pause, 0, lengths)
    any_pause = _PAUSE_WEIGHT * posteriors[:, is_pause].sum(axis=1, keepdims=True)
    logs = np.log(np.maximum(np.where(is_pause, any_pause, posteriors), _LEAST_POSTERIOR))
    last_stretch = _best_paths(logs, np.maximum(1, _SHORTEST * usual).astype(int), _PRICE * usual)
    spoken, end = [], len(posteriors)
    while end:
        first, place = last_stretch[end].tolist()
        if not is_pause[place]:
            spoken.append(Spoken(first, end, classes[place]))
        end = first
    return spoken[::-1]


def _best_paths(
    logs: NDArray[np.float32], shortest: NDArray[np.int64], prices: NDArray[np.float64]
) -> NDArray[np.int64]:
    """For each number of frames, the first frame and the class of the last stretch on their best path."""
    count, classes = logs.shape
    places = np.arange(classes)
    sums = np.zeros((count + 1, classes))
    np.cumsum(logs, axis=0, dtype=np.float64, out=sums[1:])
    best, last_stretch = np.zeros(count + 1), np.zeros((count + 1, 2), int)
    # The best path that ends in a class has the score offset + sum, and its last stretch began at `first`.
    firsts, offsets = np.zeros(classes, int), np.full(classes, -np.inf)
    for end in range(1, count + 1):
        latest = np.maximum(end - shortest, 0)
        anew = best[latest] - prices - sums[latest, places]
        np.copyto(firsts, latest, where=anew > offsets)
        np.maximum(offsets, anew, out=offsets)
        scores = offsets + sums[end]
        place = scores.argmax()
        best[end], last_stretch[end] = scores[place], (firsts[place], place)
    return last_stretch
