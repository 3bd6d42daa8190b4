"""The run folders below one folder, of which any may lie on a mount that has stopped answering."""

import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from evosearch.api.errors import SpecError, suggestion
from evosearch.errors import UserError
from evosearch.sources.folder.search import FolderSource, legible
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import Source

_DEPTH = 3
_PATIENCE_SECONDS = 3
T = TypeVar("T")


class FolderCatalog:
    """A search's name here is its folder's path from the root, since two runs may share a spec's name."""

    def __init__(self, root: Path) -> None:
        self._root, self.place = root, legible(root)
        self._stuck: dict[Path, threading.Thread] = {}

    def overviews(self) -> dict[str, Snapshot | str]:
        folders = self._folders()
        answers = dict(self._ask_each(lambda path: FolderSource(path).overview(), list(folders.values())))
        return {name: answers[path] for name, path in folders.items()}

    def source(self, name: str) -> Source:
        # A name is looked up and never joined to the root, so that it cannot lead outside.
        folders = self._folders()
        if name not in folders:
            raise UserError(f"{self.place}: has no run folder {name}{suggestion(name, list(folders))}")
        return FolderSource(folders[name])

    def _folders(self) -> dict[str, Path]:
        """A folder that cannot be looked into may be a run folder, and is listed to show its trouble."""
        [(_, is_a_folder)] = self._ask_each(Path.is_dir, [self._root])
        if is_a_folder is not True:
            raise UserError(is_a_folder or f"{self.place}: is not a folder")
        found, level = [], [self._root]
        for depth in range(_DEPTH + 1):
            answers = dict(self._ask_each(_holds_a_search, level))
            found += [path for path, is_one in answers.items() if is_one]
            others = [path for path, is_one in answers.items() if not is_one and depth < _DEPTH]
            level = []
            for path, children in self._ask_each(_children_of, others):
                if isinstance(children, str):
                    found.append(path)
                else:
                    level += children
        if self._root in found:
            return {legible(self._root.resolve().name): self._root}
        return {legible(path.relative_to(self._root)): path for path in sorted(found)}

    def _ask_each(self, ask: Callable[[Path], T], paths: Sequence[Path]) -> Iterator[tuple[Path, T | str]]:
        """Yield each path with its answer, or with why it gave none.

        A thread asks them in turn. If one keeps it waiting, a new thread goes on with the rest, and that path
        is not asked again until it has answered.
        """
        stuck = {path for path, thread in self._stuck.copy().items() if thread.is_alive()}
        for path in stuck.intersection(paths):
            yield path, f"{legible(path)}: does not answer"
        paths = [path for path in paths if path not in stuck]
        answers: queue.SimpleQueue[T | Exception] = queue.SimpleQueue()
        # An executor's threads would keep the process from exiting.
        thread = threading.Thread(target=_answer_in_turn, args=(ask, paths, answers), daemon=True)
        thread.start()
        for place, path in enumerate(paths):
            try:
                answer = answers.get(timeout=_PATIENCE_SECONDS)
            except queue.Empty:
                self._stuck[path] = thread
                rest = paths[place:]
                paths.clear()  # ends that thread as soon as it has its answer
                yield from self._ask_each(ask, rest)
                return
            if isinstance(answer, UserError | SpecError | OSError):
                yield path, str(answer)
            elif isinstance(answer, Exception):
                raise answer
            else:
                yield path, answer


def _answer_in_turn(
    ask: Callable[[Path], T], paths: Sequence[Path], answers: queue.SimpleQueue[T | Exception]
) -> None:
    for path in paths:
        try:
            answers.put(ask(path))
        except Exception as error:
            answers.put(error)


def _holds_a_search(path: Path) -> bool:
    return os.access(path / "search.json", os.F_OK)


def _children_of(path: Path) -> list[Path]:
    if not (os.access(path, os.R_OK | os.X_OK) and path.is_dir()):
        return []
    with os.scandir(path) as entries:
        # A link is not followed here, since it may lead to the lost mount.
        names = [entry.name for entry in entries if entry.is_symlink() or entry.is_dir()]
    return [path / name for name in names if not name.startswith(".")]
