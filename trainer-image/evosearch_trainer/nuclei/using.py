"""`test` for a saved network of nuclei, and `predict` for the rows of a table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from evosearch_trainer.baseline import linear_baseline
from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.nuclei.encoding import Encoding
from evosearch_trainer.nuclei.network import restore
from evosearch_trainer.nuclei.numeric import Columns, Numeric, read_numeric, read_unlabelled
from evosearch_trainer.nuclei.tasks import checksum, from_rows, from_utterances, posteriors
from evosearch_trainer.saved import Saved, seen_rows
from evosearch_trainer.scores import Record, class_scores
from evosearch_trainer.speech import keywords
from evosearch_trainer.speech.heard import check_unheard, corpus_for
from evosearch_trainer.splits import Rows, check_same_classes, unseen_rows


def score_test_sets(saved: Saved, data: str, device: torch.device) -> Iterator[Record]:
    if saved.is_for_speech:
        yield from _score_corpus(saved, data, device)
    else:
        yield _score_rows(saved, data, device)


def _score_rows(saved: Saved, data: str, device: torch.device) -> Record:
    classes, known = saved.configuration["classes"], saved.configuration["input"]
    is_coarse = known.get("isCoarse", False) if saved.version > 1 else None
    encoding, network = Encoding.from_json(known), restore(saved, device)

    def read(source: str) -> Numeric:
        return read_numeric(source, known["labelColumn"], Columns(encoding.columns), saved.version, is_coarse)

    def encoded(numeric: Numeric) -> tuple[NDArray[np.float32], Rows]:
        return encoding.encoded(encoding.numbered(numeric.cells), network.graph.frames), numeric.rows

    values, given = encoded(numeric := read(data))
    seen = seen_rows(saved, given, lambda labelled: checksum(values, labelled.labels))
    if numeric.identifiers:
        notice(f"{data}: hiding the identifiers {listed(numeric.identifiers)}, which this model learnt from")
        values[:, [encoding.columns.index(name) for name in numeric.identifiers]] = 0  # their mean
    rows, labels = unseen_rows(given, classes, seen)
    encoding.tell_of_the_unfamiliar(data, encoding.numbered(numeric.cells)[rows])
    guesses = posteriors(network, from_rows(values[rows], labels, device)).argmax(1)
    baseline = linear_baseline(saved, seen, (values, given), (rows, labels), lambda own: encoded(read(own)))
    return {"split": "test", **class_scores(labels, guesses.cpu().numpy(), classes), **baseline}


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
    encoding = Encoding.from_json(saved.configuration["input"])
    values = encoding.numbered(read_unlabelled(path, encoding.columns, saved.version))
    encoding.tell_of_the_unfamiliar(path, values)
    for row, posterior in enumerate(row_posteriors(saved, values, device), 1):
        label = saved.configuration["classes"][posterior.argmax()]
        yield {"row": row, "label": label, "probability": round(float(posterior.max()), 4)}


def row_posteriors(saved: Saved, values: NDArray[np.float64], device: torch.device) -> NDArray[np.float32]:
    """`values` are rows as `Encoding.numbered` gives them."""
    network = restore(saved, device)
    inputs = Encoding.from_json(saved.configuration["input"]).encoded(values, network.graph.frames)
    return posteriors(network, from_rows(inputs, np.zeros(len(inputs), int), device)).cpu().numpy()
