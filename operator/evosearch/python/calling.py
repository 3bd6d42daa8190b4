"""Calling the user's function for one trial, in the caller's thread or in a worker.

A worker imports this file, so it needs the standard library alone.
"""

import contextlib
import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(eq=False)
class TrialContext:
    name: str
    index: int
    parameters: dict[str, Any]
    seed: int
    """For the training's own randomness: new for each repeat and final, the same after an interruption."""
    is_final: bool
    """Whether this is one of the `finals`, which are meant to be trained in full."""
    parent: Path | None
    """Under PBT: the `output` of the individual whose training this one continues. None for a founder."""
    last_step: int | None
    """Under PBT: the step up to which it is to train, counted from its founder's start."""
    _output: Path | None

    @property
    def output(self) -> Path:
        """A folder for its files, within the study's `dir`."""
        if not self._output:
            raise AttributeError("A trial has an output folder only if its study has a `dir`.")
        self._output.mkdir(parents=True, exist_ok=True)
        return self._output


Function = Callable[[dict[str, Any]], Any] | Callable[[dict[str, Any], TrialContext], Any]


@dataclass(frozen=True)
class Returned:
    value: Any
    is_told: bool = False
    """Whether it was given to `tell`, whose caller can be told of a mistake."""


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


def takes_the_trial(function: Function) -> bool:
    """Whether it requires a second argument."""
    try:
        arguments = inspect.signature(function).parameters.values()
    except ValueError:  # a function that is written in C may have no signature
        return False
    positional = [
        each for each in arguments if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    return sum(each.default is each.empty for each in positional) == 2


def call(function: Function, trial: TrialContext, report: Callable[[Any], bool]) -> Outcome:
    """Each evaluation that the function yields goes to `report`, which returns True to stop it.

    What the function returns is its result, also after it has yielded.
    """
    is_reporting = False
    arguments: list[Any] = [trial.parameters, trial] if takes_the_trial(function) else [trial.parameters]
    try:
        result = function(*arguments)
        if not inspect.isgenerator(result):
            return Returned(result)
        with contextlib.closing(result):
            while True:
                try:
                    evaluation = next(result)
                except StopIteration as end:
                    return None if end.value is None else Returned(end.value)
                is_reporting = True
                should_stop = report(evaluation)
                is_reporting = False
                if should_stop:
                    return None
    except Exception as error:
        if is_reporting:  # such as a full disk, which is no fault of this individual
            raise
        # The traceback begins in the user's function.
        return Raised.of(error.with_traceback(error.__traceback__ and error.__traceback__.tb_next))


def _storable(text: str) -> str:
    """An error may quote a file name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()
