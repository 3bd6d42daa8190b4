"""An attempt's readings, written into its individual's record and joined to what earlier attempts left."""

import itertools
import math
from collections.abc import Callable

from evosearch.api.curve import STORED_POINTS, Curve
from evosearch.api.individual import Bookmark, Evaluation, Individual, IndividualStatus, Progress
from evosearch.api.spec import SearchSpec
from evosearch.contract.readings import MAX_METRICS, Readings
from evosearch.contract.records import finite_numbers
from evosearch.history import History
from evosearch.history.roles import role_of

_MOST_WARNINGS = _PEERS = 8


def whole_curve(individual: Individual, readings: Readings) -> Curve:
    """Not thinned, as far as this runner has read it."""
    earlier, own = _earlier_curve(individual, readings), readings.curve
    if earlier and own and readings.spec.objective.aggregate == "Mean":
        # A reader that was restored has taken its first points from the stored curve, joined already.
        stored = set((individual.status.curve or earlier).points())
        counts, mean = _counts_along(readings), _joined_mean(earlier, readings)
        points = zip(own.points(), counts, strict=True)
        own = Curve.of(own.steps, (p[1] if p in stored else mean(p[1], n) for p, n in points), own.thinned)
    return earlier.continued_by(own) if earlier else own


def with_readings(
    spec: SearchSpec, individual: Individual, readings: Readings, bookmark: Bookmark | None = None
) -> Individual:
    status, curve = individual.status, whole_curve(individual, readings)
    before = (status.progress or Progress()).but(objective=None)
    metrics = finite_numbers(readings.last)
    if not readings.state.scores_seen:
        # Until a trainer that starts again has a score, the last metrics are those of the attempt before.
        metrics = dict(list((before.metrics | metrics).items())[: 2 * MAX_METRICS])
    elif spec.objective.metric in metrics:
        metrics |= _whole_mean(individual, readings)
    progress = before.but(metrics=metrics, best=_best_evaluation(spec, status, readings), bookmark=bookmark)
    return individual.with_status(
        curve=_thinned(curve, readings) or None,
        progress=None if progress == Progress() else progress.but(objective=spec.objective.digest),
        warnings=tuple(dict.fromkeys([*status.warnings, *readings.warnings]))[:_MOST_WARNINGS],
        improved_goals=tuple(dict.fromkeys([*status.improved_goals, *readings.state.improved_goals])),
    )


def result(spec: SearchSpec, individual: Individual, readings: Readings) -> dict[str, float]:
    """The metrics that an attempt ends with. `individual` holds its readings."""
    best = individual.status.progress and individual.status.progress.best
    is_earlier = best and readings.state.first_step is not None and best.step < readings.state.first_step
    if readings.state.doubt:
        return readings.metrics()
    if best and is_earlier:
        return readings.last | best.metrics
    return readings.metrics() | _whole_mean(individual, readings)


def before_the_interruption(history: History, individual: Individual) -> dict[str, float]:
    """The result of a trainer that resumed from its checkpoint, and found nothing left to do.

    There is none if the other trainings all end at one later step, since its last scores were then missed.
    """
    progress, curve = individual.status.progress, individual.status.curve
    is_alike = (i for i in reversed(history.ended) if role_of(i).teaches == role_of(individual).teaches)
    peers = (i.status for i in is_alike if i.spec.ancestors == individual.spec.ancestors)
    curves = (status.curve for status in peers if status.score is not None and status.curve)
    ends = [curve.steps[-1] for curve in itertools.islice(curves, _PEERS)]
    if not progress or not curve or (len(ends) > 1 and curve.steps[-1] < min(ends) == max(ends)):
        return {}
    return progress.metrics | (progress.best.metrics if progress.best else {})


def _earlier_curve(individual: Individual, readings: Readings) -> Curve | None:
    """What earlier attempts trained, and this one does not train again."""
    stored, first_step = individual.status.curve, readings.state.first_step
    # The readings may have withdrawn their first points, so their curve does not tell where they began.
    return stored.before(first_step) if stored and first_step is not None else stored


