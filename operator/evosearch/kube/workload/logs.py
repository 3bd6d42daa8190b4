"""Reading a trainer's log, in the background and in bounded time and memory."""

import asyncio
import contextlib
import time
from typing import Any

from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import CONTAINER
from evosearch.contract.log_reader import LogReader
from evosearch.contract.readings import Readings
from evosearch.kube.client import ApiError
from evosearch.kube.context import Context

# The kubelet keeps 10 MiB by default, but rotates only every 10 s.
_MOST_BYTES = 16 * 2**20
_LAST_LINES = 2000
_FOLLOWER_PATIENCE = 30
_UNREADABLE_AFTER = 120
# A log that ends was most likely that of a trainer that has ended, and its pod's status will soon say so.
_PAUSE_AFTER_ITS_END, _PAUSE_AFTER_AN_ERROR = 10, 1

_followers_turn = asyncio.Lock()


class TrainerLog:
    def __init__(self, context: Context, spec: SearchSpec, pod: str) -> None:
        self._context, self._spec, self._pod = context, spec, pod
        self._followed = LogReader(spec)
        self._follower: asyncio.Task[bool] | None = None
        self._paused_until = 0.0
        self._last_read: asyncio.Task[LogReader | None] | None = None

    @property
    def so_far(self) -> Readings:
        return self._followed.readings

    def follow(self) -> None:
        """Following gives scores while training goes on, and saves one that rotation would drop."""
        if not self._follower or (self._follower.done() and time.monotonic() >= self._paused_until):
            self._follower = asyncio.create_task(self._follow())

    def read_to_end(self, container: str, is_needed: bool) -> asyncio.Task[LogReader | None]:
        """The task gives None if the log cannot be had, after trying for a while if it `is_needed`."""
        if not self._last_read:
            self._last_read = asyncio.create_task(self._read_to_end(container, is_needed))
        return self._last_read

    def close(self) -> None:
        for task in filter(None, (self._follower, self._last_read)):
            task.cancel()

    async def _follow(self) -> bool:
        """Whether the stream ran to its end."""
        reader, metric = LogReader(self._spec), self._spec.objective.metric
        try:
            async for chunk in self._stream(container=CONTAINER, follow=True):
                self._followed = reader
                before = (reader.readings.last.get(metric), len(reader.readings.curve))
                # All followers together get a third of the event loop, however much is printed.
                async with _followers_turn:
                    started = time.thread_time()
                    reader.feed(chunk)
                    await asyncio.sleep(2 * (time.thread_time() - started))
                if (reader.readings.last.get(metric), len(reader.readings.curve)) != before:
                    self._context.due.set()
                    await asyncio.sleep(0.1 if len(chunk) < 4096 else 0)
        except ApiError:
            self._paused_until = time.monotonic() + _PAUSE_AFTER_AN_ERROR
            return False
        self._paused_until = time.monotonic() + _PAUSE_AFTER_ITS_END
        reader.close()
        return True

    async def _read_to_end(self, container: str, is_needed: bool) -> LogReader | None:
        deadline = time.monotonic() + (_UNREADABLE_AFTER if is_needed else 0)
        while True:
            try:
                reader = await self._read_ending(container)
                break
            except ApiError:
                if time.monotonic() >= deadline:
                    return None
                await asyncio.sleep(2)
        lacks_a_metric = not reader.readings.last.keys() >= set(self._spec.needed_metrics)
        if self._follower and is_needed and (lacks_a_metric or self._spec.objective.aggregate == "Best"):
            # Only a follower that saw the end: the last score of any other may be a half-trained one.
            with contextlib.suppress(TimeoutError):
                if await asyncio.wait_for(self._follower, _FOLLOWER_PATIENCE):
                    self.so_far.add_later(reader.readings)
                    reader.readings = self.so_far
        return reader

    async def _read_ending(self, container: str) -> LogReader:
        """The whole log, or else its last lines: a byte limit alone would cut off the end."""
        for extent in ({}, {"tailLines": _LAST_LINES}, {"tailLines": 5}):
            reader, size = LogReader(self._spec), 0
            async for chunk in self._stream(container=container, limitBytes=_MOST_BYTES, **extent):
                reader.feed(chunk)
                size += len(chunk)
                await asyncio.sleep(0)
            if size < _MOST_BYTES:
                reader.close()
                return reader
        return LogReader(self._spec)

    def _stream(self, **query: Any) -> Any:
        return self._context.client.log(self._context.owner.namespace, self._pod, **query)
