"""A whole search over a Python function, in one call."""

import logging
import os
from collections.abc import Mapping
from typing import Any

from evosearch.python.calling import Function
from evosearch.python.study import Study, check_arguments
from evosearch.search.export import Entry


def optimize(
    spec: Mapping[str, Any],
    function: Function,
    dir: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    *,
    progress: bool = True,
) -> list[Entry]:
    """Run the search, and return its individuals as `evosearch export` lists them.

    `spec` is an EvolutionSearch's spec without `trainer`; a bad one raises ValueError. `function` takes the
    parameters and returns a score or a dict of metrics; for a curve and `earlyStopping` it yields one after
    each step instead. An exception that it raises fails that individual alone. If it requires a second
    argument, that is the trial, with its `seed`, `is_final`, `output`, `parent` and `last_step`.

    It is called in your own thread, one individual at a time, unless `workers` asks for several processes.
    With `dir`, the same call goes on with the search after Ctrl-C or a crash. Without it, Ctrl-C returns the
    individuals so far, since they are kept nowhere else.
    """
    check_arguments(function, workers)
    with Study(spec, dir, progress=progress) as study:
        try:
            study.optimize(function, workers)
        except KeyboardInterrupt as interrupt:
            if study.dir:
                interrupt.add_note(f"The results so far are in {study.dir}. The same call goes on from them.")
                raise
            if all(entry["phase"] == "Pending" for entry in study.individuals if entry["index"] >= 0):
                raise
            logging.getLogger("evosearch").warning("Interrupted. These are only the individuals so far.")
        return study.individuals
