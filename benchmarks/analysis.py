"""Importance, good values and edges against functions whose truth is known, beside Optuna's evaluators.

python -m benchmarks.analysis [SEEDS]
"""

import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import optuna
from optuna import distributions, importance

from evosearch.api.parameters import Parameter, identity
from evosearch.report.analysis.axes import Choices
from evosearch.report.analysis.edges import edges_of
from evosearch.report.analysis.effects import good_values
from evosearch.report.analysis.model import ScoreModel
from evosearch.sources import Snapshot
from evosearch.sources.snapshot import last_score
from tests.unit.report.known import ALGORITHMS, FUNCTIONS, Function, searched

EVALUATORS = {
    "PED-ANOVA": importance.PedAnovaImportanceEvaluator,
    "fANOVA": lambda: importance.FanovaImportanceEvaluator(seed=0),
    "MDI": lambda: importance.MeanDecreaseImpurityImportanceEvaluator(seed=0),
}


def distribution(parameter: Parameter) -> distributions.BaseDistribution:
    if parameter.type == "Choice":
        return distributions.CategoricalDistribution(parameter.values)
    if parameter.type == "Integer":
        return distributions.IntDistribution(parameter.min, parameter.max, step=int(parameter.step or 1))
    return distributions.FloatDistribution(parameter.min, parameter.max, log=parameter.scale == "Log")


def as_a_study(search: Snapshot, with_the_stopped: bool) -> optuna.Study:
    """Optuna's evaluators pass over pruned trials, so the stopped can count only as complete ones."""
    study = optuna.create_study(direction=search.spec.objective.direction.lower())
    known = {parameter.name: distribution(parameter) for parameter in search.spec.parameters}
    for individual in search.originals:
        last, score = with_the_stopped and last_score(individual), individual.status.score
        if (score := last.score if score is None and last else score) is not None:
            values = individual.spec.parameters
            used = {name: known[name] for name in values}
            study.add_trial(optuna.trial.create_trial(params=values, distributions=used, value=score))
    return study


def estimates(search: Snapshot, seconds: dict[str, list[float]]) -> Iterator[tuple[str, dict[str, float]]]:
    def timed(name, estimate):
        began, shares = time.process_time(), estimate()
        seconds[name].append(time.process_time() - began)
        return shares

    yield "evosearch", timed("evosearch", lambda: ScoreModel.of(search).importances)
    for name, evaluator in EVALUATORS.items():
        for with_the_stopped in (False, True):
            if search.spec.early_stopping or not with_the_stopped:
                study = as_a_study(search, with_the_stopped)
                shares = timed(name, lambda: importance.get_param_importances(study, evaluator=evaluator()))  # noqa: B023
            yield name + ", last scores" * with_the_stopped, shares


def count_answers(function: Function, search: Snapshot, counts: Counter) -> None:
    model, found = ScoreModel.of(search), {(e.parameter, e.side) for e in edges_of(search)}
    true = set(function.edges.items())
    counts.update({"searches": 1, "true edges": len(true), "true edges found": len(found & true)})
    counts["searches with a false alarm"] += bool(found - true)
    for axis in model.axes:
        runs = good_values(model, axis)
        if axis.name in function.best:
            best = function.best[axis.name]
            [at] = axis.scale.positions([identity(best) if isinstance(axis.scale, Choices) else best])
            spans = [axis.scale.positions([run[0], run[-1]]) for run in runs]
            counts["strong parameters"] += 1
            counts["  with good values"] += bool(runs)
            counts["  whose best lies within 5% of those"] += any(
                a - 0.05 <= at <= b + 0.05 for a, b in spans
            )
        elif not function.shares[axis.name]:
            counts["idle parameters"] += 1
            counts["  with good values, wrongly"] += bool(runs)


def main(seeds: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    errors, seconds = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    counts = defaultdict(Counter)
    kinds = [
        (name, stops) for name in ALGORITHMS for stops in (False, True) if (name, stops) != ("PBT", True)
    ]
    for title, function in FUNCTIONS.items():
        for algorithm, stops in kinds:
            for seed in range(seeds):
                search = searched(function, algorithm, stops, seed)
                for name, shares in estimates(search, seconds):
                    error = sum(abs(shares.get(key, 0) - true) for key, true in function.shares.items()) / 2
                    for row in (f"{algorithm}{', stopping' * stops}", f"*{title}*", "all"):
                        errors[row][name].append(error)
                for row in (algorithm, "all"):
                    count_answers(function, search, counts[row])
    print("| |", " | ".join(errors["all"]), "|")
    for row in sorted(errors, key=lambda row: (row == "all", row.startswith("*"))):
        print(f"| {row} |", " | ".join(f"{np.mean(each):.0%}" for each in errors[row].values()), "|")
    print("Median CPU seconds:", {name: round(float(np.median(each)), 3) for name, each in seconds.items()})
    print("| |", " | ".join(counts), "|")
    for row in counts["all"]:
        print(f"| {row} |", " | ".join(str(each[row]) for each in counts.values()), "|")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
