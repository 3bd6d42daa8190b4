"""The searches in a namespace."""

import re
import threading
from http import HTTPStatus

from kubernetes import client, watch

from evosearch.api import GROUP, VERSION
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.errors import UserError
from evosearch.sources.cluster.connection import INDIVIDUALS, NOT_INSTALLED, SEARCHES, TIMEOUT, Cluster
from evosearch.sources.cluster.search import ClusterSource, SearchObject
from evosearch.sources.snapshot import IndividualCache, Snapshot
from evosearch.sources.source import Source

# A watch ends by itself, and only a further look begins the next. So a feed that is left needs no closing.
_WATCH_SECONDS = 45


class Feed:
    """A search's individuals, listed once and then kept up to date by a watch."""

    def __init__(self, cluster: Cluster, selector: str) -> None:
        self._cluster, self.selector = cluster, selector
        self._lock = threading.Lock()
        self._records = IndividualCache()
        self._version: str | None = None
        """The resource version that the records have reached. None if they must be listed."""
        self._watch = threading.Thread()
        self._failure: Exception | None = None

    def records(self) -> IndividualCache:
        """Raises what the last watch failed with, since the records are then out of date."""
        with self._lock, self._cluster.explaining():
            if not self._watch.is_alive():
                failure, self._failure = self._failure, None
                if self._version is None:
                    self._list()
                self._watch = threading.Thread(target=self._follow, daemon=True)
                self._watch.start()
                if failure:
                    raise failure
            return self._records

    def _list(self) -> None:
        records = IndividualCache()
        for page in self._cluster.pages(INDIVIDUALS, self.selector):
            for body in page["items"]:
                records.put(Individual.model_validate(body))
        self._records, self._version = records, page["metadata"]["resourceVersion"]

    def _follow(self) -> None:
        try:
            self._take_events()
        except Exception as error:
            if isinstance(error, client.ApiException) and error.status == HTTPStatus.GONE:
                self._version = None
            else:
                self._failure = error

    def _take_events(self) -> None:
        events = watch.Watch().stream(
            client.CustomObjectsApi(self._cluster.client).list_namespaced_custom_object,
            *(GROUP, VERSION, self._cluster.namespace, INDIVIDUALS),
            label_selector=self.selector,
            resource_version=self._version,
            allow_watch_bookmarks=True,
            timeout_seconds=_WATCH_SECONDS,
            _request_timeout=TIMEOUT,
        )
        for event in filter(None, events):
            body = event["raw_object"]
            if event["type"] == "DELETED":
                self._records.remove(body["spec"]["index"])
            elif event["type"] != "BOOKMARK":
                self._records.put(Individual.model_validate(body))
            self._version = body["metadata"]["resourceVersion"]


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
