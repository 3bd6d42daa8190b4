"""Putting the searches of a backup on a cluster.

A search made again has a new UID, so its individuals get new names and owners.
The operator leaves the search alone until its history is whole, so a restore that is cut short can be rerun.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus

from kubernetes import client

from evosearch.api import API_VERSION, GROUP, VERSION
from evosearch.api.base import Json, Record
from evosearch.api.individual import Individual
from evosearch.kube.names import REPORT_LABEL, RESTORING_ANNOTATION, Owner
from evosearch.sources.backup import SavedSearch
from evosearch.sources.cluster.connection import INDIVIDUALS, SEARCHES, TIMEOUT, Cluster

_CALLS_IN_FLIGHT = 8


@dataclass(frozen=True)
class Outcome:
    search: SavedSearch
    namespace: str
    is_restored: bool
    """False if a search of that name was there already. That one is left as it is."""


def restore(searches: Iterable[SavedSearch], namespace: str | None, context: str | None) -> Iterator[Outcome]:
    """Restores one search for each outcome taken. Without `namespace`, each goes back where it was."""
    cluster = Cluster(namespace, context)
    api = client.CustomObjectsApi(cluster.client)
    for search in searches:
        destination = namespace or search.metadata.namespace
        with cluster.explaining():
            is_restored = _Target(api, destination, search).restore()
        yield Outcome(search, destination, is_restored)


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
