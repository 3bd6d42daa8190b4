"""Turn labelled rows into classes and into training, validation and test rows.

No split depends on an individual's seed, so all the individuals of a search are scored on the same rows.
Copies of a row share a split, since a score on a copy of a training row measures only memory. So do
the rows of one patient or other group.
"""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.tables import is_number

# The format of models and checkpoints, which also fixes how their data is read. A model of format 1 holds no
# fingerprints of its rows. It was trained with copies of a row in several splits, with identifiers as
# features, and with its own way to split words and read numbers. Its data is still read in that way.
VERSION = 2
HELD_OUT = 0.1

Fingerprints = NDArray[np.int64]

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# What data sets write for a label that they withhold. Each is a class if a training row has it.
_WITHHELD = {"-1", "-100", "?", "-", "na", "n/a", "nan", "none", "null", "unknown", "unlabeled", "unlabelled"}
_MOST_GRADES = 10  # Labels that are more numbers than these, some of them rare, look measured.


def standard_splits(splits: Iterable[str]) -> list[str]:
    """Spell each split as train, validation or test. One that is none of these becomes an empty text."""
    return [SPLIT_NAMES.get(split.casefold(), "") for split in splits]


def text_fingerprints(texts: Iterable[str]) -> Fingerprints:
    """Texts that differ only in case, spacing or punctuation are copies."""
    plain = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    punctuation = [mark for mark in set().union(*plain) if unicodedata.category(mark).startswith("P")]
    to_spaces = dict.fromkeys(map(ord, punctuation), " ")
    # A text such as ":)" has nothing but its punctuation.
    words = (text.translate(to_spaces).split() or text.split() for text in plain)
    return byte_fingerprints(" ".join(text).encode(errors="replace") for text in words)


def number_fingerprints(values: NDArray[np.float64]) -> Fingerprints:
    """Single precision lets a row survive a spreadsheet, which drops the last digits."""
    rounded = values.astype(np.float32) + np.float32(0)  # Adding 0 turns -0 into 0.
    return byte_fingerprints(row.tobytes() for row in rounded)


def byte_fingerprints(inputs: Iterable[bytes]) -> Fingerprints:
    digests = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in inputs)
    return np.frombuffer(digests, "<i8")


@dataclass(frozen=True)
class Groups:
    column: str
    of_rows: NDArray[np.int64]


@dataclass(frozen=True)
class Rows:
    """Rows as their file gives them."""

    source: object
    labels: Sequence[str]
    splits: Sequence[str] | None
    fingerprints: Fingerprints
    held_out: float = HELD_OUT  # the share of each split that is missing
    is_coarse: bool = False  # Equal inputs are separate observations.
    groups: Groups | None = None


@dataclass(frozen=True)
class Labelled:
    classes: list[str]
    labels: NDArray[np.int64]  # each row's place in `classes`
    rows: dict[str, NDArray[np.int64]]  # of train, validation and test
    seen: Fingerprints  # of the rows that train a model or choose it


def told_apart(given: Rows) -> Rows:
    """Number the rows that are alike in every way. The numbers are the same however the table is sorted."""
    counts: Counter[tuple[int, str, str]] = Counter()
    numbered = []
    splits = standard_splits(given.splits or ["train"] * len(given.labels))
    for row in zip(given.fingerprints.tolist(), map(_plain, given.labels), splits, strict=True):
        counts[row] += 1
        numbered.append(json.dumps([*row, counts[row]]).encode())
    return replace(given, fingerprints=byte_fingerprints(numbered), is_coarse=True)


def split_rows(given: Rows, version: int = VERSION) -> Labelled:
    """Follow the splits that are given, and take any that is missing from each class's training rows."""
    source = given.source
    labels, assigned = _labels_and_splits(given)
    if "train" not in assigned:
        found = f"; it has {listed(sorted(set(given.splits)))}" if given.splits else ""
        raise TrainerError(f"{source}: no row's split is 'train', or none has a label{found}")
    classes = sorted({label for label, split in zip(labels, assigned, strict=True) if split})
    if len(classes) < 2:
        raise TrainerError(f"{source}: every row has the label {listed(classes)}; two classes are needed")
    check_case(source, "labels", classes)
    numbers = _places(labels, classes)
    # Format 1 took every row for a new one.
    inputs = given.fingerprints if version > 1 else np.arange(len(labels))
    _hold_out(given if version > 1 else replace(given, groups=None), classes, numbers, inputs, assigned)
    repeated = (assigned == "validation") & np.isin(inputs, inputs[assigned == "train"])
    if repeated.any():
        notice(f"{source}: leaving out {repeated.sum()} validation rows that repeat training rows")
        assigned[repeated] = ""
    rows = {name: np.flatnonzero(assigned == name) for name in ("train", "validation", "test")}
    if not len(rows["validation"]):
        raise TrainerError(f"{source}: has no row to validate on that differs from the training rows")
    seen = np.unique(given.fingerprints[np.concatenate([rows["train"], rows["validation"]])])
    return Labelled(classes, numbers, rows, seen)


