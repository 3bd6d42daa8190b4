"""One search on a table, by evosearch's core or by Optuna, on a simulated clock."""

import heapq
import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Protocol

from benchmarks.algorithms.searchers import suggested
from benchmarks.stopping.tables import START_COST, Table, Training
from evosearch.contract.readings import Readings
from evosearch.search import Search, attempt_state, checked_spec

Progress = Iterator[tuple[float, float]]
"""After each training: the GPU time spent, and the gain of the best individual that ran to its end."""

PRUNERS = {"halving": "SuccessiveHalvingPruner", "Hyperband": "HyperbandPruner", "median": "MedianPruner"}
_MOST_TRAININGS = 1000
_START = datetime(2030, 1, 1, tzinfo=UTC)


class Searcher(Protocol):
    best: float
    """The gain of the best training that has run to its end."""

    def start(self, time: float) -> dict[int, Training]:
        """Fill the free slots, and return the new trainings by their numbers."""

    def report(self, number: int, step: int, score: float, is_last: bool, time: float) -> bool:
        """Take a training's next score, and return whether that training goes on."""


def replay(searcher: Searcher, parallelism: int = 1) -> Progress:
    """Play a searcher's trainings step by step. A slot's time counts even while it is idle."""
    # The next report of each running training: its time, the number, the step and the training.
    reports: list[tuple[float, int, int, Training]] = []
    time = 0.0
    while True:
        for number, training in searcher.start(time).items():
            heapq.heappush(reports, (time + START_COST + training.step_cost, number, 1, training))
        if not reports:
            return
        while True:
            time, number, step, training = heapq.heappop(reports)
            if not searcher.report(
                number, step, training.scores[step - 1], step == len(training.scores), time
            ):
                break
            heapq.heappush(reports, (time + training.step_cost, number, step + 1, training))
        yield time * parallelism, searcher.best


class Ours:
    """Under Random, a seed gives the same trainings in the same order as it gives Optuna."""

    def __init__(
        self,
        table: Table,
        seed: int,
        algorithm: str,
        rule: dict | None,
        parallelism: int = 1,
        exports: Sequence[list[dict]] = (),
    ):
        self._table, self._shuffled = table, table.shuffled(seed) if algorithm == "Random" else None
        anything = [{"name": "x", "type": "Real", "min": 0, "max": 1}]
        most = len(self._shuffled) if self._shuffled else _MOST_TRAININGS
        document = {
            "objective": {"metric": "score", "direction": table.direction, "aggregate": "Best"},
            "parameters": anything if self._shuffled else table.parameters,
            "algorithm": {"name": algorithm},
            "earlyStopping": rule,
            "budget": {"maxIndividuals": most, "maxFailures": most},
            "parallelism": parallelism,
            "warmStart": {"files": [str(place) for place in range(len(exports))]} if exports else None,
        }
        self.search = Search(checked_spec(document), seed, str)
        if exports:
            self.search.take_warm_start(exports, _START)
        self._running: dict[int, attempt_state.Training] = {}

    @property
    def best(self) -> float:
        best = self.search.history.best
        return self._table.gain(best.status.score) if best else -math.inf

    def start(self, time: float) -> dict[int, Training]:
        started = {}
        for individual in self.search.plan(_clock(time), 0, set(self._running)).start:
            index, parameters = individual.index, individual.spec.parameters
            started[index] = self._shuffled[index] if self._shuffled else self._table.nearest(parameters)
            self._running[index] = attempt_state.Training(_clock(time), Readings(self.search.spec))
        return started

    def report(self, number: int, step: int, score: float, is_last: bool, time: float) -> bool:
        search, seen, now = self.search, self._running[number], _clock(time)
        seen.readings.add({"score": score})
        if search.spec.early_stopping:
            search.observe(number, 1, seen, now)
        if is_last:
            search.observe(number, 1, attempt_state.Ended(seen.since, now, seen.readings), now)
        if not search.wants(number, 1):
            del self._running[number]
        return number in self._running


class Optuna:
    """Its sampler, which is TPE or Random, and its pruner have their default settings."""

    def __init__(self, table: Table, seed: int, sampler: str, pruner: str | None, parallelism: int = 1):
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._table, self._shuffled = table, table.shuffled(seed) if sampler == "Random" else None
        self._pruner, self._parallelism, self._states = pruner, parallelism, optuna.trial.TrialState
        self._study = optuna.create_study(
            study_name=str(seed),  # Hyperband draws a trial's bracket from it
            direction="maximize",
            sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed),
            pruner=getattr(optuna.pruners, PRUNERS[pruner] if pruner else "NopPruner")(),
        )
        self._running: dict[int, tuple[optuna.Trial, list[float]]] = {}
        self._left, self.best = len(self._shuffled) if self._shuffled else _MOST_TRAININGS, -math.inf

    def start(self, time: float) -> dict[int, Training]:
        started = {}
        while self._left and len(self._running) < self._parallelism:
            trial = self._study.ask()
            self._running[trial.number], self._left = (trial, []), self._left - 1
            started[trial.number] = self._shuffled[trial.number] if self._shuffled else self._suggested(trial)
        return started

    def report(self, number: int, step: int, score: float, is_last: bool, time: float) -> bool:
        trial, gains = self._running[number]
        gains.append(self._table.gain(score))
        if self._pruner:
            trial.report(gains[-1], step)
        if is_last and math.isnan(gains[0]):
            self._study.tell(trial, state=self._states.FAIL)
        elif is_last:
            self._study.tell(trial, max(gains))
            self.best = max(self.best, *gains)
        elif self._pruner and trial.should_prune():
            self._study.tell(trial, state=self._states.PRUNED)
        else:
            return True
        del self._running[number]
        return False

    def _suggested(self, trial) -> Training:
        return self._table.nearest({p["name"]: suggested(trial, p) for p in self._table.parameters})


def _clock(time: float) -> datetime:
    return _START + timedelta(hours=time)
