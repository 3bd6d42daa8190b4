"""Making or editing a search on a cluster, by server-side apply."""

from http import HTTPStatus

from kubernetes import client

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.errors import UserError
from evosearch.sources.cluster.connection import SEARCHES, TIMEOUT, Cluster
from evosearch.sources.cluster.search import ClusterSource

# Not that of the steering calls, whose requests an edit would otherwise remove.
_FIELD_MANAGER = "evosearch-submit"


def submitted(search: Json, namespace: str | None, context: str | None) -> ClusterSource:
    """The API server refuses an edit that is not allowed, and a value where another tool has set its own."""
    cluster, name = Cluster(namespace, context), search["metadata"]["name"]
    with cluster.explaining():
        try:
            client.CustomObjectsApi(cluster.client).patch_namespaced_custom_object(
                *(GROUP, VERSION, cluster.namespace, SEARCHES, name, search),
                field_manager=_FIELD_MANAGER,
                _content_type="application/apply-patch+yaml",
                _request_timeout=TIMEOUT,
            )
        except client.ApiException as error:
            # A missing namespace is named in the answer, and a missing kind is not.
            if error.status == HTTPStatus.NOT_FOUND and "namespaces" not in str(error.body):
                raise UserError("evosearch is not installed in this cluster") from None
            raise
    return ClusterSource(cluster, name)
