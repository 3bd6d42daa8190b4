"""A classifier's test scores, those of the baselines that it has to beat, and tables of both for a person."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.table import Column, Table

Record = dict[str, Any]  # a line that a command prints

_MOST_CLASSES = 12  # A larger confusion matrix fits no terminal.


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
    linear = {"linear model": record["linear"]} if "linear" in record else {}
    return on_features | linear | {"majority class": majority}


def summarise(records: Sequence[Record]) -> None:
    for record in records:
        _show_scores(record, {"model": _rounded(own_scores(record))})
    first = records[0]
    if precisions := first.get("keywordAp"):
        _show([f"{first['split']}: keyword", "AP"], _rounded(precisions).items())
    confusion = first["confusion"]
    classes = sorted({*confusion, *(guess for guesses in confusion.values() for guess in guesses)})
    if len(classes) <= _MOST_CLASSES:
        rows = ([truth, *(str(confusion[truth].get(guess, 0)) for guess in classes)] for truth in confusion)
        _show(["true \\ guessed", *classes], rows)


def summarise_seeds(tests: Sequence[Sequence[Record]]) -> None:
    """Each of `tests` has one model's records."""
    for records in zip(*tests, strict=True):
        scores = {name: [record[name] for record in records] for name in own_scores(records[0])}
        rows = {f"mean of {len(records)}": _rounded({name: statistics.mean(scores[name]) for name in scores})}
        if len(records) > 1:
            rows["standard deviation"] = _rounded({name: statistics.stdev(scores[name]) for name in scores})
        _show_scores(records[0], rows)


def _show_scores(record: Record, rows: dict[str, dict[str, str]]) -> None:
    names = list(own_scores(record))
    rows = rows | {title: _rounded(scores) for title, scores in baselines(record).items()}
    _show(
        [f"{record['split']}: {record['examples']:,} examples", *names],
        ([title, *(cells.get(name, "") for name in names)] for title, cells in rows.items()),
    )


def _rounded(scores: dict[str, float]) -> dict[str, str]:
    return {name: f"{score:.3f}" for name, score in scores.items()}


def _show(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    numbers = (Column(heading, justify="right", overflow="fold") for heading in headings[1:])
    table = Table(Column(headings[0], overflow="fold"), *numbers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    # Classes are the user's text, in which brackets and colons mean nothing.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    console.line()
    console.print(table)
