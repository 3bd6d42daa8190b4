"""Writes a search's status, and then tells of it in Events and metrics."""

import time
from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.status import SearchStatus
from evosearch.kube import metrics
from evosearch.kube.client import SEARCHES
from evosearch.kube.context import Context
from evosearch.kube.reconcile import events

# Counts and scores may trail by this much. A change of phase never does.
_LEAST_SECONDS_APART = 2


class StatusWriter:
    def __init__(self, context: Context, search: Json) -> None:
        self._context = context
        self.status = self._stored = SearchStatus.model_validate(search.get("status", {}))
        self.news: list[events.Event] = []
        self._written_at = 0.0

    @property
    def seconds_until_due(self) -> float | None:
        return (
            None
            if self.status == self._stored
            else self._written_at + _LEAST_SECONDS_APART - time.monotonic()
        )

    def is_final(self, search: Json) -> bool:
        """Whether the stored status says that the search, as it now reads, is over."""
        stored = self._stored
        return bool(stored.completion_time) and stored.observed_generation == search["metadata"]["generation"]

    async def write(self, status: SearchStatus, now: datetime) -> None:
        before, owner, self.status = self._stored, self._context.owner, status
        metrics.show_status(owner, status)
        is_urgent = (status.phase, status.observed_generation) != (before.phase, before.observed_generation)
        if (wait := self.seconds_until_due) is None or (wait > 0 and not is_urgent):
            return
        operations: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": owner.uid},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        await self._context.client.patch(SEARCHES, owner.namespace, f"{owner.name}/status", operations)
        self._stored, self._written_at = status, time.monotonic()
        news, self.news = [*self.news, *events.about_status(before, status)], []
        await events.send(self._context, news, now)
