"""A follower's messages, turned into readings.

`{"metrics": {...}}`                     an evaluation or, without the score, metrics that go with the last
`{"text": "..."}`                        a line of a file that is read as a log
`{"tooLarge": "..."}`                    a limit has been passed, so the trainer can be ended at once
`{"end": null, "withoutMetrics": "..."}` the last: what was wrong, and what to say if no metric was found
"""

import contextlib
import dataclasses
import json
from datetime import datetime
from pathlib import Path
from typing import Any

from evosearch.api.base import Json
from evosearch.api.spec import SearchSpec
from evosearch.contract.log_reader import LogReader
from evosearch.contract.metrics_files.follower import Follower
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.contract.readings import Readings
from evosearch.contract.records import numbers_in

_LONGEST_LINE = 2**20
# A sidecar's log may hold a traceback too, and no line of it may stop the operator.
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class MessageReader(LogReader):
    fault: str | None = None
    """After the last message: why the attempt has no result."""
    too_large: str | None = None

    def take(self, message: Json) -> None:
        if "text" in message:
            self.feed(message["text"].encode() + b"\n")
        elif "metrics" in message:
            # The sidecar of a pod that 0.2.0 started has found the step already.
            step = message.get("step")
            self.readings.add(numbers_in(message["metrics"]), None if step is None else float(step))
        elif "tooLarge" in message:
            self.too_large = str(message["tooLarge"])
        elif "end" in message:
            self.close()
            fault = message["end"] or (None if self.readings.last else message["withoutMetrics"])
            self.fault = str(fault) if fault else None


def ending_in(log: bytes, trainers_end: datetime) -> list[Json] | None:
    """The last messages, if the log's last line comes from a look after the trainer's end."""
    with contextlib.suppress(*_NONSENSE):
        line = json.loads(log.splitlines()[-1])
        # Kubernetes rounds the trainer's end down to a second.
        if line["at"] >= trainers_end.timestamp() + (0 if line["isLast"] else 1):
            return list(line["ending"])
    return None


class SidecarReader:
    """A sidecar's log, read with the methods and the arguments of a `LogReader`."""

    def __init__(self, spec: SearchSpec, *earlier: Any) -> None:
        self._spec, self._messages = spec, MessageReader(spec, *earlier)
        self._unfinished_line, self._may_lack_start = b"", False

    @property
    def readings(self) -> Readings:
        return self._messages.readings

    @property
    def too_large(self) -> str | None:
        return self._messages.too_large

    def feed(self, data: bytes) -> None:
        *lines, rest = (self._unfinished_line + data).split(b"\n")
        self._unfinished_line = rest[-_LONGEST_LINE:]
        for line in lines:
            with contextlib.suppress(*_NONSENSE):
                message = json.loads(line)
                if "start" in message:
                    self._messages = MessageReader(self._spec, series=self.readings.state.expected)
                elif self._may_lack_start:
                    self.note_gap("The start of its sidecar's log was rotated away unread.")
                self._may_lack_start = False
                self._messages.take(message)

    def note_gap(self, message: str | None) -> None:
        self._may_lack_start = not message
        if message:
            self.readings.note_gap(message)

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


def read_finished(spec: SearchSpec, path: Path) -> MessageReader:
    """`path` is such a file, or a folder that stands for EVOSEARCH_OUTPUT."""
    path, wanted, reader = path.resolve(), Wanted.of(spec), MessageReader(spec)
    if not path.is_dir():
        path, wanted = path.parent, dataclasses.replace(wanted, pattern=path.name)
    for message in Follower(path, wanted, {}).last_look():
        reader.take(message)
    return reader
