"""Routes watch events to the searches' workers. A replica on standby keeps the list, and runs no worker."""

import asyncio

from evosearch.api.base import Json
from evosearch.kube.client import INDIVIDUALS, SEARCHES, ApiError, Client, Kind, NotFound, version_of
from evosearch.kube.context import Context, Health
from evosearch.kube.names import RESTORING_ANNOTATION, UID_LABEL, Owner
from evosearch.kube.service.worker import Worker
from evosearch.kube.settings import Settings


class Controller:
    def __init__(self, client: Client, settings: Settings, health: Health) -> None:
        self._client, self._settings, self._health = client, settings, health
        self._searches: dict[str, Json] = {}
        self._workers: dict[str, Worker] = {}
        self._is_leading = False

    def notice(self, kind: Kind, body: Json, gone: bool) -> None:
        metadata = body["metadata"]
        self._health.heard(kind.plural, metadata["namespace"], version_of(body))
        if kind == SEARCHES:
            if (
                gone
                or "deletionTimestamp" in metadata
                or RESTORING_ANNOTATION in metadata.get("annotations", ())
            ):
                self._drop(metadata["uid"])
            else:
                self._keep(body)
        elif worker := self._workers.get(metadata.get("labels", {}).get(UID_LABEL)):
            if kind != INDIVIDUALS:
                worker.notice_child(kind, body, gone)
            elif not gone:
                worker.notice_individual(body)

    def notice_deletion(self, individual: Json) -> None:
        if worker := self._workers.get(individual["metadata"].get("labels", {}).get(UID_LABEL)):
            worker.notice_deletion()

    def lead(self) -> None:
        self._is_leading = True
        for body in list(self._searches.values()):
            self._keep(body)

    def step_down(self) -> None:
        self._is_leading = False
        while self._workers:
            self._workers.popitem()[1].stop()

    async def check(self) -> None:
        """Compare the watch with a list, for the probes and for deletions that the watch has missed."""
        try:
            for namespace in self._settings.namespaces or [None]:
                await anext(self._client.pages(INDIVIDUALS, namespace, metadata_only=True, limit=1))
                await self._compare(namespace)
        except NotFound:
            self._health.missing_crd = "the evosearch CRDs are not installed"
        except ApiError as error:
            self._health.unreachable = str(error)
        else:
            self._health.missing_crd = self._health.unreachable = None

    async def _compare(self, namespace: str | None) -> None:
        unlisted = {
            uid for uid, body in self._searches.items() if namespace in (None, Owner.of(body).namespace)
        }
        async for page in self._client.pages(SEARCHES, namespace, metadata_only=True):
            for body in page["items"]:
                unlisted.discard(body["metadata"]["uid"])
                self._health.listed(SEARCHES.plural, body["metadata"]["namespace"], version_of(body))
        for uid in unlisted:
            self._drop(uid)

    def _keep(self, body: Json) -> None:
        owner = Owner.of(body)
        if owner.uid not in self._searches:
            # A namesake proves its predecessor gone, and is about to take over its metrics.
            for other in map(Owner.of, list(self._searches.values())):
                if (other.namespace, other.name) == (owner.namespace, owner.name):
                    self._drop(other.uid)
        metadata = {
            key: value
            for key, value in body["metadata"].items()
            if key not in ("managedFields", "annotations")
        }
        body = self._searches[owner.uid] = {"metadata": metadata, "spec": body["spec"]}
        if worker := self._workers.get(owner.uid):
            worker.notice_search(body)
        elif self._is_leading:
            context = Context(self._client, self._settings, self._health, owner, asyncio.Event())
            self._workers[owner.uid] = Worker(context, body)

    def _drop(self, uid: str) -> None:
        self._searches.pop(uid, None)
        if worker := self._workers.pop(uid, None):
            worker.stop()
