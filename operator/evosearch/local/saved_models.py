"""Keeps the model of a script that saves under a fixed name, such as `best.pt`.

All trainers of a run start in one folder, so the next would overwrite that file. When a trainer has ended,
the models that were written there in its time are copied to its own folder. If others trained in that time
too, nothing tells whose they are.
"""

import contextlib
import itertools
import os
import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from evosearch.contract.model_files import is_a_model, is_data
from evosearch.local.folder import RunFolder
from evosearch.local.inputs import is_an_environment

# The folder may hold a data set of millions of files. Models lie nearer the top, which is listed first.
_MOST_ENTRIES, _MOST_IN_A_FOLDER = 10_000, 2000


class SavedModels:
    def __init__(self, directory: Path, own_folder: Path, is_alone: bool) -> None:
        """Call this just before the trainer starts in `directory`."""
        self._directory, self._own_folder, self._is_alone = directory, own_folder, is_alone
        # Files are dated by the file system's clock, which may differ from this machine's.
        own_folder.touch()
        self._began = own_folder.stat().st_mtime_ns

    def keep(self) -> str | None:
        """Copy the models. Where that cannot be done, return a warning."""
        files = sorted(self._written())
        if files and not self._is_alone:
            suffix = next(file.suffix for file in files if is_a_model(file.name))
            return (
                f"Trainers that run at once save *{suffix} in the folder that they share, where one may"
                " overwrite or load another's. To keep each model, save it in EVOSEARCH_OUTPUT or set"
                " parallelism to 1."
            )
        for file in files:
            copy = self._own_folder / file.relative_to(self._directory)
            try:
                # What the trainer has itself put in its folder comes first.
                if not self._is_new(copy):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
            except OSError as error:
                with contextlib.suppress(OSError):
                    copy.unlink()
                return f"{file} could not be copied to its own folder: {error.strerror}."
        return None

    def _written(self) -> Iterator[Path]:
        """The new models. One that has a folder of its own may need the new files beside it too."""
        for folder, names in listings(self._directory):
            new = [folder / name for name in names if self._is_new(folder / name)]
            new = [file for file in new if not is_data(file.relative_to(self._directory).as_posix())]
            models = [file for file in new if is_a_model(file.name)]
            yield from new if models and folder != self._directory else models

    def _is_new(self, file: Path) -> bool:
        try:
            return file.stat().st_mtime_ns >= self._began
        except OSError:
            return False


def listings(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files, less hidden ones, environments and run folders."""
    waiting, listed, left = deque([top]), set(), _MOST_ENTRIES
    while waiting and left > 0:
        folder = waiting.popleft()
        with contextlib.suppress(OSError):
            place = os.path.realpath(folder)
            if place in listed or RunFolder(folder).journal.exists() or is_an_environment(folder):
                continue
            listed.add(place)
            with os.scandir(folder) as listing:
                entries = list(itertools.islice(listing, _MOST_IN_A_FOLDER))
            left -= len(entries) + 1
            entries = [entry for entry in entries if not entry.name.startswith((".", "__pycache__"))]
            waiting += [Path(entry.path) for entry in entries if entry.is_dir()]
            yield folder, [entry.name for entry in entries if entry.is_file()]
