"""The part of `evosearch init --run` that runs inside the script, and notes what the script does.

contract/calls/sitecustomize.py loads this package into the script's own Python, so it needs only the standard
library of version 3.7, and its imports are relative. Each note is a line of JSON in the file EVOSEARCH_NOTES,
which real_run.py reads.
"""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import Any, Callable  # noqa: UP035 (before 3.9, that of collections.abc takes no subscript)

from . import keeping, options, output
from .notes import note

_MOST_FILES = 1000
_opened: set[str] = set()


def start() -> dict[str, Callable[[Any], None]]:
    """Returns what is to be done with each of these modules once it is imported."""
    output.watch(sys.stdout)
    output.watch(sys.stderr)
    if hasattr(sys, "addaudithook"):  # from Python 3.8 on
        sys.addaudithook(_note_a_file)
        sys.addaudithook(keeping.hear)
    hooks: dict[str, Callable[[Any], None]] = {**options.HOOKS, **output.HOOKS, **keeping.HOOKS}
    for name in hooks.keys() & sys.modules.keys():
        hooks[name](sys.modules[name])
    return hooks


def _note_a_file(event: str, arguments: tuple[Any, ...]) -> None:
    """Only the first opening of a file counts, so one that the script has made itself is no input."""
    if event != "open" or not isinstance(arguments[0], (str, os.PathLike)) or len(_opened) >= _MOST_FILES:
        return
    with contextlib.suppress(Exception):
        path, mode = str(Path(arguments[0]).absolute()), arguments[1] or ""
        if path not in _opened and output.is_the_users(path) and ".py" not in Path(path).suffix:
            _opened.add(path)
            if "r" in mode:
                note(input=path)
            elif mode:
                is_continued = "a" in mode and Path(path).exists()
                note(output=path, start=Path(path).stat().st_size if is_continued else 0)
