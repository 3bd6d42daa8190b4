"""Pick separate hits out of the overlapping segments that matching gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evosearch_trainer.speech.matching import Vectors, match

_MOST_OVERLAP = 0.25  # of a hit's length; neighbouring words blur into each other
_LEAST_SPACING = 0.75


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
