"""Kubernetes Events on a search. They are news, never state, so one that cannot be sent is dropped."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from evosearch.api import API_VERSION
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.kube.client import EVENTS, ApiError
from evosearch.kube.context import Context

_MOST_AT_ONCE = 5


class Event(NamedTuple):
    type: str
    reason: str
    message: str


def about_individual(individual: Individual) -> Event | None:
    status = individual.status
    if status.reason and (
        status.phase == "Failed" or status.reason in (Reason.INTERRUPTED, Reason.NODE_FAULT)
    ):
        return Event("Warning", status.reason, f"{individual.name}: {status.message}")
    return None


def about_status(before: SearchStatus, after: SearchStatus) -> Iterator[Event]:
    if after.best and after.best != before.best:
        yield Event("Normal", "NewBest", f"{after.best.individual} scored {after.best.score:g}.")
    for refusal in after.refused_requests:
        if refusal not in before.refused_requests:
            yield Event("Warning", "RequestRefused", f"{refusal.id}: {refusal.message}")
    old, new = before.condition("Progressing"), after.condition("Progressing")
    if new and (not old or old.reason != new.reason):
        is_calm = after.phase in ("Succeeded", "Suspended") or new.reason in (
            Reason.TRAINING,
            Reason.STARTING,
        )
        yield Event("Normal" if is_calm else "Warning", new.reason, new.message)


async def send(context: Context, events: list[Event], now: datetime) -> None:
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
