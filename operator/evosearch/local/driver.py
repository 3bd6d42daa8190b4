"""Beginning a search in a run folder, or taking up the one that is there."""

import contextlib
import secrets
import sys
from collections.abc import Set
from datetime import UTC, datetime
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.defaults import as_begun, with_defaults_recorded
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.individual import Individual
from evosearch.api.spec import EDITABLE, SearchSpec, edited_fields, fingerprints
from evosearch.api.status import SearchStatus
from evosearch.history.budget import Verdict
from evosearch.local.folder import FORMAT_VERSION, FolderError, RunFolder, StoredSearch
from evosearch.local.inbox import Inbox
from evosearch.local.inputs import note_origin
from evosearch.local.process import kill_strays
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search, checked_spec, summarize
from evosearch.search.attempt_state import Lost
from evosearch.search.write_buffer import WriteBuffer

_NAME_CHARACTERS, _MOST_EDITED = 32, 20
# The user may stop a run any number of times.
RUN_STOPPED = Lost("The run was stopped.", is_excused=True)


def open_search(
    folder: RunFolder, name: str, written: Json, spec: SearchSpec, directory: Path | None = None
) -> tuple[Search, StoredSearch]:
    """`written` is the spec as the user wrote it, and `directory` where its trainers start, if it has any.

    The folder is locked, and changes only if all is well.
    """
    now = datetime.now(UTC)
    earlier = folder.search() if folder.holds_a_search() else None
    stored_individuals = folder.individuals()
    if earlier and stored_individuals:
        _refuse_edits(folder, earlier, written)
        _refuse_another_search(folder, earlier, name if directory else earlier.name, spec)
        kill_strays(folder.logs)
        name, status = earlier.name, paused(earlier.status, earlier.saved_at)
        spec = as_begun(spec, status)
    else:
        seed = secrets.randbits(31) if spec.seed is None else spec.seed
        status = with_defaults_recorded(SearchStatus(fingerprints=fingerprints(written)), spec, seed)
    assert status.seed is not None
    search = Search(spec, status.seed, lambda index: _individual_name(name, index), stored_individuals)
    individuals = [_left_off(search, i, earlier.saved_at if earlier else now) for i in stored_individuals]
    if spec.warm_start and search.awaits_inheritance:
        individuals = search.inherit(earlier_results(spec.warm_start), now)
    edited = note_origin(folder, spec, directory) if directory else []
    if edited and any(individual.status.metrics for individual in search.history.finished):
        status = status.but(edited_files=tuple(dict.fromkeys([*edited, *status.edited_files]))[:_MOST_EDITED])
    stored = StoredSearch(version=FORMAT_VERSION, name=name, spec=written, status=status, saved_at=now)
    if earlier:
        # First, so that a kill in between cannot add the time without a runner to anybody's training.
        folder.rewrite(individuals)
    folder.save(stored)
    if not earlier:
        folder.rewrite(individuals)
    return search, stored


def _left_off(search: Search, individual: Individual, when: datetime) -> Individual:
    """An individual whose runner was killed, and its trainer with it."""
    if individual.status.phase != "Running":
        return individual
    return search.observe(individual.index, individual.attempt, RUN_STOPPED, when) or individual


def paused(status: SearchStatus, when: datetime) -> SearchStatus:
    """Time without a runner does not count towards `maxDuration`."""
    return status.but(active_seconds=status.elapsed(when), active_since=None)


def _refuse_edits(folder: RunFolder, earlier: StoredSearch, written: Json) -> None:
    if edited := edited_fields(earlier.status.fingerprints, written):
        raise SpecError(
            *(f"spec.{field}: differs from the search in {folder.path}" for field in edited),
            f"Only {', '.join(EDITABLE)} may change. Name a new --dir; to build on these results, add"
            f" --set warmStart.file={folder.path}",
        )


def _refuse_another_search(folder: RunFolder, earlier: StoredSearch, name: str, spec: SearchSpec) -> None:
    """A slip in --dir must not pass for an edit, since it would mix two searches for good."""
    before = read_spec(earlier.spec, earlier.status)
    names = {parameter.name for parameter in before.parameters}
    is_edited = (spec.parameters, spec.trainer_digest) != (before.parameters, before.trainer_digest)
    if names.isdisjoint(parameter.name for parameter in spec.parameters):
        raise SpecError(
            f"spec.parameters: has none in common with the search in {folder.path}; name a new --dir"
        )
    if is_edited and name != earlier.name:
        raise SpecError(
            f"metadata.name: is {name}, and {folder.path} holds {earlier.name}, which has other parameters or"
            " another trainer. To edit that search, use its name; otherwise name a new --dir"
        )


