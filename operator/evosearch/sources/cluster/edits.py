"""Changing a search's spec. It takes only the right to patch the search, which `evosearch-edit` gives."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from kubernetes import client

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.api.requests import MAX_REQUESTS, Request
from evosearch.errors import UserError
from evosearch.sources.cluster.connection import SEARCHES, TIMEOUT, Cluster
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.steering import ID_PREFIX

# Fields that have a manager of their own are left alone by `kubectl apply` and by GitOps tools.
FIELD_MANAGER = "evosearch-commands"
_TRIES = 10


def merge(cluster: Cluster, name: str, changes: Json) -> None:
    with cluster.explaining():
        _patch(cluster, name, {"spec": changes}, "merge")


def add_request(cluster: Cluster, read: Callable[[], Json], request: Request, snapshot: Snapshot) -> None:
    """`read` gives the search afresh. Requests that `snapshot` shows as settled make room."""
    waiting = {each.id for each in snapshot.waiting_requests}
    settled = {each.id for each in snapshot.spec.requests} - waiting
    for _ in range(_TRIES):
        search = read()
        name, listed = search["metadata"]["name"], search["spec"].get("requests", [])
        requests = [*with_room(listed, settled), request.to_json()]
        operations = [
            # The generation, unlike the resource version, does not move when the operator writes the status.
            {"op": "test", "path": "/metadata/generation", "value": search["metadata"]["generation"]},
            {"op": "add", "path": "/spec/requests", "value": requests},
        ]
        with cluster.explaining():
            try:
                stored = _patch(cluster, name, operations, "json")
            except client.ApiException as error:
                is_rejected = error.status == HTTPStatus.UNPROCESSABLE_ENTITY
                if is_rejected and read()["metadata"]["generation"] != search["metadata"]["generation"]:
                    continue
                raise
        if "requests" not in stored["spec"]:
            raise UserError("this cluster's evosearch is too old for requests; upgrade it and its CRDs")
        return
    raise UserError(f"{snapshot.name}: is being edited by others all the time; ask again")


def with_room(listed: list[Json], settled: set[str]) -> list[Json]:
    """Without the commands' own settled entries. Somebody else's goes only if the list is full."""
    kept = [entry for entry in listed if not (entry["id"] in settled and entry["id"].startswith(ID_PREFIX))]
    if len(kept) < MAX_REQUESTS:
        return kept
    oldest = next((entry for entry in kept if entry["id"] in settled), None)
    return [entry for entry in kept if entry is not oldest]


def _patch(cluster: Cluster, name: str, body: Any, kind: str) -> Json:
    stored: Json = client.CustomObjectsApi(cluster.client).patch_namespaced_custom_object(
        *(GROUP, VERSION, cluster.namespace, SEARCHES, name, body),
        field_manager=FIELD_MANAGER,
        _content_type=f"application/{kind}-patch+json",
        _request_timeout=TIMEOUT,
    )
    return stored
