"""Our algorithms and Optuna's samplers behind one call."""

import math
import warnings
from collections import deque
from collections.abc import Iterator

import numpy as np

import evosearch
from benchmarks.algorithms.problems import Problem, Result

PEERS = {
    "Optuna TPE": "TPESampler",
    "Optuna GP": "GPSampler",
    "Optuna CMA-ES": "CmaEsSampler",
    "Optuna NSGA-II": "NSGAIISampler",
}
PARALLELISM = 8


def search(searcher: str, problem: Problem, mode: str, evaluations: int, seed: int) -> Iterator[Result]:
    """Each evaluation's result, in order.

    `mode` is means, noisy (single training runs), parallel (8 at a time) or front (loss and size).
    """
    noise = np.random.default_rng([seed, 1]) if mode == "noisy" else None
    goals = ["loss", "size"] if mode == "front" else ["loss"]
    parallelism = PARALLELISM if mode == "parallel" else 1
    found = []

    def train(parameters):
        found.append(problem.evaluate(parameters, noise))
        return {"loss": found[-1].observed, "size": found[-1].size}

    if searcher in PEERS:
        for _ in _optuna(_study(searcher, goals, seed), problem, train, goals, evaluations, parallelism):
            yield found[-1]
        return
    secondary = [{"metric": goal, "direction": "Minimize"} for goal in goals[1:]]
    fields = {"algorithm": {"name": searcher}, "secondaryObjectives": secondary, "parallelism": parallelism}
    evosearch.optimize(spec_for(problem.parameters, evaluations, seed=seed, **fields), train)
    yield from found


def spec_for(parameters: list[dict], individuals: int, **fields) -> dict:
    return {
        "objective": {"metric": "loss", "direction": "Minimize"},
        "parameters": parameters,
        "budget": {"maxIndividuals": individuals, "maxFailures": individuals},
    } | fields


def _study(searcher: str, goals: list[str], seed: int):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    sampler = getattr(optuna.samplers, PEERS[searcher])(seed=seed)
    return optuna.create_study(directions=["minimize"] * len(goals), sampler=sampler)


def _optuna(study, problem: Problem, train, goals: list[str], evaluations: int, parallelism: int) -> Iterator:
    from optuna.trial import TrialState

    # As in evosearch.optimize: `parallelism` trials are open at once, and the oldest ends first.
    running = deque()
    for finished in range(evaluations):
        while len(running) < min(parallelism, evaluations - finished):
            trial = study.ask()
            running.append((trial, {p["name"]: suggested(trial, p) for p in problem.parameters}))
        trial, values = running.popleft()
        metrics = train(values)
        if math.isnan(metrics["loss"]):
            yield study.tell(trial, state=TrialState.FAIL)
        else:
            yield study.tell(trial, [metrics[goal] for goal in goals])


def suggested(trial, parameter: dict):
    name, values = parameter["name"], parameter.get("values")
    if not values:
        suggest = trial.suggest_int if parameter["type"] == "Integer" else trial.suggest_float
        return suggest(name, parameter["min"], parameter["max"])
    if isinstance(values[0], str):
        return trial.suggest_categorical(name, values)
    # By place in the list, so that Optuna too knows that numbers are ordered.
    return values[trial.suggest_int(name, 0, len(values) - 1)]
