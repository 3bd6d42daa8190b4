"""The scores of any classifier, and those of the baselines that it has to beat."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = dict[str, Any]  # a line that a command prints


def accuracy_and_f1(labels: NDArray[np.int64], guesses: NDArray[np.int64]) -> dict[str, float]:
    """Macro F1 is the mean over the classes that occur or are guessed, as in scikit-learn."""
    mentions = np.bincount(np.concatenate([labels, guesses]))
    right = np.bincount(labels[labels == guesses], minlength=len(mentions))
    return {
        "accuracy": int(right.sum()) / len(labels),
        "macroF1": float(np.mean(2 * right[mentions > 0] / mentions[mentions > 0])),
    }


def class_scores(labels: NDArray[np.int64], guesses: NDArray[np.int64], classes: Sequence[str]) -> Record:
    """`confusion[truth][guess]` counts examples, and leaves out the pairs that never occur."""
    confusion: dict[str, dict[str, int]] = {}
    pairs, counts = np.unique(labels * len(classes) + guesses, return_counts=True)
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        truth, guess = divmod(pair, len(classes))
        confusion.setdefault(classes[truth], {})[classes[guess]] = count
    return accuracy_and_f1(labels, guesses) | {
        "majorityShare": int(np.bincount(labels).max()) / len(labels),
        "examples": len(labels),
        "confusion": confusion,
    }


def own_scores(record: Record) -> dict[str, float]:
    return {name: record[name] for name in ("map", "accuracy", "macroF1") if name in record}


def baselines(record: Record) -> dict[str, dict[str, float]]:
    """What the same test set gives with no network."""
    share = record["majorityShare"]
    # The majority class has a precision of `share` and a recall of 1. Every other class has an F1 of 0.
    majority = {"accuracy": share, "macroF1": 2 * share / (1 + share) / len(record["confusion"])}
    on_features = {"MFCC": {"map": record["mfccMap"]}} if "mfccMap" in record else {}
    return on_features | {"majority class": majority}
