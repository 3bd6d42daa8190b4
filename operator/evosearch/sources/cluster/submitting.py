"""Making or editing a search on a cluster, by server-side apply."""

from http import HTTPStatus

from kubernetes import client

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import edited_fields
from evosearch.errors import UserError
from evosearch.sources.cluster.connection import SEARCHES, TIMEOUT, Cluster
from evosearch.sources.cluster.search import ClusterSource

# Not that of the steering calls, whose requests an edit would otherwise remove.
_FIELD_MANAGER = "evosearch-submit"


def submitted(search: Json, namespace: str | None, context: str | None) -> ClusterSource:
    """A field that another tool has set to another value is a conflict, which the API server refuses."""
    cluster, name = Cluster(namespace, context), search["metadata"]["name"]
    # The operator would end a running search over such an edit, so it is tried first.
    tried = _apply(cluster, search, dry_run="All")
    fingerprints = tried.get("status", {}).get("fingerprints")
    if fingerprints and (edited := edited_fields(fingerprints, tried["spec"])):
        raise SpecError(
            *(f"spec.{field}: differs from the search {name} in {cluster.namespace}" for field in edited),
            f"That cannot be edited. Use a new name, with warmStart: {{search: {name}}} to build on this.",
        )
    _apply(cluster, search)
    return ClusterSource(cluster, name)


def _apply(cluster: Cluster, search: Json, dry_run: str | None = None) -> Json:
    with cluster.explaining():
        try:
            applied: Json | None = client.CustomObjectsApi(cluster.client).patch_namespaced_custom_object(
                GROUP,
                VERSION,
                cluster.namespace,
                SEARCHES,
                search["metadata"]["name"],
                search,
                dry_run=dry_run,
                field_manager=_FIELD_MANAGER,
                _content_type="application/apply-patch+yaml",
                _request_timeout=TIMEOUT,
            )
        except client.ApiException as error:
            # A missing namespace is answered with a Status, and a missing kind with a line of text.
            if error.status == HTTPStatus.NOT_FOUND and "namespaces" not in str(error.body):
                raise UserError("evosearch is not installed in this cluster") from None
            raise
    # The client drops the answer if the search is new.
    return applied or {}
