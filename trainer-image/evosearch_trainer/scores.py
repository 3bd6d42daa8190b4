"""What `test` prints for any classifier, so that a reader can judge its accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def class_scores(
    labels: NDArray[np.int64], guesses: NDArray[np.int64], classes: Sequence[str]
) -> dict[str, Any]:
    """`confusion[truth][guess]` counts examples, and leaves out the pairs that never occur."""
    right = np.bincount(labels[labels == guesses], minlength=len(classes))
    actual = np.bincount(labels, minlength=len(classes))
    guessed = np.bincount(guesses, minlength=len(classes))
    occurring = actual + guessed > 0
    confusion: dict[str, dict[str, int]] = {}
    pairs, counts = np.unique(labels * len(classes) + guesses, return_counts=True)
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        truth, guess = divmod(pair, len(classes))
        confusion.setdefault(classes[truth], {})[classes[guess]] = count
    return {
        "accuracy": int(right.sum()) / len(labels),
        "macroF1": float(np.mean(2 * right[occurring] / (actual + guessed)[occurring])),
        "majorityShare": int(actual.max()) / len(labels),
        "examples": len(labels),
        "confusion": confusion,
    }
