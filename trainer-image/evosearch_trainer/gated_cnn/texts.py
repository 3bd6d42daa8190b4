"""Labelled texts from a user's table, as numbered words."""

import functools
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.identifiers import groups_in
from evosearch_trainer.splits import VERSION, Rows, text_fingerprints
from evosearch_trainer.tables import read_table

SPECIAL_WORDS = ["<PAD>", "<UNK>"]
PAD, UNKNOWN = 0, 1

_KANA_AND_CHINESE = "\u3040-\u30ff\u3400-\u9fff"
# These scripts put no space between words, so each letter counts as one: also Thai, Lao, Burmese and Khmer.
_UNSPACED = _KANA_AND_CHINESE + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_FORMAT_1_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)  # They follow emoji, and belong to no letter.


@dataclass(frozen=True)
class Texts:
    words: NDArray[np.int64]  # of all texts, end to end
    bounds: NDArray[np.int64]  # text i has the words from bounds[i] up to bounds[i + 1]


def read_texts(path: Path, text_column: str, label_column: str) -> tuple[list[str], Rows]:
    table = read_table(path, [text_column, label_column])
    texts = table.column(text_column, may_be_empty=True)
    labels = table.names_in(label_column, may_be_empty=True)
    splits = table.column("split") if table.has("split") else None
    groups = groups_in(table, [text_column, label_column], labels)
    return texts, Rows(path, labels, splits, text_fingerprints(texts), groups=groups)


def split_words(text: str, most: int, version: int = VERSION) -> list[str]:
    """Lower-cased words, with each punctuation mark and emoji as a word of its own."""
    plain = unicodedata.normalize("NFKC", text).replace("\u2019", "'").lower()
    return word_pattern(version).findall(plain)[:most]


@functools.cache
def word_pattern(version: int) -> re.Pattern[str]:
    if version == 1:
        unspaced, marks = _KANA_AND_CHINESE, _FORMAT_1_MARKS
        letter = f"[{unspaced}]"
    else:
        unspaced, marks = _UNSPACED, _combining_marks()
        letter = f"[{unspaced}][{marks}]*"
    # Double quote marks are no words, so a table gives the same texts however its writer quoted them.
    return re.compile(rf"{letter}|(?:[^\W{unspaced}]+|[{marks}]|\b'\b)+|[^\s\"\u201c\u201d]")


def _combining_marks() -> str:
    """Accents, vowel signs and tone marks, which `re` does not count as parts of a word."""
    letters = (chr(code) for code in range(0x20000) if code not in _VARIATION_SELECTORS)
    return "".join(letter for letter in letters if unicodedata.category(letter) in ("Mn", "Mc"))


def build_vocabulary(texts: Sequence[Sequence[str]], min_count: int) -> list[str]:
    counts = Counter(chain.from_iterable(texts))
    return SPECIAL_WORDS + sorted(word for word, count in counts.items() if count >= min_count)


def number_words(texts: Sequence[Sequence[str]], vocabulary: Sequence[str], shortest: int) -> Texts:
    """Texts under `shortest` words are padded at the end."""
    numbers = {word: number for number, word in enumerate(vocabulary)}
    rows = [[numbers.get(word, UNKNOWN) for word in text] + [PAD] * (shortest - len(text)) for text in texts]
    return Texts(np.fromiter(chain.from_iterable(rows), np.int64), np.cumsum([0, *map(len, rows)]))


def checksum(texts: Texts, labels: NDArray[np.int64]) -> int:
    return zlib.crc32(texts.words.data, zlib.crc32(labels.data))


def pack(texts: Texts, rows: NDArray[np.int64], field: int, multiple: int = 1) -> NDArray[np.int64]:
    """Lay texts end to end, where a padded batch would spend half its work on padding.

    Returns the words and, under each, which text owns the `field` words that start there. Where they run
    past a text's end the owner is len(rows), which the network discards. The length is rounded up to a
    `multiple`, since a GPU records a graph for each length.
    """
    lengths = texts.bounds[rows + 1] - texts.bounds[rows]
    owners = np.repeat(np.arange(len(rows)), lengths)
    places = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    packed = np.empty((2, len(owners) + -len(owners) % multiple), np.int64)
    packed[:, len(owners) :] = [[PAD], [len(rows)]]
    packed[0, : len(owners)] = texts.words[texts.bounds[rows][owners] + places]
    packed[1, : len(owners)] = np.where(places + field <= lengths[owners], owners, len(rows))
    return packed
