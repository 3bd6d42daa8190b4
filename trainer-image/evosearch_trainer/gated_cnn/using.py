"""`test` and `predict` for a saved gated CNN."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from evosearch_trainer.baseline import linear_baseline, tf_idf
from evosearch_trainer.gated_cnn.network import Shape, restore
from evosearch_trainer.gated_cnn.texts import Texts, checksum, number_words, read_texts, split_words
from evosearch_trainer.gated_cnn.training import Reading, probabilities
from evosearch_trainer.messages import TrainerError
from evosearch_trainer.saved import Saved, seen_rows
from evosearch_trainer.scores import class_scores
from evosearch_trainer.splits import Labelled, Rows, unseen_rows
from evosearch_trainer.tables import read_table, read_text

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")


def score_test_sets(saved: Saved, data: str, device: torch.device) -> Iterator[dict[str, Any]]:
    reading = Reading(**saved.configuration["reading"])
    classes = saved.configuration["classes"]

    def read(source: str) -> tuple[NDArray[np.object_], Rows]:
        texts, given = read_texts(Path(source), reading.text_column, reading.label_column)
        return np.array(texts, object), given

    def checksum_of(labelled: Labelled) -> int:
        train = labelled.rows["train"]
        return checksum(_number(saved, texts[train]), labelled.labels[train])

    texts, given = read(data)
    seen = seen_rows(saved, given, checksum_of)
    rows, labels = unseen_rows(given, classes, seen)
    guesses = probabilities(restore(saved, device), _number(saved, texts[rows])).argmax(1)
    vectoriser = tf_idf(lambda text: split_words(text, reading.max_words, saved.version))
    baseline = linear_baseline(saved, seen, (texts, given), (rows, labels), read, vectoriser)
    yield {"split": "test", **class_scores(labels, guesses.cpu().numpy(), classes), **baseline}


def label_texts(saved: Saved, path: Path, device: torch.device) -> Iterator[dict[str, Any]]:
    """Label the text column of a table, or each line of any other file."""
    if path.suffix.lower() in _TABLE_SUFFIXES:
        column = saved.configuration["reading"]["text_column"]
        texts = read_table(path, [column]).column(column, may_be_empty=True)
    elif content := read_text(path).rstrip():
        texts = content.split("\n")
    else:
        raise TrainerError(f"{path}: is empty")
    best = probabilities(restore(saved, device), _number(saved, texts)).max(1)
    for text, place, probability in zip(texts, best.indices.tolist(), best.values.tolist(), strict=True):
        label = saved.configuration["classes"][place]
        yield {"label": label, "probability": round(probability, 4), "text": text}


def _number(saved: Saved, texts: Iterable[str]) -> Texts:
    configuration = saved.configuration
    words = [split_words(text, configuration["reading"]["max_words"], saved.version) for text in texts]
    return number_words(words, configuration["vocabulary"], Shape(**configuration["shape"]).field)
