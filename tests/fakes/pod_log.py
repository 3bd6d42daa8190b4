"""A container's log as containerd writes it and the kubelet serves it.

Each of its two streams is held back until a line ends or a buffer is full. Only the newest file is served,
unless a reader has the old one open.
"""

import asyncio
from datetime import datetime

from evosearch.kube.client import ApiError

_ENTRY_BYTES = 16_384


class FakeLog:
    def __init__(self, clock):
        self.is_reachable, self.has_ended = True, False
        self._clock, self._entries, self._file_start = clock, [], 0
        self._unwritten = {"stdout": b"", "stderr": b""}
        self._cuts, self._changed = 0, asyncio.Event()

    def write(self, text, stream="stdout"):
        """A long line takes several entries, each with its own time, and the other stream's go in between."""
        data, start = self._unwritten[stream] + text.encode(), 0
        while end := data.find(b"\n", start, start + _ENTRY_BYTES) + 1 or (
            len(data) - start >= _ENTRY_BYTES and start + _ENTRY_BYTES
        ):
            self._add(data[start:end])
            start = end
        self._unwritten[stream] = data[start:]
        self._wake()

    def rotate(self):
        self._file_start = len(self._entries)

    def cut_streams(self):
        self._cuts += 1
        self._wake()

    def end(self):
        for rest in filter(None, self._unwritten.values()):
            self._add(rest)
        self.has_ended, self._unwritten = True, dict.fromkeys(self._unwritten, b"")
        self._wake()

    async def stream(self, follow=False, timestamps=None, **query):
        place, cuts, is_new_line = self._file_start, self._cuts, True
        if "tailLines" in query:
            place = max(place, len(self._entries) - query["tailLines"])
        since = datetime.fromisoformat(query.get("sinceTime", "2000-01-01T00:00:00Z"))
        room = query.get("limitBytes", 2**62)
        while True:
            if cuts != self._cuts or not self.is_reachable:
                raise ApiError(0, "the stream was cut")
            data, entries, place = bytearray(), self._entries[place:], len(self._entries)
            for stamp, text in entries:
                if datetime.fromisoformat(stamp) >= since:
                    data += f"{stamp} ".encode() + text if timestamps and is_new_line else text
                is_new_line = text.endswith(b"\n")
            data, room = bytes(data[:room]), max(room - len(data), 0)
            for start in range(0, len(data), 2**15):
                yield data[start : start + 2**15]
            if place == len(self._entries) and cuts == self._cuts:
                if not follow or self.has_ended:
                    return
                await self._changed.wait()

    def _add(self, entry):
        stamp = f"{self._clock():%Y-%m-%dT%H:%M:%S.%f}"[:-3] + f"{len(self._entries) % 10**6:06d}Z"
        self._entries.append((stamp, entry))

    def _wake(self):
        self._changed.set()
        self._changed = asyncio.Event()
