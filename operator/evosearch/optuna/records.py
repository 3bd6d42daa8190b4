"""An Optuna study as a search's spec, and its trials as individuals."""

import copy
import math
from collections.abc import Iterable, Sequence
from datetime import datetime

from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from evosearch.api.base import Parameters
from evosearch.api.curve import STORED_POINTS, Curve
from evosearch.api.individual import Individual, IndividualMetadata, IndividualSpec, IndividualStatus, Stop
from evosearch.api.objective import Constraint, EarlyStopping, Goal, Objective
from evosearch.api.parameters import Parameter
from evosearch.api.reasons import Reason
from evosearch.api.spec import Budget, SearchSpec
from evosearch.space import Gene

_FARTHEST_OUTSIDE = 1e300


def trials_of(study: Study) -> list[FrozenTrial]:
    """By number. Under `n_jobs`, other threads still write to the running ones, so those are copies."""
    return [t if t.state != TrialState.RUNNING else _copied(t) for t in study.get_trials(deepcopy=False)]


def _copied(running: FrozenTrial) -> FrozenTrial:
    # Unlike `deepcopy`, copying a dict is one step, which no other thread can interrupt.
    trial = copy.copy(running)
    trial.params, trial.system_attrs = running.params.copy(), running.system_attrs.copy()
    trial.distributions = {name: running.distributions[name] for name in trial.params}
    trial.intermediate_values = running.intermediate_values.copy()
    return trial


def spec_of(
    study: Study, constraints: Iterable[str], parameters: Sequence[Parameter] = (), prunes: bool = True
) -> SearchSpec:
    """`constraints` are the keys that trials have passed to `set_constraint`."""
    first, *others = (
        {
            "metric": f"value {place}",
            "direction": "Maximize" if way == StudyDirection.MAXIMIZE else "Minimize",
        }
        for place, way in enumerate(study.directions)
    )
    # Not validated, since Optuna sets no limit on how many goals, constraints and parameters there are.
    return SearchSpec.model_construct(
        objective=Objective.model_validate(first),
        secondary_objectives=[Goal.model_validate(goal) for goal in others],
        constraints=[
            Constraint.model_construct(metric=_metric_of(key), max=0) for key in sorted(constraints)
        ],
        parameters=list(parameters),
        early_stopping=EarlyStopping() if prunes else None,
        budget=Budget.model_construct(),
    )


def individual_of(
    spec: SearchSpec, trial: FrozenTrial, index: int, gene: Gene = (), parameters: Parameters | None = None
) -> Individual:
    return Individual(
        metadata=IndividualMetadata(name=f"trial {trial.number}", creation_timestamp=datetime.min),
        spec=IndividualSpec(index=index, generation=1, gene=gene, parameters=parameters or {}),
        status=_status_of(spec, trial),
    )


def reports_of(trial: FrozenTrial) -> list[tuple[float, float]]:
    """Steps and scores, in order. Optuna's steps count from 0, and the core's from 1."""
    return sorted((step + 1, score) for step, score in trial.intermediate_values.items())


def _status_of(spec: SearchSpec, trial: FrozenTrial) -> IndividualStatus:
    gain, points = spec.objective.gain, [point for point in reports_of(trial) if math.isfinite(point[1])]
    whole = Curve.of((step for step, _ in points), (score for _, score in points))
    curve = whole.thinned_to(STORED_POINTS, gain) or None
    if not trial.state.is_finished():
        return IndividualStatus(phase="Running", curve=curve)
    if trial.state == TrialState.COMPLETE and all(map(math.isfinite, trial.values)):
        metrics = {goal.metric: value for goal, value in zip(spec.goals, trial.values, strict=True)}
        # As in Optuna, a constraint that a trial has not set is met.
        metrics |= {bound.metric: 0.0 for bound in spec.constraints}
        for key, value in trial.constraints.items():
            metrics[_metric_of(key)] = min(max(value, -_FARTHEST_OUTSIDE), _FARTHEST_OUTSIDE)
        return IndividualStatus(phase="Succeeded", score=trial.values[0], metrics=metrics, curve=curve)
    if trial.state == TrialState.PRUNED and curve and math.isfinite(reports_of(trial)[-1][1]):
        stop = Stop(step=curve.steps[-1], score=max(curve.scores, key=gain))
        return IndividualStatus(phase="Stopped", reason=Reason.EARLY_STOPPED, stop=stop, curve=curve)
    # It crashed or diverged, or its objective pruned it for its parameters alone.
    return IndividualStatus(phase="Failed", reason=Reason.TRAINER_FAILED, curve=curve)


def _metric_of(key: str) -> str:
    return f"constraint {key}"
