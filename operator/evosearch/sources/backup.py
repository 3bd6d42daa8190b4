"""Reading a backup, the output of `kubectl get evs,individuals -o json`, and putting it on a cluster.

A search that is made again has a new UID, so its individuals get new names and owners. The operator leaves
the search alone until its history is whole, so a restore that is cut short can be run again.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any, BinaryIO

from kubernetes import client
from pydantic import ValidationError

from evosearch.api import API_VERSION, GROUP, VERSION
from evosearch.api.accepted import spec_in_force
from evosearch.api.base import Json, Record
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.errors import UserError
from evosearch.kube.names import REPORT_LABEL, RESTORING_ANNOTATION, UID_LABEL, Owner
from evosearch.search import attempts
from evosearch.sources.cluster.connection import INDIVIDUALS, SEARCHES, TIMEOUT, Cluster

_CALLS_IN_FLIGHT = 8
_HOW = "a backup is the output of `kubectl get evs,individuals -o json`"


class Metadata(Record):
    name: str
    namespace: str
    uid: str
    generation: int | None = None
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
    is_over = status.completion_time and status.observed_generation == search.metadata.generation
    kept = SearchStatus(
        seed=status.seed,
        directions=status.directions,
        parameter_order=status.parameter_order,
        refused_requests=status.refused_requests,
        done_requests=status.done_requests,
        conditions=status.conditions if is_over else (),
        warnings=status.warnings if is_over else (),
        stopping_policy=status.stopping_policy,
        start_time=status.start_time,
        completion_time=status.completion_time,
        active_seconds=status.elapsed(last),
        pruned_at=status.pruned_at,
        refused_edit=status.refused_edit,
        accepted_spec=status.accepted_spec,
        template_gpus=status.template_gpus,
        trainer_image=status.trainer_image,
        trainer_defaults=status.trainer_defaults,
        idle_gpu_hours=status.idle_gpu_hours,
        counts=status.counts,
    )
    try:
        spec = read_spec(spec_in_force(search.spec, status), status)
    except SpecError:
        # The operator had refused it and will again, which must not keep other searches from being restored.
        return SavedSearch(search.metadata, search.spec, kept, individuals, reports_to_status=True)
    cause = "The search was restored from a backup."
    resting = [
        attempts.interrupted(spec, i, last, cause, is_excused=True) if i.status.phase == "Running" else i
        for i in individuals
    ]
    reports_to_status = bool(spec.trainer and spec.trainer.reports_to_status)
    return SavedSearch(search.metadata, search.spec, kept, resting, reports_to_status)


@dataclass(frozen=True)
class Restored:
    search: SavedSearch
    namespace: str
    is_restored: bool
    """False if a search of that name was there already. That one is left as it is."""


def restore(
    searches: Iterable[SavedSearch], namespace: str | None, context: str | None
) -> Iterator[Restored]:
    """Restores one search for each outcome taken. Without `namespace`, each goes back where it was."""
    cluster = Cluster(namespace, context)
    api = client.CustomObjectsApi(cluster.client)
    for search in searches:
        destination = namespace or search.metadata.namespace
        with cluster.explaining():
            is_restored = _Target(api, destination, search).restore()
        yield Restored(search, destination, is_restored)


class _Target:
    def __init__(self, api: client.CustomObjectsApi, namespace: str, saved: SavedSearch) -> None:
        self._api, self._namespace, self._saved = api, namespace, saved

    def restore(self) -> bool:
        saved, name = self._saved, self._saved.metadata.name
        search = self._search()
        if search["metadata"].get("annotations", {}).get(RESTORING_ANNOTATION) != saved.metadata.uid:
            return False
        owner = Owner.of(search)
        with ThreadPoolExecutor(_CALLS_IN_FLIGHT) as pool:
            # Taking the results raises the first error, and cancels the calls that have not begun.
            list(
                pool.map(lambda individual: self._store(owner, individual), owner.renamed(saved.individuals))
            )
        self._write_status(SEARCHES, name, saved.status)
        release = {"metadata": {"annotations": {RESTORING_ANNOTATION: None}}}
        self._api.patch_namespaced_custom_object(
            *self._place(SEARCHES), name, release, _request_timeout=TIMEOUT
        )
        return True

    def _search(self) -> Json:
        """The search of that name, made unless there is one."""
        old = self._saved.metadata
        annotations = old.annotations | {RESTORING_ANNOTATION: old.uid}
        metadata = {"name": old.name, "labels": old.labels, "annotations": annotations}
        self._create(SEARCHES, {"kind": "EvolutionSearch", "metadata": metadata, "spec": self._saved.spec})
        search: Json = self._api.get_namespaced_custom_object(
            *self._place(SEARCHES), old.name, _request_timeout=TIMEOUT
        )
        return search

    def _store(self, owner: Owner, individual: Individual) -> None:
        name, spec = individual.name, individual.spec
        metadata = owner.child_metadata(name)
        if self._saved.reports_to_status:
            metadata["labels"][REPORT_LABEL] = "Status"
        self._create(INDIVIDUALS, {"kind": "Individual", "metadata": metadata, "spec": spec.to_json()})
        self._write_status(INDIVIDUALS, name, individual.status)

    def _create(self, plural: str, body: Json) -> None:
        try:
            self._api.create_namespaced_custom_object(
                *self._place(plural), body | {"apiVersion": API_VERSION}, _request_timeout=TIMEOUT
            )
        except client.ApiException as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _write_status(self, plural: str, name: str, status: Record) -> None:
        self._api.patch_namespaced_custom_object_status(
            *self._place(plural), name, {"status": status.to_json()}, _request_timeout=TIMEOUT
        )

    def _place(self, plural: str) -> tuple[str, str, str, str]:
        return GROUP, VERSION, self._namespace, plural
