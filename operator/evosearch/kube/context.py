"""What the parts of a pass share, including the operator's health, which the probes report."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from evosearch.api.reasons import Reason
from evosearch.clock import Clock, utc_now
from evosearch.history.budget import Obstacle
from evosearch.kube.client import ApiError, Client
from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings

# kopf reconnects a silent watch after 70 s.
_LONGEST_LAG = 90

T = TypeVar("T")
# A quarter of the client's, so that one wide search cannot keep the others waiting.
_CALLS_IN_FLIGHT = 8
logger = logging.getLogger("evosearch")


class Health:
    """What the probes answer. A watch is dead when it has long failed to deliver what a list has shown."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.missing_crd: str | None = None
        self.unreachable: str | None = "the API server has not answered yet"
        self._clock = clock
        self._heard: dict[tuple[str, str], int] = {}
        self._owed: dict[tuple[str, str], tuple[int, float]] = {}

    def heard(self, plural: str, namespace: str, version: int) -> None:
        """A watch delivered this version."""
        key = (plural, namespace)
        self._heard[key] = max(version, self._heard.get(key, 0))
        if key in self._owed and self._owed[key][0] <= version:
            del self._owed[key]

    def listed(self, plural: str, namespace: str, version: int) -> None:
        """A list showed this version, so the watch owes it."""
        if version > self._heard.get((plural, namespace), 0):
            self._owed.setdefault((plural, namespace), (version, self._clock()))

    def fault(self) -> str | None:
        """Name what a restart or an administrator must mend. An outage of the API server does not count."""
        for (plural, namespace), (_, since) in self._owed.items():
            if self._clock() - since > _LONGEST_LAG and not self.unreachable:
                return f"the watch on {plural} in {namespace} delivers nothing"
        return self.missing_crd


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


class Refusals:
    """The calls of one pass that a quota or a policy refused. The rest of the pass goes on without them."""

    def __init__(self) -> None:
        self.first: Obstacle | None = None

    @contextlib.contextmanager
    def noted_as(self, reason: Reason) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if not error.is_a_refusal:
                raise
            self.first = self.first or Obstacle(reason, str(error))
