"""How the watcher hears a call, and how it writes down what it has heard."""

from __future__ import annotations

import contextlib
import enum
import functools
import json
import os
import sys
from pathlib import Path
from typing import Any, Callable  # noqa: UP035 (before 3.9, that of collections.abc takes no subscript)

_FILE = Path(os.environ["EVOSEARCH_NOTES"])


def note(**fields: Any) -> None:
    with _FILE.open("a", encoding="utf-8") as notes:
        notes.write(json.dumps({"program": sys.argv[0], **fields}, default=_plain) + "\n")


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        # Some libraries take a member's name and some its value, so only one where they agree is safe.
        return value.name if value.name == value.value else None
    return os.fspath(value) if isinstance(value, os.PathLike) else None


def listen(owner: Any, name: str, listener: Callable[..., None], is_before: bool = False) -> None:
    """The listener takes the call's result, which is None before the call, and then its arguments."""
    function = getattr(owner, name, None)
    if not function:
        return

    @functools.wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        result = None if is_before else function(*args, **keywords)
        # What the watcher cannot understand must not break the script.
        with contextlib.suppress(Exception):
            listener(result, *args, **keywords)
        return function(*args, **keywords) if is_before else result

    setattr(owner, name, wrapper)


def attributes_of(holder: Any) -> dict[str, Any]:
    """As `vars` gives them, but without running any code of the object's class."""
    attributes: dict[str, Any] = object.__getattribute__(holder, "__dict__")
    return attributes