def _thinned(curve: Curve, readings: Readings) -> Curve:
    """Under `aggregate: Mean`, the last point of the earlier attempts stays, since it sums them up."""
    objective, first_step = readings.spec.objective, readings.state.first_step
    earlier = curve.before(first_step) if objective.aggregate == "Mean" and first_step is not None else None
    if not earlier:
        return curve.thinned_to(STORED_POINTS, objective.gain)
    thinned = curve.thinned_to(STORED_POINTS - 1, objective.gain)
    points = sorted({*thinned.points(), (earlier.steps[-1], earlier.scores[-1])})
    return Curve.of((step for step, _ in points), (score for _, score in points), thinned.thinned)


def _whole_mean(individual: Individual, readings: Readings) -> dict[str, float]:
    """The score of a trainer that resumed under `aggregate: Mean`. Of any other, nothing."""
    objective, earlier = readings.spec.objective, _earlier_curve(individual, readings)
    if objective.aggregate != "Mean" or not (
        earlier and readings.curve and objective.metric in readings.last
    ):
        return {}
    mean = _joined_mean(earlier, readings)
    return {objective.metric: mean(readings.last[objective.metric], readings.state.count)}


def _joined_mean(earlier: Curve, readings: Readings) -> Callable[[float, float], float]:
    """Turns the mean of an attempt, and the number of its scores so far, into that of the whole training."""
    window, before = readings.spec.objective.window or math.inf, _count_before(earlier, readings)
    totals = [0.0]
    if before == len(earlier) and not earlier.thinned:
        # With a point for each score, the means give back the sum of the scores up to each.
        for count, mean in enumerate(earlier.scores, 1):
            totals.append(mean * min(count, window) + totals[int(max(count - window, 0))])

    def joined(own: float, count: float) -> float:
        taken = min(before, window - count)
        if taken <= 0:
            return own
        total = totals[-1] - totals[-1 - round(taken)] if len(totals) > 1 else earlier.scores[-1] * taken
        return (total + own * count) / (taken + count)

    return joined


def _counts_along(readings: Readings) -> list[float]:
    """How many of an attempt's scores had come at each point of its curve, if they came at an even rate."""
    own, count, first = readings.curve, readings.state.count, readings.state.first_step or 0
    if not own.thinned or own.steps[-1] == first:
        return [count * place / len(own) for place in range(1, len(own) + 1)]
    return [1 + (count - 1) * (step - first) / (own.steps[-1] - first) for step in own.steps]


def _count_before(earlier: Curve, readings: Readings) -> float:
    """How many scores the earlier attempts gave. It is not stored, so this attempt's rate is assumed."""
    own, count, first = readings.curve, readings.state.count, readings.state.first_step or 0
    if not earlier.thinned:
        return len(earlier) * (1 if own.thinned else count / len(own))
    if own.steps[-1] == first:
        return count * (first - earlier.steps[0]) / (first - earlier.steps[-1])
    return (count - 1) * (first - earlier.steps[0]) / (own.steps[-1] - first)


def _best_evaluation(spec: SearchSpec, status: IndividualStatus, readings: Readings) -> Evaluation | None:
    objective, state = spec.objective, readings.state
    if objective.aggregate != "Best":
        return None
    if state.first_step is None or not state.best:
        return status.progress.best if status.progress else None
    own = Evaluation(step=state.best_step, metrics=finite_numbers(state.best))
    earlier = _best_before(spec, status, state.first_step)
    # In a tie the earlier stays, as it does within one attempt.
    return max(filter(None, [earlier, own]), key=lambda e: objective.gain(e.metrics[objective.metric]))


def _best_before(spec: SearchSpec, status: IndividualStatus, step: float) -> Evaluation | None:
    """The best evaluation of earlier attempts that the one which resumed at `step` does not train again."""
    best = status.progress.best if status.progress else None
    if best and best.step < step and spec.objective.metric in best.metrics:
        return best
    kept = status.curve.before(step) if status.curve else None
    # The curve holds scores alone, which will not do where constraints need that evaluation's other metrics.
    if not kept or len(spec.needed_metrics) > 1:
        return None
    place = kept.best_place(spec.objective.gain)
    return Evaluation(step=kept.steps[place], metrics={spec.objective.metric: kept.scores[place]})
