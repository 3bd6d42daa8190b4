"""Score spoken keyword detection by frame-wise mean average precision (MAP)."""

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.speech.corpus import Split
from evosearch_trainer.speech.matching import Vectors, frame_distances, match


def posterior_vectors(posteriors: NDArray[np.float32]) -> Vectors:
    """Fourth roots let the runners-up count, and centring makes the cosine a correlation."""
    roots = np.sqrt(np.sqrt(posteriors))
    return unit_vectors(roots - roots.mean(axis=1, keepdims=True))


def unit_vectors(features: NDArray[np.float32]) -> Vectors:
    vectors: Vectors = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    return vectors


def mean_average_precision(vectors: Vectors, split: Split) -> float:
    return float(average_precisions(vectors, split).mean())


def average_precisions(vectors: Vectors, split: Split) -> NDArray[np.float64]:
    """Seek each keyword of the split in its utterances. `vectors` has a row for every frame."""
    assert split.queries is not None
    by_feature = np.asfortranarray(vectors)  # the order in which `match` copies them
    precisions = []
    for (first, end, label), utterances in zip(split.queries.keywords, split.queries.targets, strict=True):
        spans = list(map(slice, split.bounds[utterances], split.bounds[utterances + 1]))
        matches = match(vectors[first:end], [by_feature[span] for span in spans])
        relevant = np.concatenate([split.labels[span] for span in spans]) == label
        precisions.append(average_precision(frame_distances(matches), relevant))
    return np.array(precisions)


def average_precision(distances: NDArray[np.float32], relevant: NDArray[np.bool_]) -> float:
    """The mean precision at each relevant frame, nearest first. Frames that tie are retrieved together."""
    hits = np.sort(distances[relevant])
    retrieved = np.searchsorted(np.sort(distances), hits, side="right")
    return float(np.mean(np.searchsorted(hits, hits, side="right") / retrieved))
