"""Individuals that the user brings: `initial`, and the earlier results of `warmStart`."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from evosearch.api.base import Json, Parameters
from evosearch.api.errors import SpecError, suggestion
from evosearch.api.individual import Individual, IndividualSpec, IndividualStatus
from evosearch.api.parameters import identity
from evosearch.api.reasons import Reason
from evosearch.api.spec import MAX_INHERITED, SearchSpec
from evosearch.contract.readings import finite_numbers
from evosearch.history.ranking import merit_key
from evosearch.space import Gene, Space

_RETRAINED = 3
_DRAWS_TO_MEET_CONDITIONS = 1000


class Starter(NamedTuple):
    gene: Gene
    parameters: Parameters


def given_individual(spec: SearchSpec, space: Space, position: int, rng: np.random.Generator) -> Starter:
    """An entry of `initial`, with what it leaves out sampled so that all it gives is active."""
    given = {}
    for name, value in spec.initial[position].items():
        field = f"spec.initial[{position}].{name}"
        if name not in space.codecs:
            raise SpecError(f"{field}: is not a parameter{suggestion(name, list(space.codecs))}")
        try:
            given[name] = space.exact(name, value)
        except ValueError as error:
            raise SpecError(f"{field}: {error}") from None
    # kubectl removes `name: null` from the entry, so leaving it out has to mean the same.
    nulls = {parameter.name: None for parameter in spec.parameters if None in (parameter.values or ())}
    for _ in range(_DRAWS_TO_MEET_CONDITIONS):
        gene = space.encode(nulls | _parents_for(spec, given, rng) | given, space.sample(rng))
        parameters = space.decode(gene)
        if not (inactive := sorted(given.keys() - parameters.keys())):
            return Starter(gene, parameters | given)
    raise SpecError(f"spec.initial[{position}].{inactive[0]}: is inactive with these values; see its `when`")


def _parents_for(spec: SearchSpec, names: Iterable[str], rng: np.random.Generator) -> Parameters:
    chosen: Parameters = {}
    for parameter in spec.parameters:
        if parameter.when and parameter.name in names:
            chosen |= _parents_for(spec, parameter.when, rng)
            chosen |= {parent: values[rng.integers(len(values))] for parent, values in parameter.when.items()}
    return chosen


def inherit(
    spec: SearchSpec, space: Space, earlier: Iterable[Json], rng: np.random.Generator
) -> Iterator[tuple[IndividualSpec, IndividualStatus]]:
    """Earlier results in this search's space, best first. `earlier` holds the entries of an export."""
    scored: dict[str, tuple[dict[str, float], Json]] = {}
    for entry in earlier:
        usable = isinstance(entry, dict) and entry.get("phase", "Succeeded") == "Succeeded"
        if usable and isinstance(entry.get("parameters"), dict):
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
    for place, (metrics, entry) in enumerate(_best_and_a_spread(ranked)):
        (gene, parameters), fits = _nearest(space, entry["parameters"], rng)
        status = IndividualStatus(phase="Stopped", metrics=metrics, reason=Reason.OUT_OF_RANGE)
        if fits:
            status = status.but(phase="Succeeded", score=metrics[spec.objective.metric], reason=None)
        if fits and isinstance(entry.get("outputPath"), str):
            status = status.but(output_path=entry["outputPath"])
        yield IndividualSpec(index=-place - 1, generation=0, gene=gene, parameters=parameters), status


def worth_retraining(inherited: list[Individual]) -> list[Starter]:
    """The nearest points to the best earlier results that no longer fit the space."""
    leaders = [i.spec for i in inherited[:_RETRAINED] if i.status.reason == Reason.OUT_OF_RANGE]
    return [Starter(leader.gene, leader.parameters) for leader in leaders]


def _best_and_a_spread(ranked: list[Any]) -> list[Any]:
    # The poor ones matter too: they tell a model where not to look.
    if len(ranked) <= MAX_INHERITED:
        return ranked
    half = MAX_INHERITED // 2
    return ranked[:half] + [ranked[i] for i in np.linspace(half, len(ranked) - 1, half, dtype=int)]


def _nearest(space: Space, old: Parameters, rng: np.random.Generator) -> tuple[Starter, bool]:
    near, exact = {}, {}
    for name in old.keys() & space.codecs.keys():
        with contextlib.suppress(ValueError):
            space.codecs[name].encode(old[name])
            near[name] = old[name]
            exact[name] = space.exact(name, old[name])
    gene = space.encode(near, space.sample(rng))
    parameters = {name: exact.get(name, value) for name, value in space.decode(gene).items()}
    return Starter(gene, parameters), old.keys() == exact.keys() == parameters.keys()
