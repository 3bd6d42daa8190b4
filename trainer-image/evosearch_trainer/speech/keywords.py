"""Score spoken keyword detection: frame-wise mean average precision (MAP), and what each threshold finds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.scores import Record
from evosearch_trainer.speech.corpus import Split
from evosearch_trainer.speech.features import FRAME_SECONDS
from evosearch_trainer.speech.matching import Hit, Vectors, frame_distances, match

_THRESHOLDS = np.arange(1, 101) / 100
_NEAR_THE_BEST = 0.01  # of F1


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


def are_right(hits: Sequence[Hit], is_word: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], int]:
    """Which hits are the first to have their middle in a spoken word, and how often the word is spoken."""
    starts = np.diff(is_word, prepend=False) & is_word
    occurrence = np.cumsum(starts) * is_word  # from 1, and 0 outside the word
    found = occurrence[[hit.middle for hit in hits]]
    right = np.zeros(len(hits), bool)
    right[np.unique(found, return_index=True)[1]] = True
    return right & (found > 0), int(starts.sum())


def try_thresholds(hits: Sequence[Hit], is_word: NDArray[np.bool_]) -> list[Record]:
    """`hits` come nearest first. Runs from the last threshold with no hit until false alarms abound."""
    right, spoken = are_right(hits, is_word)
    distances = np.array([hit.distance for hit in hits])
    hours = len(is_word) * FRAME_SECONDS / 3600
    records: list[Record] = []
    for threshold in _THRESHOLDS.tolist():
        taken = right[distances <= threshold]
        if not len(taken):
            records.clear()
        found, false_alarms = int(taken.sum()), int((~taken).sum())
        record: Record = {"threshold": threshold, "hits": len(taken)}
        if spoken:
            record["precision"] = round(found / len(taken), 3) if len(taken) else None
            record["recall"] = round(found / spoken, 3)
            record["f1"] = round(2 * found / (spoken + len(taken)), 3)
        records.append(record | {"falseAlarmsAnHour": round(false_alarms / hours, 1)})
        if false_alarms > max(spoken, 20):
            break
    return records


def best_threshold(records: Sequence[Record]) -> Record:
    """The middle one of those that are about as good as the best, which leaves other voices the most room."""
    best = max(record["f1"] for record in records)
    good = [record for record in records if record["f1"] >= best - _NEAR_THE_BEST]
    return good[len(good) // 2]


def advice(records: Sequence[Record], word: str) -> str:
    if "f1" not in records[0]:
        least = records[0]
        limit = "Each raises some" if least["hits"] else f"--threshold={least['threshold']} raises none"
        return f"Every hit is a false alarm here, so it is not known how many a threshold misses. {limit}."
    best = best_threshold(records)
    if not best["recall"]:
        return f"No threshold finds {word!r}. Check that the examples say that word."
    return (
        f"Try --threshold={best['threshold']}. Here it finds {best['recall']:.0%} of the times that {word!r} "
        f"is said, and {best['precision']:.0%} of its hits are right."
    )
