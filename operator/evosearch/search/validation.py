"""The one door through which a spec enters."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evosearch.api.errors import SpecError, read_spec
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
    problems = [*file_problems(spec), *rule_problems(space)]
    # A search that has begun has to go on. It may be older than some of these refusals, and it tells in its
    # status if an edit leaves `initial` behind or allows no point.
    is_new = not status or status.seed is None
    if is_new:
        problems += [*step_problems(spec.parameters), *problems_when_inactive(spec)]
        problems += _problems_in_initial(spec, space)
    problems += _problems_in_finals(spec)
    if problems:
        raise SpecError(*problems)
    if is_new:
        check_that_some_are_allowed(space)
    return spec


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
