"""Writes a search's status, and then tells of it in Events and metrics."""

import logging
from datetime import datetime, timedelta

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.kube import metrics
from evosearch.kube.client import SEARCHES
from evosearch.kube.context import Context
from evosearch.kube.reconcile import events

# Counts and scores may trail by this much. A change of phase never does.
_LEAST_APART = timedelta(seconds=2)


class StatusWriter:
    def __init__(self, context: Context, search: Json) -> None:
        self._context = context
        self.status = self._stored = SearchStatus.model_validate(search.get("status", {}))
        self.news: list[events.Event] = []
        self._next_write = context.clock()

    @property
    def wake_at(self) -> datetime | None:
        """When a status that is held back will be due."""
        return None if self.status == self._stored else self._next_write

    def tell_of(self, before: Individual, individual: Individual) -> None:
        """Log an individual's change of phase, and keep it for an Event if it is bad news."""
        status = individual.status
        if (before.status.phase, before.attempt) != (status.phase, individual.attempt):
            self.news += filter(None, [events.about_individual(individual)])
            fields: Json = {"individual": individual.name, "score": status.score, "reason": status.reason}
            self._context.log(logging.INFO, status.message or f"The individual is {status.phase}.", **fields)

    def is_final(self, search: Json) -> bool:
        """Whether the stored status says that the search, as it now reads, is over."""
        stored = self._stored
        return bool(stored.completion_time) and stored.observed_generation == search["metadata"]["generation"]

    async def write(self, status: SearchStatus, now: datetime) -> None:
        before, owner, self.status = self._stored, self._context.owner, status
        metrics.show_status(owner, status)
        is_urgent = (status.phase, status.observed_generation) != (before.phase, before.observed_generation)
        if status == before or (now < self._next_write and not is_urgent):
            return
        operations: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": owner.uid},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        await self._context.client.patch(SEARCHES, owner.namespace, f"{owner.name}/status", operations)
        self._stored, self._next_write = status, self._context.clock() + _LEAST_APART
        news, self.news = [*self.news, *events.about_status(before, status)], []
        await events.send(self._context, news, now)
