"""`test` and `predict` for a saved network of nuclei."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from evosearch_trainer.fingerprints import Fingerprints
from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.nuclei.examples import from_rows, from_utterances, posteriors
from evosearch_trainer.nuclei.graph import graph_from_json
from evosearch_trainer.nuclei.network import NucleusNetwork
from evosearch_trainer.nuclei.numeric import Columns, read_numeric, read_unlabelled
from evosearch_trainer.nuclei.tasks import checksum, speech_exam, standardise
from evosearch_trainer.saved import Saved
from evosearch_trainer.scores import class_scores
from evosearch_trainer.speech.audio import find_audio, read_audio
from evosearch_trainer.speech.corpus import open_corpus
from evosearch_trainer.speech.endpoints import find_word
from evosearch_trainer.speech.features import Recipe, mfcc, normalise
from evosearch_trainer.speech.hits import find_hits
from evosearch_trainer.speech.keywords import (
    average_precisions,
    mean_average_precision,
    posterior_vectors,
    unit_vectors,
)
from evosearch_trainer.speech.matching import LONGEST_KEYWORD
from evosearch_trainer.splits import Rows, changed_table, check_same_classes, split_rows, unseen_rows

Record = dict[str, Any]


def restore(saved: Saved, device: torch.device) -> NucleusNetwork:
    configuration = saved.configuration
    graph = graph_from_json(configuration["network"])
    network = NucleusNetwork(graph, configuration["frameWidth"], len(configuration["classes"]))
    network.load_state_dict(saved.tensors)
    return network.to(device)


def score_test_sets(saved: Saved, data: str, device: torch.device) -> Iterator[Record]:
    if "speech" in saved.configuration["input"]:
        yield from _score_corpus(saved, data, device)
    else:
        yield _score_rows(saved, data, device)


def _score_rows(saved: Saved, data: str, device: torch.device) -> Record:
    classes, known = saved.configuration["classes"], saved.configuration["input"]
    numeric = read_numeric(data, known["labelColumn"], Columns(known["columns"]), saved.version)
    values = standardise(data, numeric.values, known)
    seen = _seen_in_format_1(saved, values, numeric.rows) if saved.seen is None else saved.seen
    if numeric.identifiers:
        notice(f"{data}: hiding the identifiers {listed(numeric.identifiers)}, which this model learnt from")
        values[:, [numeric.columns.index(name) for name in numeric.identifiers]] = 0  # their mean
    rows, labels = unseen_rows(numeric.rows, classes, seen)
    guesses = posteriors(restore(saved, device), from_rows(values[rows], labels, device)).argmax(1)
    return {"split": "test", **class_scores(labels, guesses.cpu().numpy(), classes)}


def _seen_in_format_1(saved: Saved, values: NDArray[np.float32], given: Rows) -> Fingerprints:
    """Split the table as the training did, and make sure that it is the same table."""
    labelled = split_rows(given, version=1)
    check_same_classes(given.source, labelled.classes, saved.configuration["classes"])
    if checksum(values, labelled.labels) != saved.configuration["checksum"]:
        raise changed_table(given.source)
    return labelled.seen


def _score_corpus(saved: Saved, data: str, device: torch.device) -> Iterator[Record]:
    network, corpus = restore(saved, device), open_corpus(Path(data))
    if corpus.front_end["recipe"] != saved.configuration["input"]["speech"]["recipe"]:
        raise TrainerError(f"{data}: was prepared with other features than the model's")
    check_same_classes(data, corpus.classes, saved.configuration["classes"])
    names = [name for name in corpus.splits if name.startswith("test")]
    if not names:
        raise TrainerError(f"{data}: has no test set")
    for name in names:
        split = corpus.split(name)
        examples = speech_exam(split, network.graph.frames, device).examples
        posterior = posteriors(network, examples).cpu().numpy()
        record: Record = {"split": name}
        if split.queries:
            precisions = average_precisions(posterior_vectors(posterior), split)
            words = split.queries.keywords[:, 2]
            record["map"] = float(precisions.mean())
            record["mfccMap"] = mean_average_precision(unit_vectors(split.features), split)
            record["keywordAp"] = {
                corpus.classes[word]: float(precisions[words == word].mean()) for word in np.unique(words)
            }
        yield record | class_scores(split.labels, posterior.argmax(1), corpus.classes)


def label_rows(saved: Saved, path: Path, device: torch.device) -> Iterator[Record]:
    known = saved.configuration["input"]
    values = standardise(path, read_unlabelled(path, known["columns"], saved.version), known)
    best = posteriors(restore(saved, device), from_rows(values, np.zeros(len(values), int), device)).max(1)
    for row, (place, probability) in enumerate(
        zip(best.indices.tolist(), best.values.tolist(), strict=True), 1
    ):
        yield {
            "row": row,
            "label": saved.configuration["classes"][place],
            "probability": round(probability, 4),
        }


def label_speech(saved: Saved, source: Path, device: torch.device) -> Iterator[Record]:
    """Each run of frames that have the same likeliest class."""
    network = restore(saved, device)
    for path in _recordings(source):
        first = 0
        for place, run in groupby(_hear(saved, network, path, device).argmax(1)):
            end = first + len(list(run))
            yield _stretch(path, first, end) | {"label": saved.configuration["classes"][place]}
            first = end


def find_keyword(saved: Saved, source: Path, keyword: Path, most: int, device: torch.device) -> list[Record]:
    network, rate = restore(saved, device), saved.configuration["input"]["speech"]["recipe"]["rate"]
    word = find_word(keyword, read_audio(keyword, rate), rate)
    spoken = _hear(saved, network, keyword, device)[100 * word.start // rate : 100 * word.stop // rate]
    if len(spoken) > LONGEST_KEYWORD:
        raise TrainerError(f"{keyword}: a keyword may last {LONGEST_KEYWORD // 100} s at most")
    records = [
        _stretch(path, hit.first, hit.end) | {"distance": round(hit.distance, 4)}
        for path in _recordings(source)
        for hit in find_hits(
            posterior_vectors(spoken), posterior_vectors(_hear(saved, network, path, device)), most
        )
    ]
    return sorted(records, key=lambda record: record["distance"])[:most]


def _recordings(source: Path) -> list[Path]:
    return find_audio(source) if source.is_dir() else [source]


def _hear(saved: Saved, network: NucleusNetwork, path: Path, device: torch.device) -> NDArray[np.float32]:
    """The posteriors of each frame of a recording, taken to be one speaker's."""
    front_end = saved.configuration["input"]["speech"]
    recipe = Recipe(**front_end["recipe"])
    features = normalise(mfcc(read_audio(path, recipe.rate), recipe), np.array(front_end["prior"]))
    bounds = np.array([0, len(features)])
    examples = from_utterances(features, np.zeros(len(features), int), bounds, network.graph.frames, device)
    return posteriors(network, examples).cpu().numpy()


def _stretch(path: Path, first: int, end: int) -> Record:
    return {"file": str(path), "start": first / 100, "end": end / 100}
