"""A search over a Python function, in the caller's own thread."""

import copy
import inspect
import secrets
import traceback
from collections import deque
from collections.abc import Callable, Generator, Mapping
from datetime import UTC, datetime
from typing import Any

from evosearch.api.base import Json, Parameters
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.contract.readings import Readings, numbers_in
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search, attempts, checked_spec
from evosearch.search.export import export
from evosearch.search.stopping import halving


def optimize(spec: Mapping[str, Any], function: Callable[[Parameters], Any]) -> list[Json]:
    """Run the search, and return its individuals as `evosearch export` lists them.

    `spec` is an EvolutionSearch's spec without `trainer`. `function` takes the parameters and returns a score
    or a dict of metrics; for `earlyStopping` it yields one after each step instead. An exception that it
    raises fails that individual alone. With `parallelism`, that many individuals are proposed ahead of their
    results, as on a cluster, but the calls are still made one at a time. A bad spec raises ValueError.
    """
    if not callable(function):
        raise TypeError(f"optimize() needs a function of the parameters, not {function!r}")
    checked = checked_spec(spec)
    if checked.trainer:
        raise SpecError("spec.trainer: does not apply to optimize(), whose function is the trainer")
    if checked.suspend:
        raise SpecError("spec.suspend: does not apply to optimize(), which nobody could resume")
    seed = secrets.randbits(31) if checked.seed is None else checked.seed
    search = Search(checked, seed, lambda index: f"individual-{index}" if index >= 0 else f"inherited{index}")
    start = datetime.now(UTC)
    if checked.warm_start:
        search.inherit(earlier_results(checked.warm_start), start)
    waiting: deque[int] = deque()
    while True:
        now = datetime.now(UTC)
        plan = search.plan(now, (now - start).total_seconds(), set(waiting))
        if plan.verdict:
            return export(search.history.inherited + search.history.individuals)
        waiting.extend(individual.index for individual in plan.start)
        search.history.put(_attempt(search, search.history[waiting.popleft()], function))


def _attempt(search: Search, individual: Individual, function: Callable[[Parameters], Any]) -> Individual:
    individual = attempts.began(individual, datetime.now(UTC))
    readings = Readings(search.spec)
    try:
        outcome = function(copy.deepcopy(individual.spec.parameters))
        if inspect.isgenerator(outcome):
            individual = _follow(search, individual, outcome, readings)
        else:
            readings.add(_metrics(search, outcome))
    except Exception as error:
        failure = attempts.Failure(
            Reason.TRAINER_FAILED, "".join(traceback.format_exception_only(error)).strip()
        )
        return attempts.failed(individual, datetime.now(UTC), failure)
    if individual.finished:
        return individual
    return attempts.exited(search.spec, individual, datetime.now(UTC), readings.metrics())


def _follow(
    search: Search, individual: Individual, steps: Generator[Any, Any, Any], readings: Readings
) -> Individual:
    for outcome in steps:
        metrics = _metrics(search, outcome)
        readings.add(metrics, metrics.get("step"))
        individual = halving.judged(search.history, individual, readings.curve, datetime.now(UTC))
        if individual.finished:
            steps.close()
    return individual


def _metrics(search: Search, outcome: Any) -> dict[str, float]:
    return numbers_in(
        dict(outcome) if isinstance(outcome, Mapping) else {search.spec.objective.metric: outcome}
    )
