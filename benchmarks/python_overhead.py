"""What a trial costs when the function costs nothing: a Study with a folder, beside Optuna with a journal.

    python -m benchmarks.python_overhead

Both sides write each trial through to the same disk. They take turns, and the median of the rounds is shown.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from threadpoolctl import threadpool_limits

import evosearch

_NAMES = ("x", "y")
# Our algorithm, Optuna's sampler of the same kind, and the number of trials.
_PAIRS = {
    "Random": (optuna.samplers.RandomSampler, 500),
    "GA": (optuna.samplers.NSGAIISampler, 500),
    "CMA-ES": (optuna.samplers.CmaEsSampler, 300),
    "GP-UCB": (optuna.samplers.GPSampler, 40),
}
_WARM_UP_TRIALS = 12


def bowl(parameters: dict[str, float]) -> float:
    return sum((parameters[name] - 1) ** 2 for name in _NAMES)


def ours(algorithm: str, trials: int, seed: int, folder: Path) -> None:
    spec = {
        "seed": seed,
        "objective": {"metric": "loss", "direction": "Minimize"},
        "algorithm": {"name": algorithm},
        "parameters": [{"name": name, "type": "Real", "min": -5, "max": 5} for name in _NAMES],
        "budget": {"maxIndividuals": trials},
    }
    entries = evosearch.optimize(spec, bowl, dir=folder, progress=False)
    assert sum(entry["attempts"] for entry in entries) == trials


def optunas(algorithm: str, trials: int, seed: int, folder: Path) -> None:
    storage = JournalStorage(JournalFileBackend(str(folder / "journal.log")))
    study = optuna.create_study(storage=storage, sampler=_PAIRS[algorithm][0](seed=seed))
    study.optimize(lambda trial: bowl({name: trial.suggest_float(name, -5, 5) for name in _NAMES}), trials)
    assert len(study.get_trials(deepcopy=False)) == trials


def milliseconds_each(search: Callable, algorithm: str, trials: int, seed: int) -> tuple[float, float]:
    """CPU time and wall time."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        cpu, wall = time.process_time(), time.perf_counter()
        search(algorithm, trials, seed, Path(folder))
        return 1000 * (time.process_time() - cpu) / trials, 1000 * (time.perf_counter() - wall) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=list(_PAIRS), metavar="ALGORITHM")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print(f"Milliseconds for each trial, beside Optuna {optuna.__version__}\n")
    print("| algorithm | Optuna's sampler | trials | CPU | Optuna's CPU | wall | Optuna's wall |")
    print("|---|---|---|---|---|---|---|")
    is_slower = False
    for algorithm in options.algorithms:
        sampler, trials = _PAIRS[algorithm]
        times = {ours: [], optunas: []}
        for search in times:  # so that neither pays for its imports
            milliseconds_each(search, algorithm, _WARM_UP_TRIALS, 0)
        with threadpool_limits(1):
            for seed in range(options.rounds):
                for search, found in times.items():
                    found.append(milliseconds_each(search, algorithm, trials, seed))
        cpu, their_cpu = (statistics.median(cpu for cpu, _ in found) for found in times.values())
        wall, their_wall = (statistics.median(wall for _, wall in found) for found in times.values())
        figures = " | ".join(f"{figure:.2f}" for figure in (cpu, their_cpu, wall, their_wall))
        print(f"| {algorithm} | {sampler.__name__} | {trials} | {figures} |", flush=True)
        is_slower |= cpu > their_cpu or wall > their_wall
    sys.exit("evosearch was slower in some row." if is_slower else 0)


if __name__ == "__main__":
    main()
