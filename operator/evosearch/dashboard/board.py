"""What the dashboard remembers between requests. Whatever nobody has looked at for a while is let go."""

import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from evosearch.dashboard.renewed import Renewed
from evosearch.sources import Catalog, Source

T = TypeVar("T")
_KEPT_SECONDS = 600


class Board:
    def __init__(self, catalog: Catalog, test_scores: Mapping[str, Sequence[Path]]) -> None:
        self.catalog = catalog
        self.test_scores = test_scores
        """By search, the files that the user has named."""
        self._lock = threading.Lock()
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    def source(self, name: str) -> Source:
        return self._keep(("source", name), lambda: self.catalog.source(name))

    def renewed(self, key: Hashable) -> Renewed[Any]:
        return self._keep(("value", key), Renewed)

    def _keep(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            now = time.monotonic()
            thing: T = self._kept[key][1] if key in self._kept else make()
            self._kept = {key: kept for key, kept in self._kept.items() if now - kept[0] < _KEPT_SECONDS}
            self._kept[key] = now, thing
            return thing
