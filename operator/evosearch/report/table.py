"""The table of individuals, as data for page.js. A cell is a number, text or null."""

from collections.abc import Iterator
from typing import Any

from evosearch.api.base import Json, Parameters
from evosearch.api.individual import Individual
from evosearch.history.roles import Role, is_own, links_of, role_of
from evosearch.report.wording import brief, mean_and_seeds, number
from evosearch.sources import Snapshot
from evosearch.sources.snapshot import last_score

NAME_COLUMN, PHASE_COLUMN = 1, 3
_MOST_FURTHER_METRICS = 11


def table(snapshot: Snapshot) -> Json:
    """The ranked individuals, best first, and then the others in order of creation."""
    ranks = snapshot.ranks
    others = sorted((i for i in snapshot.individuals if i.name not in ranks), key=lambda i: i.index)
    # Those that an edit has removed come last.
    used = (name for individual in snapshot.individuals for name in individual.spec.parameters)
    parameters = list(dict.fromkeys([*(parameter.name for parameter in snapshot.spec.parameters), *used]))
    metrics = _further_metrics(snapshot)
    rows = [
        [
            ranks.get(individual.name),
            individual.name,
            _score(snapshot, individual),
            individual.status.phase,
            "; ".join(_notes(snapshot, individual)) or None,
            *(_cell(individual.spec.parameters, name) for name in parameters),
            *(individual.status.metrics.get(name) for name in metrics),
            individual.spec.generation,
            round(individual.status.training_seconds, 1),
        ]
        for individual in [*(snapshot.by_name[name] for name in ranks), *others]
    ]
    # A phone has room for the first three.
    first = ["rank", "individual", snapshot.spec.objective.metric, "phase", "note"]
    return {"columns": [*first, *parameters, *metrics, "generation", "seconds"], "rows": rows}


def _further_metrics(snapshot: Snapshot) -> list[str]:
    """Beside the objective's: first those that the spec names, and then whatever the trainers reported."""
    names = dict.fromkeys(snapshot.spec.needed_metrics)
    for individual in snapshot.individuals:
        names |= dict.fromkeys(individual.status.metrics)
    return [name for name in names if name != snapshot.spec.objective.metric][:_MOST_FURTHER_METRICS]


def _score(snapshot: Snapshot, individual: Individual) -> float | None:
    if role_of(individual) is Role.HINT:
        return individual.status.metrics.get(snapshot.spec.objective.metric)
    if individual.status.phase == "Stopped" and (last := last_score(individual)):
        return last.score
    return individual.status.score


def remarks(snapshot: Snapshot, individual: Individual) -> Iterator[str]:
    """Yield how an individual stands, why it has no rank, and where it came from."""
    status, links = individual.status, links_of(individual)
    is_first = snapshot.ranks.get(individual.name) == 1
    first = "winner" if snapshot.status.completion_time else "leader"
    if finalist := snapshot.finalists.get(individual.name):
        title = f"{first} of the finals" if is_first and finalist.can_win else "finalist"
        yield f"{title}: {mean_and_seeds(finalist)}"
    elif is_first:
        yield first
    if individual.name in snapshot.front:
        yield "on the Pareto front"
    if links.original:
        yield f"duplicate of {links.original}"
    if links.finalist:
        yield f"final of {links.finalist} with seed {individual.spec.seed}"
    if not is_own(individual):
        yield "from warm start, so it cannot win"
    if role_of(individual) is Role.HINT:
        yield "its parameters lie outside this search's space"
    if individual.name in snapshot.replaced and status.score is not None:
        yield "its retry's score counts instead"
    metrics = finalist.metrics if finalist else status.metrics if status.score is not None else {}
    for bound in snapshot.spec.constraints:
        if (value := metrics.get(bound.metric)) is not None and bound.violation(value):
            is_low = bound.min is not None and value < bound.min
            side, limit = ("below its min", bound.min) if is_low else ("above its max", bound.max)
            yield f"breaks a constraint: {bound.metric} {number(value)} is {side} of {number(limit or 0)}"
    if links.retried:
        yield f"retry of {links.retried}"
    if links.request:
        yield "requested"


def _notes(snapshot: Snapshot, individual: Individual) -> Iterator[str]:
    yield from remarks(snapshot, individual)
    status = individual.status
    if not role_of(individual).trains:
        return
    if status.phase == "Stopped" and (last := last_score(individual)):
        yield f"{status.reason} at step {number(last.step)}"
    elif status.reason:
        yield status.reason
    if status.warnings:
        yield "has warnings"


def _cell(parameters: Parameters, name: str) -> Any:
    """Empty only for an inactive parameter. A chosen null is written out."""
    if name not in parameters:
        return None
    value = parameters[name]
    return value if type(value) in (int, float) else brief(value)
