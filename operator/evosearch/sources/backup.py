"""A backup: searches and their individuals, as `kubectl get evs,individuals -o json` prints them."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO

from pydantic import ValidationError

from evosearch.api import API_VERSION
from evosearch.api.base import Json, Record
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.errors import UserError
from evosearch.kube.names import UID_LABEL
from evosearch.search import attempts

_HOW = "a backup is the output of `kubectl get evs,individuals -o json`"


class Metadata(Record):
    name: str
    namespace: str
    uid: str
    creation_timestamp: datetime
    labels: dict[str, str] = {}  # noqa: RUF012
    annotations: dict[str, str] = {}  # noqa: RUF012


class _Labelled(Record):
    metadata: Metadata


class _Search(_Labelled):
    spec: Json
    status: SearchStatus = SearchStatus()


@dataclass(frozen=True)
class SavedSearch:
    """A search as it stood at its last sign of life, with its clock stopped and its trainers gone."""

    metadata: Metadata
    spec: Json
    status: SearchStatus
    """Only what does not follow from the individuals."""
    individuals: list[Individual]
    reports_to_status: bool


def searches_in(stream: BinaryIO, file: str) -> list[SavedSearch]:
    """`file` names the stream in messages."""
    searches: list[_Search] = []
    individuals: dict[str | None, list[Individual]] = defaultdict(list)
    for position, item in enumerate(_items_in(stream, file)):
        try:
            match item:
                case {"apiVersion": other, "kind": "EvolutionSearch" | "Individual"} if other != API_VERSION:
                    raise UserError(f"{file}: items[{position}]: is {other}, and only {API_VERSION} is known")
                case {"kind": "EvolutionSearch"}:
                    searches.append(_Search.model_validate(item))
                case {"kind": "Individual"}:
                    owner = _Labelled.model_validate(item).metadata.labels.get(UID_LABEL)
                    individuals[owner].append(Individual.model_validate(item))
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            raise UserError(f"{file}: items[{position}].{field}: {first['msg']}; {_HOW}") from None
    if not searches:
        raise UserError(f"{file}: holds no search; {_HOW}")
    for search in searches:
        if search.status.generation and not individuals[search.metadata.uid]:
            raise UserError(f"{file}: holds {search.metadata.name} without its individuals; {_HOW}")
    return [_stopped(search, individuals[search.metadata.uid]) for search in searches]


def _items_in(stream: BinaryIO, file: str) -> list[Any]:
    try:
        document = json.load(stream)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file}: is not JSON, or is cut short ({error}); {_HOW}") from None
    match document:
        case {"items": list(items)}:
            return items
    return [document]


def _stopped(search: _Search, individuals: list[Individual]) -> SavedSearch:
    """The time until the restore must count neither as training nor towards `maxDuration`."""
    status = search.status
    times = [time for i in individuals for time in (i.status.attempt_start_time, i.status.completion_time)]
    last = max(filter(None, [search.metadata.creation_timestamp, status.active_since, *times]))
    kept = SearchStatus(
        seed=status.seed,
        directions=status.directions,
        parameter_order=status.parameter_order,
        refused_requests=status.refused_requests,
        stopping_policy=status.stopping_policy,
        start_time=status.start_time,
        completion_time=status.completion_time,
        active_seconds=status.elapsed(last),
        pruned_at=status.pruned_at,
        trainer_image=status.trainer_image,
        trainer_defaults=status.trainer_defaults,
        idle_gpu_hours=status.idle_gpu_hours,
        counts=status.counts,
    )
    try:
        spec = read_spec(search.spec, status)
    except SpecError:
        # The operator had refused it and will again, which must not keep other searches from being restored.
        return SavedSearch(search.metadata, search.spec, kept, individuals, reports_to_status=True)
    cause = "The search was restored from a backup."
    resting = [
        attempts.interrupted(spec, i, last, cause) if i.status.phase == "Running" else i for i in individuals
    ]
    reports_to_status = bool(spec.trainer and spec.trainer.reports_to_status)
    return SavedSearch(search.metadata, search.spec, kept, resting, reports_to_status)
