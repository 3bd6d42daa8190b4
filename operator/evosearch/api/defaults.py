"""Defaults that a search keeps once it has begun, whatever a later release would choose.

The status records them. A search that has a seed and no such record began before they were recorded.
"""

from evosearch.api.base import Json
from evosearch.api.objective import Goal, Objective
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.api.trainer import Claim


def as_begun(spec: SearchSpec, status: SearchStatus) -> SearchSpec:
    """The spec with the defaults that were in force when its search began."""
    spec = _with_the_installs(spec, status)
    if status.seed is None:
        return spec

    def directed(goal: Goal) -> Goal:
        direction = status.begun_direction(goal.metric)
        if goal.is_direction_written or not direction:
            return goal
        begun = goal.model_copy(update={"direction": direction})
        # The update would count as written by the user.
        begun.model_fields_set.discard("direction")
        return begun

    objective, *others = map(directed, spec.goals)
    if status.objective:
        # An edit may have crossed with the first score. A question about a new trainer's log takes a series.
        recorded = Objective.model_validate(status.objective | {"series": spec.objective.series})
        objective = objective if objective.to_json() == recorded.to_json() else recorded
    stopping = spec.early_stopping
    if stopping and "policy" not in stopping.model_fields_set:
        stopping = stopping.model_copy(update={"policy": status.stopping_policy or "Halving"})
    return _in_order(_with_its_mutation(spec, status), status.parameter_order).model_copy(
        update={"objective": objective, "secondary_objectives": others, "early_stopping": stopping}
    )


def _with_its_mutation(spec: SearchSpec, status: SearchStatus) -> SearchSpec:
    algorithm = spec.algorithm
    if algorithm.name != "GA" or "mutation" in algorithm.ga.model_fields_set:
        return spec
    settings = algorithm.ga.model_copy(update={"mutation": status.mutation or "Sparse"})
    return spec.model_copy(update={"algorithm": algorithm.model_copy(update={"ga": settings})})


def _in_order(spec: SearchSpec, order: tuple[str, ...]) -> SearchSpec:
    """A gene follows the order of the parameters, which Kubernetes and its tools take to mean nothing."""
    by_name = {parameter.name: parameter for parameter in spec.parameters}
    if by_name.keys() != set(order):
        return spec
    return spec.model_copy(update={"parameters": [by_name[name] for name in order]})


def _with_the_installs(spec: SearchSpec, status: SearchStatus) -> SearchSpec:
    if not (trainer := spec.trainer):
        return spec
    defaults = status.trainer_defaults
    claim = Claim.model_validate({"claimName": defaults.output_claim}) if defaults.output_claim else None
    given: Json = {"timeout": trainer.timeout or defaults.timeout, "output": trainer.output or claim}
    if status.template_gpus:
        given["gpus"] = status.template_gpus
    return spec.model_copy(update={"trainer": trainer.model_copy(update=given)})


def with_defaults_recorded(status: SearchStatus, spec: SearchSpec, seed: int) -> SearchStatus:
    return status.but(
        seed=seed,
        parameter_order=tuple(parameter.name for parameter in spec.parameters),
        directions={goal.metric: goal.direction for goal in spec.goals},
        stopping_policy=spec.early_stopping.policy if spec.early_stopping else None,
        mutation=spec.algorithm.ga.mutation if spec.algorithm.name == "GA" else None,
    )
