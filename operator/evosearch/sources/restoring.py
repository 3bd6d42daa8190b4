"""`evosearch restore`. A search made again has a new UID, so its individuals get new names and owners.

The operator leaves the search alone until its history is whole, so a restore that is cut short can be rerun.
"""

from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

from kubernetes import client

from evosearch.api import API_VERSION, GROUP, VERSION
from evosearch.api.base import Json, Record
from evosearch.api.errors import suggestion
from evosearch.api.individual import Individual
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.kube.names import REPORT_LABEL, RESTORING_ANNOTATION, Owner
from evosearch.sources.backup import SavedSearch, searches_in
from evosearch.sources.cluster.connection import TIMEOUT, Cluster

_SEARCHES, _INDIVIDUALS = "evolutionsearches", "individuals"
_CALLS_IN_FLIGHT = 8


def restore(file: Path, name: str | None, namespace: str | None, context: str | None) -> int:
    """Returns the exit code."""
    saved = searches_in(file)
    chosen = [search for search in saved if name in (None, search.metadata.name)]
    if not chosen:
        names = [search.metadata.name for search in saved]
        raise UserError(f"{file}: has no search named {name}{suggestion(str(name), names)}")
    cluster = Cluster(namespace, context)
    with cluster.explaining():
        api = client.CustomObjectsApi(cluster.client)
        restored = [_Target(api, namespace or each.metadata.namespace, each).restore() for each in chosen]
    return 0 if all(restored) else 1


class _Target:
    def __init__(self, api: client.CustomObjectsApi, namespace: str, saved: SavedSearch) -> None:
        self._api, self._namespace, self._saved = api, namespace, saved

    def restore(self) -> bool:
        saved, name = self._saved, self._saved.metadata.name
        search = self._search()
        if search["metadata"].get("annotations", {}).get(RESTORING_ANNOTATION) != saved.metadata.uid:
            notice(f"{self._namespace}/{name} exists, and is left as it is. To replace it, delete it first.")
            return False
        owner = Owner.of(search)
        names = {individual.name: owner.individual_name(individual.index) for individual in saved.individuals}
        with ThreadPoolExecutor(_CALLS_IN_FLIGHT) as pool:
            list(pool.map(lambda individual: self._store(owner, individual, names), saved.individuals))
        self._write_status(_SEARCHES, name, saved.status)
        release = {"metadata": {"annotations": {RESTORING_ANNOTATION: None}}}
        self._api.patch_namespaced_custom_object(
            *self._place(_SEARCHES), name, release, _request_timeout=TIMEOUT
        )
        say(f"Restored {self._namespace}/{name} with {len(saved.individuals)} individuals.")
        return True

    def _search(self) -> Json:
        """The search of that name, made unless there is one."""
        old = self._saved.metadata
        annotations = old.annotations | {RESTORING_ANNOTATION: old.uid}
        metadata = {"name": old.name, "labels": old.labels, "annotations": annotations}
        self._create(_SEARCHES, {"kind": "EvolutionSearch", "metadata": metadata, "spec": self._saved.spec})
        search: Json = self._api.get_namespaced_custom_object(
            *self._place(_SEARCHES), old.name, _request_timeout=TIMEOUT
        )
        return search

    def _store(self, owner: Owner, individual: Individual, names: dict[str, str]) -> None:
        old, name = individual.spec, names[individual.name]
        spec = old.but(
            parents=tuple(names.get(parent, parent) for parent in old.parents),
            duplicate_of=old.duplicate_of and names.get(old.duplicate_of, old.duplicate_of),
        )
        metadata = owner.child_metadata(name)
        if self._saved.reports_to_status:
            metadata["labels"][REPORT_LABEL] = "Status"
        self._create(_INDIVIDUALS, {"kind": "Individual", "metadata": metadata, "spec": spec.to_json()})
        self._write_status(_INDIVIDUALS, name, individual.status)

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
