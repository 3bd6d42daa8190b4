"""A trial is one training of one individual, as the caller's code sees it. `Trials` has the open ones."""

import contextlib
import copy
import reprlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn, SupportsFloat

from evosearch.api.errors import SpecError
from evosearch.api.reasons import Reason
from evosearch.api.requests import Request
from evosearch.contract.invocation import last_step, repeat_folder, trainer_seed
from evosearch.contract.readings import Readings, add_returned
from evosearch.history import budget
from evosearch.history.roles import Role, links_of, role_of
from evosearch.local.trial_runner import OpenTrial
from evosearch.python.calling import Outcome, Raised, Returned, TrialContext
from evosearch.python.progress import ProgressDisplay
from evosearch.python.session import Session
from evosearch.search import asking
from evosearch.search.attempt_state import Failure

_LOOK_SECONDS = 0.2
Result = SupportsFloat | Mapping[str, Any]
"""A score, or metrics by name."""


class Trial(TrialContext):
    """`Study.ask` makes it, and `Study.tell` ends it."""

    def __init__(self, session: Session, attempt: OpenTrial) -> None:
        search = session.runner.search
        individual = search.history[attempt.index]
        output = session.runner.output_of(individual.name)
        self._context = TrialContext(
            name=individual.name,
            index=individual.index,
            parameters=copy.deepcopy(search.history.as_today(individual.spec.parameters)),
            seed=trainer_seed(search.seed, individual),
            is_final=role_of(individual) is Role.FINAL,
            parent=session.runner.output_of(links_of(individual).parent),
            last_step=last_step(search.spec, individual),
            _output=output and Path(repeat_folder(str(output), individual)),
        )
        """The part of it that can be sent to a worker process."""
        super().__init__(**vars(self._context))
        self._session, self._attempt = session, attempt
        self._asker = threading.current_thread()
        self._is_told = False

    def __repr__(self) -> str:
        return f"Trial({self.name}, {self.parameters})"

    def report(self, result: Result, step: SupportsFloat | None = None) -> bool:
        """Add an evaluation to the curve. Returns True if this training should stop now.

        Without `step`, it is a counter among the metrics, such as `epoch`, or else the count of reports.
        """
        with self._session.lock:
            add_returned(self._attempt.readings, result, None if step is None else float(step))
            return self.should_stop()

    def should_stop(self) -> bool:
        """As `report`, where there is nothing to report. The budget or the user may have ended the trial."""
        with self._session.lock:
            if self._has_ended():
                return True
            with self._session.turn() as runner:
                runner.take_up(self._attempt)
                runner.look(self._attempt)
                return not runner.is_open(self._attempt)

    def _has_failed(self) -> bool:
        with self._session.lock:
            return self._session.runner.search.history[self.index].status.phase == "Failed"

    def _has_ended(self) -> bool:
        """Whether the search has its outcome, so that nothing said of it can matter."""
        return self._is_told or self._session.runner.search.history[self.index].finished


