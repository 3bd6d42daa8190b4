"""`test` for a saved network of nuclei, and `predict` for rows of numbers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.nuclei.network import restore
from evosearch_trainer.nuclei.numeric import Columns, read_numeric, read_unlabelled
from evosearch_trainer.nuclei.tasks import checksum, from_rows, from_utterances, posteriors, standardise
from evosearch_trainer.saved import Saved, seen_rows
from evosearch_trainer.scores import Record, class_scores
from evosearch_trainer.speech import keywords
from evosearch_trainer.speech.heard import check_unheard, corpus_for
from evosearch_trainer.splits import check_same_classes, unseen_rows


def score_test_sets(saved: Saved, data: str, device: torch.device) -> Iterator[Record]:
    if saved.is_for_speech:
        yield from _score_corpus(saved, data, device)
    else:
        yield _score_rows(saved, data, device)


def _score_rows(saved: Saved, data: str, device: torch.device) -> Record:
    classes, known = saved.configuration["classes"], saved.configuration["input"]
    is_coarse = known.get("isCoarse", False) if saved.version > 1 else None
    numeric = read_numeric(data, known["labelColumn"], Columns(known["columns"]), saved.version, is_coarse)
    values = standardise(data, numeric.values, known)
    seen = seen_rows(saved, numeric.rows, lambda labelled: checksum(values, labelled.labels))
    if numeric.identifiers:
        notice(f"{data}: hiding the identifiers {listed(numeric.identifiers)}, which this model learnt from")
        values[:, [numeric.columns.index(name) for name in numeric.identifiers]] = 0  # their mean
    rows, labels = unseen_rows(numeric.rows, classes, seen)
    guesses = posteriors(restore(saved, device), from_rows(values[rows], labels, device)).argmax(1)
    return {"split": "test", **class_scores(labels, guesses.cpu().numpy(), classes)}


def _score_corpus(saved: Saved, data: str, device: torch.device) -> Iterator[Record]:
    network, corpus = restore(saved, device), corpus_for(saved, Path(data))
    check_same_classes(data, corpus.classes, saved.configuration["classes"])
    names = [name for name in corpus.splits if name.startswith("test")]
    if not names:
        raise TrainerError(f"{data}: has no test set")
    check_unheard(saved, corpus, names)
    for name in names:
        split = corpus.split(name)
        examples = from_utterances(split, network.graph.frames, device)
        posterior = posteriors(network, examples).cpu().numpy()
        record: Record = {"split": name}
        if split.queries:
            precisions = keywords.average_precisions(keywords.posterior_vectors(posterior), split)
            words = split.queries.keywords[:, 2]
            record["map"] = float(precisions.mean())
            record["mfccMap"] = keywords.mean_average_precision(keywords.unit_vectors(split.features), split)
            record["keywordAp"] = {
                corpus.classes[word]: float(precisions[words == word].mean()) for word in np.unique(words)
            }
        yield record | class_scores(split.labels, posterior.argmax(1), corpus.classes)


def label_rows(saved: Saved, path: Path, device: torch.device) -> Iterator[Record]:
    values = read_unlabelled(path, saved.configuration["input"]["columns"], saved.version)
    for row, posterior in enumerate(row_posteriors(saved, path, values, device), 1):
        label = saved.configuration["classes"][posterior.argmax()]
        yield {"row": row, "label": label, "probability": round(float(posterior.max()), 4)}


def row_posteriors(
    saved: Saved, source: object, values: NDArray[np.float64], device: torch.device
) -> NDArray[np.float32]:
    scaled = standardise(source, values, saved.configuration["input"])
    examples = from_rows(scaled, np.zeros(len(scaled), int), device)
    return posteriors(restore(saved, device), examples).cpu().numpy()
