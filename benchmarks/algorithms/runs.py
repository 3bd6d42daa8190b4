"""Many seeds of one search, kept in a folder so that an interrupted benchmark goes on where it was."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.algorithms import problems, searchers
from benchmarks.algorithms.presenting import Curves

SHORT, LONG, FRONT = 100, 500, 300
"""Evaluations in a search."""
MODES = {"means": "means", "noisy": "single runs", "parallel": "8 in parallel"}


@dataclass(frozen=True)
class Runs:
    tables: Path
    folder: Path
    seeds: int
    tpe_only: bool = False
    """Whether GP-UCB's slow peers are left out."""
    modes: Sequence[str] = tuple(MODES)

    def problem(self, name: str) -> problems.Problem:
        return problems.load(name, self.tables)

    def kept(self, name: str, measure: Callable[[], np.ndarray]) -> np.ndarray:
        path = self.folder / f"{name}x{self.seeds}.npy"
        if not path.exists():
            found = measure()
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, found)
        return np.load(path)

    def by_seed(self, name: str, measure: Callable[[int], object]) -> np.ndarray:
        return self.kept(name, lambda: np.array([measure(seed) for seed in range(self.seeds)]))

    def results(self, searcher: str, name: str, mode: str, evaluations: int) -> np.ndarray:
        """By seed, evaluation, and field of `problems.Result`."""
        search = (searcher, name, mode, evaluations)
        return self.kept(f"{searcher}/{name}-{mode}-{evaluations}", lambda: self._search(*search))

    def regrets(self, searcher: str, name: str, mode: str, evaluations: int) -> np.ndarray:
        """By seed and evaluation."""
        return regrets(self.problem(name), self.results(searcher, name, mode, evaluations))

    def curves(self, searchers: list[str], name: str, mode: str, evaluations: int) -> Curves:
        found = {searcher: self.regrets(searcher, name, mode, evaluations) for searcher in searchers}
        return {searcher: (np.arange(values.shape[1]) + 1, values) for searcher, values in found.items()}

    def target(self, name: str, mode: str) -> float:
        """TPE's median regret at the end of a short search."""
        return float(np.median(self.regrets("Optuna TPE", name, mode, SHORT)[:, -1]))

    def _search(self, searcher: str, name: str, mode: str, evaluations: int) -> np.ndarray:
        problem, steps = self.problem(name), []
        searches = [searchers.search(searcher, problem, mode, evaluations, s) for s in range(self.seeds)]
        # Optuna's GP sampler is many times as slow as the others, so it stops once it has reached the target.
        enough = self.target(name, mode) if searcher == "Optuna GP" else None
        for step in zip(*searches, strict=True):
            steps.append(step)
            if enough is not None and evaluations_to(enough, regrets(problem, np.swapaxes(steps, 0, 1))):
                break
        return np.swapaxes(steps, 0, 1)


def regrets(problem: problems.Problem, results: np.ndarray) -> np.ndarray:
    """After each evaluation, the true regret of the individual that looks best, which is what a user gets."""
    observed, true = np.nan_to_num(results[..., :2], nan=np.inf).transpose(2, 0, 1)
    leads = np.diff(np.minimum.accumulate(np.minimum(observed, 1e300), axis=1), prepend=np.inf) < 0
    leader = np.maximum.accumulate(leads * np.arange(observed.shape[1]), axis=1)
    return problem.regret(np.take_along_axis(true, leader, axis=1))


def evaluations_to(target: float, regrets: np.ndarray) -> int | None:
    """When the median over the seeds first reaches the target."""
    reached = np.flatnonzero(np.median(regrets, axis=0) <= target + 1e-12)
    return int(reached[0]) + 1 if reached.size else None


def best_by(times: np.ndarray, ends: list[tuple[float, float]]) -> np.ndarray:
    """At each of `times`, the lowest loss so far. `ends` has the time and loss of each training, in order."""
    when, losses = np.array([(0, np.inf), *ends]).T
    return np.fmin.accumulate(losses)[np.searchsorted(when, times, side="right") - 1]
