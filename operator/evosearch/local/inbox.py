"""Requests and edits on their way to the runner of a folder, which alone may write its records.

Each is a file, which is removed only once its effect is stored. Delivering one twice does no harm.
"""

import json
import time
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.requests import Request
from evosearch.local.folder import RunFolder, replace_file

_EDIT = ".edit.json"


class Inbox:
    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path / "requests"
        self._taken: list[Path] = []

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

    def take(self) -> list[Path]:
        """The files that wait, oldest first. They stay until `clear` is called."""
        self._taken = self._files()
        return self._taken

    @staticmethod
    def read(file: Path) -> Request | Json:
        """A request, or the changes of an edit. Raises ValueError if the file is damaged."""
        content = file.read_bytes()
        return (
            dict(json.loads(content)) if file.name.endswith(_EDIT) else Request.model_validate_json(content)
        )

    def clear(self) -> None:
        for file in self._taken:
            file.unlink(missing_ok=True)
        self._taken = []

    def _files(self) -> list[Path]:
        return sorted(file for file in self._path.glob("*.json") if file.is_file())

    def _write(self, ending: str, content: Json) -> None:
        self._path.mkdir(exist_ok=True)
        replace_file(self._path / f"{time.time_ns()}{ending}", json.dumps(content))
