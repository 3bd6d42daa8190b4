"""Beginning a search in a run folder, or taking up the one that is there."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.defaults import as_begun, with_defaults_recorded
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.individual import Individual
from evosearch.api.spec import EDITABLE, SearchSpec, edited_fields, fingerprints
from evosearch.api.status import SearchStatus
from evosearch.local.folder import FORMAT_VERSION, RunFolder, StoredSearch
from evosearch.local.origin import note_origin
from evosearch.local.process import kill_strays
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search
from evosearch.search.attempt_state import Lost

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
