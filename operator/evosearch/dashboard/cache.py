"""What the dashboard remembers between requests.

A value is worked out in the background, while readers go on with the last one. A value that nobody has
asked for in a while is dropped.
"""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from evosearch.api.errors import SpecError
from evosearch.errors import UserError
from evosearch.sources import Catalog, Source

T = TypeVar("T")
EXPECTED = (UserError, SpecError, OSError)
_LONGEST_REST_SECONDS = 30
_KEPT_SECONDS = 600


@dataclass(frozen=True)
class Pace:
    max_age: float = math.inf
    """Seconds after which the value is worked out again, although what it is made from is the same."""
    rest: float = 0
    """Work is followed by a rest this many times as long, so that a long search does not take a core."""
    turn: contextlib.AbstractContextManager[object] = contextlib.nullcontext()  # noqa: RUF009
    """Held while it works."""


class CachedValue(Generic[T]):
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.value: T | None = None
        self.failure: str | None = None
        """Why the last try failed. `value` is then that of an earlier one."""
        self.has_tried = False
        self._clock, self._lock, self._worker = clock, threading.Lock(), threading.Thread()
        self._basis: object = None
        self._asked = self._began = self._ended = self._succeeded = -math.inf

    @property
    def age(self) -> float | None:
        """Seconds since `value` was worked out, if it ever was."""
        return None if self._succeeded == -math.inf else self._clock() - self._succeeded

    @property
    def seconds_at_work(self) -> float:
        return self._clock() - self._asked if self._worker.is_alive() else 0

    def refresh(self, work: Callable[[], T], pace: Pace, basis: object, patience: float) -> None:
        """Begins the work if it is due, and waits for it at most `patience` seconds."""
        with self._lock:
            if not self._worker.is_alive() and self._is_due(pace, basis):
                self._basis, self._asked = basis, self._clock()
                # A daemon, so that Ctrl-C does not wait for a source that does not answer.
                self._worker = threading.Thread(target=self._work, args=(work, pace), daemon=True)
                self._worker.start()
        self._worker.join(patience)

    def _is_due(self, pace: Pace, basis: object) -> bool:
        if not self.has_tried:
            return True
        age = self._clock() - self._ended
        has_rested = age >= min(pace.rest * (self._ended - self._began), _LONGEST_REST_SECONDS)
        return has_rested and (basis is not self._basis or age >= pace.max_age)

    def _work(self, work: Callable[[], T], pace: Pace) -> None:
        with pace.turn:
            self._began = self._clock()
            try:
                self.value, self.failure, self._succeeded = work(), None, self._clock()
            except Exception as error:
                self.failure = explained(error)
            self._ended, self.has_tried = self._clock(), True


def explained(error: Exception) -> str:
    """Word an error for the page. A bug also leaves its traceback in the terminal."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, EXPECTED):
        return str(error)
    logging.getLogger("evosearch.dashboard").error("This is a fault of evosearch.", exc_info=error)
    return f"evosearch met a fault of its own ({type(error).__name__}). The terminal has the details."


class Cache:
    def __init__(self, catalog: Catalog, test_scores: Mapping[str, Sequence[Path]]) -> None:
        self.catalog = catalog
        self.test_scores = test_scores
        """By search, the files that the user has named."""
        self._lock = threading.Lock()
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    def source(self, name: str) -> Source:
        return self._keep(("source", name), lambda: self.catalog.source(name))

    def cached(self, key: Hashable) -> CachedValue[Any]:
        return self._keep(("value", key), CachedValue)

    def _keep(self, key: Hashable, make: Callable[[], T]) -> T:
        # Outside the lock, since finding a source may take a while.
        kept = self._kept.get(key)
        thing: T = kept[1] if kept else make()
        with self._lock:
            now = time.monotonic()
            thing = self._kept[key][1] if key in self._kept else thing
            self._kept = {key: kept for key, kept in self._kept.items() if now - kept[0] < _KEPT_SECONDS}
            self._kept[key] = now, thing
            return thing
