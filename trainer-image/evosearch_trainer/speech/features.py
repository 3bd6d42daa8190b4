"""MFCC features by Kaldi's recipe, normalised for each speaker, and where the speech lies in a recording."""

from dataclasses import dataclass
from pathlib import Path

import kaldi_native_fbank
import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError
from evosearch_trainer.speech.audio import Samples

FRAME_SECONDS = 0.01
_PEAK = 2**14
# A speaker's statistics are blended with this many frames of the training set's, so that a single word
# still gets sound ones.
PRIOR_FRAMES = 100
LEAST_VARIANCE = 1e-6
NEAR_FRAMES = 10
_SAMPLES_AT_ONCE = 2**20

Features = NDArray[np.float32]

KEYWORD_WINDOW = 7  # frames
_ABOVE_FLOOR_DB = 10
# The threshold stays this far under the peak, because the quietest part of a trimmed clip is speech too.
_UNDER_PEAK_DB = (18, 35)
_LONGEST_PAUSE = 28  # frames; the closure of a doubled stop consonant can last that long
_SHORTEST_SOUND = 3  # frames; anything less is a click


@dataclass(frozen=True)
class Recipe:
    rate: int
    cepstra: int  # beside the energy
    deltas: bool


PHONES = Recipe(rate=16000, cepstra=12, deltas=True)
KEYWORDS = Recipe(rate=8000, cepstra=13, deltas=False)


def mfcc(samples: Samples, recipe: Recipe) -> Features:
    """A row for every 10 ms: the energy, the cepstra and perhaps their deltas. Frame i starts at i/100 s."""
    options = kaldi_native_fbank.MfccOptions()
    options.frame_opts.samp_freq = recipe.rate
    options.frame_opts.snip_edges = False
    options.frame_opts.dither = 0
    options.num_ceps = recipe.cepstra + 1
    extractor = kaldi_native_fbank.OnlineMfcc(options)
    gain = _PEAK / max(float(np.abs(samples).max()), 1e-6)
    # Dither keeps digital silence finite. Kaldi's own cannot be seeded.
    random = np.random.default_rng(0)
    for start in range(0, len(samples), _SAMPLES_AT_ONCE):
        piece = samples[start : start + _SAMPLES_AT_ONCE]
        extractor.accept_waveform(recipe.rate, (gain * piece + random.standard_normal(len(piece))).tolist())
    extractor.input_finished()
    static = np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)], np.float32)
    return np.hstack([static, deltas(static)]) if recipe.deltas else static


def deltas(static: Features) -> Features:
    """The slope of a line through the five frames around each."""
    padded = np.pad(static, ((2, 2), (0, 0)), mode="edge")
    slope: Features = (2 * (padded[4:] - padded[:-4]) + padded[3:-1] - padded[1:-3]) / 10
    return slope


def moments(features: Features) -> NDArray[np.float64]:
    """The mean and the mean square of each feature."""
    return np.stack([features.mean(0, np.float64), np.square(features).mean(0, np.float64)])


def near_speech(features: Features) -> NDArray[np.bool_]:
    """The frames that lie near one of more than average energy."""
    energy = features[:, 0].astype(np.float64)
    is_loud = np.pad(energy >= energy.mean(), NEAR_FRAMES)
    near: NDArray[np.bool_] = np.convolve(is_loud, np.ones(2 * NEAR_FRAMES + 1), "valid") > 0
    return near


def normalise(features: Features, prior: NDArray[np.float64], *, without_pauses: bool = False) -> Features:
    """Bring one speaker's frames to mean 0 and variance 1. `prior` has the training set's moments.

    A new recording may be mostly silence, unlike a corpus, so its moments are taken `without_pauses`.
    """
    counted = features[near_speech(features)] if without_pauses else features
    count = len(counted)
    mean, square = (count * moments(counted) + PRIOR_FRAMES * prior) / (count + PRIOR_FRAMES)
    deviation = np.sqrt(np.maximum(square - mean**2, LEAST_VARIANCE))
    scaled: Features = ((features - mean) / deviation).astype(np.float32)
    return scaled


def find_word(path: Path, samples: Samples, rate: int) -> slice:
    """The samples of the strongest stretch of sound, with its short pauses."""
    hop = round(rate * FRAME_SECONDS)
    # Pre-emphasis lifts fricatives above hum.
    emphasised = np.append(0, samples[1:] - 0.95 * samples[:-1])
    power = np.square(emphasised[: len(samples) // hop * hop]).reshape(-1, hop).mean(axis=1)
    if not power.any():
        raise TrainerError(f"{path}: is silent")
    level = 10 * np.log10(power / power.max() + 1e-12)
    threshold = np.clip(np.percentile(level, 10) + _ABOVE_FLOOR_DB, -_UNDER_PEAK_DB[1], -_UNDER_PEAK_DB[0])
    sounds = np.flatnonzero(np.diff(level > threshold, prepend=False, append=False)).reshape(-1, 2)
    lengths = sounds[:, 1] - sounds[:, 0]
    sounds = sounds[lengths >= min(_SHORTEST_SOUND, lengths.max())]
    groups = np.split(sounds, np.flatnonzero(sounds[1:, 0] - sounds[:-1, 1] > _LONGEST_PAUSE) + 1)
    word = max(groups, key=lambda group: np.sqrt(power[group[0, 0] : group[-1, 1]]).sum())
    return slice(int(word[0, 0]) * hop, int(word[-1, 1]) * hop)
