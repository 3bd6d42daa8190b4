"""One training of one individual, as the caller's code sees it."""

import copy
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, SupportsFloat

from evosearch.contract.invocation import last_step, repeat_folder, trainer_seed
from evosearch.contract.returned import add_returned
from evosearch.local.trial_runner import Attempt
from evosearch.python.briefing import Briefing
from evosearch.python.session import Session

Result = SupportsFloat | Mapping[str, Any]
"""A score, or metrics by name."""


class Trial(Briefing):
    """`Study.ask` makes it, and `Study.tell` ends it."""

    def __init__(self, session: Session, attempt: Attempt) -> None:
        search = session.runner.search
        individual = search.history[attempt.index]
        output = session.runner.output_of(individual.name)
        self._briefing = Briefing(
            name=individual.name,
            index=individual.index,
            parameters=copy.deepcopy(search.history.as_today(individual.spec.parameters)),
            seed=trainer_seed(search.seed, individual),
            is_final=individual.spec.final_of is not None,
            parent=session.runner.output_of(individual.spec.inherits_from),
            last_step=last_step(search.spec, individual),
            _output=output and Path(repeat_folder(str(output), individual)),
        )
        """The part of it that can be sent to a worker process."""
        super().__init__(**vars(self._briefing))
        self._session, self._attempt = session, attempt
        self._asker = threading.current_thread()
        self._is_told = False

    def __repr__(self) -> str:
        return f"Trial({self.name}, {self.parameters})"

    def report(self, result: Result, step: SupportsFloat | None = None) -> bool:
        """Add an evaluation to the curve. Returns True if this training should stop now.

        Without `step`, it is the `step` or `epoch` among the metrics, or else the count of reports.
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

    def _has_ended(self) -> bool:
        """Whether the search has its outcome, so that nothing said of it can matter."""
        return self._is_told or self._session.runner.search.history[self.index].finished
