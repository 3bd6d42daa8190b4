"""The program of a worker process. It loads the user's function, and calls it for one trial after another.

It is sent the parent's `sys.argv` with the pickled function, and then one TrialContext after another.
It sends READY, and for each call a Yielded for each evaluation, an Outcome, and READY again.
"""

import contextlib
import itertools
import linecache
import os
import pickle
import reprlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from evosearch.python.calling import Raised, Returned, call

READY = "ready"
_IS_LOADING = "EVOSEARCH_WORKER_IS_LOADING"
# A list is no score, and only its beginning is quoted.
_ITEMS_SHOWN = 7


@dataclass(frozen=True)
class Yielded:
    """The answer says whether to stop."""

    value: Any


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    with Connection(descriptor) as parent, contextlib.suppress(EOFError, ConnectionError):
        sys.argv[:], pickled, sources = parent.recv()
        for name, lines in sources.items():
            linecache.cache[name] = (0, None, lines, name)
        os.environ[_IS_LOADING] = "1"
        try:
            function = pickle.loads(pickled)
        except Exception as error:
            parent.send(Raised.of(error))
            return
        del os.environ[_IS_LOADING], pickled

        def report(evaluation: Any) -> bool:
            parent.send(Yielded(_plain(evaluation)))
            return bool(parent.recv())

        while True:
            parent.send(READY)
            outcome = call(function, parent.recv(), report)
            parent.send(Returned(_plain(outcome.value)) if isinstance(outcome, Returned) else outcome)


def refuse_if_loading() -> None:
    if _IS_LOADING in os.environ:
        raise RuntimeError(
            "The function's module starts a search when it is imported, as each worker process must do."
            ' Put that call in a function, or under `if __name__ == "__main__":`.'
        )


def _plain(value: Any) -> Any:
    """What the search would read from it, without tensors, models or anything else that pickles badly."""
    if isinstance(value, Mapping):
        return {str(name): _plain(inner) for name, inner in value.items()}
    if value is None or type(value) in (bool, str):
        return value
    # torch raises RuntimeError for a tensor of several numbers.
    with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
        return float(value)
    if isinstance(value, list | tuple) or int(getattr(value, "ndim", 0)) > 0:
        return [_plain(item) for item in itertools.islice(value, _ITEMS_SHOWN)]
    return reprlib.repr(value)
