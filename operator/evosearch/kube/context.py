"""What the parts of a pass share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from evosearch.clock import Clock, utc_now
from evosearch.kube.client import Client
from evosearch.kube.health import Health
from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings

T = TypeVar("T")

# A quarter of the client's, so that one wide search cannot keep the others waiting.
_CALLS_IN_FLIGHT = 8

logger = logging.getLogger("evosearch")


@dataclass(frozen=True)
class Context:
    client: Client
    settings: Settings
    health: Health
    owner: Owner
    due: asyncio.Event
    """Set to ask for a pass."""
    clock: Clock = utc_now

    def log(self, level: int, message: str, exc_info: bool = False, **fields: object) -> None:
        where = {"namespace": self.owner.namespace, "search": self.owner.name}
        logger.log(level, message, exc_info=exc_info, extra=where | fields)


async def for_each(items: Iterable[T], act: Callable[[T], Awaitable[None]]) -> None:
    """Act on a few items at a time. A failure lets no more begin, and is raised once all are still."""
    waiting = list(items)[::-1]

    async def work() -> None:
        try:
            while waiting:
                await act(waiting.pop())
        finally:
            waiting.clear()

    workers = [work() for _ in waiting[:_CALLS_IN_FLIGHT]]
    for outcome in await asyncio.gather(*workers, return_exceptions=True):
        if outcome:
            raise outcome
