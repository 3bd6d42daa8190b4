"""A search in the caller's process: ask for a trial, train it, and tell the result."""

import contextlib
import dis
import functools
import hashlib
import inspect
import json
import logging
import os
import secrets
import warnings
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, Self

from evosearch.api.base import Json
from evosearch.api.errors import SpecError, as_json
from evosearch.api.individual import Individual
from evosearch.api.requests import Request
from evosearch.api.spec import SearchSpec
from evosearch.contract.passing import spelling_warnings
from evosearch.history.roles import is_own
from evosearch.local.folder import RunFolder
from evosearch.python.calling import Function, Raised, Returned, call, takes_the_trial
from evosearch.python.progress import ProgressDisplay
from evosearch.python.results import Results
from evosearch.python.session import Session
from evosearch.python.trials import Result, Trial, Trials
from evosearch.python.worker import refuse_if_loading
from evosearch.search import checked_spec
from evosearch.search.export import Entry
from evosearch.sources.snapshot import as_the_runner_reads
from evosearch.sources.source import ID_PREFIX


class Study(Results):
    """`spec` is an EvolutionSearch's spec without `trainer`. A bad one raises ValueError.

    With `dir`, each result is on disk when `tell` returns, the commands can read the search, and a new Study
    on that folder goes on with it. Any thread may call a study.
    """

    def __init__(
        self, spec: Mapping[str, Any], dir: str | os.PathLike[str] | None = None, *, progress: bool = True
    ) -> None:
        refuse_if_loading()
        begun = None if dir is None else RunFolder(Path(dir).expanduser()).status_if_begun()
        checked = checked_spec(spec, begun)
        if checked.trainer:
            raise SpecError("spec.trainer: does not apply here, where your own code is the trainer")
        if checked.suspend:
            raise SpecError("spec.suspend: does not apply here, where nothing trains unless you ask")
        if checked.algorithm.inherits and dir is None:
            raise SpecError(f"spec.algorithm.name: {checked.algorithm.name} needs a `dir` to keep weights in")
        for warning in spelling_warnings(checked):
            warnings.warn(warning, stacklevel=2)
        self.dir: Path | None = None if dir is None else Path(dir).expanduser().resolve()
        self._session = Session(json.loads(json.dumps(spec, default=as_json)), checked, self.dir)
        self._progress = ProgressDisplay(progress)
        self._trials = Trials(self._session, self._progress)
        weakref.finalize(self, _rest_quietly, self._session)

    def __repr__(self) -> str:
        history = self._session.runner.search.history
        winner = history.winner
        best = f", best {winner.status.score:.6g}" if winner else ""
        return f"<Study: {len(history.finished)} finished{best}>"

    @property
    def finished(self) -> bool:
        """Whether the search has ended, as of the last `ask` or `tell`."""
        return self._session.runner.verdict is not None

    def ask(self) -> Trial | None:
        """The next trial. None if the search has ended, or needs the result of an open trial first.

        While the search is suspended or waits out an outage, and no trial is open, this call waits too.
        """
        return self._trials.ask(waits_for_results=False)

    def tell(
        self, trial: Trial, result: Result | None = None, *, error: BaseException | str | None = None
    ) -> None:
        """End a trial with a score, a dict of metrics or an error. With none, its reports are its result."""
        if error is None:
            self._trials.tell(trial, None if result is None else Returned(result, is_told=True))
        elif result is None:
            self._trials.tell(
                trial, Raised.of(error) if isinstance(error, BaseException) else Raised(str(error))
            )
        else:
            raise ValueError("tell() takes a result or an error, not both")

    def __iter__(self) -> Iterator[Trial]:
        """Trials until the search ends. One that a break or an exception leaves untold is asked again."""
        trial = None
        with self._trials.loop():
            try:
                while trial := self._trials.ask():
                    yield trial
            finally:
                self._trials.give_back([trial] if trial else [])

    def optimize(self, function: Function, workers: int | None = None) -> None:
        """Call `function` for each trial until the search ends, as `evosearch.optimize` describes."""
        _check_arguments(function, workers)
        if self._session.runner.search.spec.algorithm.inherits and not takes_the_trial(function):
            raise TypeError(
                "To start from its parent's weights, the function needs a second argument, as in"
                " train(parameters, trial), which has the folders trial.parent and trial.output."
            )
        limit = self._session.runner.limit
        if limit and limit > 1 and workers is None:
            self._progress.warn(
                f"spec.parallelism is {limit}, but one call is made at a time, in your own thread. Pass"
                f" workers={limit} to make them in that many processes, or workers=1 to leave it so."
            )
        elif limit and workers and workers > limit:
            self._progress.warn(
                f"Calling the function {limit} at a time, not {workers}: see spec.parallelism."
            )
        with self._trials.loop():
            self._warn_if_edited(function)
            try:
                if workers and workers > 1:
                    from evosearch.python.workers import Workers

                    Workers(function, min(workers, limit or workers), self._trials).train()
                else:
                    while trial := self._trials.ask():
                        self._trials.tell(trial, call(function, trial, trial.report))
            except BaseException:
                self._trials.give_back(self._trials.of_this_thread())
                raise

    def try_point(self, parameters: Mapping[str, Any]) -> None:
        """Make these parameters the next trial. What is left out is the best individual's."""
        self._request({"try": json.loads(json.dumps(parameters, default=as_json))})

    def stop(self, individual: str | int) -> None:
        """Stop the individual of this name or index. Its trial's next `report` returns True."""
        self._request({"stop": str(individual)})

    def retry(self, individual: str | int) -> None:
        """Make the parameters of this finished individual the next trial."""
        self._request({"retry": str(individual)})

    def retry_failed(self) -> None:
        """Do so for every individual that has failed."""
        self._request({"retryFailed": True})

    def close(self) -> None:
        """Give back the open trials, and let go of the folder. The next `ask` takes it up again."""
        self._session.rest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self) -> tuple[SearchSpec, list[Individual]]:
        with self._session.lock:
            history = self._session.runner.search.history
            return history.spec, as_the_runner_reads(history.spec, history.warm_start + history.individuals)

    def _read_for_best(self) -> tuple[SearchSpec, list[Individual]]:
        with self._session.lock:
            history = self._session.runner.search.history
            best = [history.best] if history.best else []
            while best and (parent := history.parent_of(best[-1])):
                best.append(parent)
            needed = [*best, *history.front, *history.finals.values()]
            return history.spec, as_the_runner_reads(history.spec, needed)

    def _warn_if_edited(self, function: Function) -> None:
        name = getattr(function, "__name__", type(function).__name__)
        with self._session.turn() as runner:
            is_edited = runner.note_function(name, _digest_of(function))
        if is_edited:
            self._progress.warn_once(
                f"{self.dir} holds scores from before the function was edited, and they are ranked with its"
                " new ones. If they cannot be compared, start again with a new `dir`."
            )

    def _request(self, action: Json) -> None:
        self._trials.request(Request.model_validate({"id": ID_PREFIX + secrets.token_hex(4)} | action))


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
    _check_arguments(function, workers)
    with Study(spec, dir, progress=progress) as study:
        try:
            study.optimize(function, workers)
        except KeyboardInterrupt as interrupt:
            if study.dir:
                interrupt.add_note(f"The results so far are in {study.dir}. The same call goes on from them.")
                raise
            if all(each.status.phase == "Pending" for each in filter(is_own, study._read()[1])):
                raise
            logging.getLogger("evosearch").warning("Interrupted. These are only the individuals so far.")
        return study.individuals


