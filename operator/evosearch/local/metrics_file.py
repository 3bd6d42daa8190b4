"""An attempt's scores from `trainer.metricsFile`, read between the runner's other work."""

import time
from pathlib import Path

from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.contract.metrics_files.follower import Follower, leftovers
from evosearch.contract.metrics_files.messages import MessageReader
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.contract.readings import Readings
from evosearch.search.attempt_state import Failure

# Listing a large folder is slow, so each look is followed by a pause this many times as long.
_PAUSE_FACTOR = 10


class MetricsFile:
    def __init__(self, spec: SearchSpec, folder: Path) -> None:
        """Make it before the trainer starts."""
        wanted = Wanted.of(spec)
        self._follower = Follower(folder, wanted, leftovers(folder, wanted))
        self._reader = MessageReader(spec)
        self._look_at = 0.0

    def look(self) -> Readings:
        if time.monotonic() >= self._look_at:
            started = time.thread_time()
            for message in self._follower.look():
                self._reader.take(message)
            self._look_at = time.monotonic() + _PAUSE_FACTOR * (time.thread_time() - started)
        return self._reader.readings

    def last_look(self) -> tuple[Readings, Failure | None]:
        for message in self._follower.last_look():
            self._reader.take(message)
        fault = self._reader.fault
        return self._reader.readings, Failure(Reason.NO_SCORE, fault) if fault else None
