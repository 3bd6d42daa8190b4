"""A place in a pod's log. The log API has no offset, but it can stamp each line and start from a time."""

import re
from datetime import UTC, datetime, timedelta

_STAMP = re.compile(rb"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d)) ", re.MULTILINE)
_LONGEST_HELD_BACK = 2**16
# Output and errors are stamped apart, so a line may be a moment older than the one before it.
_DISORDER = timedelta(seconds=1)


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
