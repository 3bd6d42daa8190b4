"""How the cells of a table become a network's input. All of it is learnt from the training rows alone.

A number is standardised. A column of words has a flag for each of its common words. A gap stands for the
column's mean or for none of its words, and has a flag of its own if training had gaps in that column.
"""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.tables import is_amount

UNKNOWN_WORD = -1

_MOST_WORDS = 100  # of one column
_MOST_CODES, _NUMBERS_A_WORD = 12, 5
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Cells:
    """Features as their file gives them. A cell with neither a number nor a word is a gap."""

    source: object
    columns: list[str]
    numbers: NDArray[np.float64]  # NaN for a word or a gap
    words: Mapping[int, list[str]] = field(default_factory=dict)  # of each column that has any; "" for none
    lines: Sequence[int] = ()  # where each row stands in a table

    def comparable(self) -> NDArray[np.float64]:
        """Return numbers that are equal where the cells are, whichever rows are later trained on."""
        values = np.where(np.isnan(self.numbers), np.nan, self.numbers)  # NaN has many bit patterns.
        for place, words in self.words.items():
            digests = [zlib.crc32(word.casefold().encode(errors="replace")) for word in words]
            values[:, place] = np.where(list(map(bool, words)), digests, values[:, place])
        return values

    def check_numbers(self, place: int) -> None:
        for line, word in zip(self.lines, self.words.get(place, ()), strict=False):
            if word:
                raise TrainerError(
                    f"{self.source}, line {line}: {self.columns[place]!r} holds {word[:40]!r}, which is not "
                    "a plain number such as 1234.5; mend or empty that cell, or train with --ignore-columns"
                )

    def as_words(self, place: int) -> list[str]:
        """Return a column in lower case, with its numbers in their shortest form and "" for a gap."""
        numbers = ("" if math.isnan(number) else f"{number:.15g}" for number in self.numbers[:, place])
        words = self.words.get(place, [""] * len(self.numbers))
        return [word.casefold() or number for word, number in zip(words, numbers, strict=True)]


class Inputs(NamedTuple):
    """For each input of the network, the column that it reads and what it makes of a value."""

    column: NDArray[np.int64]
    is_flag: NDArray[np.bool_]
    word: NDArray[np.float32]  # the number of the word that raises the flag, or NaN
    at_a_gap: NDArray[np.float32]


