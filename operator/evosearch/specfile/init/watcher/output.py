"""Notes where in the script each line with a number is printed, and what its variables hold at that moment.

From these, evidence.py learns what a number is that the line itself does not explain.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

from .notes import attributes_of, listen, note

_LIBRARY = re.compile(rf"^(?:<|/proc/|/sys/|/dev/|{re.escape(os.__file__[: -len('os.py')])})|-packages/")
_WATCHER = re.compile(r"evosearch/(?:specfile/init/watcher|contract/calls)/")
_SCORE = re.compile(r"\d\.\d|\d ?%")
_MEASURE = re.compile(r"_(score|error|loss|corrcoef)$")
_FIRST_LINES, _MOST_LINES, _LONGEST_LINE, _MOST_VARIABLES, _MOST_MEMBERS = 16, 5000, 2000, 200, 50
_lines_from: collections.Counter[Any] = collections.Counter()
_noted_lines, _noted_measures = itertools.count(), itertools.count()
_inside = threading.local()


def is_the_users(path: str) -> bool:
    return not (_LIBRARY.search(path) or _WATCHER.search(path))


def watch(stream: Any) -> None:
    """`print` writes each of its arguments apart, so the pieces are joined into lines."""
    unfinished, heard = [""], [""]

    def written(_: None, text: str) -> None:
        *lines, rest = re.split("[\r\n]", unfinished[0] + text)
        if lines and lines[0].rstrip() == heard[0]:
            lines, heard[0] = lines[1:], ""
        unfinished[0] = rest[:_LONGEST_LINE]
        # A line that redraws itself ends only when the script has gone on to something else.
        if text.startswith("\r") and rest:
            lines, heard[0] = [*lines, rest], unfinished[0].rstrip()
            # A progress bar is drawn whole, so what follows it is a line of its own.
            if "%|" in rest:
                unfinished[0] = ""
        hear(lines)

    listen(stream, "write", written, is_before=True)


def hear(lines: list[str]) -> None:
    """These are being printed, or hold what the script is passing to a tracker."""
    # Looking at a variable may itself print a warning.
    if not getattr(_inside, "a_look", False) and any(map(_SCORE.search, lines)):
        _inside.a_look = True
        try:
            _note_lines([line[:_LONGEST_LINE] for line in lines if _SCORE.search(line)])
        finally:
            _inside.a_look = False


def _note_lines(lines: list[str]) -> None:
    frames = _users_frames()
    stack = tuple(map(_place_of, frames))
    _lines_from[stack] += 1
    # A place that prints often is noted ever more rarely.
    count = _lines_from[stack]
    if frames and (count <= _FIRST_LINES or not count & (count - 1)) and next(_noted_lines) < _MOST_LINES:
        scopes = [*(frame.f_locals for frame in frames), frames[0].f_globals]
        found = (pair for scope in scopes for name in list(scope) for pair in _numbers_in(name, scope[name]))
        # An inner variable hides an outer one of its name.
        variables = dict(reversed(list(itertools.islice(found, _MOST_VARIABLES))))
        lists = [value for scope in scopes for value in list(scope.values()) if _may_hold_scores(value)]
        note(lines=lines[:_MOST_MEMBERS], stack=stack, variables=variables, lists=lists[:_MOST_MEMBERS])


def _place_of(frame: FrameType) -> tuple[str, int, int, str]:
    code = frame.f_code
    return code.co_filename, code.co_firstlineno, frame.f_lineno, code.co_name


def _users_frames() -> list[FrameType]:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return [frame for frame in frames if is_the_users(frame.f_code.co_filename)]


def _may_hold_scores(values: Any) -> bool:
    """As a short list with one for each fold does."""
    is_short = type(values) is list and len(values) <= _MOST_MEMBERS
    return is_short and all(isinstance(value, float) for value in values) and len(set(values)) > 1


def _numbers_in(name: str, value: Any, is_a_member: bool = False) -> Iterator[tuple[str, float]]:
    """A number itself, the last of a list, or those in a dict or an object, such as `meter.avg`."""
    with contextlib.suppress(Exception):
        if type(value) is list and value:
            value = value[-1]
        # Asking an unknown object for an attribute may run any code, so its class is asked.
        if isinstance(value, float) or (hasattr(type(value), "item") and value.shape in ((), (1,))):
            yield name, float(value.item() if hasattr(value, "item") else value)
        elif not is_a_member and not isinstance(value, (type, ModuleType)):
            members = value if isinstance(value, dict) else attributes_of(value)
            for key, member in itertools.islice(members.items(), _MOST_MEMBERS):
                yield from _numbers_in(f"{name}.{key}", member, is_a_member=True)


def _note_what_it_monitors(_: Any, callback: Any, *rest: Any, **more: Any) -> None:
    if isinstance(callback.monitor, str):
        note(monitor=callback.monitor, mode=getattr(callback, "mode", None))


def _watch_lightning(callbacks: Any) -> None:
    listen(callbacks.EarlyStopping, "setup", _note_what_it_monitors)
    listen(callbacks.ModelCheckpoint, "setup", _note_what_it_monitors)


def _watch_keras(callback: Any) -> None:
    listen(callback.Callback, "set_model", _note_what_it_monitors)


def _watch_xgboost(callback: Any) -> None:
    """Its scikit-learn interface calls every set a validation, also the one that it trains on."""

    def evaluated(_: Any, container: Any, model: Any, epoch: int, dtrain: Any, evals: Any) -> None:
        for data, name in evals if epoch == 0 else ():
            if data is dtrain:
                note(training_prefix=f"{name}-")

    listen(callback.CallbackContainer, "after_iteration", evaluated)


def _watch_sklearn(metrics: Any) -> None:
    """A number that one of its measures returned can be recognised wherever the script then puts it."""

    def computed(name: str, value: Any, *rest: Any, **more: Any) -> None:
        if isinstance(value, float) and next(_noted_measures) < _MOST_LINES:
            note(computed=name, value=value, stack=list(map(_place_of, _users_frames())))

    for name in filter(_MEASURE.search, metrics.__all__):
        listen(metrics, name, functools.partial(computed, name))
        # So pickle finds the wrapper under this name, and the original under its own.
        getattr(metrics, name).__module__ = metrics.__name__


HOOKS = {
    "sklearn.metrics": _watch_sklearn,
    "xgboost.callback": _watch_xgboost,
    "lightning.pytorch.callbacks": _watch_lightning,
    "pytorch_lightning.callbacks": _watch_lightning,
    "keras.src.callbacks.callback": _watch_keras,
}
