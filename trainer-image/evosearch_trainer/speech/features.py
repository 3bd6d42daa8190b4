"""MFCC features, by Kaldi's recipe, normalised for each speaker."""

from dataclasses import dataclass

import kaldi_native_fbank
import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True)
class Recipe:
    rate: int
    cepstra: int  # beside the energy
    deltas: bool


PHONES = Recipe(rate=16000, cepstra=12, deltas=True)
KEYWORDS = Recipe(rate=8000, cepstra=13, deltas=False)
KEYWORD_WINDOW = 7  # frames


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
