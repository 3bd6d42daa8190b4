"""`predict` and `threshold` for a saved network that was trained on speech."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.nuclei.network import restore
from evosearch_trainer.nuclei.tasks import from_utterances, posteriors
from evosearch_trainer.saved import Saved
from evosearch_trainer.scores import Record
from evosearch_trainer.speech.audio import find_audio, read_audio
from evosearch_trainer.speech.corpus import Split
from evosearch_trainer.speech.decoding import are_pauses, decode
from evosearch_trainer.speech.features import PHONES, Features, Recipe, find_word, mfcc, normalise
from evosearch_trainer.speech.heard import corpus_for
from evosearch_trainer.speech.keywords import posterior_vectors, try_thresholds
from evosearch_trainer.speech.matching import LONGEST_KEYWORD, Vectors, find_hits

Posteriors = NDArray[np.float32]

_USUAL_WORD, _USUAL_PHONE = 48, 7  # in frames, for a model of format 1, which does not record them


class Listener:
    def __init__(self, saved: Saved, device: torch.device) -> None:
        self.network = restore(saved, device)
        self._saved, self._device = saved, device
        front_end = saved.configuration["input"]["speech"]
        self._recipe, self._prior = Recipe(**front_end["recipe"]), np.array(front_end["prior"])
        self._classes = saved.configuration["classes"]
        guess = _USUAL_PHONE if self._recipe == PHONES else _USUAL_WORD
        self._lengths = saved.configuration["input"].get("lengths", [guess] * len(self._classes))
        self._word_length = float(np.median(np.array(self._lengths)[~are_pauses(self._classes)]))

    def label(self, source: Path) -> Iterator[Record]:
        """Each word or phone that is spoken."""
        for path in _recordings(source):
            for first, end, label in decode(self.hear(path), self._classes, self._lengths):
                yield _stretch(path, first, end) | {"label": label}

    def find_keyword(self, keywords: Sequence[Path], source: Path) -> list[Record]:
        """Every separate hit, nearest first."""
        examples = self._examples(keywords)
        records = [
            _stretch(path, hit.first, hit.end) | {"distance": round(hit.distance, 4)}
            for path in _recordings(source)
            for hit in find_hits(examples, posterior_vectors(self.hear(path)), self._word_length)
        ]
        return sorted(records, key=lambda record: record["distance"])

    def try_thresholds(self, keywords: Sequence[Path], word: str, folder: Path) -> list[Record]:
        corpus = corpus_for(self._saved, folder)
        split = corpus.split("validation")
        spellings = [name for name in corpus.classes if name.casefold() == word.casefold()]
        places = [corpus.classes.index(name) for name in ([word] if word in spellings else spellings)]
        is_word = np.isin(split.labels, places)
        if not is_word.any():
            said = listed(corpus.classes[place] for place in np.unique(split.labels))
            notice(f"{folder}: nobody says {word!r} in its validation speech, which has {said}")
        vectors = posterior_vectors(self._posteriors(split))
        return try_thresholds(find_hits(self._examples(keywords), vectors, self._word_length), is_word)

    def hear_features(self, features: Features) -> Posteriors:
        """For each frame of one recording's MFCC, which are taken to be one speaker's."""
        normalised = normalise(features, self._prior, without_pauses=True)
        return self._posteriors(Split(normalised, np.zeros(len(features), int), np.array([0, len(features)])))

    def hear(self, path: Path) -> Posteriors:
        return self.hear_features(mfcc(read_audio(path, self._recipe.rate), self._recipe))

    def _posteriors(self, split: Split) -> Posteriors:
        examples = from_utterances(split, self.network.graph.frames, self._device)
        return posteriors(self.network, examples).cpu().numpy()

    def _examples(self, keywords: Sequence[Path]) -> list[Vectors]:
        return [self._example(path) for keyword in keywords for path in _recordings(keyword)]

    def _example(self, path: Path) -> Vectors:
        rate = self._recipe.rate
        word = find_word(path, read_audio(path, rate), rate)
        spoken = self.hear(path)[100 * word.start // rate : 100 * word.stop // rate]
        if len(spoken) > LONGEST_KEYWORD:
            raise TrainerError(f"{path}: a keyword may last {LONGEST_KEYWORD // 100} s at most")
        return posterior_vectors(spoken)


def _recordings(source: Path) -> list[Path]:
    return find_audio(source) if source.is_dir() else [source]


def _stretch(path: Path, first: int, end: int) -> Record:
    return {"file": str(path), "start": first / 100, "end": end / 100}
