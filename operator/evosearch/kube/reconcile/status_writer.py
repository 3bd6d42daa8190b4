"""Writes a search's status, and then tells of it in Events and metrics."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.kube import metrics
from evosearch.kube.client import EVENTS, SEARCHES, ApiError
from evosearch.kube.context import Context

# Counts and scores may trail by this much. A change of phase never does.
_LEAST_APART = timedelta(seconds=2)

_RENEWAL = timedelta(minutes=1)

_MOST_AT_ONCE = 5


class StatusWriter:
    def __init__(self, context: Context, search: Json) -> None:
        self._context = context
        self.status = self._stored = SearchStatus.model_validate(search.get("status", {}))
        self.news: list[Event] = []
        self._next_write = context.clock()

    @property
    def wake_at(self) -> datetime | None:
        """When a status that is held back will be due."""
        return None if self.status == self._stored else self._next_write

    def tell_of(self, before: Individual, individual: Individual) -> None:
        """Log an individual's change of phase, and keep it for an Event if it is bad news."""
        status = individual.status
        if (before.status.phase, before.attempt) != (status.phase, individual.attempt):
            self.news += filter(None, [_event_about_individual(individual)])
            fields: Json = {"individual": individual.name, "score": status.score, "reason": status.reason}
            self._context.log(logging.INFO, status.message or f"The individual is {status.phase}.", **fields)

    def is_final(self, search: Json) -> bool:
        """Whether the stored status says that the search, as it now reads, is over."""
        stored = self._stored
        return bool(stored.completion_time) and stored.observed_generation == search["metadata"]["generation"]

    async def keep_accepted_spec(self) -> None:
        """Store a newly accepted spec before a trainer starts under it, since the operator may die then."""
        fields = ("accepted_spec", "template_gpus", "pruned_at")
        if self.status.accepted_spec != self._stored.accepted_spec:
            await self._store(self._stored.but(**{field: getattr(self.status, field) for field in fields}))

    async def write(self, status: SearchStatus, now: datetime) -> None:
        before, owner = self._stored, self._context.owner
        self.status = status = _renewed(status, before, now)
        metrics.show_status(owner, status)
        is_urgent = _decisions(status) != _decisions(before)
        if status == before or (now < self._next_write and not is_urgent):
            return
        await self._store(status)
        self._next_write = self._context.clock() + _LEAST_APART
        news, self.news = [*self.news, *_events_about_status(before, status)], []
        await _send(self._context, news, now)

    async def _store(self, status: SearchStatus) -> None:
        owner = self._context.owner
        operations: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": owner.uid},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        await self._context.client.patch(SEARCHES, owner.namespace, f"{owner.name}/status", operations)
        self._stored = status


def _renewed(status: SearchStatus, stored: SearchStatus, now: datetime) -> SearchStatus:
    """Readers cannot see the operator's lease, so they tell by this time whether it is there."""
    if not status.counts.running:
        return status.but(renew_time=None)
    is_fresh = stored.renew_time and now - stored.renew_time < _RENEWAL
    is_the_same = status.but(renew_time=stored.renew_time) == stored
    return stored if is_fresh and is_the_same else status.but(renew_time=now)


def _decisions(status: SearchStatus) -> tuple[object, ...]:
    return (
        status.phase,
        status.observed_generation,
        status.lets_objective_change,
        status.question,
        status.packages,
    )


class Event(NamedTuple):
    type: str
    reason: str
    message: str


def _event_about_individual(individual: Individual) -> Event | None:
    status = individual.status
    if status.reason and (
        status.phase == "Failed" or status.reason in (Reason.INTERRUPTED, Reason.NODE_FAULT)
    ):
        return Event("Warning", status.reason, f"{individual.name}: {status.message}")
    return None


def _events_about_status(before: SearchStatus, after: SearchStatus) -> Iterator[Event]:
    if after.best and after.best != before.best:
        yield Event("Normal", "NewBest", f"{after.best.individual} scored {after.best.score:g}.")
    if after.refused_edit and after.refused_edit != before.refused_edit:
        yield Event("Warning", "EditRefused", after.refused_edit)
    if after.prune_problem and not before.prune_problem:
        yield Event("Warning", "NotPruned", after.prune_problem)
    for refusal in after.refused_requests:
        if refusal not in before.refused_requests:
            yield Event("Warning", "RequestRefused", f"{refusal.id}: {refusal.message}")
    old, new = before.condition("Progressing"), after.condition("Progressing")
    if new and (not old or old.reason != new.reason):
        is_calm = after.phase in ("Succeeded", "Suspended") or new.reason in (
            Reason.TRAINING,
            Reason.STARTING,
            Reason.SUBMITTING,
            Reason.PRUNING,
        )
        yield Event("Normal" if is_calm else "Warning", new.reason, new.message)


async def _send(context: Context, events: list[Event], now: datetime) -> None:
    """Send Events. No state depends on them, so one that cannot be sent is dropped."""
    owner, time = context.owner, now.strftime("%Y-%m-%dT%H:%M:%SZ")
    subject = {"namespace": owner.namespace, "name": owner.name, "uid": owner.uid}
    for event in events[-_MOST_AT_ONCE:]:
        context.log(logging.INFO, event.message, reason=event.reason)
        body = {
            "metadata": {"generateName": f"{owner.prefix}-"},
            "involvedObject": {"apiVersion": API_VERSION, "kind": "EvolutionSearch"} | subject,
            "source": {"component": "evosearch"},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        }
        with contextlib.suppress(ApiError):
            await context.client.create(EVENTS, owner.namespace, body | event._asdict())
