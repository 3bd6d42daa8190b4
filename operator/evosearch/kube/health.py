"""What the probes answer. A watch is dead when a list has long shown something that it has not."""

import time
from collections.abc import Callable

# kopf reconnects a silent watch after 70 s.
_LONGEST_LAG = 90


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.missing_crd: str | None = None
        self.unreachable: str | None = "the API server has not answered yet"
        self._clock = clock
        self._heard: dict[tuple[str, str], int] = {}
        self._owed: dict[tuple[str, str], tuple[int, float]] = {}

    def heard(self, plural: str, namespace: str, version: int) -> None:
        """A watch delivered this version."""
        key = (plural, namespace)
        self._heard[key] = max(version, self._heard.get(key, 0))
        if key in self._owed and self._owed[key][0] <= version:
            del self._owed[key]

    def listed(self, plural: str, namespace: str, version: int) -> None:
        """A list showed this version, so the watch owes it."""
        if version > self._heard.get((plural, namespace), 0):
            self._owed.setdefault((plural, namespace), (version, self._clock()))

    def fault(self) -> str | None:
        """What a restart or an administrator must mend. An API outage is neither's to mend."""
        for (plural, namespace), (_, since) in self._owed.items():
            if self._clock() - since > _LONGEST_LAG and not self.unreachable:
                return f"the watch on {plural} in {namespace} delivers nothing"
        return self.missing_crd
