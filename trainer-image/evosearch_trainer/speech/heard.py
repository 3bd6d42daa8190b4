"""What a model has heard, so that a corpus which was prepared again cannot test it on its own training."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.saved import Saved
from evosearch_trainer.speech.corpus import Corpus, open_corpus
from evosearch_trainer.splits import Fingerprints, byte_fingerprints


def heard_in_training(corpus: Corpus) -> Fingerprints:
    return np.unique(_sources(corpus, ["train", "validation"]))


def corpus_for(saved: Saved, folder: Path) -> Corpus:
    corpus = open_corpus(folder)
    if corpus.front_end["recipe"] != saved.configuration["input"]["speech"]["recipe"]:
        raise TrainerError(f"{folder}: was prepared with other features than the model's")
    return corpus


def check_unheard(saved: Saved, corpus: Corpus, tests: Sequence[str]) -> None:
    if _has_keywords(corpus):
        tests = [*tests, *(f"{name} keywords" for name in tests)]
    # These moments show the same training set even where another processor has rounded its features.
    priors = corpus.front_end["prior"], saved.configuration["input"]["speech"]["prior"]
    if np.allclose(*priors, rtol=1e-5, atol=1e-5):
        shared = set(corpus.speakers["train"]) & set(_speakers(corpus, tests))
        if shared and _has_keywords(corpus):
            notice(
                f"{corpus.folder}: training heard {listed(sorted(shared))} too; new voices will score lower"
            )
    elif saved.seen is None:
        raise TrainerError(
            f"{corpus.folder}: is not the corpus that this model was trained with, and a model of format 1 "
            "does not record what it heard; give the original corpus, or train again"
        )
    elif np.isin(_sources(corpus, tests), saved.seen).any():
        raise TrainerError(
            f"{corpus.folder}: its test set has {'speakers' if _has_keywords(corpus) else 'utterances'} that "
            "this model heard in training or validation; give the corpus that it was trained with"
        )


def _sources(corpus: Corpus, names: Iterable[str]) -> Fingerprints:
    """The speakers of a keyword corpus. One of phones has a single speaker, and is split by utterance."""
    if _has_keywords(corpus):
        return byte_fingerprints(
            name.casefold().encode(errors="replace") for name in _speakers(corpus, names)
        )
    splits = map(corpus.split, names)
    return byte_fingerprints(
        split.labels[start:end].tobytes() for split in splits for start, end in pairwise(split.bounds)
    )


def _speakers(corpus: Corpus, names: Iterable[str]) -> list[str]:
    return [speaker for name in names for speaker in corpus.speakers.get(name, [])]


def _has_keywords(corpus: Corpus) -> bool:
    return corpus.split("validation").queries is not None
