"""Other searches' results, as records of this one. `history.warm_start` says how far they are trusted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.individual import IndividualSpec, IndividualStatus
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.spec import MAX_EARLIER_RESULTS, MAX_EARLIER_SEARCHES, SearchSpec
from evosearch.contract.records import finite_numbers
from evosearch.history.observations import best_and_a_spread
from evosearch.history.ranking import merit
from evosearch.history.warm_start import agrees, as_a_hint, in_turns
from evosearch.space.points import nearest
from evosearch.space.ruled import RuledSpace


class _Result(NamedTuple):
    index_there: int
    """Negative if its search had it from a warm start."""
    source: int | None
    metrics: dict[str, float]
    entry: Json


def earlier_records(
    spec: SearchSpec, space: RuledSpace, exports: Sequence[Iterable[Json]], rng: np.random.Generator
) -> Iterator[tuple[IndividualSpec, IndividualStatus]]:
    """The results of these exports, placed in this search's space: each search's best, then its second..."""
    fields = ["spec.warmStart"]
    if spec.warm_start and len(exports) > 1:
        fields = [*spec.warm_start.named_searches, *spec.warm_start.named_files]
    searches = [
        results
        for field, entries in zip(fields, exports, strict=True)
        for results in _searches_in(spec, space, entries, field)
    ]
    if len(searches) > MAX_EARLIER_SEARCHES:
        raise SpecError(f"spec.warmStart: has results of more than {MAX_EARLIER_SEARCHES} searches")
    share = MAX_EARLIER_RESULTS // len(searches)
    numbered = ([(n, result) for result in best_and_a_spread(each, share)] for n, each in enumerate(searches))
    for place, (source, (_, _, metrics, entry)) in enumerate(in_turns(numbered), 1):
        old = with_earlier_values(spec.parameters, entry["parameters"])
        near, fits = nearest(space, old, rng)
        status = as_a_hint(metrics)
        if fits:
            status = status.but(phase="Succeeded", score=metrics[spec.objective.metric], reason=None)
        if fits and isinstance(entry.get("outputPath"), str):
            status = status.but(output_path=entry["outputPath"])
        # A hint keeps the parameters that gave its metrics. Only its gene is that of the nearest point.
        parameters = near.parameters if fits else old
        record = IndividualSpec(index=-place, generation=0, gene=near.gene, parameters=parameters)
        yield record.but(source=source if len(searches) > 1 else None), status


def _searches_in(
    spec: SearchSpec, space: RuledSpace, entries: Iterable[Json], field: str
) -> list[list[_Result]]:
    """The results of each search, best first. An export is of one, but a list that was put together may
    tell several apart by `source`.
    """
    results = list(_usable(spec, entries))
    if not results:
        raise SpecError(f"{field}: no earlier individual succeeded with {', '.join(spec.needed_metrics)}")
    if not any(result.entry["parameters"].keys() & space.codecs.keys() for result in results):
        raise SpecError(f"{field}: the earlier search has no parameter in common with this one")
    searches = _by_source(result for result in results if result.index_there >= 0)
    second_hand = _by_source(result for result in results if result.index_there < 0)
    if searches:
        searches[0] += [r for each in second_hand if _is_confirmed(spec, each, searches[0]) for r in each]
    return [
        sorted(_by_point(each).values(), key=lambda result: merit(spec, result.metrics))
        for each in searches or second_hand
    ]


def _usable(spec: SearchSpec, entries: Iterable[Json]) -> Iterator[_Result]:
    for entry in entries:
        has_succeeded = isinstance(entry, dict) and entry.get("phase", "Succeeded") == "Succeeded"
        # A final's score is of a longer training than the others'.
        if has_succeeded and not entry.get("finalOf") and isinstance(entry.get("parameters"), dict):
            metrics = finite_numbers(entry.get("metrics") or {spec.objective.metric: entry.get("score")})
            if metrics.keys() >= set(spec.needed_metrics):
                index, source = (
                    n if isinstance(n := entry.get(key), int) else None for key in ("index", "source")
                )
                yield _Result(index or 0, source, metrics, entry)


def _by_source(results: Iterable[_Result]) -> list[list[_Result]]:
    searches: defaultdict[int | None, list[_Result]] = defaultdict(list)
    for result in results:
        searches[result.source].append(result)
    return list(searches.values())


def _by_point(results: list[_Result]) -> dict[str, _Result]:
    """The last result of each point, so that a retry's replaces the earlier one."""
    latest: dict[str, _Result] = {}
    for result in results:
        point = identity(result.entry["parameters"])
        if point not in latest or result.index_there > latest[point].index_there:
            latest[point] = result
    return latest


def _is_confirmed(spec: SearchSpec, second_hand: list[_Result], own: list[_Result]) -> bool:
    """Whether a search found the results of its own warm start to be on its scale."""
    metric, best = spec.objective.metric, max(second_hand, key=lambda result: result.index_there)
    repeat = _by_point(own).get(identity(best.entry["parameters"]))
    scores = [result.metrics[metric] for result in second_hand]
    return agrees(repeat.metrics[metric] if repeat else None, best.metrics[metric], scores)
