"""The one door through which a spec enters."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evosearch.api.direction import direction_of
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.parameters import leaves
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.contract.files.checks import file_problems
from evosearch.contract.passing import problems_when_inactive
from evosearch.space.checks import check_that_some_are_allowed, rule_problems, step_problems
from evosearch.space.points import given_point
from evosearch.space.ruled import RuledSpace


def checked_spec(document: Mapping[str, Any], status: SearchStatus | None = None) -> SearchSpec:
    """The spec, or a SpecError that names each field at fault. `status` is that of a stored search."""
    spec = read_spec(document, status)
    space = RuledSpace(spec.parameters, spec.where)
    problems = [*file_problems(spec), *rule_problems(space), *_missing_directions(spec, status)]
    # A search that has begun has to go on. It may be older than some of these refusals, and it tells in its
    # status if an edit leaves `initial` behind or allows no point.
    is_new = not status or status.seed is None
    if is_new:
        problems += mistakes_in(spec)
        problems += _problems_in_initial(spec, space)
    problems += _problems_in_finals(spec)
    if problems:
        raise SpecError(*problems)
    if is_new:
        check_that_some_are_allowed(space)
    return spec


def mistakes_in(spec: SearchSpec) -> list[str]:
    """What a new search is refused for, and one that has begun is only warned of."""
    return [*step_problems(spec.parameters), *problems_when_inactive(spec), *_booleans_among_words(spec)]


def _missing_directions(spec: SearchSpec, status: SearchStatus | None) -> Iterator[str]:
    for position, goal in enumerate(spec.goals):
        has_begun = status and status.begun_direction(goal.metric)
        if not (goal.is_direction_written or direction_of(goal.metric) or has_begun):
            field = f"secondaryObjectives[{position - 1}]" if position else "objective"
            yield (
                f"spec.{field}.direction: is required, since the name {goal.metric} does not tell whether"
                " higher or lower is better; set it to Maximize or Minimize"
            )


def _booleans_among_words(spec: SearchSpec) -> Iterator[str]:
    """kubectl sends `[no, fp16]` as `[false, "fp16"]`, so the spelling is lost and only the mixture tells.

    A spec for a function is written in Python, where `False` is never a word.
    """
    is_yaml = spec.trainer and not spec.trainer.calls_a_function
    for position, parameter in enumerate(spec.parameters if is_yaml else ()):
        values = list(leaves(parameter.values))
        booleans = [value for value in values if isinstance(value, bool)]
        if booleans and any(isinstance(value, str) for value in values):
            read, words = ("true", "yes, y or on") if booleans[0] else ("false", "no, n or off")
            yield (
                f"spec.parameters[{position}].values: has the boolean {read} among words. YAML reads a bare"
                f" {words} as {read}, and the trainer would get {read}; put the word in quotes, also if it is"
                f' "{read}"'
            )


def _problems_in_finals(spec: SearchSpec) -> Iterator[str]:
    """Found now, and not when the budget is spent."""
    if spec.finals and spec.trainer:
        in_any_case = set(problems_when_inactive(spec))
        for problem in problems_when_inactive(spec.for_finals()):
            if problem not in in_any_case:
                yield f"spec.finals: with its args and env, {problem}"


def _problems_in_initial(spec: SearchSpec, space: RuledSpace) -> Iterator[str]:
    for position, values in enumerate(spec.initial):
        try:
            given_point(spec, space, values, f"spec.initial[{position}]", np.random.default_rng(position))
        except SpecError as error:
            yield from error.problems
