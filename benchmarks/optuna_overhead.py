"""What a trial of an Optuna study costs with our sampler and pruner, and with Optuna's default ones.

    python -m benchmarks.optuna_overhead

Both sides go on from the same random trials, in memory. The objective costs nothing.
"""

import time

import optuna
from optuna.pruners import BasePruner, MedianPruner
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from threadpoolctl import threadpool_limits

from evosearch.optuna import Pruner, Sampler

_HISTORIES, _TIMED_TRIALS, _STEPS = (20, 100, 1000), 20, 20


def loss(trial: optuna.Trial) -> float:
    value = sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in "xyz")
    value += abs(trial.suggest_int("width", 8, 512, log=True) - 100) / 100
    if trial.suggest_categorical("optimizer", ["sgd", "adam"]) == "sgd":
        value += 0.5 - trial.suggest_float("momentum", 0, 1)
    return value


def loss_and_size(trial: optuna.Trial) -> tuple[float, float]:
    return loss(trial), trial.params["width"]


def loss_by_steps(trial: optuna.Trial) -> float:
    value = loss(trial)
    for step in range(_STEPS):
        trial.report(value + 1 / (step + 1), step)
        trial.should_prune()  # never obeyed, so that both sides are asked equally often
    return value


def milliseconds_each(objective, history: list, sampler: BaseSampler, pruner: BasePruner | None) -> float:
    study = optuna.create_study(
        directions=["minimize"] * len(history[0].values), sampler=sampler, pruner=pruner
    )
    study.add_trials(history)
    study.optimize(objective, 1)  # so that neither pays for its imports, or for its first look
    began = time.process_time()
    study.optimize(objective, _TIMED_TRIALS)
    return 1000 * (time.process_time() - began) / _TIMED_TRIALS


def random_trials(objective, goals: int) -> list:
    study = optuna.create_study(
        directions=["minimize"] * goals, sampler=RandomSampler(0), pruner=optuna.pruners.NopPruner()
    )
    study.optimize(objective, max(_HISTORIES))
    return study.trials


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    samplers = (Sampler(0), None), (TPESampler(seed=0), None)
    pruners = (RandomSampler(1), Pruner()), (RandomSampler(1), MedianPruner())
    print(f"Milliseconds of CPU for each trial, beside Optuna {optuna.__version__}\n")
    print("| work | earlier trials | evosearch | Optuna |\n|---|---|---|---|")
    for work, objective, goals, sides in (
        ("sampling", loss, 1, samplers),
        ("sampling for two directions", loss_and_size, 2, samplers),
        (f"{_STEPS} calls of `should_prune`", loss_by_steps, 1, pruners),
    ):
        trials = random_trials(objective, goals)
        for count in _HISTORIES:
            ours, theirs = (milliseconds_each(objective, trials[:count], *side) for side in sides)
            print(f"| {work} | {count} | {ours:.1f} | {theirs:.1f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
