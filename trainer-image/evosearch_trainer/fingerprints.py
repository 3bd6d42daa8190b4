"""A number for each row's input, by which its copies are known in any table and in any order."""

import hashlib
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Fingerprints = NDArray[np.int64]


def of_texts(texts: Iterable[str]) -> Fingerprints:
    """Texts that differ only in case, spacing or punctuation are copies."""
    plain = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    punctuation = [mark for mark in set().union(*plain) if unicodedata.category(mark).startswith("P")]
    to_spaces = dict.fromkeys(map(ord, punctuation), " ")
    # A text such as ":)" has nothing but its punctuation.
    words = (text.translate(to_spaces).split() or text.split() for text in plain)
    return of_bytes(" ".join(text).encode(errors="replace") for text in words)


def of_numbers(values: NDArray[np.float64]) -> Fingerprints:
    """Single precision lets a row survive a spreadsheet, which drops the last digits."""
    rounded = values.astype(np.float32) + np.float32(0)  # Adding 0 turns -0 into 0.
    return of_bytes(row.tobytes() for row in rounded)


def of_bytes(inputs: Iterable[bytes]) -> Fingerprints:
    digests = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in inputs)
    return np.frombuffer(digests, "<i8")
