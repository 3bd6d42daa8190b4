"""The model of Yanagimoto, Okada and Hashimoto (2020), t1 * exp(-distance / t2), on scikit-optimize."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from skopt.learning import GaussianProcessRegressor
from skopt.learning.gaussian_process.kernels import ConstantKernel, Matern

from evosearch.algorithms.gp.gaussian_process import Posterior
from evosearch.algorithms.variation import Array

# With a handful of scores, t1 or t2 often ends on a bound. That is expected, and no user could act on it.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module=r"sklearn\.gaussian_process")

_JITTER = 1e-6
_FIRST_KERNEL = ConstantKernel(1, (0.01, 100)) * Matern(1, (0.1, 100), nu=0.5)  # A fit works on a copy.


class PublishedProcess:
    kernel = _FIRST_KERNEL

    def fit(self, points: Array, targets: Array, noise: Array) -> None:
        self.kernel = _regressor(_FIRST_KERNEL, noise, "fmin_l_bfgs_b").fit(points, targets).kernel_

    def posterior(self, points: Array, targets: Array, noise: Array, running: Array) -> Posterior:
        regressor = _regressor(self.kernel, noise).fit(points, targets)
        if len(running):
            believed = np.r_[targets, regressor.predict(running)]
            regressor = _regressor(self.kernel, np.r_[noise, np.zeros(len(running))])
            regressor.fit(np.vstack([points, running]), believed)
        return lambda candidates: regressor.predict(candidates, return_std=True)


def _regressor(kernel: Matern, noise: Array, optimizer: str | None = None) -> GaussianProcessRegressor:
    return GaussianProcessRegressor(kernel, alpha=noise + _JITTER, optimizer=optimizer, random_state=0)
