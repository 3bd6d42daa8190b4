"""The last step of every `prepare`: label the frames, normalise, draw the keywords, write the corpus."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, listed
from evosearch_trainer.speech.corpus import Corpus, Queries, Split, write_corpus
from evosearch_trainer.speech.features import FRAME_SECONDS, Features, Recipe, moments, normalise
from evosearch_trainer.speech.matching import LONGEST_KEYWORD

SILENCE = "sil"
UNKNOWN = "<unk>"
KEYWORD_COUNT = 50
TARGET_COUNT = 100
_SHORTEST_KEYWORD = 3
PAUSES = {SILENCE, "<sil>", "!sil", "sp", "pau", "<eps>"}
_NOT_KEYWORDS = {*PAUSES, UNKNOWN, "spn", "<noise>", "[noise]"}


@dataclass(frozen=True)
class Segment:
    start: float  # seconds
    end: float
    label: str

    @property
    def frames(self) -> slice:
        return slice(round(self.start / FRAME_SECONDS), round(self.end / FRAME_SECONDS))


@dataclass(frozen=True)
class Utterance:
    speaker: str
    features: Features
    segments: Sequence[Segment]  # what they leave uncovered is silence
    condition: str = ""  # a speaker is normalised apart in each


@dataclass(frozen=True)
class Part:
    """What becomes one split. With `keywords`, words cut from those are sought in `utterances`."""

    utterances: Sequence[Utterance]
    keywords: Sequence[Utterance] = field(default_factory=list)


def assemble(source: Path, parts: Mapping[str, Part], recipe: Recipe, frames: int, out: Path) -> Corpus:
    train = parts["train"].utterances
    taught = {label for utterance in train for label in frame_labels(utterance)}
    if len(taught) < 2:
        raise TrainerError(f"{source}: the training set has only the label {listed(taught)}")
    heard = {label for p in parts.values() for u in (*p.utterances, *p.keywords) for label in frame_labels(u)}
    if empty := {label for label in heard - taught if label.casefold() not in _NOT_KEYWORDS}:
        raise TrainerError(f"{source}: the training set has no frame of the class {listed(sorted(empty))}")
    classes = sorted(heard)
    prior = moments(np.concatenate([utterance.features for utterance in train]))
    splits = {name: _split(f"{source}, {name} set", part, classes, prior) for name, part in parts.items()}
    speakers = {name: _speakers(part.utterances) for name, part in parts.items()}
    speakers |= {f"{name} keywords": _speakers(p.keywords) for name, p in parts.items() if p.keywords}
    front_end = {"recipe": asdict(recipe), "prior": prior.tolist()}
    return write_corpus(out, splits, classes=classes, frames=frames, front_end=front_end, speakers=speakers)


def frame_labels(utterance: Utterance) -> list[str]:
    labels = np.full(len(utterance.features), SILENCE, object)
    for segment in utterance.segments:
        labels[segment.frames] = segment.label
    return list(labels)


def _speakers(utterances: Sequence[Utterance]) -> list[str]:
    return sorted({utterance.speaker for utterance in utterances})


def _split(where: str, part: Part, classes: list[str], prior: NDArray[np.float64]) -> Split:
    utterances = [*part.utterances, *part.keywords]
    bounds = np.array([0, *accumulate(len(utterance.features) for utterance in utterances)])
    places = {label: place for place, label in enumerate(classes)}
    labels = np.array([places[label] for utterance in utterances for label in frame_labels(utterance)])
    features = np.concatenate([utterance.features for utterance in utterances])
    voices = defaultdict(list)
    for utterance, start, end in zip(utterances, bounds, bounds[1:], strict=False):
        voices[utterance.speaker, utterance.condition].append(np.arange(start, end))
    for rows in map(np.concatenate, voices.values()):
        features[rows] = normalise(features[rows], prior)
    queries = _draw_queries(where, part, labels, bounds, places) if part.keywords else None
    return Split(features, labels, bounds, queries)


def _draw_queries(
    where: str, part: Part, labels: NDArray[np.int64], bounds: NDArray[np.int64], places: dict[str, int]
) -> Queries:
    count = len(part.utterances)
    holders = defaultdict(list)
    for number in range(count):
        for label in np.unique(labels[bounds[number] : bounds[number + 1]]):
            holders[int(label)].append(number)
    spoken = [
        (offset + span.start, offset + span.stop, places[segment.label])
        for utterance, offset in zip(part.keywords, bounds[count:], strict=False)
        for segment in utterance.segments
        if segment.label.casefold() not in _NOT_KEYWORDS and places.get(segment.label) in holders
        if _SHORTEST_KEYWORD <= len(span := range(len(utterance.features))[segment.frames]) <= LONGEST_KEYWORD
    ]
    if not spoken:
        raise TrainerError(f"{where}: no word of the keyword speakers is also said by the target speakers")
    random = np.random.default_rng(0)
    keywords = random.permutation(np.array(spoken))[:KEYWORD_COUNT]
    targets = np.stack([random.permutation(count)[:TARGET_COUNT] for _ in keywords])
    for drawn, label in zip(targets, keywords[:, 2], strict=True):
        if not np.isin(drawn, holders[label]).any():  # Precision needs something to find.
            drawn[0] = random.choice(holders[label])
    return Queries(keywords, np.sort(targets, axis=1))