def _check_arguments(function: Function, workers: int | None) -> None:
    if not callable(function):
        raise TypeError(f"optimize() needs a function of the parameters, not {function!r}")
    if workers is not None and (type(workers) is not int or workers < 1):
        raise ValueError(f"workers must be a whole number, 1 or more, not {workers!r}")


def _rest_quietly(session: Session) -> None:
    # Its folder may be gone by the time that a study is collected.
    with contextlib.suppress(OSError):
        session.rest()


def _digest_of(function: Function) -> str:
    """A digest of what a function does. Comments, layout and its place in the file make no difference.

    It covers the functions of the same module that this one names, since a notebook is one module.
    """
    first = _plain_function(function)
    functions, instructions = [first] if first else [], []
    for each in functions:
        for operation, argument in _instructions(each.__code__):
            instructions.append((operation, repr(argument)))
            named = each.__globals__.get(str(argument)) if operation == "LOAD_GLOBAL" else None
            if isinstance(named, FunctionType) and named.__module__ == each.__module__:
                named = _plain_function(named)
                if named and named not in functions:
                    functions.append(named)
    return hashlib.sha256(repr(instructions).encode()).hexdigest()[:16]


def _plain_function(function: Function) -> FunctionType | None:
    """What stands behind a decorator, a partial, a method or an object that can be called."""
    found = inspect.unwrap(function)
    if isinstance(found, functools.partial):
        return _plain_function(found.func)
    if not inspect.isroutine(found):
        found = type(found).__call__
    found = getattr(found, "__func__", found)
    return found if isinstance(found, FunctionType) else None


def _instructions(code: CodeType) -> Iterator[tuple[str, object]]:
    for instruction in dis.get_instructions(code):
        argument = instruction.argval
        if isinstance(argument, CodeType):
            yield from _instructions(argument)
        elif isinstance(argument, frozenset):  # whose order differs from one process to the next
            yield instruction.opname, sorted(map(repr, argument))
        else:
            yield instruction.opname, argument
