"""Score against size: how much of a table's true Pareto front a search finds."""

import logging
import statistics
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

import evosearch
from benchmarks.algorithms.presenting import marked, table, verdict
from benchmarks.algorithms.problems import TABLES, Problem, Result
from benchmarks.algorithms.runs import FRONT, SHORT, Runs
from benchmarks.algorithms.searchers import spec_for

_SEARCHERS = ["GA", "Optuna NSGA-II", "Random"]
_WITH_A_SIZE = [name for name, layout in TABLES.items() if layout.size]


def two_goals(runs: Runs) -> Iterator[str]:
    logging.getLogger("evosearch").setLevel(logging.ERROR)  # a row that a table lacks is a failure
    rows = []
    for name in _WITH_A_SIZE:
        problem, peer = runs.problem(name), runs.results("Optuna TPE", name, "front", SHORT)
        target = float(np.median([hypervolume(problem, seed[:, 1:]) for seed in peer]))
        arrival = partial(_trainings_to, target, problem)
        ours = [
            runs.kept(
                f"{algorithm}/{name}-two-goals", partial(arrival, _searches(algorithm, problem, runs.seeds))
            )
            for algorithm in ("GP-UCB", "GA")
        ]
        share = target / hypervolume(problem, problem.everything)
        rows.append([marked(name), f"{share:.1%}", *map(int, ours), int(arrival(peer))])
    means = [statistics.geometric_mean(column) for column in list(zip(*rows, strict=True))[2:]]
    header = ["table", "TPE's share at 100", "GP-UCB", "GA", "Optuna TPE"]
    title = f"Trainings until the median seed has the hypervolume of TPE at {SHORT}"
    yield table(title, header, [*rows, ["geometric mean", "", *means]])


def _trainings_to(target: float, problem: Problem, searches: Iterable[Iterable[Result]]) -> np.ndarray:
    """The seeds go in step, and end when their median arrives. If it never does, this is one past the end."""
    steps = []
    for step in zip(*searches, strict=True):
        steps.append(step)
        if np.median([hypervolume(problem, seed[:, 1:]) for seed in np.swapaxes(steps, 0, 1)]) >= target:
            return np.array(len(steps))
    return np.array(len(steps) + 1)


def _searches(algorithm: str, problem: Problem, seeds: int) -> Iterator[Iterator[Result]]:
    def search(seed: int) -> Iterator[Result]:
        fields = {"algorithm": {"name": algorithm}, "secondaryObjectives": [{"metric": "size"}], "seed": seed}
        study = evosearch.Study(spec_for(problem.parameters, FRONT, **fields), progress=False)
        for trial in study:
            result = problem.evaluate(trial.parameters, None)
            study.tell(trial, {"loss": result.observed, "size": result.size})
            yield result

    return map(search, range(seeds))


def fronts(runs: Runs) -> Iterator[str]:
    rows = []
    for name in _WITH_A_SIZE:
        problem = runs.problem(name)
        whole = hypervolume(problem, problem.everything)
        for evaluations in (SHORT, FRONT):
            found = [
                runs.results(searcher, name, "front", FRONT)[:, :evaluations, 1:] for searcher in _SEARCHERS
            ]
            missed = [1 - np.array([hypervolume(problem, seed) for seed in seeds]) / whole for seeds in found]
            shares = [f"{1 - np.median(gaps):.1%}" for gaps in missed]
            rows.append([marked(name), evaluations, *shares, verdict(*missed[:2])])
    header = ["table", "evaluations", *_SEARCHERS, "GA against NSGA-II"]
    yield table("Median share of the true front's hypervolume", header, rows)


def hypervolume(problem: Problem, points: np.ndarray) -> float:
    """The area that these losses and sizes dominate, up to the table's median loss and its largest size.

    Sizes span decades, so they count by their logarithm.
    """
    losses, sizes = points[~np.isnan(points).any(axis=1)].T
    order = np.argsort(sizes)
    heights = np.maximum.accumulate(np.maximum(1 - problem.regret(losses[order]), 0))
    return float(heights @ np.diff(np.log([*sizes[order], problem.everything[:, 1].max()])))
