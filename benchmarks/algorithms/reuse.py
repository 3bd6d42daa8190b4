"""What `warmStart` and `repeats` bring to the default search."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import evosearch
from benchmarks.algorithms.presenting import table
from benchmarks.algorithms.problems import GRIDS, Problem
from benchmarks.algorithms.runs import Runs
from benchmarks.algorithms.searchers import spec_for

_EARLIER, _LATER, _REPEATS = 30, 15, 3


def warm_start(runs: Runs) -> Iterator[str]:
    rows = []
    for name in GRIDS:
        problem = runs.problem(name)
        earlier, warm, cold = runs.by_seed(f"warm/{name}", partial(_after_a_change, problem)).T
        rows.append([name, *(problem.regret(losses).mean() for losses in (earlier, warm, cold))])
    header = ["table", f"earlier search of {_EARLIER}", f"{_LATER} more, warm", f"{_LATER}, cold"]
    yield table("Mean regret after the ranges have changed", header, rows)


def repeats(runs: Runs) -> Iterator[str]:
    cases, rows = [(_EARLIER, 1), (_EARLIER, _REPEATS), (_EARLIER * _REPEATS, 1)], []
    for name in GRIDS:
        problem = runs.problem(name)
        found = [runs.by_seed(f"repeats/{name}-{n}-{r}", partial(_winner, problem, n, r)) for n, r in cases]
        rows.append([name, *(problem.regret(losses).mean() for losses in found)])
    header = ["table", *(f"{count} individuals x {times}" for count, times in cases)]
    yield table("Mean true regret of the winner on single runs", header, rows)


def _after_a_change(problem: Problem, seed: int) -> list[float]:
    """In the earlier search, a random half of the parameters lack their first or their last value."""

    def search(parameters, count, **fields):
        spec = spec_for(parameters, count, seed=seed, **fields)
        return evosearch.optimize(spec, lambda values: problem.evaluate(values, None).true)

    rng = np.random.default_rng(seed)
    cuts = [slice(None), slice(None), slice(1, None), slice(-1)]
    narrower = [p | {"values": p["values"][cuts[rng.integers(len(cuts))]]} for p in problem.parameters]
    earlier = search(narrower, _EARLIER)
    later = [search(problem.parameters, _LATER, warmStart=warm) for warm in ({"individuals": earlier}, None)]
    return [min(entry["score"] for entry in entries) for entries in (earlier, *later)]


def _winner(problem: Problem, individuals: int, times: int, seed: int) -> float:
    noise = np.random.default_rng([seed, 1])
    spec = spec_for(problem.parameters, individuals, seed=seed, repeats=times)
    entries = evosearch.optimize(spec, lambda values: problem.evaluate(values, noise).observed)
    return problem.evaluate(min(entries, key=lambda entry: entry["score"])["parameters"], None).true
