"""What a network of nuclei learns and is scored on, whichever kind of data `--data` names."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.nuclei.encoding import Encoding
from evosearch_trainer.nuclei.network import NucleusNetwork
from evosearch_trainer.nuclei.numeric import Columns, Numeric, is_table, read_numeric
from evosearch_trainer.scores import accuracy_and_f1
from evosearch_trainer.speech.corpus import Corpus, Split, open_corpus
from evosearch_trainer.speech.decoding import usual_lengths
from evosearch_trainer.speech.heard import heard_in_training
from evosearch_trainer.speech.keywords import mean_average_precision, posterior_vectors
from evosearch_trainer.splits import VERSION, Fingerprints, split_rows

_ROWS_AT_ONCE = {"cpu": 1024, "cuda": 32768}


@dataclass(frozen=True)
class Examples:
    windows: Tensor
    labels: Tensor  # one for each window
    rows: Tensor  # the windows that are examples; the others straddle two utterances
    split: Split | None = None  # of a corpus, which may also hold keywords


def from_rows(values: NDArray[np.float32], labels: NDArray[np.int64], device: torch.device) -> Examples:
    """Each row is a whole window."""
    return Examples(
        torch.from_numpy(values).to(device),
        torch.from_numpy(labels).to(device),
        torch.arange(len(values), device=device),
    )


def from_utterances(split: Split, frames: int, device: torch.device) -> Examples:
    """A window around every frame, with the first and last frame of an utterance repeated to fill it.

    The windows are overlapping views of one array, so memory does not grow with `frames`.
    """
    features, bounds = split.features, split.bounds
    before, after = frames // 2, (frames - 1) // 2
    repeats = np.ones(len(features), np.int64)
    repeats[bounds[:-1]] += before
    repeats[bounds[1:] - 1] += after
    padded = torch.from_numpy(np.repeat(features, repeats, axis=0)).to(device)
    width = features.shape[1]
    windows = padded.view(-1).unfold(0, frames * width, width)
    rows = np.arange(len(features)) + np.repeat(np.arange(len(bounds) - 1) * (frames - 1), np.diff(bounds))
    labels = np.zeros(len(windows), np.int64)
    labels[rows] = split.labels
    return Examples(windows, torch.from_numpy(labels).to(device), torch.from_numpy(rows).to(device), split)


@torch.no_grad()
def posteriors(network: NucleusNetwork, examples: Examples) -> Tensor:
    pieces = examples.rows.split(_ROWS_AT_ONCE[examples.rows.device.type])  # type: ignore[no-untyped-call]
    return torch.cat([network(examples.windows.index_select(0, rows)).softmax(1) for rows in pieces])


def score(network: NucleusNetwork, examples: Examples) -> dict[str, float]:
    posterior = posteriors(network, examples)
    labels = examples.labels[examples.rows]
    metrics = accuracy_and_f1(labels.cpu().numpy(), posterior.argmax(1).cpu().numpy())
    if examples.split and examples.split.queries:
        metrics["map"] = mean_average_precision(posterior_vectors(posterior.cpu().numpy()), examples.split)
    return metrics


@dataclass(frozen=True)
class Task:
    frames: int
    frame_width: int
    classes: list[str]
    input: dict[str, Any]  # how raw input becomes features; it is saved with the model
    checksum: int
    default_epochs: int
    train: Examples
    validation: Examples
    seen: Fingerprints


def load_task(
    data: str,
    frames: int | None,
    label_column: str,
    device: torch.device,
    columns: Columns | None = None,
    version: int = VERSION,
) -> Task:
    """Load the training and validation splits. Without `frames`, the data's own window is used."""
    if columns and not is_table(data):
        raise TrainerError(f"{data}: is not a table, so its columns cannot be chosen")
    if Path(data).is_dir():
        corpus = open_corpus(Path(data))
        return _speech_task(corpus, frames or corpus.frames, device, version)
    numeric = read_numeric(data, label_column, columns or Columns(), version)
    return _numeric_task(data, numeric, frames or numeric.frames, label_column, device, version)


def checksum(values: NDArray[np.float32], labels: NDArray[np.int64]) -> int:
    return zlib.crc32(values.tobytes(), zlib.crc32(labels.tobytes()))


def _speech_task(corpus: Corpus, frames: int, device: torch.device, version: int) -> Task:
    train = corpus.split("train")
    lengths = {"lengths": usual_lengths(train, len(corpus.classes))} if version > 1 else {}
    return Task(
        frames=frames,
        frame_width=train.features.shape[1],
        classes=corpus.classes,
        input={"speech": corpus.front_end, **lengths},
        checksum=corpus.checksum,
        default_epochs=10,
        train=from_utterances(train, frames, device),
        validation=from_utterances(corpus.split("validation"), frames, device),
        seen=heard_in_training(corpus),
    )


def _numeric_task(
    data: str, numeric: Numeric, frames: int, label_column: str, device: torch.device, version: int
) -> Task:
    labelled = split_rows(numeric.rows, version)
    width = len(numeric.cells.columns)
    if width % frames:
        raise TrainerError(
            f"{data}: its {width} features do not divide into {frames} frames; use frames: {numeric.frames}"
        )
    train, validation, labels = labelled.rows["train"], labelled.rows["validation"], labelled.labels
    encoding = Encoding.learnt(numeric.cells, train)
    values = encoding.encoded(encoding.numbered(numeric.cells), frames)
    if worded := [name for name, words in encoding.words.items() if words]:
        notice(f"{data}: reading {listed(worded)} as words")
    if idle := [name for name in encoding.words if name not in worded]:
        notice(f"{data}: learning nothing from {listed(idle)}, where no word comes twice in training")
    reading = encoding.as_json() | {"labelColumn": label_column}
    if numeric.rows.is_coarse and version > 1:
        reading["isCoarse"] = True
    return Task(
        frames=frames,
        frame_width=values.shape[1] // frames,
        classes=labelled.classes,
        input=reading,
        checksum=checksum(values, labels),
        default_epochs=30,
        train=from_rows(values[train], labels[train], device),
        validation=from_rows(values[validation], labels[validation], device),
        seen=labelled.seen,
    )
