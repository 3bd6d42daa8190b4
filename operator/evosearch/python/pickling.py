"""A function as bytes for a worker process, with all that its tracebacks need."""

import io
import linecache
import marshal
from types import CodeType
from typing import Any

import cloudpickle

from evosearch.python.calling import Function


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would drop the name of the code's file. Marshal keeps it.
        if isinstance(value, CodeType):
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pickled(function: Function) -> tuple[bytes, dict[str, list[str]]]:
    """With the lines of each file that its code comes from, since a notebook's cells are on no disk."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(function)
    except Exception as error:
        raise TypeError(
            f"The function cannot be sent to a worker process: {error}. Make that object inside the"
            " function, or run `for trial in study` in several threads."
        ) from error
    return file.getvalue(), pickler.sources
