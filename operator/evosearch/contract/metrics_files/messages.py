"""A follower's messages, turned into readings.

`{"metrics": {...}, "step": 3}`          an evaluation or, without the score, metrics that go with the last
`{"text": "..."}`                        a line of a file that is read as a log
`{"end": null, "withoutMetrics": "..."}` the last: what was wrong, and what to say if no metric was found
"""

from evosearch.api.base import Json
from evosearch.api.curve import Curve
from evosearch.api.spec import SearchSpec
from evosearch.contract.log_reader import LogReader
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
