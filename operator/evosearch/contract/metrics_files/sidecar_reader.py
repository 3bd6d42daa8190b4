"""The sidecar's log, read with the methods of a `LogReader`."""

import contextlib
import json
from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.curve import Curve
from evosearch.api.spec import SearchSpec
from evosearch.contract.metrics_files.messages import MessageReader
from evosearch.contract.readings import Readings

_LONGEST_LINE = 2**20
# The log may hold a traceback too, and no line of it may stop the operator.
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def ending_in(log: bytes, trainers_end: datetime) -> list[Json] | None:
    """The last messages, if the log's last line comes from a look after the trainer's end."""
    with contextlib.suppress(*_NONSENSE):
        line = json.loads(log.splitlines()[-1])
        # Kubernetes rounds the trainer's end down to a second.
        if line["at"] >= trainers_end.timestamp() + (0 if line["isLast"] else 1):
            return list(line["ending"])
    return None


class SidecarReader:
    def __init__(self, spec: SearchSpec, saved: str | None = None, stored: Curve | None = None) -> None:
        self._spec, self._messages = spec, MessageReader(spec, saved, stored)
        self._unfinished_line = b""

    @property
    def readings(self) -> Readings:
        return self._messages.readings

    def feed(self, data: bytes) -> None:
        *lines, rest = (self._unfinished_line + data).split(b"\n")
        self._unfinished_line = rest[-_LONGEST_LINE:]
        for line in lines:
            with contextlib.suppress(*_NONSENSE):
                message = json.loads(line)
                if "start" in message:
                    self._messages = MessageReader(self._spec)
                self._messages.take(message)

    def end_with(self, ending: list[Json]) -> str | None:
        """Returns why the attempt has no result, if so."""
        for message in ending:
            with contextlib.suppress(*_NONSENSE):
                self._messages.take(message)
        return self._messages.fault

    def close(self) -> Readings:
        return self.readings

    def tail(self) -> str:
        """Nothing: the trainer's last lines are in its own log."""
        return ""

    def save(self) -> str:
        return self._messages.save()
