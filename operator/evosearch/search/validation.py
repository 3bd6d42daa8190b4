"""The one door through which a spec enters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evosearch.api.errors import SpecError, read_spec
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.contract.files.checks import file_problems
from evosearch.contract.passing import problems_when_inactive
from evosearch.search.starters import given_individual
from evosearch.space import Space
from evosearch.space.steps import step_problems


def checked_spec(document: Mapping[str, Any], status: SearchStatus | None = None) -> SearchSpec:
    """The spec, or a SpecError that names each field at fault. `status` is that of a stored search."""
    spec = read_spec(document, status)
    space = Space(spec.parameters)
    problems = list(file_problems(spec))
    # A search that has begun may be older than these refusals, and has to go on.
    if not status or status.seed is None:
        problems += [*step_problems(spec.parameters), *problems_when_inactive(spec)]
    for position in range(len(spec.initial)):
        try:
            given_individual(spec, space, position, np.random.default_rng(position))
        except SpecError as error:
            problems += error.problems
    if problems:
        raise SpecError(*problems)
    return spec
