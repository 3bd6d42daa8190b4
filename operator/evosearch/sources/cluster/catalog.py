"""The searches in a namespace."""

import re
from http import HTTPStatus

from kubernetes import client

from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.errors import UserError
from evosearch.sources.cluster.connection import NOT_INSTALLED, SEARCHES, Cluster
from evosearch.sources.cluster.feed import Feed
from evosearch.sources.cluster.search import ClusterSource, SearchObject
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import Source


class ClusterCatalog:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.place = f"namespace {cluster.namespace} at {cluster.client.configuration.host}"

    def overviews(self) -> dict[str, Snapshot | str]:
        with self._cluster.explaining():
            try:
                bodies = {body["metadata"]["name"]: body for body in self._cluster.listed(SEARCHES)}
            except client.ApiException as error:
                if error.status == HTTPStatus.NOT_FOUND:
                    raise UserError(NOT_INSTALLED) from None
                raise
        overviews: dict[str, Snapshot | str] = {}
        for name, body in bodies.items():
            try:
                overviews[name] = SearchObject.of(body).snapshot([])
            except SpecError as error:
                overviews[name] = str(error)
        return overviews

    def source(self, name: str) -> Source:
        if not re.fullmatch(r"[a-z0-9][-.a-z0-9]{0,252}", name):
            raise UserError(f"{name} cannot name a search on a cluster")
        return _WatchingSource(self._cluster, name)


class _WatchingSource(ClusterSource):
    _feed: Feed | None = None

    def _individuals(self, search: SearchObject) -> list[Individual]:
        # A search that is deleted and made again has other individuals.
        if not self._feed or self._feed.selector != search.owner.selector:
            self._feed = Feed(self._cluster, search.owner.selector)
        return self._feed.records().as_read(search.spec)
