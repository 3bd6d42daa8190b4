"""The CPU time of one GP-UCB proposal after a new score, beside scikit-optimize's Optimizer."""

import statistics
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import numpy as np

from benchmarks.algorithms.presenting import table
from benchmarks.algorithms.problems import Problem
from benchmarks.algorithms.runs import Runs
from benchmarks.algorithms.searchers import spec_for
from evosearch.api.individual import Individual
from evosearch.search import Search, attempts, checked_spec

_MOST_FOR_SKOPT = 100
_NOW = datetime(2030, 1, 1, tzinfo=UTC)


def speed(runs: Runs) -> Iterator[str]:
    problem, rows = runs.problem("hartmann-6"), []
    for count in (100, 500, 20_000):
        stored = _random_history(problem, count)
        search = _search(problem, "GP-UCB", stored)
        first, ours = (_seconds(lambda search=search: _step(problem, search), times) for times in (1, 9))
        row = [f"{count:,}", f"{1000 * ours:.0f} ms", f"{1000 * first:.0f} ms"]
        row.append(f"{_peak_megabytes(problem, _search(problem, 'GP-UCB', stored)):.1f} MB")
        with_peer = count <= _MOST_FOR_SKOPT and not runs.tpe_only
        theirs = _seconds(_skopt_step(problem, stored), 3) if with_peer else None
        rows.append(row + ([f"{1000 * theirs:,.0f} ms", f"{theirs / ours:.0f}x"] if theirs else ["", ""]))
    header = [
        "observations",
        "GP-UCB",
        "first after a restart",
        "its peak memory",
        "scikit-optimize",
        "ratio",
    ]
    yield table("One proposal in 6 dimensions", header, rows)


def _search(problem: Problem, algorithm: str, stored: list[Individual]) -> Search:
    return Search(
        checked_spec(spec_for(problem.parameters, 100_000, algorithm={"name": algorithm})), 0, str, stored
    )


def _random_history(problem: Problem, count: int) -> list[Individual]:
    search = _search(problem, "Random", [])
    for _ in range(count):
        _step(problem, search)
    return search.history.individuals


def _step(problem: Problem, search: Search) -> None:
    (individual,) = search.plan(_NOW, 0, set()).start
    metrics = {"loss": problem.evaluate(individual.spec.parameters, None).true}
    search.history.put(attempts.exited(search.spec, attempts.began(individual, _NOW), _NOW, metrics))


def _skopt_step(problem: Problem, stored: list[Individual]) -> Callable[[], None]:
    from skopt import Optimizer

    names = [parameter["name"] for parameter in problem.parameters]
    bounds = [(float(parameter["min"]), float(parameter["max"])) for parameter in problem.parameters]
    optimizer = Optimizer(bounds, "GP", acq_func="LCB", random_state=0)
    *points, point = [list(individual.spec.parameters.values()) for individual in stored]
    optimizer.tell(points, [individual.status.score for individual in stored[:-1]], fit=False)

    def step():
        nonlocal point
        with warnings.catch_warnings(action="ignore"):
            optimizer.tell(point, problem.evaluate(dict(zip(names, point, strict=True)), None).true)
            point = optimizer.ask()

    return step


def _seconds(action: Callable[[], None], times: int) -> float:
    stamps = [time.process_time()]
    for _ in range(times):
        action()
        stamps.append(time.process_time())
    return statistics.median(np.diff(stamps))


def _peak_megabytes(problem: Problem, search: Search) -> float:
    tracemalloc.start()
    _step(problem, search)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6
