"""Read recordings as mono samples at one rate, and mix background noise into them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, listed, notice

Samples = NDArray[np.float32]
# Of one recording in several formats, the earliest here is read.
_SUFFIXES = (".wav", ".flac", ".aiff", ".aif", ".au", ".caf", ".w64", ".sph", ".ogg", ".oga", ".opus", ".mp3")
_UNREAD_SUFFIXES = (
    ".m4a",
    ".m4b",
    ".aac",
    ".mp4",
    ".mov",
    ".webm",
    ".mka",
    ".mkv",
    ".wma",
    ".amr",
    ".3gp",
    ".ape",
    ".wv",
    ".ac3",
    ".spx",
    ".gsm",
    ".mp2",
    ".pcm",
    ".raw",
)
SHORTEST_SECONDS = 0.05

_TRAINING_SHARE = 0.6  # of each seen kind; the test hears only the rest


def find_audio(folder: Path) -> list[Path]:
    """Every recording under `folder`, less hidden files such as the `._` twins that macOS leaves."""
    if not folder.is_dir():
        raise TrainerError(f"{folder}: no such folder")
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    readable = [path for path in files if path.suffix.lower() in _SUFFIXES]
    chosen: dict[Path, Path] = {}
    for path in sorted(readable, key=lambda path: _SUFFIXES.index(path.suffix.lower())):
        chosen.setdefault(path.with_suffix(""), path)
    paths = sorted(chosen.values())
    reasons = {
        "that are also there in another format": sorted(set(readable) - set(paths)),
        "whose format is not read": [path for path in files if path.suffix.lower() in _UNREAD_SUFFIXES],
    }
    for reason, unread in reasons.items():
        if unread:
            names = listed(str(path.relative_to(folder)) for path in unread)
            notice(f"{folder}: leaving out {len(unread)} recordings {reason}: {names}")
    if not paths:
        raise TrainerError(f"{folder}: holds no WAV, FLAC, MP3, Ogg or AIFF file")
    return paths


def read_audio(path: Path, rate: int) -> Samples:
    if not path.is_file():
        raise TrainerError(f"{path}: no such audio file")
    try:
        channels, own_rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise TrainerError(f"{path}: cannot be read as audio ({error})") from error
    if len(channels) < SHORTEST_SECONDS * own_rate:
        raise TrainerError(f"{path}: lasts under {SHORTEST_SECONDS} s")
    if not np.isfinite(channels).all():
        raise TrainerError(f"{path}: holds samples that are NaN or infinite")
    samples: Samples = channels.mean(axis=1)
    if own_rate != rate:
        samples = soxr.resample(samples, own_rate, rate)
    return samples


@dataclass(frozen=True)
class Noises:
    """One long recording for each kind."""

    training: dict[str, Samples]
    seen: dict[str, Samples]
    unseen: dict[str, Samples]


def read_noises(folder: Path, unseen: Sequence[str], rate: int) -> Noises:
    """A sub-folder, or a file lying in `folder` itself, is a kind. By default every second kind is unseen."""
    clips = defaultdict(list)
    for path in find_audio(folder):
        samples = read_audio(path, rate)
        if not samples.any():
            raise TrainerError(f"{path}: is silent, so it cannot serve as noise")
        kind = path.stem if path.parent == folder else path.relative_to(folder).parts[0]
        clips[kind].append(samples / np.sqrt(power(samples)))
    kinds = {kind: np.concatenate(clips[kind]).astype(np.float32) for kind in sorted(clips)}
    if unknown := set(unseen) - set(kinds):
        raise TrainerError(f"{folder}: has no noise {listed(sorted(unknown))}; it has {listed(kinds)}")
    unseen = list(unseen) or list(kinds)[1::2]
    cuts = {kind: int(_TRAINING_SHARE * len(kinds[kind])) for kind in kinds if kind not in unseen}
    if not cuts:
        raise TrainerError(f"{folder}: --unseen-noise leaves no kind of noise for training")
    return Noises(
        training={kind: kinds[kind][:cut] for kind, cut in cuts.items()},
        seen={kind: kinds[kind][cut:] for kind, cut in cuts.items()},
        unseen={kind: kinds[kind] for kind in unseen},
    )


def add_noise(
    samples: Samples, speech_power: float, noise: Samples, snr: float, random: np.random.Generator
) -> Samples:
    """Add a random stretch of `noise`, `snr` decibels under `speech_power`."""
    stretch = noise[(random.integers(len(noise)) + np.arange(len(samples))) % len(noise)]
    mixed: Samples = samples + stretch * (speech_power / max(power(stretch), 1e-20) / 10 ** (snr / 10)) ** 0.5
    return mixed


def power(samples: Samples) -> float:
    return float(np.square(samples).mean(dtype=np.float64))
