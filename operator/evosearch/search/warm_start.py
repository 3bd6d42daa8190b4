"""Another search's results, as records of this one."""

from collections.abc import Iterable, Iterator

import numpy as np

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.individual import IndividualSpec, IndividualStatus
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.spec import SearchSpec
from evosearch.contract.readings import finite_numbers
from evosearch.history.ranking import merit_key
from evosearch.history.space_revision import as_a_hint, best_and_a_spread
from evosearch.space.points import nearest
from evosearch.space.ruled import RuledSpace


def earlier_records(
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
