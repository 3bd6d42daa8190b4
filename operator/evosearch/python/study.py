"""A search in the caller's process: ask for a trial, train it, and tell the result."""

import contextlib
import json
import os
import reprlib
import secrets
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from evosearch.api.base import Json
from evosearch.api.errors import SpecError, as_json
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.requests import Request
from evosearch.contract.readings import Readings
from evosearch.contract.returned import add_returned
from evosearch.contract.spelling import spelling_warnings
from evosearch.history import History
from evosearch.python.calling import Function, Outcome, Raised, Returned, call
from evosearch.python.news import News
from evosearch.python.results import Results
from evosearch.python.session import Session
from evosearch.python.trial import Result, Trial
from evosearch.python.worker import refuse_if_loading
from evosearch.search import checked_spec
from evosearch.search.seen import Failure
from evosearch.sources.snapshot import as_the_runner_reads
from evosearch.sources.steering import ID_PREFIX

_LOOK_SECONDS = 0.2


class Study(Results):
    """`spec` is an EvolutionSearch's spec without `trainer`. A bad one raises ValueError.

    With `dir`, each result is on disk when `tell` returns, the commands can read the search, and a new Study
    on that folder goes on with it. Any thread may call a study.
    """

    def __init__(
        self, spec: Mapping[str, Any], dir: str | os.PathLike[str] | None = None, *, progress: bool = True
    ) -> None:
        refuse_if_loading()
        checked = checked_spec(spec)
        if checked.trainer:
            raise SpecError("spec.trainer: does not apply here, where your own code is the trainer")
        if checked.suspend:
            raise SpecError("spec.suspend: does not apply here, where nothing trains unless you ask")
        for warning in spelling_warnings(checked):
            warnings.warn(warning, stacklevel=2)
        self.dir: Path | None = None if dir is None else Path(dir).expanduser().resolve()
        self._session = Session(json.loads(json.dumps(spec, default=as_json)), checked, self.dir)
        self._news = News(progress)
        self._untold: dict[int, Trial] = {}
        self._loops = 0
        weakref.finalize(self, _rest_quietly, self._session)

    def __repr__(self) -> str:
        history = self._session.runner.search.history
        best = f", best {history.best.status.score:.6g}" if history.best else ""
        return f"<Study: {len(history.finished)} finished{best}>"

    @property
    def finished(self) -> bool:
        """Whether the search has ended, as of the last `ask` or `tell`."""
        return self._session.runner.verdict is not None

    def ask(self) -> Trial | None:
        """The next trial. None if the search has ended, or needs the result of an open trial first."""
        trial = None
        try:
            with self._session.turn() as runner:
                if attempt := runner.begin():
                    trial = self._untold[attempt.index] = Trial(self._session, attempt)
                self._after_a_change()
        except KeyboardInterrupt:
            self._give_back([trial] if trial else [])
            raise
        return trial

    def tell(
        self, trial: Trial, result: Result | None = None, *, error: BaseException | str | None = None
    ) -> None:
        """End a trial with a score, a dict of metrics or an error. With none, its reports are its result."""
        if not isinstance(trial, Trial) or trial._session is not self._session:
            raise ValueError(f"tell() needs a trial from this study's ask(), not {trial!r}")
        if error is None:
            self._tell(trial, None if result is None else Returned(result))
        elif result is None:
            self._tell(trial, Raised.of(error) if isinstance(error, BaseException) else Raised(str(error)))
        else:
            raise ValueError("tell() takes a result or an error, not both")

    def __iter__(self) -> Iterator[Trial]:
        """Trials until the search ends. One that a break or an exception leaves untold is asked again."""
        trial = None
        with self._loop():
            try:
                while trial := self._ask_or_wait():
                    yield trial
            finally:
                self._give_back([trial] if trial else [])

    def optimize(self, function: Function, workers: int | None = None) -> None:
        """Call `function` for each trial until the search ends, as `evosearch.optimize` describes."""
        check_arguments(function, workers)
        limit = self._session.runner.limit
        if limit and limit > 1 and workers is None:
            self._news.warn(
                f"spec.parallelism is {limit}, but one call is made at a time, in your own thread. Pass"
                f" workers={limit} to make them in that many processes, or workers=1 to leave it so."
            )
        elif limit and workers and workers > limit:
            self._news.warn(f"Calling the function {limit} at a time, not {workers}: see spec.parallelism.")
        with self._loop():
            try:
                if workers and workers > 1:
                    from evosearch.python.workers import Workers

                    pool = Workers(function, min(workers, limit or workers), self._tell)
                    pool.train(lambda may_wait: self._ask_or_wait() if may_wait else self.ask())
                else:
                    while trial := self._ask_or_wait():
                        self._tell(trial, call(function, trial.parameters, trial.report))
            except BaseException:
                self._give_back(t for t in self._open() if t._asker is threading.current_thread())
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

    def _individuals(self) -> Iterable[Individual]:
        with self._session.lock:
            history = self._session.runner.search.history
            return as_the_runner_reads(history.spec, history.inherited + history.individuals)

    def _best(self) -> Individual | None:
        history = self._session.runner.search.history
        return as_the_runner_reads(history.spec, [history.best])[0] if history.best else None

    def _request(self, action: Json) -> None:
        with self._session.turn() as runner:
            try:
                runner.request(Request.model_validate({"id": ID_PREFIX + secrets.token_hex(4)} | action))
            finally:
                if not (self._loops or runner.open):
                    self._session.rest()

    def _tell(self, trial: Trial, outcome: Outcome) -> None:
        session, attempt = self._session, trial._attempt
        with session.lock:
            if trial._is_told:
                raise ValueError(f"{trial.name} has been told already")
            if trial._has_ended():
                self._note_told(trial)
                return
            with session.turn() as runner:
                runner.take_up(attempt)
                if isinstance(outcome, Raised):
                    runner.end(attempt, Failure(Reason.TRAINER_FAILED, outcome.message), outcome.traceback)
                else:
                    if outcome:
                        _add_result(attempt.readings, outcome.value)
                    runner.end(attempt)
                self._note_told(trial)

    def _note_told(self, trial: Trial) -> None:
        trial._is_told = True
        if self._untold.get(trial.index) is trial:
            del self._untold[trial.index]
        self._news.tell_of(self._session.runner.search.history[trial.index])
        self._after_a_change()
        self._session.lock.notify_all()

    def _after_a_change(self) -> None:
        runner = self._session.runner
        self._news.advance(_count_done(runner.search.history), runner.search.history.best)
        self._news.tell_the_end(runner.verdict)
        if runner.verdict and not self._loops:
            self._session.rest()

    def _open(self) -> list[Trial]:
        with self._session.lock:
            return [trial for trial in self._untold.values() if self._session.runner.is_open(trial._attempt)]

    def _ask_or_wait(self) -> Trial | None:
        """Waits while the search is suspended, and for other threads' results. Its own would never come."""
        with self._session.lock:
            while not (trial := self.ask()) and not self.finished:
                untold = self._open()
                if any(t._asker is threading.current_thread() or not t._asker.is_alive() for t in untold):
                    names = reprlib.repr([trial.name for trial in untold])
                    self._news.warn(f"The loop ends early, since the search waits to be told of {names}.")
                    break
                self._session.lock.wait(_LOOK_SECONDS)
            return trial

    def _give_back(self, trials: Iterable[Trial]) -> None:
        with self._session.lock:
            for trial in trials:
                if self._session.runner.is_open(trial._attempt):
                    with self._session.turn() as runner:
                        runner.give_back(trial._attempt)
            self._session.lock.notify_all()

    @contextlib.contextmanager
    def _loop(self) -> Iterator[None]:
        session = self._session
        with session.turn() as runner:
            self._news.show_bar(runner.search.spec, _count_done(runner.search.history))
            self._loops += 1
        try:
            yield
        finally:
            with session.lock:
                self._loops -= 1
                if not self._loops:
                    self._news.close_bar()
                    if not session.runner.open:
                        session.rest()


def check_arguments(function: Function, workers: int | None) -> None:
    if not callable(function):
        raise TypeError(f"optimize() needs a function of the parameters, not {function!r}")
    if workers is not None and (type(workers) is not int or workers < 1):
        raise ValueError(f"workers must be a whole number, 1 or more, not {workers!r}")


def _count_done(history: History) -> int:
    """A point that was trained again counts once, as it does in the budget."""
    return len(history.finished) - len(history.superseded)


def _add_result(readings: Readings, result: Any) -> None:
    """After reports, it takes the place of the last one, and is no further step of training."""
    if not readings.state.scores_seen:
        add_returned(readings, result)
        return
    named = result if isinstance(result, Mapping) else {readings.spec.objective.metric: result}
    if not (metrics := readings.numbers_of(named)):
        raise TypeError(f"tell() needs a number or a dict of numbers, not {reprlib.repr(result)}")
    readings.add_final(metrics)


def _rest_quietly(session: Session) -> None:
    # Its folder may be gone by the time that a study is collected.
    with contextlib.suppress(OSError):
        session.rest()
