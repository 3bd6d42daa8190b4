"""`prepare digits`: join recordings of single digits into connected utterances, after AURORA2."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from evosearch_trainer.speech.assembly import TARGET_COUNT, Part, Segment, Utterance, assemble
from evosearch_trainer.speech.audio import Samples, read_audio
from evosearch_trainer.speech.corpus import Corpus
from evosearch_trainer.speech.endpoints import find_word
from evosearch_trainer.speech.features import KEYWORD_WINDOW, KEYWORDS, mfcc
from evosearch_trainer.speech.noise import Noises, add_noise, power
from evosearch_trainer.speech.speakers import assign_roles
from evosearch_trainer.speech.takes import Take, takes_by_speaker

SHORT_PAUSE = "sp"
_MOST_DIGITS = 7
_EDGE_SECONDS = 0.2
_MARGIN_SECONDS = (0.01, 0.05)  # on each side of a word, inside an utterance
# Played faster and slower, each training speaker also serves as a shorter and a longer vocal tract.
_TRAINING_SPEEDS = (1, 0.9, 1.1)
_HISS_DB = -45  # stands in for the silence that a trimmed clip lacks


@dataclass(frozen=True)
class Condition:
    noises: Mapping[str, Samples]
    snrs: Sequence[float | None]  # taken in turn; None leaves the utterance clean


@dataclass(frozen=True)
class Connected:
    speaker: str
    samples: Samples
    segments: list[Segment]
    speech_power: float


_CLEAN = Condition({}, [None])


def prepare_digits(
    source: Path, out: Path, noises: Noises | None, snr: float, clean_training: bool, word_folders: bool
) -> Corpus:
    takes = takes_by_speaker(source, word_folders)
    roles = assign_roles(source, takes)
    training = validation = _CLEAN
    tests = {"test": _CLEAN}
    if noises:
        tests["test-seen-noise"] = Condition(noises.seen, [snr])
        if noises.unseen:
            tests["test-unseen-noise"] = Condition(noises.unseen, [snr])
        if not clean_training:
            training = Condition(noises.training, [None, snr + 5, snr, snr - 5])
            validation = Condition(noises.training, [None, snr])

    def speak(
        speakers: list[str], condition: Condition, fewest: int = 1, speed: float = 1
    ) -> list[Utterance]:
        # The digit strings ignore the condition, so the test sets differ in their noise alone.
        connected = _connect({speaker: takes[speaker] for speaker in speakers}, fewest, speed)
        return list(_record(connected, condition, speed))

    parts = {
        "train": Part([u for speed in _TRAINING_SPEEDS for u in speak(roles.train, training, speed=speed)]),
        "validation": Part(speak(roles.targets, validation, TARGET_COUNT), speak(roles.keywords, validation)),
    }
    for name, heard in tests.items():
        parts[name] = Part(speak(roles.test_targets, heard, TARGET_COUNT), speak(roles.test_keywords, heard))
    return assemble(source, parts, KEYWORDS, KEYWORD_WINDOW, out)


def _connect(takes: Mapping[str, list[Take]], fewest: int, speed: float) -> Iterator[Connected]:
    """Use every take once, and go round again in a new order until there are `fewest` utterances."""
    random = np.random.default_rng([0, round(100 * speed)])
    count = 0
    while count < fewest:
        for speaker, spoken in takes.items():
            waiting = [spoken[i] for i in random.permutation(len(spoken))]
            while waiting:
                length = int(random.integers(1, _MOST_DIGITS + 1))
                yield _join(speaker, waiting[:length], speed, random)
                del waiting[:length]
                count += 1


def _join(speaker: str, takes: list[Take], speed: float, random: np.random.Generator) -> Connected:
    rate = KEYWORDS.rate
    margins = (random.uniform(*_MARGIN_SECONDS, (len(takes), 2)) * rate).astype(int)
    margins[0, 0] = margins[-1, 1] = _EDGE_SECONDS * rate
    pieces: list[Samples] = []
    segments: list[Segment] = []
    for take, (before, after) in zip(takes, margins, strict=True):
        clip = read_audio(take.path, rate)
        if speed != 1:
            clip = soxr.resample(clip, rate * speed, rate)
        word = find_word(take.path, clip, rate)
        # Takes were recorded apart, and an utterance has one loudness.
        clip = (clip - clip.mean()) / max(float(clip[word].std()), 1e-12)
        hiss = random.normal(0, 10 ** (_HISS_DB / 20), before + after).astype(np.float32)
        padded = np.concatenate([hiss[:before], clip, hiss[before:]])
        start = (sum(map(len, pieces)) + before) / rate
        if segments:
            segments.append(Segment(segments[-1].end, start, SHORT_PAUSE))
        segments.append(Segment(start, start + (word.stop - word.start) / rate, take.word))
        pieces.append(padded[word.start : before + word.stop + after])
    samples = np.concatenate(pieces)
    words = [samples[round(s.start * rate) : round(s.end * rate)] for s in segments[::2]]
    return Connected(speaker, samples, segments, power(np.concatenate(words)))


def _record(utterances: Iterator[Connected], condition: Condition, speed: float) -> Iterator[Utterance]:
    random = np.random.default_rng([1, round(100 * speed)])
    kinds = list(condition.noises)
    for number, utterance in enumerate(utterances):
        turn, place = divmod(number, len(condition.snrs))
        samples, snr = utterance.samples, condition.snrs[place]
        if snr is not None:
            noise = condition.noises[kinds[turn % len(kinds)]]
            samples = add_noise(samples, utterance.speech_power, noise, snr, random)
        heard = f"{'clean' if snr is None else 'noisy'} at {speed}"
        yield Utterance(utterance.speaker, mfcc(samples, KEYWORDS), utterance.segments, heard)
