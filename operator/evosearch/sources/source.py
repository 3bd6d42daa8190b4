"""What can be asked of a search, wherever it lives. A call that cannot be answered raises UserError."""

import json
import os
import secrets
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from evosearch.api.base import Json, Parameters
from evosearch.api.errors import as_json
from evosearch.api.individual import Individual
from evosearch.api.requests import MAX_REQUESTS, Request
from evosearch.errors import UserError
from evosearch.search import Search, checked_spec
from evosearch.sources.score_file import ScoreFile
from evosearch.sources.snapshot import Snapshot
from evosearch.specfile.overrides import overridden

Notify = Callable[[str], None]
LOG_END_LINES, LOG_END_BYTES = 1000, 2**18
# Marks the entries of `spec.requests` that may be tidied away as soon as they are done.
ID_PREFIX = "evs-"


@dataclass(frozen=True)
class Receipt:
    id: str
    """The individuals that are made for the request carry this id."""
    expected: list[Individual]
    """What it would make or stop now. A search that runs on may give a new individual another name."""


class Source(ABC):
    """One search. A request is tried on a copy of the search before it is sent."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The search and all its individuals, as they are now."""

    @abstractmethod
    def overview(self) -> Snapshot:
        """The same without the individuals, which is as quick for a long search as for a short one."""

    @abstractmethod
    def log(self, individual: Individual, follow: bool = False) -> Iterator[bytes] | None:
        """What its trainers printed, or None if no log is left. `follow` goes on until the latest ends."""

    @abstractmethod
    def log_end(self, individual: Individual) -> bytes | None:
        """At most the last LOG_END_BYTES of that, without reading what comes before."""

    @abstractmethod
    def files_location(self, individual: Individual) -> str | None:
        """Where its files are, in words for people, or None if none were kept."""

    @abstractmethod
    def download(self, individual: Individual, target: Path, notify: Notify) -> int:
        """Copies all of its files into `target` or none, overwrites nothing, and returns their number."""

    @abstractmethod
    def test_scores(self) -> list[ScoreFile | str]:
        """What has been written into its individuals' folders, or why a file there cannot be read."""

    @abstractmethod
    def why_read_only(self) -> str | None:
        """Why this user could not steer the search, or None if they can."""

    @abstractmethod
    def has_a_runner(self) -> bool:
        """False for a folder that nothing runs. Requests and edits then wait for the next run."""

    @abstractmethod
    def arguments(self) -> list[str]:
        """Those that name this search to a command."""

    def try_point(self, values: Parameters) -> Receipt:
        """Asks for these parameters to be trained next. What is left out is the best individual's."""
        return self._ask(self.snapshot(), {"try": json.loads(json.dumps(values, default=as_json))})

    def stop(self, individual: str) -> Receipt:
        """Asks for the individual of this name or index to be stopped."""
        snapshot = self.snapshot()
        return self._ask(snapshot, {"stop": snapshot.original_of(snapshot.find(individual)).name})

    def retry(self, individual: str) -> Receipt:
        """Asks for the parameters of this finished individual to be trained again."""
        snapshot = self.snapshot()
        return self._ask(snapshot, {"retry": snapshot.find(individual).name})

    def retry_failed(self) -> Receipt:
        """Asks the same for every individual that has failed."""
        return self._ask(self.snapshot(), {"retryFailed": True})

    def edit(self, suspend: bool | None = None, budget: Json | None = None) -> None:
        """`budget` holds the limits to change, as in `{"maxIndividuals": 200}`. None removes a limit."""
        changes = {"suspend": suspend, "budget": budget}
        self._edit({field: value for field, value in changes.items() if value is not None})

    def set_fields(self, settings: Iterable[str]) -> None:
        """Edits `parameters`, `budget` or `suspend`, by settings such as `parameters[lr].max=0.1`."""
        overview = self.overview()
        before = overview.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
        after = overridden(before, settings)
        changes = _differences(before, after)
        if others := sorted(changes.keys() - {"parameters", "budget", "suspend"}):
            raise UserError(
                f"spec.{others[0]}: is not parameters, budget or suspend; change it in the search's file"
            )
        checked_spec(after, overview.status)
        if "budget" in changes:
            changes["budget"] = _differences(before["budget"], after["budget"])
        if changes:
            self._edit(changes | ({"suspend": bool(changes["suspend"])} if "suspend" in changes else {}))

    def answer(self, setting: dict[str, str]) -> None:
        """Answers the search's question with the setting of one of its candidates."""
        overview = self.overview()
        candidates = overview.status.question.candidates if overview.status.question else ()
        if not (chosen := next((each for each in candidates if each.setting == setting), None)):
            raise UserError(f"{overview.name}: no longer asks this question")
        self._edit({"objective": chosen.changes})

    def _ask(self, snapshot: Snapshot, action: Json) -> Receipt:
        if len(snapshot.waiting_requests) >= MAX_REQUESTS:
            raise UserError(
                f"{snapshot.name}: {MAX_REQUESTS} requests are waiting already, which is the limit"
            )
        request = Request.model_validate({"id": ID_PREFIX + secrets.token_hex(4)} | action)
        expected = _dry_run(snapshot, request)
        if expected:
            self._submit(request, snapshot)
        return Receipt(request.id, expected)

    @abstractmethod
    def _submit(self, request: Request, snapshot: Snapshot) -> None: ...

    @abstractmethod
    def _edit(self, changes: Json) -> None: ...


class Catalog(Protocol):
    @property
    def place(self) -> str:
        """Where the searches are, in words for people."""

    def overviews(self) -> dict[str, Snapshot | str]:
        """By the name that `source` takes: each search without its individuals, or why it cannot be read."""

    def source(self, name: str) -> Source:
        """For keeping. After its first snapshot, it reads only the individuals that have changed."""


def _differences(before: Json, after: Json) -> Json:
    """The fields that have changed, with None for one that is gone."""
    return {field: after.get(field) for field in before | after if before.get(field) != after.get(field)}


def _dry_run(snapshot: Snapshot, request: Request) -> list[Individual]:
    """Raises UserError if the request cannot be met."""
    spec, status = snapshot.spec.model_copy(update={"requests": []}), snapshot.status
    search = Search(spec, status.seed or 0, lambda index: f"number {index}", snapshot.individuals)
    elapsed = status.elapsed(snapshot.time)
    search.resume(status)
    search.dry_run(snapshot.waiting_requests, snapshot.time, elapsed)
    expected = search.dry_run([request], snapshot.time, elapsed)
    if refusal := search.requests.refused.get(request.id):
        raise UserError(f"{snapshot.name}: {refusal.message}")
    return expected


def output_path_of(individual: Individual) -> str:
    if path := individual.status.output_path:
        return path
    raise UserError(f"{individual.name}: has no files; it is {individual.status.phase}")


def download_into(target: Path, copy_to: Callable[[Path], object]) -> int:
    """Copy all files or none, replace nothing, and return their number.

    `copy_to` makes the folder that it is given, and fills it.
    """
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".download-") as staging:
        copy = Path(staging, "files")
        copy_to(copy)
        names = sorted(child.name for child in copy.iterdir())
        if taken := [name for name in names if os.path.lexists(target / name)]:
            raise UserError(f"{target}: already has {', '.join(taken)}; name another folder")
        count = sum(not file.is_dir() for file in copy.rglob("*"))
        for name in names:
            (copy / name).rename(target / name)
    return count
