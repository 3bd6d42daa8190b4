"""One way to read and steer a search, whether it lives in a run folder or on a cluster.

Nothing here prints. What a user should hear while a call is under way goes to a function of the caller's.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.errors import UserError
from evosearch.sources.folder import FolderCatalog, FolderSource
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import Catalog, Notify, Receipt, Source
from evosearch.specfile.documents import WrittenSearch

if TYPE_CHECKING:
    from evosearch.shipping.shipment import Shipment

__all__ = [
    "Catalog",
    "Receipt",
    "Snapshot",
    "Source",
    "checked_for",
    "manifests_of",
    "open_catalog",
    "open_source",
    "submit",
]


def open_source(
    name: str | None = None,
    folder: Path | None = None,
    namespace: str | None = None,
    context: str | None = None,
    reader_image: str | None = None,
) -> Source:
    """The search `name` on a cluster, or the one in `folder`. `reader_image` reads a cluster's claim."""
    if folder and not name:
        return FolderSource(folder)
    if folder or not name:
        raise UserError("name either a search on the cluster or, with --dir, a run folder")
    if "/" in name:
        raise UserError(f"{name} cannot name a search; for a run folder, use --dir {name}")
    # The Kubernetes client takes a second to import, and a run folder does not need it.
    from evosearch.sources.cluster.connection import Cluster
    from evosearch.sources.cluster.search import ClusterSource

    return ClusterSource(Cluster(namespace, context), name, reader_image)


def checked_for(search: WrittenSearch, namespace: str | None, context: str | None) -> SearchSpec:
    """Some refusals apply only to a new search. The cluster is asked only if all of this spec's are such."""
    try:
        return search.checked()
    except SpecError as refusal:
        try:
            search.checked(SearchStatus(seed=0))
            stored = open_source(search.name, namespace=namespace, context=context).overview()
        except (SpecError, UserError):
            raise refusal from None
    return search.checked(stored.status)


def submit(
    shipment: "Shipment", namespace: str | None, context: str | None, notify: Notify
) -> tuple[Source, str]:
    """Make or edit a search on a cluster. Returns it, and its namespace."""
    from evosearch.sources.cluster import submit

    return submit.submit(shipment, namespace, context, notify)


def manifests_of(shipment: "Shipment", namespace: str | None) -> list[Json]:
    """What `submit` would create, for kubectl or Git."""
    from evosearch.sources.cluster.code import secret_of

    namespace = namespace or shipment.search["metadata"].get("namespace")
    place = {"namespace": namespace} if namespace else {}
    objects = [*map(secret_of, shipment.parts.values()), shipment.search]
    return [each | {"metadata": each["metadata"] | place} for each in objects]


def open_catalog(
    folder: Path | None = None, namespace: str | None = None, context: str | None = None
) -> Catalog:
    """The searches in and below `folder`, or else those on a cluster."""
    if folder and (namespace or context):
        raise UserError(f"{folder}: is a folder, which has no namespace or context")
    if folder:
        return FolderCatalog(folder)
    from evosearch.sources.cluster.catalog import ClusterCatalog
    from evosearch.sources.cluster.connection import Cluster

    return ClusterCatalog(Cluster(namespace, context))
