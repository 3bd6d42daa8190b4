"""`prepare digits`: join recordings of single digits into connected utterances, after AURORA2."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.speech.assembly import TARGET_COUNT, Part, Segment, Utterance, assemble
from evosearch_trainer.speech.audio import Noises, Samples, add_noise, find_audio, power, read_audio
from evosearch_trainer.speech.corpus import Corpus
from evosearch_trainer.speech.features import KEYWORD_WINDOW, KEYWORDS, find_word, mfcc
from evosearch_trainer.speech.speakers import assign_roles
from evosearch_trainer.splits import check_case

_DIGIT_WORDS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}
_NOISE_FOLDER = "background_noise"  # Speech Commands keeps its noise beside its words.

SHORT_PAUSE = "sp"
_MOST_DIGITS = 7
_EDGE_SECONDS = 0.2
_MARGIN_SECONDS = (0.01, 0.05)  # on each side of a word, inside an utterance
# Played faster and slower, each training speaker also serves as a shorter and a longer vocal tract.
_TRAINING_SPEEDS = (1, 0.9, 1.1)
_HISS_DB = -45  # stands in for the silence that a trimmed clip lacks


@dataclass(frozen=True)
class Take:
    path: Path
    word: str


def takes_by_speaker(source: Path, word_folders: bool) -> dict[str, list[Take]]:
    found = find_audio(source)
    paths = [path for path in found if path.parent.name.strip("_") != _NOISE_FOLDER]
    if len(paths) < len(found):
        notice(f"{source}: leaving out the folder of background noise, which --noise takes")
    if not word_folders and _looks_like_word_folders(source, paths):
        word_folders = True
        words = listed(sorted({path.parent.name for path in paths}))
        notice(f"{source}: taking the words {words} from the folders, and the speakers from the names")
    takes = defaultdict(list)
    for path in paths:
        word, speaker = _by_folder(source, path) if word_folders else _by_name(path)
        takes[speaker].append(Take(path, word))
    check_case(source, "words", sorted({take.word for spoken in takes.values() for take in spoken}))
    check_case(source, "speakers", list(takes))  # Or one voice could be in both training and test.
    return takes


def _looks_like_word_folders(source: Path, paths: list[Path]) -> bool:
    if any("_nohash_" in path.stem for path in paths):
        return True
    if any(path.parent == source for path in paths):
        return False
    folders_of = defaultdict(set)
    for path in paths:
        folders_of[path.stem.split("_")[0]].add(path.parent.name.casefold())
    # A name that starts with its word stays in that word's folder, and a speaker's is in several.
    if all(len(folders) == 1 for folders in folders_of.values()):
        return False
    middles = {"_".join(path.stem.split("_")[1:-1]) for path in paths}
    starts_with_digits = all(len(start) == 1 for start in folders_of)
    has_one_middle = len(middles) == 1 and middles != {""} and not starts_with_digits
    return has_one_middle or len(_DIGIT_WORDS & set().union(*folders_of.values())) > 1


def _by_folder(source: Path, path: Path) -> tuple[str, str]:
    speaker, separator, _ = path.stem.partition("_")
    if path.parent == source or not (speaker and separator):
        raise TrainerError(f"{path}: must be <word>/<speaker>_<take>, such as seven/maria_12.wav")
    return path.parent.name, speaker


def _by_name(path: Path) -> tuple[str, str]:
    parts = path.stem.split("_")
    if len(parts) < 3 or not all(parts):
        raise TrainerError(
            f"{path}: must be named <digit>_<speaker>_<take>, such as 7_maria_12.wav; "
            "for <word>/<speaker>_<take>, give --word-folders"
        )
    return parts[0], "_".join(parts[1:-1])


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
