"""Requests and edits on their way to whoever runs a folder, and so alone may write its records.

Each is a file, which goes only once its effect is stored. Delivering one twice does no harm.
"""

import json
import time
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.errors import read_spec
from evosearch.api.requests import Request
from evosearch.api.spec import SearchSpec, with_limits
from evosearch.local.folder import RunFolder, StoredSearch
from evosearch.search import Search

_EDIT = ".edit.json"


def with_changes(stored: StoredSearch, changes: Json) -> tuple[StoredSearch, SearchSpec]:
    """With `suspend` or the budget edited. Raises SpecError for a bad value."""
    written = with_limits(stored.spec, changes)
    return stored.but(spec=written), read_spec(written, stored.status)


class Inbox:
    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path / "requests"
        self._delivered: list[Path] = []

    def put(self, request: Request) -> None:
        self._write(f"-{request.id}.json", request.to_json())

    def put_edit(self, changes: Json) -> None:
        self._write(_EDIT, changes)

    def requests(self) -> list[Request]:
        """Those that wait, oldest first."""
        found = []
        for file in self._files():
            try:
                found.append(Request.model_validate_json(file.read_bytes()))
            except (FileNotFoundError, ValueError):
                continue  # a runner has just taken it, or it is an edit, or a runner will refuse it
        return found

    def deliver(self, search: Search, stored: StoredSearch) -> StoredSearch | None:
        """Hands everything to the search. Returns what to store as search.json, or None if nothing came.

        The caller plans, stores, and then calls `clear`.
        """
        self._delivered = self._files()
        for file in self._delivered:
            try:
                if file.name.endswith(_EDIT):
                    stored, spec = with_changes(stored, json.loads(file.read_bytes()))
                    search.edit(
                        search.spec.model_copy(update={"suspend": spec.suspend, "budget": spec.budget})
                    )
                else:
                    search.requests.waiting.append(Request.model_validate_json(file.read_bytes()))
            except (ValueError, AttributeError, TypeError):
                kept = file.rename(file.with_suffix(".refused"))
                search.requests.refuse(file.name, f"{kept} is damaged, or was not written by evosearch.")
        return stored if self._delivered else None

    def clear(self) -> None:
        for file in self._delivered:
            file.unlink(missing_ok=True)
        self._delivered = []

    def _files(self) -> list[Path]:
        return sorted(file for file in self._path.glob("*.json") if file.is_file())

    def _write(self, ending: str, content: Json) -> None:
        self._path.mkdir(exist_ok=True)
        file = self._path / f"{time.time_ns()}{ending}"
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(content), encoding="utf-8")
        partial.replace(file)
