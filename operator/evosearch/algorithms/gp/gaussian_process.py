"""GP-UCB's default model: Matern 5/2 with a length scale for each locus, fitted under a prior.

Equation numbers are those of Rasmussen and Williams, Gaussian Processes for Machine Learning (2006). Each fit
starts from the prior, so that it depends on the observations alone and a restart changes nothing.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize

from evosearch.algorithms.variation import Array

Posterior = Callable[[Array], tuple[Array, Array]]
"""The mean and standard deviation at some points."""

_LENGTH, _SIGNAL, _NOISE = 0.65, 1.0, 0.005
_SIGNAL_SPREAD, _NOISE_SPREAD = 0.8, 1.3
# A real number can matter on a far finer scale than a short list of values can.
_FINE_SPREAD, _COARSE_SPREAD = 1.0, 0.7
_FITTING_STEPS = 10


class GaussianProcess:
    def __init__(self, owners: NDArray[np.intp], fine: NDArray[np.bool_]) -> None:
        self.owners, loci = owners, len(fine)
        # Logarithms of the length scales, the signal's variance and the noise's. Length scales grow with the
        # root of the dimension, as distances do, so that a long gene does not look like noise.
        self.prior_mean = np.log([_LENGTH * math.sqrt(loci)] * loci + [_SIGNAL, _NOISE])
        self.prior_spread = np.r_[np.where(fine, _FINE_SPREAD, _COARSE_SPREAD), _SIGNAL_SPREAD, _NOISE_SPREAD]
        self.offsets = np.zeros(loci + 2)
        """From the prior's mean, in units of its spread."""

    def fit(self, points: Array, targets: Array, extra_noise: Array) -> None:
        """`extra_noise` is a variance added to each target's noise."""
        arguments = (points, targets, extra_noise)
        options = {"maxiter": _FITTING_STEPS, "ftol": 1e-3}
        start = np.zeros_like(self.offsets)
        self.offsets = minimize(self._loss, start, arguments, "L-BFGS-B", True, options=options).x

    def posterior(self, points: Array, targets: Array, extra_noise: Array, running: Array) -> Posterior:
        """Running individuals are believed to score as predicted, which leaves less to learn near them."""
        scale, signal, noise = self._settings(self.offsets)
        count, known = len(points), np.vstack([points, running]) / scale
        covariance = signal * _matern(_distances(known, known))
        covariance[np.diag_indices(len(known))] += np.r_[noise + extra_noise, np.full(len(running), 1e-6)]
        whitening = lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]
        # The factor's leading block is that of the observations alone.
        ones, observed = (whitening[:count, :count] @ np.c_[np.ones(count), targets]).T
        level = ones @ observed / (ones @ ones)

        def predict(candidates: Array) -> tuple[Array, Array]:
            whitened = signal * _matern(_distances(candidates / scale, known)) @ whitening.T
            variance = signal - np.einsum("ij,ij->i", whitened, whitened)  # (2.26)
            mean = level + whitened[:, :count] @ (observed - level * ones)  # (2.25)
            return mean, np.sqrt(np.maximum(variance, 1e-12))

        return predict

    def _settings(self, offsets: Array) -> tuple[Array, float, float]:
        values = np.exp(self.prior_mean + self.prior_spread * np.clip(offsets, -8, 8))
        return values[self.owners], values[-2], values[-1] + 1e-6 * values[-2]

    def _loss(self, offsets: Array, points: Array, targets: Array, extra_noise: Array) -> tuple[float, Array]:
        """The negative log posterior (5.8) and its gradient (5.9), at the best constant mean."""
        scale, signal, noise = self._settings(offsets)
        scaled = points / scale
        distances = _distances(scaled, scaled)
        decay = signal * np.exp(-distances)
        slope = decay * (1 + distances)
        kernel = slope + decay * distances**2 / 3
        factor = np.linalg.cholesky(kernel + np.diag(noise + extra_noise))
        lower = lapack.dpotri(factor, lower=True)[0]
        inverse = lower + lower.T - np.diag(lower.diagonal())
        centred = targets - inverse.sum(axis=0) @ targets / inverse.sum()
        alpha = inverse @ centred
        loss = centred @ alpha / 2 + np.log(factor.diagonal()).sum() + offsets @ offsets / 2
        weights = (inverse - np.outer(alpha, alpha)) / 2
        pulls = weights * slope * (10 / 3)
        by_column = pulls.sum(axis=0) @ scaled**2 - (scaled * (pulls @ scaled)).sum(axis=0)
        by_variance = [np.vdot(weights, kernel), noise * weights.trace()]
        gradient = np.concatenate([np.bincount(self.owners, by_column), by_variance])
        return float(loss), gradient * self.prior_spread + offsets


def _distances(these: Array, those: Array) -> Array:
    """Times sqrt(5), as the kernel takes them."""
    squares = these @ (-10 * those.T)
    squares += 5 * (these**2).sum(axis=1)[:, None]
    squares += 5 * (those**2).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _matern(distances: Array) -> Array:
    return (1 + distances * (1 + distances / 3)) * np.exp(-distances)  # (4.17)