def _individual_name(search: str, index: int) -> str:
    prefix = search[:_NAME_CHARACTERS].rstrip("-.")
    return f"{prefix}-{index:04d}" if index >= 0 else f"{prefix}-w{-index:03d}"


class Pruner:
    def __init__(self, folder: RunFolder, search: Search) -> None:
        self._folder, self._search = folder, search
        self._pruned: set[int] = set()

    def prune(self, in_use: Set[int] = frozenset()) -> None:
        """`in_use` indexes the individuals whose trainer has yet to exit."""
        history = self._search.history
        if self._search.spec.retention:
            finished = {individual.index for individual in history.finished}
            for index in finished - self._search.kept_indices() - in_use - self._pruned:
                self._folder.remove_output(history[index].name)
                self._pruned.add(index)


class StudyFolder:
    def __init__(self, path: Path, written: Json | None) -> None:
        """Locks the folder until `release`, and begins a search in it or takes up the one that is there.

        Without a spec as `written`, the search goes on under its stored one, which others may have edited.
        """
        self._folder = RunFolder(path)
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._folder.locked())
            if self._folder.holds_a_search() and self._folder.search().spec.get("trainer"):
                raise FolderError(
                    f"{path}: holds a search that has a trainer. Go on with it by `evosearch run`, read it"
                    " with evosearch.load(), or name another folder."
                )
            written = written or self._folder.search().spec
            spec = checked_spec(written, self._folder.status_if_begun())
            self.search, self._stored = open_search(self._folder, path.name, written, spec)
            self._lock = stack.pop_all()
        self.search.requests.remember(self._stored.status.refused_requests)
        self._unsaved, self._inbox = WriteBuffer(spec.objective), Inbox(self._folder)
        self.pruner = Pruner(self._folder, self.search)

    @property
    def active_seconds(self) -> float:
        return self._stored.status.active_seconds

    def deliver_mail(self) -> bool:
        """Hands requests and edits to the search, and says if there were any. They go at the next `save`."""
        edited = self._inbox.deliver(self.search, self._stored)
        self._stored = edited or self._stored
        return edited is not None

    def put(self, individuals: list[Individual], now: datetime) -> None:
        for individual in individuals:
            self._unsaved.put(individual, now)

    def store(self, now: datetime) -> None:
        """What has been put and is due goes to the disk in one write."""
        due = self._unsaved.due(now)
        self._folder.append(due)
        for individual in due:
            self._unsaved.stored(individual, now)

    def save(self, verdict: Verdict | None, seconds: float, since: datetime | None, now: datetime) -> None:
        """The search has been active for `seconds`, and again `since` that time."""
        before = self._stored.status.but(active_seconds=seconds, active_since=since)
        status = summarize(self.search, before, now, verdict)
        if not since:
            status = status.but(active_since=None)
        self._stored = self._stored.but(status=status, saved_at=now)
        self._folder.save(self._stored)
        self._inbox.clear()

    def note_function(self, name: str, digest: str) -> bool:
        """Records which function is tuned. Returns whether the folder has scores of another one."""
        # Each version of Python compiles a function in its own way.
        file, status = self._folder.path / f"function.{sys.implementation.cache_tag}", self._stored.status
        is_edited = file.exists() and file.read_text() != digest
        if is_edited and any(individual.status.metrics for individual in self.search.history.finished):
            self._stored = self._stored.but(status=status.but(edited_files=(f"The function {name}",)))
            self._folder.save(self._stored)
        file.write_text(digest)
        return bool(self._stored.status.edited_files)

    def output(self, name: str) -> Path:
        return self._folder.output(name)

    def output_path_if_used(self, name: str) -> str | None:
        return self._folder.output_path(name) if self.output(name).is_dir() else None

    def write_log(self, name: str, text: str) -> None:
        self._folder.log(name).write_text(text, encoding="utf-8")

    def release(self) -> None:
        self._lock.close()
