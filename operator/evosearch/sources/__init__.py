"""One way to read and steer a search, whether it lives in a run folder or on a cluster.

Nothing here prints. What a user should hear while a call is under way goes to a function of the caller's.
"""

from pathlib import Path

from evosearch.errors import UserError
from evosearch.sources.folder import FolderCatalog, FolderSource
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import Catalog, Receipt, Source

__all__ = ["Catalog", "Receipt", "Snapshot", "Source", "open_catalog", "open_source"]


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
