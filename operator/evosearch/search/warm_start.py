"""Another search's results, as records of this one. `history.observations` says what is learnt from them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.individual import IndividualSpec, IndividualStatus
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.spec import SearchSpec
from evosearch.contract.records import finite_numbers
from evosearch.history.observations import agrees, as_a_hint, best_and_a_spread
from evosearch.history.ranking import merit
from evosearch.space.points import nearest
from evosearch.space.ruled import RuledSpace


class _Result(NamedTuple):
    index_there: int
    metrics: dict[str, float]
    entry: Json


def earlier_records(
    spec: SearchSpec, space: RuledSpace, entries: Iterable[Json], rng: np.random.Generator
) -> Iterator[tuple[IndividualSpec, IndividualStatus]]:
    """The results among these entries of an export, placed in this search's space, best first."""
    results = _on_one_scale(spec, list(_usable(spec, entries)))
    if not results:
        raise SpecError(
            f"spec.warmStart: no earlier individual succeeded with {', '.join(spec.needed_metrics)}"
        )
    if not any(result.entry["parameters"].keys() & space.codecs.keys() for result in results):
        raise SpecError("spec.warmStart: the earlier search has no parameter in common with this one")
    results.sort(key=lambda result: merit(spec, result.metrics))
    for place, (_, metrics, entry) in enumerate(best_and_a_spread(results)):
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


def _usable(spec: SearchSpec, entries: Iterable[Json]) -> Iterator[_Result]:
    for entry in entries:
        has_succeeded = isinstance(entry, dict) and entry.get("phase", "Succeeded") == "Succeeded"
        # A final's score is of a longer training than the others'.
        if has_succeeded and not entry.get("finalOf") and isinstance(entry.get("parameters"), dict):
            metrics = finite_numbers(entry.get("metrics") or {spec.objective.metric: entry.get("score")})
            if metrics.keys() >= set(spec.needed_metrics):
                yield _Result(index if isinstance(index := entry.get("index"), int) else 0, metrics, entry)


def _on_one_scale(spec: SearchSpec, results: list[_Result]) -> list[_Result]:
    """The last result of each point, so that a retry's replaces the earlier one.

    The earlier search may have had a warm start itself. Those results count only if it confirmed them.
    """
    metric, latest = spec.objective.metric, dict[str, _Result]()
    for result in results:
        point = identity(result.entry["parameters"])
        if point not in latest or result.index_there > latest[point].index_there:
            latest[point] = result
    own = [result for result in latest.values() if result.index_there >= 0]
    second_hand = [result for result in results if result.index_there < 0]
    if own and second_hand:
        best = max(second_hand, key=lambda result: result.index_there)
        repeat = latest[identity(best.entry["parameters"])]
        scores = [result.metrics[metric] for result in second_hand]
        if repeat is best or not agrees(repeat.metrics[metric], best.metrics[metric], scores):
            return own
    return list(latest.values())