class Trials:
    """Hands out a study's trials, hears their outcomes, and takes back those that a loop leaves."""

    def __init__(self, session: Session, progress: ProgressDisplay) -> None:
        self._session, self._progress = session, progress
        self._askers: dict[Trial, threading.Thread] = {}
        """The thread that asked for each trial that has not been told."""
        self._loops, self._has_asked = 0, False

    def poll(self) -> Trial | None:
        """The next trial, if there is one at once."""
        trial = None
        try:
            with self._session.turn() as runner:
                if self._has_asked:
                    self._has_asked = False
                    runner.driver.train_again()
                if attempt := runner.begin():
                    trial = Trial(self._session, attempt)
                    self._askers[trial] = threading.current_thread()
                self._after_a_change()
        except KeyboardInterrupt:
            self.give_back([trial] if trial else [])
            raise
        return trial

    def ask(self, waits_for_results: bool = True) -> Trial | None:
        """Wait for a trial while the search is suspended or held back, and for other threads' results."""
        with self._session.lock:
            while not (trial := self.poll()) and not self._session.runner.verdict:
                askers = self._open()
                if self._session.runner.driver.only_asks:
                    self._raise_the_question()
                if askers and not waits_for_results:
                    break
                # This thread's own results would never come.
                if any(each is threading.current_thread() or not each.is_alive() for each in askers.values()):
                    names = reprlib.repr([trial.name for trial in askers])
                    self._progress.warn(f"The loop ends early, since the search waits to be told of {names}.")
                    break
                self._session.lock.wait(_LOOK_SECONDS)
            return trial

    def tell(self, trial: Trial, outcome: Outcome) -> None:
        if not isinstance(trial, Trial) or trial._session is not self._session:
            raise ValueError(f"tell() needs a trial from this study's ask(), not {trial!r}")
        attempt = trial._attempt
        with self._session.lock:
            if trial._is_told:
                raise ValueError(f"{trial.name} has been told already")
            if trial._has_ended():
                self._note_told(trial)
                return
            with self._session.turn() as runner:
                runner.take_up(attempt)
                if isinstance(outcome, Raised):
                    runner.end(attempt, Failure(Reason.TRAINER_FAILED, outcome.message), outcome.traceback)
                else:
                    runner.end(attempt, _add_result(attempt.readings, outcome) if outcome else None)
                self._note_told(trial)

    def request(self, request: Request) -> None:
        with self._session.turn() as runner:
            try:
                runner.request(request)
            finally:
                self._rest_if_idle()

    def of_this_thread(self) -> list[Trial]:
        with self._session.lock:
            return [trial for trial, asker in self._open().items() if asker is threading.current_thread()]

    def give_back(self, trials: Iterable[Trial]) -> None:
        with self._session.lock:
            for trial in trials:
                self._askers.pop(trial, None)
                if self._session.runner.is_open(trial._attempt):
                    with self._session.turn() as runner:
                        runner.give_back(trial._attempt)
            self._session.lock.notify_all()

    @contextlib.contextmanager
    def loop(self) -> Iterator[None]:
        """While any loop goes on, the bar shows and the folder is held."""
        is_counted = False
        try:
            with self._session.turn() as runner:
                self._loops, is_counted = self._loops + 1, True
                self._progress.show_bar(runner.search.spec, budget.done(runner.search.history))
            yield
        finally:
            with self._session.lock:
                self._loops -= is_counted
                if not self._loops:
                    self._progress.close_bar()
                self._rest_if_idle()

    def _raise_the_question(self) -> NoReturn:
        """The caller mends its function or its spec, and the next `ask` gives the same trials again."""
        self._has_asked, obstacle = True, asking.obstacle(self._session.runner.search.history)
        self._rest_if_idle()
        raise SpecError(f"spec.objective: {obstacle.message if obstacle else ''}")

    def _note_told(self, trial: Trial) -> None:
        trial._is_told = True
        self._askers.pop(trial, None)
        self._progress.tell_of(self._session.runner.search.history[trial.index])
        self._after_a_change()
        self._session.lock.notify_all()

    def _after_a_change(self) -> None:
        search, verdict = self._session.runner.search, self._session.runner.verdict
        self._progress.advance(budget.done(search.history), search.history.winner)
        if not verdict:
            self._progress.tell_why_it_waits(search.spec, self._session.runner.driver.last_plan.obstacle)
        else:
            self._progress.tell_the_end(search, verdict)
            self._rest_if_idle()

    def _rest_if_idle(self) -> None:
        if not self._loops and not self._session.runner.open:
            self._session.rest()

    def _open(self) -> dict[Trial, threading.Thread]:
        is_open = self._session.runner.is_open
        return {trial: asker for trial, asker in self._askers.items() if is_open(trial._attempt)}


def _add_result(readings: Readings, returned: Returned) -> Failure | None:
    """After reports, it takes the place of the last one, and is no further step of training."""
    result = returned.value
    if not readings.state.scores_seen:
        add_returned(readings, result)
        return None
    named = result if isinstance(result, Mapping) else {readings.spec.objective.metric: result}
    if metrics := readings.numbers_of(named):
        readings.add_final(metrics)
        return None
    shown = reprlib.repr(result)
    if returned.is_told:
        raise TypeError(f"tell() needs a number or a dict of numbers, not {shown}")
    # The last value that it yielded may be only one fold's.
    advice = "Return a number, a dict of numbers or nothing."
    return Failure(Reason.NO_SCORE, f"The function returned {shown} after its scores. {advice}")
