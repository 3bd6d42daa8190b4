"""Calling the user's function for one trial, in the caller's thread or in a worker.

A worker imports this file, so it needs the standard library alone.
"""

import contextlib
import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Function = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class Returned:
    value: Any


@dataclass(frozen=True)
class Raised:
    message: str
    traceback: str = ""

    @staticmethod
    def of(error: BaseException) -> "Raised":
        message = "".join(traceback.format_exception_only(error)).strip()
        return Raised(_storable(message), _storable("".join(traceback.format_exception(error))))


Outcome = Returned | Raised | None
"""None if the reports are all that there is to tell."""


def call(function: Function, parameters: dict[str, Any], report: Callable[[Any], bool]) -> Outcome:
    """Each evaluation that the function yields goes to `report`, which returns True to stop it."""
    is_reporting = False
    try:
        result = function(parameters)
        if not inspect.isgenerator(result):
            return Returned(result)
        with contextlib.closing(result):
            for evaluation in result:
                is_reporting = True
                should_stop = report(evaluation)
                is_reporting = False
                if should_stop:
                    break
    except Exception as error:
        if is_reporting:  # such as a full disk, which is no fault of this individual
            raise
        # The traceback begins in the user's function.
        return Raised.of(error.with_traceback(error.__traceback__ and error.__traceback__.tb_next))
    return None


def _storable(text: str) -> str:
    """An error may quote a file name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()