@dataclass(frozen=True)
class Encoding:
    columns: list[str]
    mean: list[float]
    deviation: list[float]
    words: dict[str, list[str]]  # of each column of words, in the order of their numbers
    gaps: list[str]  # the columns that had some in training

    @classmethod
    def learnt(cls, cells: Cells, train: NDArray[np.int64]) -> "Encoding":
        taught, words, gaps = cells.numbers[train], {}, []
        for place, name in enumerate(cells.columns):
            others = [cells.words[place][row] for row in train] if place in cells.words else []
            if np.isnan(taught[:, place]).sum() > sum(map(bool, others)):
                gaps.append(name)
            if _is_measured(taught[:, place], filter(None, others)):
                cells.check_numbers(place)
            else:
                column = cells.as_words(place)
                words[name] = _common(column[row] for row in train)
                taught[:, place] = 0
        varies = np.nanmax(taught, axis=0) > np.nanmin(taught, axis=0)
        deviation = np.where(varies, np.nanstd(taught, axis=0), 1)
        return cls(cells.columns, np.nanmean(taught, axis=0).tolist(), deviation.tolist(), words, gaps)

    @classmethod
    def from_json(cls, known: Mapping[str, Any]) -> "Encoding":
        words, gaps = known.get("words", {}), known.get("gaps", [])
        return cls(known["columns"], known["mean"], known["deviation"], words, gaps)

    def as_json(self) -> dict[str, Any]:
        """Without words or gaps it is what earlier releases stored, so that their checkpoints go on."""
        return {name: value for name, value in vars(self).items() if value}

    def numbered(self, cells: Cells) -> NDArray[np.float64]:
        """Return the cells with each word's number in its place, and NaN for a gap."""
        if (width := len(cells.columns)) != len(self.columns):
            raise TrainerError(f"{cells.source}: has {width} features, and the model {len(self.columns)}")
        values = cells.numbers.copy()
        for place, name in enumerate(self.columns):
            if name in self.words:
                numbers = {word: number for number, word in enumerate(self.words[name])} | {"": math.nan}
                values[:, place] = [numbers.get(word, UNKNOWN_WORD) for word in cells.as_words(place)]
            else:
                cells.check_numbers(place)
        return values

    def tell_of_the_unfamiliar(self, source: object, values: NDArray[np.float64]) -> None:
        """Name the columns in which numbered rows hold something that the model has no flag for."""
        columns = dict(zip(self.columns, values.T, strict=True))
        if gaps := [name for name in columns if name not in self.gaps and np.isnan(columns[name]).any()]:
            notice(f"{source}: has gaps in {listed(gaps)}, where training had none")
        if new := [name for name in self.words if UNKNOWN_WORD in columns[name]]:
            notice(f"{source}: has words in {listed(new)} that were rare or absent in training")

    def inputs(self, frames: int) -> Inputs:
        """Each frame has as many columns, and is filled up to the widest with flags that are never raised."""
        parts = np.split(np.arange(len(self.columns)), frames)
        by_frame = [[each for place in part for each in self._inputs_of(place)] for part in parts]
        width, never = max(1, *map(len, by_frame)), (0, True, math.nan, 0)
        filled = [each for frame in by_frame for each in frame + [never] * (width - len(frame))]
        column, is_flag, word, at_a_gap = map(np.array, zip(*filled, strict=True))
        return Inputs(column, is_flag, word.astype(np.float32), at_a_gap.astype(np.float32))

    def encoded(self, values: NDArray[np.float64], frames: int) -> NDArray[np.float32]:
        """Return the network's input for numbered rows."""
        inputs, pieces = self.inputs(frames), []
        for rows in np.split(values, range(_ROWS_AT_ONCE, len(values), _ROWS_AT_ONCE)):
            read = ((rows - self.mean) / self.deviation).astype(np.float32).take(inputs.column, axis=1)
            known = np.where(inputs.is_flag, read == inputs.word, read)
            pieces.append(np.where(np.isnan(read), inputs.at_a_gap, known))
        return np.concatenate(pieces)

    def _inputs_of(self, place: int) -> list[tuple[int, bool, float, int]]:
        name = self.columns[place]
        # A column of words has a mean of 0 and a deviation of 1, so its numbers pass the scaling unchanged.
        flags = [(place, True, float(word), 0) for word in range(len(self.words.get(name, ())))]
        own = flags if name in self.words else [(place, False, math.nan, 0)]
        return own + [(place, True, math.nan, 1)] * (name in self.gaps)


def _is_measured(numbers: NDArray[np.float64], words: Iterable[str]) -> bool:
    """Whether a column is one of numbers, in which any word is a fault.

    Few values that repeat, such as 2, 3, 4 and "5 or more", are words. So are codes of which many are no
    numbers. Measurements with units, or with a remark here and there, would be lost if they were read so.
    """
    counts, numbers = Counter(words), numbers[~np.isnan(numbers)]
    if len(numbers) > counts.total() == len(counts):  # No word comes twice.
        return True
    amounts = sum(map(is_amount, counts))
    return len(np.unique(numbers)) + amounts > max(_MOST_CODES, _NUMBERS_A_WORD * (len(counts) - amounts))


def _common(words: Iterable[str]) -> list[str]:
    """A flag for a word that comes once could only remember its row."""
    counts = Counter(sorted(filter(None, words)))
    return sorted(word for word, count in counts.most_common(_MOST_WORDS) if count > 1)
