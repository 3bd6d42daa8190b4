"""A search over a Python function, in the caller's own thread."""

import secrets
import warnings
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from evosearch.api.base import Json, Parameters
from evosearch.api.errors import SpecError
from evosearch.contract.spelling import spelling_warnings
from evosearch.local.function_runner import FunctionRunner
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search, checked_spec
from evosearch.search.export import export


def optimize(spec: Mapping[str, Any], function: Callable[[Parameters], Any]) -> list[Json]:
    """Run the search, and return its individuals as `evosearch export` lists them.

    `spec` is an EvolutionSearch's spec without `trainer`. `function` takes the parameters and returns a score
    or a dict of metrics; for `earlyStopping` it yields one after each step instead. An exception that it
    raises fails that individual alone. With `parallelism`, that many individuals are proposed ahead of their
    results, as on a cluster, but the calls are still made one at a time. A bad spec raises ValueError.
    """
    if not callable(function):
        raise TypeError(f"optimize() needs a function of the parameters, not {function!r}")
    checked = checked_spec(spec)
    if checked.trainer:
        raise SpecError("spec.trainer: does not apply to optimize(), whose function is the trainer")
    if checked.suspend:
        raise SpecError("spec.suspend: does not apply to optimize(), which nobody could resume")
    for warning in spelling_warnings(checked):
        warnings.warn(warning, stacklevel=2)
    seed = secrets.randbits(31) if checked.seed is None else checked.seed
    search = Search(checked, seed, lambda index: f"individual-{index}" if index >= 0 else f"inherited{index}")
    if checked.warm_start:
        search.inherit(earlier_results(checked.warm_start), datetime.now(UTC))
    FunctionRunner(search, function).run()
    return export(search.history.inherited + search.history.individuals)
