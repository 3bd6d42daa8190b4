"""Reading a backup, the output of `kubectl get evs,individuals -o json`, and putting it on a cluster.

A second list may follow, with the Secrets that hold shipped code.

A search that is made again has a new UID, so its individuals get new names and owners. The operator leaves
the search alone until its history is whole, so a restore that is cut short can be run again.
"""

import functools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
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
from evosearch.kube.names import (
    CODE_LABEL,
    REPORT_LABEL,
    RESTORING_ANNOTATION,
    SUBMITTING_LABEL,
    UID_LABEL,
    Owner,
)
from evosearch.search import attempts
from evosearch.search.status import with_clocks
from evosearch.shipping.archive import digest_of
from evosearch.sources.cluster import code
from evosearch.sources.cluster.connection import (
    INDIVIDUALS,
    SEARCHES,
    SUBMIT_MANAGER,
    TIMEOUT,
    Cluster,
    found,
)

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
    code: dict[str, bytes | None] = field(default_factory=dict)
    """Each part of code that it or an individual names, by its digest. None if the backup lacks it."""

    @property
    def current_parts(self) -> list[str]:
        match self.spec:
            case {"trainer": {"code": {"parts": list(parts)}}}:
                return list(map(str, parts))
        return []


def searches_in(stream: BinaryIO, file: str) -> list[SavedSearch]:
    """`file` names the stream in messages."""
    searches: list[_Search] = []
    individuals: dict[str | None, list[Individual]] = defaultdict(list)
    parts: list[bytes] = []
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
                case {"kind": "Secret", "metadata": {"labels": dict(labels)}} if CODE_LABEL in labels:
                    parts.append(code.part_in(item))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise UserError(f"{file}: items[{position}].{where}: {first['msg']}; {_HOW}") from None
    if not searches:
        raise UserError(f"{file}: holds no search; {_HOW}")
    for search in searches:
        if search.status.generation and not individuals[search.metadata.uid]:
            raise UserError(f"{file}: holds {search.metadata.name} without its individuals; {_HOW}")
    saved = [_stopped(search, individuals[search.metadata.uid]) for search in searches]
    by_digest = {digest_of(part): part for part in parts}
    return [
        replace(each, code={digest: by_digest.get(digest) for digest in _parts_of(each)}) for each in saved
    ]


def _parts_of(search: SavedSearch) -> list[str]:
    return [*search.current_parts, *(part for each in search.individuals for part in each.status.code)]


def _items_in(stream: BinaryIO, file: str) -> list[Any]:
    items: list[Any] = []
    try:
        content = stream.read()
        text = content.decode(json.detect_encoding(content)).strip()
        while text or not items:
            document, end = json.JSONDecoder().raw_decode(text)
            is_list = isinstance(document, dict) and isinstance(document.get("items"), list)
            items += (document["items"] or [None]) if is_list else [document]
            text = text[end:].lstrip()
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file}: is not JSON, or is cut short ({error}); {_HOW}") from None
    return items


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
        mutation=status.mutation,
        start_time=status.start_time,
        completion_time=status.completion_time,
        limit_reached=status.limit_reached,
        periods=with_clocks(status, last, is_open=False).periods,
        active_seconds=status.elapsed(last),
        pruned_at=status.pruned_at,
        refused_edit=status.refused_edit,
        accepted_spec=status.accepted_spec,
        template_gpus=status.template_gpus,
        trainer_image=status.trainer_image,
        packages=status.packages,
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
    lacks_code: bool = False
    """Neither the backup nor the cluster has it, so the search waits to be submitted again."""


def restore(
    searches: Iterable[SavedSearch], namespace: str | None, context: str | None
) -> Iterator[Restored]:
    """Restores one search for each outcome taken. Without `namespace`, each goes back where it was."""
    cluster = Cluster(namespace, context)
    for search in searches:
        with cluster.explaining():
            outcome = _Target(cluster, namespace or search.metadata.namespace, search).restore()
        yield outcome


class _Target:
    def __init__(self, cluster: Cluster, namespace: str, saved: SavedSearch) -> None:
        self._cluster, self._namespace, self._saved = cluster, namespace, saved
        self._api = client.CustomObjectsApi(cluster.client)

    def restore(self) -> Restored:
        saved, name = self._saved, self._saved.metadata.name
        search = self._search()
        if search["metadata"].get("annotations", {}).get(RESTORING_ANNOTATION) != saved.metadata.uid:
            return Restored(saved, self._namespace, is_restored=False)
        owner = Owner.of(search)
        lacking = code.store(self._cluster, owner, saved.code)
        lacks_code = any(part in lacking and saved.code[part] is None for part in saved.current_parts)
        with ThreadPoolExecutor(_CALLS_IN_FLIGHT) as pool:
            # Taking the results raises the first error, and cancels the calls that have not begun.
            list(
                pool.map(lambda individual: self._store(owner, individual), owner.renamed(saved.individuals))
            )
        self._write_status(SEARCHES, name, saved.status)
        release: Json = {"metadata": {"annotations": {RESTORING_ANNOTATION: None}}}
        if lacks_code and not saved.status.completion_time:
            release["metadata"]["labels"] = {SUBMITTING_LABEL: "true"}
        self._api.patch_namespaced_custom_object(
            *self._place(SEARCHES), name, release, _request_timeout=TIMEOUT
        )
        return Restored(saved, self._namespace, is_restored=True, lacks_code=lacks_code)

    def _search(self) -> Json:
        """The search of that name, made unless there is one."""
        old = self._saved.metadata
        annotations = old.annotations | {RESTORING_ANNOTATION: old.uid}
        metadata = {"name": old.name, "labels": old.labels, "annotations": annotations}
        body = {"kind": "EvolutionSearch", "metadata": metadata, "spec": self._saved.spec}
        place = (*self._place(SEARCHES), old.name)
        read = functools.partial(self._api.get_namespaced_custom_object, *place, _request_timeout=TIMEOUT)
        if not self._saved.current_parts:
            self._create(SEARCHES, body)
        elif not found(read):
            # `submit` may edit only the fields that were applied in its name.
            self._api.patch_namespaced_custom_object(
                *place,
                body | {"apiVersion": API_VERSION},
                field_manager=SUBMIT_MANAGER,
                _content_type="application/apply-patch+yaml",
                _request_timeout=TIMEOUT,
            )
        search: Json = read()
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
