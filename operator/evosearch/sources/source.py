"""What can be asked of a search, wherever it lives. A call that cannot be answered raises UserError."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from evosearch.api.base import Json, Parameters
from evosearch.api.individual import Individual
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.steering import Receipt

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

    def try_point(self, values: Parameters) -> Receipt:
        """Asks for these parameters to be trained next. What is left out is the best individual's."""

    def stop(self, individual: str) -> Receipt:
        """Asks for the individual of this name or index to be stopped."""

    def retry(self, individual: str) -> Receipt:
        """Asks for the parameters of this finished individual to be trained again."""

    def retry_failed(self) -> Receipt:
        """Asks the same for every individual that has failed."""

    def edit(self, suspend: bool | None = None, budget: Json | None = None) -> None:
        """`budget` holds the limits to change, as in `{"maxIndividuals": 200}`. None removes a limit."""
