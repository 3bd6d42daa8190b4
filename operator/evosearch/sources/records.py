"""The individuals that a source has read so far, kept so that it need only read what changes."""

import threading

from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.sources.snapshot import as_the_runner_reads


class Records:
    """One thread may write while others read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stored: dict[int, Individual] = {}
        self._as_read: dict[int, Individual] = {}
        self._changed: dict[int, Individual] = {}
        self._read_under: object = None

    def put(self, individual: Individual) -> None:
        with self._lock:
            self._stored[individual.index] = self._changed[individual.index] = individual

    def remove(self, index: int) -> None:
        with self._lock:
            for records in (self._stored, self._as_read, self._changed):
                records.pop(index, None)

    def as_read(self, spec: SearchSpec) -> list[Individual]:
        """As a runner with this spec reads them. One that has not changed is the same object as before."""
        with self._lock:
            # Steering edits the spec often, and changes nothing about how a record is read.
            read_under = spec.model_dump(exclude={"requests", "budget", "suspend"})
            due = self._changed if read_under == self._read_under else self._stored
            self._as_read.update(zip(due, as_the_runner_reads(spec, due.values()), strict=True))
            self._changed, self._read_under = {}, read_under
            return list(self._as_read.values())
