"""Reading a trainer's log in the background: each line once, and in bounded time and memory."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from typing import Any

from evosearch.api.individual import Bookmark, IndividualStatus
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import CONTAINER
from evosearch.contract.log_reader import LogReader
from evosearch.contract.log_tail import LINES_NEEDED, LogTail
from evosearch.contract.metrics_files.messages import SidecarReader
from evosearch.contract.readings import Readings
from evosearch.kube.client import ApiError
from evosearch.kube.context import Context
from evosearch.kube.workload.pods import Exited
from evosearch.search.write_buffer import BYTES_AT_RISK

_STAMP = re.compile(rb"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d)) ", re.MULTILINE)
_LONGEST_HELD_BACK = 2**16
# Output and errors are stamped apart, so a line may be a moment older than the one before it.
_DISORDER = timedelta(seconds=1)

# The kubelet keeps 10 MiB by default, but rotates only every 10 s.
_MOST_BYTES = 32 * 2**20
_LAST_LINES = 2000
_FOLLOWER_PATIENCE, _TAIL_PATIENCE = 30, 2
_UNREADABLE_AFTER = 120
_PAUSE_AFTER_AN_ERROR, _PAUSE_AFTER_NEWS, _PAUSE_AFTER_NOTHING = 1, 2, 10
_ROTATED = "Part of its log was rotated away unread, so scores that it printed there are missing."
_SKIPPED = "Its log grew too fast to be read whole, so scores in the part that was skipped are missing."
_readers_turn = asyncio.Lock()


class LogPosition:
    """The first line with the newest stamp that was read, and the bytes read from that line's start on."""

    def __init__(self, timestamp: str = "", offset: int = 0) -> None:
        self._stamp, self.offset = timestamp.encode(), offset
        self.has_gap = False
        """Set if a stream went on from somewhere after this place."""
        self.reconnect()

    @property
    def timestamp(self) -> str:
        return self._stamp.decode()

    @property
    def is_seeking(self) -> bool:
        """Whether the current stream has yet to show the place."""
        return self._to_skip is None

    def reconnect(self) -> dict[str, str]:
        """Begin a new stream. Returns what to add to its query."""
        self._held_back, self._is_at_line_start = b"", True
        self._to_skip = None if self._stamp else 0
        if not self._stamp:
            return {"timestamps": "true"}
        since = datetime.fromisoformat(self.timestamp).astimezone(UTC) - _DISORDER
        return {"timestamps": "true", "sinceTime": since.strftime("%Y-%m-%dT%H:%M:%SZ")}

    def new_in(self, chunk: bytes) -> bytes:
        """What the stream's next chunk adds, without stamps. An unfinished line waits for its end."""
        data = self._held_back + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if not end and len(data) > _LONGEST_HELD_BACK:
            end = len(data)
        self._held_back = data[end:]
        return self._read(data[:end])

    def rest(self) -> bytes:
        """The last line of a log that has ended without a line break."""
        data, self._held_back = self._held_back, b""
        return self._read(data)

    def _read(self, data: bytes) -> bytes:
        if not data:
            return b""
        # With the byte before them, so that `^` matches only where a line begins.
        data = (b"\n" if self._is_at_line_start else b" ") + data
        self._is_at_line_start = data.endswith(b"\n")
        start = self._start_of_news(data)
        if start == len(data):
            return b""
        data = data[start - 1 :]
        newest = max(_STAMP.findall(data, 1), default=b"")
        if newest > self._stamp:
            self._stamp, self.offset = newest, len(data) - data.index(b"\n" + newest) - 1
        else:
            self.offset += len(data) - 1
        return _STAMP.sub(b"", data)[1:]

    def _start_of_news(self, data: bytes) -> int:
        start = 1
        if self._to_skip is None:
            line = next((found for found in _STAMP.finditer(data, 1) if found[1] >= self._stamp), None)
            if not line:
                return len(data)
            is_the_place = line[1] == self._stamp
            self.has_gap |= not is_the_place
            start, self._to_skip = line.start(), self.offset if is_the_place else 0
        skipped = min(self._to_skip, len(data) - start)
        self._to_skip -= skipped
        return start + skipped


