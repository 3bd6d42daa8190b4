"""The paper's cluster, simulated on the real planning core: 62 GPUs, and trainers of 30 to 60 minutes."""

import heapq
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np

from benchmarks.algorithms.presenting import marked, plot, table
from benchmarks.algorithms.problems import Problem
from benchmarks.algorithms.runs import Runs, best_by, evaluations_to
from benchmarks.algorithms.searchers import spec_for
from evosearch.search import Search, attempts, checked_spec

_GPUS, _GENERATIONS = 62, 30
_JOB_HOURS = 3 / 3600  # A Job holds its GPU this long before it trains.
_HOURS = np.arange(1, 31 * 20) / 20
_TARGET_HOUR = 20  # Async has spent its individuals after about 23.
_PROBLEMS = ["fcnet_protein", "fcnet_parkinsons", "rosenbrock-10", "mixed-16", "ackley-20"]
_SCHEDULES = ["Generational", "Async"]
_START = datetime(2030, 1, 1, tzinfo=UTC)


def schedules(runs: Runs) -> Iterator[str]:
    rows, panels = [], {}
    for name in _PROBLEMS:
        problem = runs.problem(name)
        found = [runs.by_seed(f"schedules/{name}-{s}", partial(simulated, problem, s)) for s in _SCHEDULES]
        curves = [problem.regret(seeds[:, 1:]) for seeds in found]
        target = np.median(curves[0][:, np.searchsorted(_HOURS, _TARGET_HOUR)])
        reached = [evaluations_to(target, curve) for curve in curves]
        hours = [f"{_HOURS[place - 1]:.1f}" if place else "never" for place in reached]
        rows.append([marked(name), *(f"{seeds[:, 0].mean():.1%}" for seeds in found), target, *hours])
        panels[marked(name)] = {s: (_HOURS, curve) for s, curve in zip(_SCHEDULES, curves, strict=True)}
    header = ["problem", *(f"busy, {s}" for s in _SCHEDULES), "target", *(f"hours, {s}" for s in _SCHEDULES)]
    yield table(f"GPUs busy, and hours to the generational regret at {_TARGET_HOUR} hours", header, rows)
    plot(runs.folder / "schedules.png", panels, "hours")


def simulated(problem: Problem, schedule: str, seed: int) -> np.ndarray:
    """The share of GPU time spent training, and then the best loss at each of `_HOURS`."""
    algorithm = {"name": "GA", "populationSize": _GPUS, "schedule": schedule}
    spec = checked_spec(
        spec_for(problem.parameters, _GPUS * _GENERATIONS, algorithm=algorithm, parallelism=_GPUS)
    )
    search, rng = Search(spec, seed, str), np.random.default_rng(seed)
    hours, running, ends = 0.0, [], []

    def clock(later: float = 0) -> datetime:
        return _START + timedelta(hours=hours + later)

    while not (plan := search.plan(clock(), hours * 3600, {index for _, index in running})).verdict:
        for individual in plan.start:
            search.history.put(attempts.began(individual, clock(_JOB_HOURS)))
            heapq.heappush(running, (hours + _JOB_HOURS + rng.uniform(0.5, 1), individual.index))
        hours, index = heapq.heappop(running)
        loss = problem.evaluate(search.history[index].spec.parameters, None).true
        search.history.put(attempts.exited(spec, search.history[index], clock(), {"loss": loss}))
        ends.append((hours, loss))
    return np.r_[search.history.training_seconds / 3600 / (hours * _GPUS), best_by(_HOURS, ends)]
