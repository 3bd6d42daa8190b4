"""Ending a trainer whose score has become NaN or infinite, under either policy.

Such a score is not always the end. Training can recover from an overflow, and some trainers print NaN until
their first evaluation, or between two. So it takes several in a row, over more steps than a score
usually takes.
"""

import itertools
import math
from datetime import datetime

from evosearch.api.curve import Curve
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.contract.readings import Readings, ReadingsState
from evosearch.history import History
from evosearch.search import attempts, progress

_IN_A_ROW = 3
_IN_A_ROW_BEFORE_ANY_SCORE = 10
_USUAL_WAITS = 2


def has_diverged(history: History, curve: Curve, state: ReadingsState) -> bool:
    if state.steps_not_finite < _IN_A_ROW:
        return False
    best_curve = history.best.status.curve if history.best else None
    if not best_curve and state.steps_not_finite < _in_a_row_until_one_ends(history, curve):
        return False
    usual_wait = max(_longest_wait(curve), _longest_wait(best_curve))
    return state.latest_step - (curve.steps[-1] if curve else 0) > _USUAL_WAITS * usual_wait


def ended(spec: SearchSpec, individual: Individual, readings: Readings, now: datetime) -> Individual:
    """Under `aggregate: Best` it keeps the result that it has. Otherwise it is Stopped, and no failure."""
    metric, state = spec.objective.metric, readings.state
    kind = "NaN" if math.isnan(readings.last[metric]) else "infinite"
    message = f"It was stopped at step {state.latest_step:g}, since its {metric} had stayed {kind}."
    if spec.objective.aggregate != "Best" or not individual.status.curve:
        return attempts.stopped(individual, now, Reason.SCORE_NOT_FINITE, message)
    if stop := individual.status.stop:
        return attempts.stopped(individual, now, Reason.EARLY_STOPPED, stop.message)
    warned = individual.with_status(warnings=(*individual.status.warnings, message))
    exited = attempts.exited(spec, warned, now, progress.result(spec, individual, readings))
    # A trainer that reports a needed metric only at its end has to get there.
    return individual if exited.status.phase == "Failed" else exited


def _in_a_row_until_one_ends(history: History, curve: Curve) -> int:
    """NaN may be usual for this trainer, since none has ended yet. So each such stop doubles the wait."""
    stops = history.outcomes["Stopped", Reason.SCORE_NOT_FINITE]
    return (_IN_A_ROW if curve else _IN_A_ROW_BEFORE_ANY_SCORE) << stops


def _longest_wait(curve: Curve | None) -> float:
    """The most steps that a finite score took."""
    steps = [0, *curve.steps] if curve else []
    return max((later - earlier for earlier, later in itertools.pairwise(steps)), default=0)
