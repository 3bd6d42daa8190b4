"""A follower's messages, turned into readings.

`{"metrics": {...}, "step": 3}`          an evaluation or, without the score, metrics that go with the last
`{"text": "..."}`                        a line of a file that is read as a log
`{"end": null, "withoutMetrics": "..."}` the last: what was wrong, and what to say if no metric was found
"""

import contextlib
import dataclasses
import json
from datetime import datetime
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.curve import Curve
from evosearch.api.spec import SearchSpec
from evosearch.contract.log_reader import LogReader
from evosearch.contract.metrics_files.follower import Follower
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.contract.readings import Readings, numbers_in


class MessageReader:
    def __init__(self, spec: SearchSpec, saved: str | None = None, stored: Curve | None = None) -> None:
        """The arguments are those of a `LogReader`."""
        self._objective = spec.objective
        self._log = LogReader(spec, saved, stored)
        self.fault: str | None = None
        """After the last message: why the attempt has no result."""

    @property
    def readings(self) -> Readings:
        return self._log.readings

    def save(self) -> str:
        return self._log.save()

    def take(self, message: Json) -> None:
        if "text" in message:
            self._log.feed(message["text"].encode() + b"\n")
        elif "metrics" in message:
            step = message.get("step")
            self._add(numbers_in(message["metrics"]), None if step is None else float(step))
        elif "end" in message:
            self._log.close()
            fault = message["end"] or (None if self.readings.last else message["withoutMetrics"])
            self.fault = str(fault) if fault else None

    def _add(self, metrics: dict[str, float], step: float | None) -> None:
        if step is None and self._objective.step and self._objective.metric in metrics:
            self.readings.warn(
                "no step",
                f"The metrics file has no {self._objective.step}, which objective.step names, beside"
                f" {self._objective.metric}. Its scores are counted instead.",
            )
        self.readings.add(metrics, step)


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


def read_finished(spec: SearchSpec, path: Path) -> MessageReader:
    """`path` is such a file, or a folder that stands for EVOSEARCH_OUTPUT."""
    path, wanted, reader = path.resolve(), Wanted.of(spec), MessageReader(spec)
    if not path.is_dir():
        path, wanted = path.parent, dataclasses.replace(wanted, pattern=path.name)
    for message in Follower(path, wanted, {}).last_look():
        reader.take(message)
    return reader
