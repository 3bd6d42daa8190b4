"""All the searches in one place: below a folder, or in a namespace of a cluster."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from evosearch.api.errors import SpecError, suggestion
from evosearch.errors import UserError
from evosearch.sources.folder import FolderSource
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import Source

_DEPTH = 3


class Catalog(Protocol):
    @property
    def place(self) -> str:
        """Where the searches are, in words for people."""

    def overviews(self) -> dict[str, Snapshot | str]:
        """By the name that `source` takes: each search without its individuals, or why it cannot be read."""

    def source(self, name: str) -> Source:
        """For keeping. After its first snapshot, it reads only the individuals that have changed."""


class FolderCatalog:
    """A search's name here is its folder's path from the root, since two runs may share a spec's name."""

    def __init__(self, root: Path) -> None:
        self._root, self.place = root, _legible(root)

    def overviews(self) -> dict[str, Snapshot | str]:
        overviews: dict[str, Snapshot | str] = {}
        for name, path in self._folders().items():
            try:
                overviews[name] = FolderSource(path).overview()
            except (UserError, SpecError, OSError) as error:
                overviews[name] = str(error)
        return overviews

    def source(self, name: str) -> Source:
        # A name is looked up and never joined to the root, so that it cannot lead outside.
        folders = self._folders()
        if name not in folders:
            raise UserError(f"{self.place}: has no run folder {name}{suggestion(name, list(folders))}")
        return FolderSource(folders[name])

    def _folders(self) -> dict[str, Path]:
        if not self._root.is_dir():
            raise UserError(f"{self.place}: is not a folder")
        found = _run_folders(self._root, _DEPTH)
        if self._root in (paths := sorted(found)):
            return {_legible(self._root.resolve().name): self._root}
        return {_legible(path.relative_to(self._root)): path for path in paths}


def _run_folders(path: Path, depth: int) -> Iterator[Path]:
    if os.access(path / "search.json", os.F_OK):
        yield path
    elif depth and os.access(path, os.R_OK | os.X_OK):
        with os.scandir(path) as entries:
            children = [entry.name for entry in entries if entry.is_dir() and not entry.name.startswith(".")]
        for child in children:
            yield from _run_folders(path / child, depth - 1)


def _legible(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