def unseen_rows(
    given: Rows, classes: Sequence[str], seen: Fingerprints
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the rows on which a model may be tested, and their places in its `classes`."""
    labels, assigned = _labels_and_splits(given, classes)
    found = {label for label, split in zip(labels, assigned, strict=True) if split}
    if not found <= set(classes):
        check_same_classes(given.source, sorted(found), classes)
    offered = assigned == "test" if "test" in assigned else assigned != ""
    known = offered & np.isin(given.fingerprints, seen)
    rows = np.flatnonzero(offered & ~known)
    if not len(rows):
        raise TrainerError(f"{given.source}: has no labelled test row that the model has not seen")
    if known.any():
        notice(f"{given.source}: testing {len(rows)} rows, without the {known.sum()} that the model has seen")
    return rows, _places(labels, classes)[rows]


def rows_among(
    given: Rows, classes: Sequence[str], seen: Fingerprints
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the rows that a model has seen and their places in its `classes`, in an order of their own."""
    places = _places(list(map(_plain, given.labels)), classes)
    rows = np.lexsort([places, given.fingerprints])
    rows = rows[(places[rows] >= 0) & np.isin(given.fingerprints[rows], seen)]
    return rows, places[rows]


def check_same_classes(source: object, found: Sequence[str], known: Sequence[str]) -> None:
    if list(found) != list(known):
        raise TrainerError(f"{source}: has the classes {listed(found)}, and the model has {listed(known)}")


def check_case(source: object, what: str, names: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        # "A" and "a" may well be two; "Positive" and "positive" are a slip.
        if len(name) > 1 and (twin := seen.setdefault(name.casefold(), name)) != name:
            raise TrainerError(f"{source}: the {what} {twin!r} and {name!r} differ only in case; use one")


def _labels_and_splits(given: Rows, classes: Sequence[str] = ()) -> tuple[list[str], NDArray[np.str_]]:
    """Each row's label and split. A row that is left out has the split ""."""
    labels = list(map(_plain, given.labels))
    splits = given.splits or ["train"] * len(labels)
    assigned = np.array(standard_splits(splits), "U10")
    if others := Counter(split for split in splits if split.casefold() not in SPLIT_NAMES):
        notice(f"{given.source}: leaving out {others.total()} rows whose split is {listed(others)}")
    taught = set(classes) or {labels[row] for row in np.flatnonzero(assigned == "train")}
    withheld = {label for label in set(labels) - taught if label.casefold() in _WITHHELD} | {""}
    unlabelled = np.array([label in withheld for label in labels]) & (assigned != "")
    if unlabelled.any():
        notice(f"{given.source}: leaving out {unlabelled.sum()} rows that have no label")
        assigned[unlabelled] = ""
    return labels, assigned


def _plain(label: str) -> str:
    """pandas writes 1.0 for 1 in a column that has an empty cell."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def _places(labels: Sequence[str], classes: Sequence[str]) -> NDArray[np.int64]:
    places = {label: place for place, label in enumerate(classes)}
    return np.array([places.get(label, -1) for label in labels])


def _hold_out(
    given: Rows,
    classes: Sequence[str],
    numbers: NDArray[np.int64],
    inputs: Fingerprints,
    assigned: NDArray[np.str_],
) -> None:
    """Move training rows into the missing splits. Each row takes its group or its copies along."""
    missing = [split for split in ("test", "validation") if split not in assigned]
    training = np.flatnonzero(assigned == "train")
    if given.groups and missing:
        notice(f"{given.source}: keeping the rows of each {given.groups.column!r} in one split")
        inputs = given.groups.of_rows
        # A group's first row stands for it. That is one of its rarest class, so that each split gets those.
        training = training[np.argsort(np.bincount(numbers[training])[numbers[training]], kind="stable")]
    _, firsts, original_of = np.unique(inputs[training], return_index=True, return_inverse=True)
    originals = np.sort(training[firsts])
    random = np.random.RandomState(0)  # numpy keeps this generator's stream the same in every release
    for place, label in enumerate(classes):
        size = np.count_nonzero(numbers[training] == place)
        if size <= len(missing):
            fault = f"class {label[:60]!r} has {size} training rows, and needs at least {len(missing) + 1}"
            if len(classes) > _MOST_GRADES and all(map(is_number, classes)):
                fault = (
                    f"its labels are {len(classes)} different numbers, as of a measurement, and the bundled "
                    f"trainers only classify. Group the values into classes; as they are, {fault}"
                )
            raise TrainerError(f"{given.source}: {fault}")
        rows = random.permutation(originals[numbers[originals] == place])
        count = max(1, round(given.held_out * len(rows)))
        # A class of very few distinct rows serves training first, and validation next.
        served = missing[max(0, len(missing) + 1 - len(rows)) :]
        for turn, split in enumerate(served):
            assigned[rows[turn * count : (turn + 1) * count]] = split
    assigned[training] = assigned[training[firsts][original_of]]
