"""Points that the user brings: `initial`, `try`, and the earlier results of `warmStart`."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from evosearch.api.base import Json, Parameters
from evosearch.api.errors import SpecError, suggestion
from evosearch.api.individual import Individual, IndividualSpec, IndividualStatus
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.reasons import Reason
from evosearch.api.spec import MAX_INHERITED, SearchSpec
from evosearch.contract.readings import finite_numbers
from evosearch.history.ranking import merit_key
from evosearch.space import Gene
from evosearch.space.ruled import RuledSpace

MOST_RETRAINED = 3
_DRAWS_TO_MEET_CONDITIONS = 1000
T = TypeVar("T")


class Starter(NamedTuple):
    gene: Gene
    parameters: Parameters


def given_point(
    spec: SearchSpec,
    space: RuledSpace,
    values: Parameters,
    field: str,
    rng: np.random.Generator,
    others: Parameters | None = None,
) -> Starter:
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
        parameters = _decoded(space, gene, chosen if others else given)
        if inactive := sorted(given.keys() - parameters.keys()):
            problem = f"{field}.{inactive[0]}: is inactive with these values; see its `when`"
            needs_parents = True
        elif rule := space.broken_rule(parameters):
            culprits = {name: value for name, value in parameters.items() if name in rule.names}
            problem = f"{field}: {identity(culprits)} breaks {rule}"
            if rule.names <= given.keys():
                break
        else:
            return Starter(gene, parameters)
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


def inherit(
    spec: SearchSpec, space: RuledSpace, earlier: Iterable[Json], rng: np.random.Generator
) -> Iterator[tuple[IndividualSpec, IndividualStatus]]:
    """Earlier results in this search's space, best first. `earlier` holds the entries of an export."""
    scored: dict[str, tuple[dict[str, float], Json]] = {}
    for entry in earlier:
        usable = isinstance(entry, dict) and entry.get("phase", "Succeeded") == "Succeeded"
        # A final's score is of a longer training than the others'.
        if usable and not entry.get("finalOf") and isinstance(entry.get("parameters"), dict):
            metrics = finite_numbers(entry.get("metrics") or {spec.objective.metric: entry.get("score")})
            if metrics.keys() >= set(spec.needed_metrics):
                scored.setdefault(identity(entry["parameters"]), (metrics, entry))
    if not scored:
        raise SpecError(
            f"spec.warmStart: no earlier individual succeeded with {', '.join(spec.needed_metrics)}"
        )
    if not any(entry["parameters"].keys() & space.codecs.keys() for _, entry in scored.values()):
        raise SpecError("spec.warmStart: the earlier search has no parameter in common with this one")
    ranked = sorted(scored.values(), key=lambda pair: merit_key(spec, pair[0]))
    for place, (metrics, entry) in enumerate(best_and_a_spread(ranked)):
        old = with_earlier_values(spec.parameters, entry["parameters"])
        near, fits = nearest(space, old, rng)
        status = as_a_hint(metrics)
        if fits:
            status = status.but(phase="Succeeded", score=metrics[spec.objective.metric], reason=None)
        if fits and isinstance(entry.get("outputPath"), str):
            status = status.but(output_path=entry["outputPath"])
        # A hint keeps the parameters that gave its metrics. Only its gene is that of the nearest point.
        parameters = near.parameters if fits else old
        yield IndividualSpec(index=-place - 1, generation=0, gene=near.gene, parameters=parameters), status


def as_a_hint(metrics: dict[str, float]) -> IndividualStatus:
    return IndividualStatus(phase="Stopped", metrics=metrics, reason=Reason.OUT_OF_RANGE)


def child_of(space: RuledSpace, gene: Gene, parent: Starter) -> Starter:
    """Where its gene decodes as its parent's does, it has the parent's value to the last digit."""
    own, parents = space.decode(gene), space.decode(parent.gene)
    kept = {name: value for name, value in parent.parameters.items() if own.get(name) == parents.get(name)}
    return Starter(gene, _decoded(space, gene, kept))


def worth_retraining(space: RuledSpace, inherited: list[Individual]) -> list[Starter]:
    """The nearest points to the best earlier results that no longer fit the space."""
    leaders = [i.spec for i in inherited[:MOST_RETRAINED] if i.status.reason == Reason.OUT_OF_RANGE]
    points = [Starter(leader.gene, _decoded(space, leader.gene, leader.parameters)) for leader in leaders]
    return [point for point in points if not space.broken_rule(point.parameters)]


def best_and_a_spread(ranked: list[T]) -> list[T]:
    # The poor ones matter too: they tell a model where not to look.
    if len(ranked) <= MAX_INHERITED:
        return ranked
    half = MAX_INHERITED // 2
    return ranked[:half] + [ranked[i] for i in np.linspace(half, len(ranked) - 1, half, dtype=int)]


def nearest(space: RuledSpace, old: Parameters, rng: np.random.Generator) -> tuple[Starter, bool]:
    """The nearest point of the space, and whether that is the old point itself and the rules allow it."""
    gene = space.encode(_near(space, old), space.sample(rng))
    parameters = _decoded(space, gene, old)
    is_the_same = old.keys() == _in_range(space, old).keys() == parameters.keys()
    return Starter(gene, parameters), is_the_same and not space.broken_rule(parameters)


def _near(space: RuledSpace, old: Parameters) -> Parameters:
    """The values that have a nearest one in the space."""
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


def _decoded(space: RuledSpace, gene: Gene, source: Parameters) -> Parameters:
    """What a gene that was made from `source` stands for. Decoding alone would round its numbers."""
    exact = _in_range(space, source)
    return {name: exact.get(name, value) for name, value in space.decode(gene).items()}
