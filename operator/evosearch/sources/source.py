"""What can be asked of a search, wherever it lives. A call that cannot be answered raises UserError."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from evosearch.api.base import Json, Parameters
from evosearch.api.individual import Individual
from evosearch.sources.score_file import ScoreFile
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.steering import Receipt

Notify = Callable[[str], None]
LOG_END_LINES, LOG_END_BYTES = 1000, 2**18


class Source(Protocol):
    def snapshot(self) -> Snapshot:
        """The search and all its individuals, as they are now."""

    def overview(self) -> Snapshot:
        """The same without the individuals, which is as quick for a long search as for a short one."""

    def log(self, individual: Individual, follow: bool = False) -> Iterator[bytes] | None:
        """What its trainers printed, or None if no log is left. `follow` goes on until the latest ends."""

    def log_end(self, individual: Individual) -> bytes | None:
        """At most the last LOG_END_BYTES of that, without reading what comes before."""

    def files_location(self, individual: Individual) -> str | None:
        """Where its files are, in words for people, or None if none were kept."""

    def download(self, individual: Individual, target: Path, notify: Notify) -> int:
        """Copies all of its files into `target` or none, overwrites nothing, and returns their number."""

    def test_scores(self) -> list[ScoreFile | str]:
        """What has been written into its individuals' folders, or why a file there cannot be read."""

    def why_read_only(self) -> str | None:
        """Why this user could not steer the search, or None if they can."""

    def has_a_runner(self) -> bool:
        """False for a folder that nothing runs. Requests and edits then wait for the next run."""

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
