"""What can be asked of a search, wherever it lives. A call that cannot be answered raises UserError."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from evosearch.api.individual import Individual
from evosearch.sources.snapshot import Snapshot

Notify = Callable[[str], None]


class Source(Protocol):
    def snapshot(self) -> Snapshot:
        """The search and all its individuals, read afresh."""

    def log(self, individual: Individual, follow: bool = False) -> Iterator[bytes] | None:
        """What its trainers printed, or None if no log is left. `follow` goes on until the latest ends."""

    def files_location(self, individual: Individual) -> str | None:
        """Where its files are, in words for people, or None if none were kept."""

    def download(self, individual: Individual, target: Path, notify: Notify) -> int:
        """Copies all of its files into `target` or none, overwrites nothing, and returns their number."""
