"""Adaptive early stopping as Optuna's pruner."""

import threading
from collections.abc import Sequence
from datetime import datetime
from weakref import WeakKeyDictionary

from optuna import Study
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial, TrialState

from evosearch.api.individual import Stop
from evosearch.contract.readings import Readings
from evosearch.history import History
from evosearch.optuna.records import individual_of, reports_of, spec_of, trials_of
from evosearch.search.stopping import Stopping


class _Referee:
    """Keeps a history in step with one study's trials, whose numbers are its indices."""

    def __init__(self, study: Study, constraints: frozenset[str]) -> None:
        self.constraints, self._spec = constraints, spec_of(study, constraints)
        self._history, self._stopping = History(self._spec), Stopping(self._spec)
        self._waiting_stops: dict[int, Stop | None] = {}
        """A trial that trails at what may be its last step is pruned only when it goes on."""

    def unread(self, trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
        """Those that are new, or had not finished at the last look."""
        begun = [trials[n] for n in self._history.active if trials[n].state != TrialState.WAITING]
        return [*begun, *trials[len(self._history) :]]

    def stops(self, trial: FrozenTrial, trials: Sequence[FrozenTrial]) -> bool:
        for each in self.unread(trials):
            self._history.put(individual_of(self._spec, each, each.number))
        readings = Readings(self._spec)
        for step, score in reports_of(trial):
            readings.add({self._spec.objective.metric: score}, step)
        stop = self._waiting_stops.pop(trial.number, None)
        running = self._history[trial.number].with_status(phase="Running", curve=None, stop=stop)
        # No time passes here, so it is always the trial's next report that ends a wait.
        judged = self._stopping.while_training(self._history, running, running, readings, datetime.min)
        if judged.status.stop and not judged.finished:
            self._waiting_stops[trial.number] = judged.status.stop
        return judged.finished


# These are no part of a pruner, which can therefore be pickled and can serve several studies.
_JUDGING = threading.Lock()
_REFEREES: WeakKeyDictionary[Study, _Referee] = WeakKeyDictionary()


class Pruner(BasePruner):
    """Prunes a trial that trails the best ones and is not catching up, or whose score stays NaN.

        study = optuna.create_study(pruner=evosearch.optuna.Pruner())

    It needs no setting, and works with any sampler. A trial outside its constraints sets no bar for others.
    """

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        with _JUDGING:
            trials, referee = trials_of(study), _REFEREES.get(study)
            known = referee.constraints if referee else frozenset()
            constraints = known.union(
                *(t.constraints for t in (referee.unread(trials) if referee else trials))
            )
            if not referee or constraints != known:
                referee = _REFEREES[study] = _Referee(study, constraints)
            return referee.stops(trial, trials)
