"""Rows of features with a label each: a table, an `.npz`, or scikit-learn's handwritten digits."""

import importlib.util
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.identifiers import groups_in, identifier_columns
from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.nuclei.encoding import Cells
from evosearch_trainer.splits import VERSION, Rows, number_fingerprints, told_apart
from evosearch_trainer.tables import Table, column_key, read_table

HANDWRITTEN_DIGITS = "sklearn-digits"
_ROWS_A_COMBINATION, _MOST_COARSE_COLUMNS = 25, 32


@dataclass(frozen=True)
class Columns:
    """The user's choice of features."""

    chosen: Sequence[str] = ()
    ignored: Sequence[str] = ()


@dataclass(frozen=True)
class Numeric:
    cells: Cells
    frames: int  # what the data itself suggests
    rows: Rows
    identifiers: Sequence[str] = ()  # those among `columns` that format 1 took for features


def read_numeric(
    data: str, label_column: str, choice: Columns, version: int = VERSION, is_coarse: bool | None = None
) -> Numeric:
    """`is_coarse` is what a model's training found. Without it, the data decides."""
    if data == HANDWRITTEN_DIGITS:
        return _handwritten_digits()
    path = Path(data)
    if path.suffix.lower() == ".npz":
        return _labelled_arrays(path, is_coarse)
    table = read_table(path, [label_column, *choice.chosen, *choice.ignored])
    columns = _feature_columns(table, label_column, choice, version)
    cells = _cells(table, columns, version)
    identifiers = identifier_columns(table, columns) if version == 1 else []
    features = cells.comparable()[:, [place for place, name in enumerate(columns) if name not in identifiers]]
    labels = table.names_in(label_column, may_be_empty=True)
    splits = table.column("split") if table.has("split") else None
    groups = groups_in(table, [label_column, *columns], labels)
    rows = Rows(path, labels, splits, number_fingerprints(features), groups=groups)
    return Numeric(cells, 1, _told_apart_if_coarse(rows, features, is_coarse), identifiers)


def is_table(data: str) -> bool:
    return data != HANDWRITTEN_DIGITS and Path(data).suffix.lower() != ".npz" and not Path(data).is_dir()


def read_unlabelled(path: Path, columns: Sequence[str], version: int) -> Cells:
    if path.suffix.lower() == ".npz":
        return _features(path, _arrays(path, ["x"])["x"])
    return _cells(read_table(path, columns), columns, version)


def _is_coarse(values: NDArray[np.float64]) -> bool:
    """With a few answers to a few questions, new data will repeat these rows too, so they are no copies."""
    if values.shape[1] > _MOST_COARSE_COLUMNS:
        return False
    return math.prod(len(np.unique(column)) for column in values.T) * _ROWS_A_COMBINATION <= len(values)


def _told_apart_if_coarse(rows: Rows, values: NDArray[np.float64], is_coarse: bool | None) -> Rows:
    return told_apart(rows) if is_coarse or (is_coarse is None and _is_coarse(values)) else rows


def _feature_columns(table: Table, label_column: str, choice: Columns, version: int) -> list[str]:
    for name in (*choice.chosen, *choice.ignored):
        if not table.has(name):
            raise TrainerError(f"{table.path}: has no column named {name!r}; it has {listed(table.names)}")
    if column_key(label_column) in map(column_key, choice.chosen):
        raise TrainerError(f"--columns: {label_column!r} is the label, and cannot be a feature too")
    # A column without a name is the index that pandas and R write.
    others = {column_key(label_column), "split", "", *map(column_key, choice.ignored)}
    columns = [name for name in choice.chosen or table.names if column_key(name) not in others]
    if choice.chosen or version == 1:
        return columns
    if identifiers := identifier_columns(table, columns):
        notice(f"{table.path}: leaving out the identifiers {listed(identifiers)}; --columns chooses features")
    return [name for name in columns if name not in identifiers]


def _cells(table: Table, columns: Sequence[str], version: int) -> Cells:
    if not columns:
        raise TrainerError(f"{table.path}: has no column of features among {listed(table.names)}")
    marks: list[str | None] = [None] * len(columns)
    if version == 1:  # A column without a comma had decimal points, whatever the rest of the file had.
        marks = ["," if table.delimiter == ";" and "," in "".join(table.column(c)) else "." for c in columns]
    numbers, words = zip(*map(table.numbers_and_words, columns, marks), strict=True)
    worded = {place: column for place, column in enumerate(words) if any(column)}
    return Cells(table.path, list(columns), np.stack(numbers, axis=1), worded, table.lines)


def _handwritten_digits() -> Numeric:
    # Importing scikit-learn would take longer than the training, so only its file is read.
    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise TrainerError(f"--data={HANDWRITTEN_DIGITS}: scikit-learn is not installed")
    rows = np.loadtxt(Path(package.origin).parent / "datasets/data/digits.csv.gz", delimiter=",")
    values, labels = rows[:, :-1], [f"{digit:.0f}" for digit in rows[:, -1]]
    given = Rows(HANDWRITTEN_DIGITS, labels, None, number_fingerprints(values), held_out=0.2)
    columns = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    return Numeric(Cells(HANDWRITTEN_DIGITS, columns, values), 8, given)


def _labelled_arrays(path: Path, is_coarse: bool | None) -> Numeric:
    arrays = _arrays(path, ["x", "y"])
    cells = _features(path, arrays["x"])
    values = cells.comparable()
    texts = {name: arrays[name].astype(str) for name in ("y", "split") if name in arrays}
    for name, array in texts.items():
        if array.shape not in ((len(values),), (len(values), 1)):
            raise TrainerError(f"{path}: {name} has the shape {array.shape}, and x has {len(values)} rows")
    splits = texts["split"].ravel().tolist() if "split" in texts else None
    if arrays["y"].dtype.kind == "f":
        texts["y"][np.isnan(arrays["y"])] = ""
    rows = Rows(path, texts["y"].ravel().tolist(), splits, number_fingerprints(values))
    rows = _told_apart_if_coarse(rows, values, is_coarse)
    frames = arrays["x"].shape[1] if arrays["x"].ndim > 2 else 1
    return Numeric(cells, frames, rows)


def _arrays(path: Path, required: Sequence[str]) -> dict[str, NDArray[np.generic]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            names = {name.lower(): name for name in archive.files}
            arrays: dict[str, NDArray[np.generic]] = {
                key: archive[names[key]] for key in ("x", "y", "split") if key in names
            }
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise TrainerError(f"{path}: is not an .npz of plain arrays ({error})") from error
    if missing := [name for name in required if name not in arrays]:
        raise TrainerError(f"{path}: has no array named {listed(missing)}; it has {listed(names.values())}")
    return arrays


def _features(path: Path, array: NDArray[np.generic]) -> Cells:
    if array.ndim < 2 or array.dtype.kind not in "biuf" or not array.size:
        raise TrainerError(f"{path}: x must be rows of numbers, not {array.dtype} shaped {array.shape}")
    values = array.reshape(len(array), -1).astype(np.float64)
    for row in np.flatnonzero(np.isinf(values).any(axis=1))[:1]:
        raise TrainerError(f"{path}: x[{row}] holds infinity")
    return Cells(path, [f"x{i}" for i in range(values.shape[1])], values)
