"""Train a gated CNN with Adam."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from evosearch_trainer.device import step_type
from evosearch_trainer.fast_step import Adam, Replay
from evosearch_trainer.gated_cnn.network import GatedCnn, Shape, restore
from evosearch_trainer.gated_cnn.texts import (
    PAD,
    SPECIAL_WORDS,
    UNKNOWN,
    Texts,
    build_vocabulary,
    checksum,
    number_words,
    pack,
    read_texts,
    split_words,
)
from evosearch_trainer.messages import TrainerError, notice
from evosearch_trainer.saved import Saved
from evosearch_trainer.scores import accuracy_and_f1
from evosearch_trainer.splits import VERSION, Fingerprints, split_rows

_TEXTS_AT_ONCE = 100
# Each length of batch costs a CUDA graph, or kernels that oneDNN generates, so lengths come in steps: this
# many to the mean length.
_LENGTH_STEPS = {"cuda": 8, "cpu": 32}
_PUBLISHED_RATE, _FASTEST_RATE = 0.0003, 0.003
_ENOUGH_TEXTS = 16_000  # for five epochs at the published rate
_FEWEST_STEPS = 16  # in an epoch


@dataclass(frozen=True)
class Reading:
    text_column: str = "text"
    label_column: str = "label"
    min_count: int = 3
    max_words: int = 256


@dataclass(frozen=True)
class Settings:
    epochs: int = 5
    batch_size: int = 100
    learning_rate: float = _PUBLISHED_RATE
    dropout: float = 0
    word_dropout: float = 0
    seed: int = 0


@dataclass(frozen=True)
class Task:
    reading: Reading
    classes: list[str]
    vocabulary: list[str]
    words: dict[str, list[list[str]]]  # of the train and validation texts
    labels: dict[str, Tensor]
    seen: Fingerprints
    version: int


def load_task(path: Path, reading: Reading, device: torch.device, version: int = VERSION) -> Task:
    texts, given = read_texts(path, reading.text_column, reading.label_column)
    labelled = split_rows(given, version)
    rows = {name: labelled.rows[name] for name in ("train", "validation")}
    words = {
        name: [split_words(texts[row], reading.max_words, version) for row in rows[name]] for name in rows
    }
    if long := sum(len(text) == reading.max_words for text in words["train"]):
        notice(f"{path}: {long} training texts are read only as far as --max-words={reading.max_words}")
    vocabulary = build_vocabulary(words["train"], reading.min_count)
    if vocabulary == SPECIAL_WORDS:
        raise TrainerError(f"{path}: no word occurs {reading.min_count} times in training; lower --min-count")
    labels = {name: torch.from_numpy(labelled.labels[rows[name]]).to(device) for name in rows}
    return Task(reading, labelled.classes, vocabulary, words, labels, labelled.seen, version)


def default_learning_rate(task: Task) -> float:
    """A small table gives few steps, so each must go further, or only the commonest class is learnt."""
    shortfall = _ENOUGH_TEXTS / len(task.labels["train"]) if task.version > 1 else 1
    return min(_FASTEST_RATE, _PUBLISHED_RATE * max(1, shortfall))


def default_batch_size(task: Task) -> int:
    fitting = len(task.labels["train"]) // _FEWEST_STEPS
    return min(Settings.batch_size, max(8, fitting)) if task.version > 1 else Settings.batch_size


@torch.no_grad()
def probabilities(network: GatedCnn, texts: Texts) -> Tensor:
    network.eval()
    count = len(texts.bounds) - 1
    logits = []
    for rows in np.split(np.arange(count), range(_TEXTS_AT_ONCE, count, _TEXTS_AT_ONCE)):
        packed = torch.from_numpy(pack(texts, rows, network.shape.field))
        logits.append(network(packed.to(network.embedding.device), len(rows)))
    return torch.cat(logits).softmax(1)


class GatedCnnTraining:
    def __init__(self, shape: Shape, task: Task, settings: Settings, precision: str = "auto") -> None:
        self.task, self.settings, self.seen = task, settings, task.seen
        self.device = task.labels["train"].device
        self.texts = {name: number_words(w, task.vocabulary, shape.field) for name, w in task.words.items()}
        torch.manual_seed(settings.seed)
        self.network = GatedCnn(shape, len(task.vocabulary), len(task.classes), settings.dropout)
        self.network.to(self.device)
        self._class_weights = self._favour_rare_classes() if task.version > 1 else None
        words_a_batch = len(self.texts["train"].words) * settings.batch_size // len(task.labels["train"])
        products = words_a_batch * sum(layer.weight.numel() for layer in self.network.layers)
        self.step_type = step_type(precision, self.device, products)
        self.optimisers = [Adam(self.network.parameters(), settings.learning_rate)]
        labels = task.labels["train"].cpu().numpy()
        self.configuration: dict[str, Any] = {
            "trainer": "gated-cnn",
            "shape": asdict(shape),
            "classes": task.classes,
            "vocabulary": task.vocabulary,
            "reading": asdict(task.reading),
            "checksum": checksum(self.texts["train"], labels),
            "settings": asdict(settings),
        }
        self.loss = torch.zeros((), device=self.device)
        self._replay = Replay()

    def _favour_rare_classes(self) -> Tensor:
        """Weights of the loss. Their square root gets a rare class learnt, and costs little accuracy."""
        counts = torch.bincount(self.task.labels["train"], minlength=len(self.task.classes)).clamp(min=1)
        weighted_shares = (counts / counts.max()).sqrt()
        # The output starts at these shares, so the first steps are not spent on learning them.
        self.network.output.bias.data += weighted_shares.log()
        return weighted_shares.reciprocal()

    def inherit(self, parent: Saved) -> None:
        words = parent.configuration["vocabulary"]
        inherit(self.network, self.task.vocabulary, restore(parent, self.device), words)

    def train_epoch(self, epoch: int) -> None:
        random = np.random.default_rng([self.settings.seed, epoch])
        torch.manual_seed(int(random.integers(2**62)))
        self.network.train()
        self.loss.zero_()
        batches = list(self.shuffled_batches(random))
        for packed, labels in batches:
            self.step(packed, labels)
        self.loss /= len(batches)

    def evaluate(self) -> dict[str, float]:
        guesses = probabilities(self.network, self.texts["validation"]).argmax(1).cpu().numpy()
        labels = self.task.labels["validation"].cpu().numpy()
        return accuracy_and_f1(labels, guesses) | {"size": self.network.size}

    def shuffled_batches(self, random: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """The few texts left over are others in every epoch."""
        texts, labels = self.texts["train"], self.task.labels["train"]
        size = min(self.settings.batch_size, len(labels))
        order = random.permutation(len(labels))[: len(labels) // size * size].reshape(-1, size)
        multiple = 1 + len(texts.words) // len(order) // _LENGTH_STEPS[self.device.type]
        batches = [pack(texts, rows, self.network.shape.field, multiple) for rows in order]
        packed = np.concatenate(batches, axis=1)
        words = packed[0]
        words[(random.random(len(words)) < self.settings.word_dropout) & (words != PAD)] = UNKNOWN
        # One transfer for the whole epoch.
        pieces = torch.split(torch.from_numpy(packed).to(self.device), [b.shape[1] for b in batches], dim=1)
        return zip(pieces, labels[torch.from_numpy(order).to(self.device)], strict=True)

    def step(self, packed: Tensor, labels: Tensor) -> None:
        self._replay(self._descend, packed, labels)

    def _descend(self, packed: Tensor, labels: Tensor) -> None:
        (optimiser,) = self.optimisers
        loss = cross_entropy(self.network(packed, len(labels), self.step_type), labels, self._class_weights)
        optimiser.step(torch.autograd.grad(loss, optimiser.parameters))
        self.loss += loss.detach()


@torch.no_grad()
def inherit(child: GatedCnn, words: Sequence[str], parent: GatedCnn, parents_words: Sequence[str]) -> None:
    """Start a gated CNN from its parent's weights, as far as the two networks agree.

    Words are matched by their spelling, and layers by their depth. Whatever only the child receives starts
    with a weight of 0, so more channels or a wider kernel do not disturb what the parent has learnt.
    """
    numbers = {word: number for number, word in enumerate(parents_words)}
    size = min(child.shape.embedding_size, parent.shape.embedding_size)
    # A word that is new to the child was unknown to the parent, and starts as such.
    child.embedding[:, :size] = parent.embedding[[numbers.get(word, UNKNOWN) for word in words], :size]
    for depth, (layer, old) in enumerate(zip(child.layers, parent.layers, strict=False)):
        weight = torch.unflatten(layer.weight, 1, (child.shape.kernels[depth], -1))
        old_weight = torch.unflatten(old.weight, 1, (parent.shape.kernels[depth], -1))
        for ours, theirs in ((weight, old_weight), (layer.bias, old.bias)):
            for half, old_half in zip(ours.chunk(2), theirs.chunk(2), strict=True):  # contents, then gates
                _take_over(half, old_half)
    # On top of another depth, the last two layers would be given channels that mean something else.
    if len(child.layers) == len(parent.layers):
        for layer, old in ((child.hidden, parent.hidden), (child.output, parent.output)):
            _take_over(layer.weight, old.weight)
            _take_over(layer.bias, old.bias)


def _take_over(ours: Tensor, theirs: Tensor) -> None:
    """The first axis counts units. Those that only the child has keep their random weights."""
    shared = tuple(slice(min(sizes)) for sizes in zip(ours.shape, theirs.shape, strict=True))
    ours[shared[0]] = 0
    ours[shared] = theirs[shared]
