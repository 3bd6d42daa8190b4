"""The table of individuals, as data for page.js. A cell is a number, text or null."""

from typing import Any

from evosearch.api.base import Json, Parameters
from evosearch.api.individual import Individual
from evosearch.history.roles import is_own, links_of
from evosearch.report.wording import brief, number
from evosearch.sources import Snapshot
from evosearch.sources.snapshot import last_score

NAME_COLUMN, PHASE_COLUMN = 1, 3
_MOST_FURTHER_METRICS = 11


def table(snapshot: Snapshot) -> Json:
    """The ranked individuals, best first, and then the others in order of creation."""
    ranks = {individual.name: rank for rank, individual in enumerate(snapshot.ranked, 1)}
    others = sorted((i for i in snapshot.individuals if i.name not in ranks), key=lambda i: i.index)
    # Those that an edit has removed come last.
    used = (name for individual in snapshot.individuals for name in individual.spec.parameters)
    parameters = list(dict.fromkeys([*(parameter.name for parameter in snapshot.spec.parameters), *used]))
    metrics = _further_metrics(snapshot)
    rows = [
        [
            ranks.get(individual.name),
            individual.name,
            individual.spec.generation,
            individual.status.phase,
            _score(individual),
            *(_cell(individual.spec.parameters, name) for name in parameters),
            *(individual.status.metrics.get(name) for name in metrics),
            round(individual.status.training_seconds, 1),
            _note(individual),
        ]
        for individual in [*snapshot.ranked, *others]
    ]
    first = ["rank", "individual", "generation", "phase", snapshot.spec.objective.metric]
    return {"columns": [*first, *parameters, *metrics, "seconds", "note"], "rows": rows}


def _further_metrics(snapshot: Snapshot) -> list[str]:
    """Beside the objective's: first those that the spec names, and then whatever the trainers reported."""
    names = dict.fromkeys(snapshot.spec.needed_metrics)
    for individual in snapshot.individuals:
        names |= dict.fromkeys(individual.status.metrics)
    return [name for name in names if name != snapshot.spec.objective.metric][:_MOST_FURTHER_METRICS]


def _score(individual: Individual) -> float | None:
    if individual.status.phase == "Stopped" and (last := last_score(individual)):
        return last.score
    return individual.status.score


def _note(individual: Individual) -> str | None:
    status, links = individual.status, links_of(individual)
    if links.original:
        return f"duplicate of {links.original}"
    notes = [f"final of {links.finalist} with seed {individual.spec.seed}"] if links.finalist else []
    if not is_own(individual):
        notes.append("from warm start")
    if status.phase == "Stopped" and (last := last_score(individual)):
        notes.append(f"{status.reason} at step {number(last.step)}")
    elif status.reason:
        notes.append(status.reason)
    if status.warnings:
        notes.append("has warnings")
    return ", ".join(notes) or None


def _cell(parameters: Parameters, name: str) -> Any:
    """Empty only for an inactive parameter. A chosen null is written out."""
    if name not in parameters:
        return None
    value = parameters[name]
    return value if type(value) in (int, float) else brief(value)
