"""Search for neural network structures and hyper-parameters."""

import importlib
from typing import TYPE_CHECKING, Any

# Each name is loaded on first use, so that `evosearch --help` does not wait for numpy.
_HOMES = {
    "CurvePoint": "evosearch.search.export",
    "Entry": "evosearch.search.export",
    "SearchHandle": "evosearch.python.handle",
    "SpecError": "evosearch.api.errors",
    "Study": "evosearch.python.study",
    "Trial": "evosearch.python.trials",
    "UserError": "evosearch.errors",
    "load": "evosearch.python.handle",
    "optimize": "evosearch.python.study",
    "submit": "evosearch.python.handle",
}
__all__ = [
    "CurvePoint",
    "Entry",
    "SearchHandle",
    "SpecError",
    "Study",
    "Trial",
    "UserError",
    "load",
    "optimize",
    "submit",
]

if TYPE_CHECKING:
    from evosearch.api.errors import SpecError
    from evosearch.errors import UserError
    from evosearch.python.handle import SearchHandle, load, submit
    from evosearch.python.study import Study, optimize
    from evosearch.python.trials import Trial
    from evosearch.search.export import CurvePoint, Entry
else:
    # Hidden from type checkers, which would take any misspelt name for one of these.
    def __getattr__(name: str) -> Any:
        if name == "optuna":
            return importlib.import_module("evosearch.optuna")
        if name not in _HOMES:
            raise AttributeError(f"module 'evosearch' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
