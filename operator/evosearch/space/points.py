"""From parameters to a gene, for values that a user gives or that were made in another space."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError, suggestion
from evosearch.api.parameters import identity
from evosearch.api.spec import SearchSpec
from evosearch.space.codecs import Gene
from evosearch.space.ruled import RuledSpace

_DRAWS_TO_MEET_CONDITIONS = 1000


class Point(NamedTuple):
    gene: Gene
    parameters: Parameters


def given_point(
    spec: SearchSpec,
    space: RuledSpace,
    values: Parameters,
    field: str,
    rng: np.random.Generator,
    others: Parameters | None = None,
) -> Point:
    """The values that a user gave in `field`. The rest come from `others`, or are sampled.

    Parents are chosen so that all that is given is active.
    """
    given = _exact(space, values, field)
    # kubectl removes `name: null` from the entry, so leaving it out has to mean the same.
    nulls = {parameter.name: None for parameter in spec.parameters if None in (parameter.values or ())}
    fixed = nulls | _near(space, others or {})
    needs_parents = not others
    for _ in range(_DRAWS_TO_MEET_CONDITIONS):
        chosen = fixed | (_parents_for(spec, given, rng) if needs_parents else {}) | given
        gene = space.encode(chosen, space.sample(rng))
        parameters = decoded(space, gene, chosen if others else given)
        if inactive := sorted(given.keys() - parameters.keys()):
            problem = f"{field}.{inactive[0]}: is inactive with these values; see its `when`"
            needs_parents = True
        elif rule := space.broken_rule(parameters):
            culprits = {name: value for name, value in parameters.items() if name in rule.names}
            problem = f"{field}: {identity(culprits)} breaks {rule}"
            if rule.names <= given.keys():
                break
        else:
            return Point(gene, parameters)
    raise SpecError(problem)


def _exact(space: RuledSpace, values: Parameters, field: str) -> Parameters:
    exact = {}
    for name, value in values.items():
        if name not in space.codecs:
            raise SpecError(f"{field}.{name}: is not a parameter{suggestion(name, list(space.codecs))}")
        try:
            exact[name] = space.exact(name, value)
        except ValueError as error:
            raise SpecError(f"{field}.{name}: {error}") from None
    return exact


def _parents_for(spec: SearchSpec, names: Iterable[str], rng: np.random.Generator) -> Parameters:
    chosen: Parameters = {}
    for parameter in spec.parameters:
        if parameter.when and parameter.name in names:
            chosen |= _parents_for(spec, parameter.when, rng)
            chosen |= {parent: values[rng.integers(len(values))] for parent, values in parameter.when.items()}
    return chosen


def child_of(space: RuledSpace, gene: Gene, parent: Point) -> Point:
    """Decode a child's gene. A parameter that was not changed keeps the parent's value to the last digit."""
    own, parents = space.decode(gene), space.decode(parent.gene)
    kept = {name: value for name, value in parent.parameters.items() if own.get(name) == parents.get(name)}
    return Point(gene, decoded(space, gene, kept))


def nearest(space: RuledSpace, old: Parameters, rng: np.random.Generator) -> tuple[Point, bool]:
    """The nearest point of the space, and whether that is the old point itself and the rules allow it."""
    gene = space.encode(_near(space, old), space.sample(rng))
    parameters = decoded(space, gene, old)
    is_the_same = old.keys() == _in_range(space, old).keys() == parameters.keys()
    return Point(gene, parameters), is_the_same and not space.broken_rule(parameters)


def _near(space: RuledSpace, old: Parameters) -> Parameters:
    """Keep the values that the space can encode, even if they lie outside its ranges."""
    near = {}
    for name in old.keys() & space.codecs.keys():
        with contextlib.suppress(ValueError):
            space.codecs[name].encode(old[name])
            near[name] = old[name]
    return near


def _in_range(space: RuledSpace, old: Parameters) -> Parameters:
    exact = {}
    for name in old.keys() & space.codecs.keys():
        with contextlib.suppress(ValueError):
            exact[name] = space.exact(name, old[name])
    return exact


def decoded(space: RuledSpace, gene: Gene, source: Parameters) -> Parameters:
    """Decode a gene that was made from `source`, whose exact values are kept where they are in range."""
    exact = _in_range(space, source)
    return {name: exact.get(name, value) for name, value in space.decode(gene).items()}
