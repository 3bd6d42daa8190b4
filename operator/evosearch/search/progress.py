"""An attempt's readings, written into its individual's record and joined to what earlier attempts left."""

import itertools

from evosearch.api.curve import STORED_POINTS, Curve
from evosearch.api.individual import Bookmark, Evaluation, Individual, IndividualStatus, Progress
from evosearch.api.spec import SearchSpec
from evosearch.contract.readings import MAX_METRICS, Readings, finite_numbers
from evosearch.history import History
from evosearch.history.roles import role_of

_MOST_WARNINGS = _PEERS = 8


def whole_curve(individual: Individual, readings: Readings) -> Curve:
    """Not thinned, as far as this runner has read it."""
    earlier, first_step = individual.status.curve, readings.state.first_step
    if earlier and first_step is not None:
        earlier = earlier.before(first_step)  # the readings may have withdrawn their first points
    return earlier.continued_by(readings.curve) if earlier else readings.curve


def with_readings(
    spec: SearchSpec, individual: Individual, readings: Readings, bookmark: Bookmark | None = None
) -> Individual:
    status, curve = individual.status, whole_curve(individual, readings)
    before = (status.progress or Progress()).but(objective=None)
    metrics = finite_numbers(readings.last)
    if not readings.state.scores_seen:
        # Until a trainer that starts again has a score, the last metrics are those of the attempt before.
        metrics = dict(list((before.metrics | metrics).items())[: 2 * MAX_METRICS])
    progress = before.but(metrics=metrics, best=_best_evaluation(spec, status, readings), bookmark=bookmark)
    return individual.with_status(
        curve=curve.thinned_to(STORED_POINTS, spec.objective.gain) or None,
        progress=None if progress == Progress() else progress.but(objective=spec.objective.digest),
        warnings=tuple(dict.fromkeys([*status.warnings, *readings.warnings]))[:_MOST_WARNINGS],
    )


def result(spec: SearchSpec, individual: Individual, readings: Readings) -> dict[str, float]:
    """The metrics that an attempt ends with. `individual` holds its readings."""
    best = individual.status.progress and individual.status.progress.best
    is_earlier = best and readings.state.first_step is not None and best.step < readings.state.first_step
    return (
        readings.last | best.metrics
        if best and is_earlier and not readings.state.doubt
        else readings.metrics()
    )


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
