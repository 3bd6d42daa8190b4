"""Read recordings as mono samples at one rate."""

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