class TrainerLog:
    _container = CONTAINER
    _new_reader: type[LogReader | SidecarReader] = LogReader

    def __init__(self, context: Context, spec: SearchSpec, pod: str, status: IndividualStatus) -> None:
        """`status` is the individual's, whose bookmark says how far an earlier operator had read."""
        self._context, self._pod = context, pod
        self._reader, self._position, self._bytes_read = self._new_reader(spec), LogPosition(), 0
        self._bookmark = status.progress.bookmark if status.progress else None
        if saved := self._bookmark:
            # A trainer's token can write nonsense here, and the log is then read from its start.
            with contextlib.suppress(ValueError):
                self._reader, self._position = (
                    self._new_reader(spec, saved.reader, status.curve),
                    LogPosition(saved.timestamp, saved.offset),
                )
                self._bytes_read = saved.bytes_read
        self._is_resumed = self._bytes_read > 0
        self._bytes_at_last_wake = self._bytes_read
        self._follower: asyncio.Task[None] | None = None
        self._has_ended = asyncio.Event()
        self._was_cut = True
        """Whether the latest stream, if there was one, broke off."""
        self._last_read: asyncio.Task[bool] | None = None
        self._fetched_tail: str | None = None

    @property
    def readings(self) -> Readings:
        return self._reader.readings

    @property
    def bookmark(self) -> Bookmark | None:
        """Goes with `readings` as they are at this instant."""
        position = self._position
        if position.timestamp and (not self._bookmark or self._bookmark.bytes_read != self._bytes_read):
            self._bookmark = Bookmark(
                timestamp=position.timestamp,
                offset=position.offset,
                bytes_read=self._bytes_read,
                reader=self._reader.save(),
            )
        return self._bookmark

    def tail(self) -> str:
        return self._fetched_tail or self._reader.tail()

    def follow(self) -> None:
        """Following gives scores while training goes on, and saves those that rotation would drop."""
        if not self._follower:
            self._follower = asyncio.create_task(self._follow())

    def read_to_end(self, is_needed: bool, state: Exited) -> asyncio.Task[bool]:
        """Once the trainer has ended. The task says if the end could be read, and tries on if `is_needed`."""
        if not self._last_read:
            self._has_ended.set()
            self._last_read = asyncio.create_task(self._read_to_end(is_needed, state))
        return self._last_read

    async def fetch_tail(self, ended: Exited | None = None) -> None:
        """Fetch the last lines of a log that was not read from its start, or of the `ended` container."""
        tail, query = LogTail(), {"tailLines": LINES_NEEDED, "limitBytes": _MOST_BYTES}
        pod, container = (ended.pod, ended.container) if ended else (self._pod, CONTAINER)
        stream = self._context.client.log(self._context.owner.namespace, pod, container=container, **query)
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_TAIL_PATIENCE):
                async for chunk in stream:
                    tail.feed(chunk)
            self._fetched_tail = tail.text()

    def close(self) -> None:
        for task in filter(None, (self._follower, self._last_read)):
            task.cancel()

    async def _follow(self) -> None:
        """A stream ends with the trainer, but also when a proxy or the API server lets go of it."""
        while not self._has_ended.is_set():
            bytes_read = self._bytes_read
            self._was_cut, pause = True, _PAUSE_AFTER_AN_ERROR
            with contextlib.suppress(ApiError):
                await self._read(follow=True)
                self._was_cut = False
                pause = _PAUSE_AFTER_NEWS if self._bytes_read > bytes_read else _PAUSE_AFTER_NOTHING
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._has_ended.wait()

    async def _read_to_end(self, is_needed: bool, state: Exited) -> bool:
        if (state.pod, state.container) != (self._pod, CONTAINER):  # an init container or another node failed
            await self.fetch_tail(state)
            return True
        if self._follower:
            # Its stream holds on to a file that a new one would no longer be given.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._follower, _FOLLOWER_PATIENCE if is_needed else _TAIL_PATIENCE)
        clock = asyncio.get_running_loop().time
        give_up_at = clock() + (_UNREADABLE_AFTER if is_needed else 0)
        while True:
            with contextlib.suppress(ApiError):
                await self._read_rest()
                break
            if clock() >= give_up_at:
                return False
            await asyncio.sleep(_PAUSE_AFTER_AN_ERROR)
        if self._is_resumed:
            await self.fetch_tail()
        return True

    async def _read_rest(self) -> None:
        """All that is left, or else the last lines: a byte limit alone would cut off the end."""
        for extent in ({}, {"tailLines": _LAST_LINES}, {"tailLines": 5}):
            if extent:
                self.readings.warn("gap", _SKIPPED)
            if await self._read(limitBytes=_MOST_BYTES, **extent) < _MOST_BYTES:
                break
        self._reader.feed(self._position.rest())
        # An empty log after a rotation hides nothing from a follower that was sent all until the end.
        if self._position.is_seeking and self._was_cut:
            self.readings.warn("gap", _ROTATED)
        self._reader.close()

    async def _read(self, **query: Any) -> int:
        """Read one stream from the position on. Returns its size."""
        size = 0
        async for chunk in self._stream(self._container, **self._position.reconnect(), **query):
            size += len(chunk)
            # All readers together get a third of the event loop, however much is printed.
            async with _readers_turn:
                started = time.thread_time()
                self._take(self._position.new_in(chunk))
                await asyncio.sleep(2 * (time.thread_time() - started))
        return size

    def _take(self, news: bytes) -> None:
        if self._position.has_gap:
            self.readings.warn("gap", _ROTATED)
        scores_seen = self.readings.state.scores_seen
        self._reader.feed(news)
        self._bytes_read += len(news)
        is_at_risk = self._bytes_read - self._bytes_at_last_wake >= BYTES_AT_RISK
        if is_at_risk or self.readings.state.scores_seen != scores_seen:
            self._bytes_at_last_wake = self._bytes_read
            self._context.due.set()

    def _stream(self, container: str, **query: Any) -> AsyncIterator[bytes]:
        return self._context.client.log(
            self._context.owner.namespace, self._pod, container=container, **query
        )
