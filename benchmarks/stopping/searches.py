"""One search on a table, by evosearch's core or by Optuna, on a simulated clock."""

import heapq
import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from benchmarks.stopping.tables import START_COST, Table
from evosearch.contract.readings import Readings
from evosearch.search import Search, checked_spec
from evosearch.search.attempt_state import Ended, Training

Progress = Iterator[tuple[float, float]]
"""After each training: the GPU time spent, and the gain of the best individual that ran to its end."""

PRUNERS = {
    "Optuna halving": "SuccessiveHalvingPruner",
    "Optuna Hyperband": "HyperbandPruner",
    "Optuna median": "MedianPruner",
}
_START = datetime(2030, 1, 1, tzinfo=UTC)


def ours(table: Table, seed: int, algorithm: str, rule: dict | None, parallelism: int = 1) -> Progress:
    """Under Random, a seed gives the same trainings in the same order as it gives Optuna."""
    shuffled = table.shuffled(seed)
    is_random = algorithm == "Random"
    document = {
        "objective": {"metric": "score", "direction": table.direction, "aggregate": "Best"},
        "parameters": [{"name": "x", "type": "Real", "min": 0, "max": 1}] if is_random else table.parameters,
        "algorithm": {"name": algorithm},
        "earlyStopping": rule,
        "budget": {"maxIndividuals": len(shuffled), "maxFailures": len(shuffled)},
        "parallelism": parallelism,
    }
    search = Search(checked_spec(document), seed, str)
    # The next report of each running individual: its time, the index, the training and the readings so far.
    reports: list = []
    time = 0.0
    while True:
        plan = search.plan(_clock(time), 0, {index for _, index, _, _ in reports})
        if plan.verdict:
            return
        for individual in plan.start:
            index, parameters = individual.index, individual.spec.parameters
            training = shuffled[index] if is_random else table.nearest(parameters)
            seen = Training(_clock(time), Readings(search.spec))
            heapq.heappush(reports, (time + START_COST + training.step_cost, index, training, seen))
        if reports:
            time = _until_one_ends(search, reports)
            best = search.history.best
            yield time * parallelism, table.gain(best.status.score) if best else -math.inf


def _until_one_ends(search: Search, reports: list) -> float:
    while True:
        time, index, training, seen = heapq.heappop(reports)
        now, readings = _clock(time), seen.readings
        readings.add({"score": training.scores[readings.state.scores_seen]})
        if search.spec.early_stopping:
            search.observe(index, 1, seen, now)
        if readings.state.scores_seen == len(training.scores):
            search.observe(index, 1, Ended(seen.since, now, readings), now)
        if not search.wants(index, 1):
            return time
        heapq.heappush(reports, (time + training.step_cost, index, training, seen))


def optunas(table: Table, seed: int, pruner: str) -> Progress:
    """The pruner has its default settings."""
    import optuna
    from optuna.trial import TrialState

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name=str(seed),  # Hyperband draws a trial's bracket from it
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(seed),
        pruner=getattr(optuna.pruners, PRUNERS[pruner])(),
    )
    time, best = 0.0, -math.inf
    for training in table.shuffled(seed):
        trial, gains = study.ask(), [table.gain(score) for score in training.scores]
        time += START_COST
        for step, gain in enumerate(gains, 1):
            time += training.step_cost
            trial.report(gain, step)
            if step < len(gains) and trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                break
        else:
            if math.isnan(gains[0]):
                study.tell(trial, state=TrialState.FAIL)
            else:
                study.tell(trial, max(gains))
                best = max(best, *gains)
        yield time, best


def _clock(time: float) -> datetime:
    return _START + timedelta(hours=time)
