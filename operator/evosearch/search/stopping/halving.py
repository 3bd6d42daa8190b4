"""Early stopping by asynchronous successive halving (Li et al., 2020), in its stopping form.

An individual is compared once with all that reached a rung before it, and its score there is recorded.
So a decision never waits for anybody, and is not taken again after a restart.
"""

import bisect
import math
from collections import defaultdict

from evosearch.api.curve import Curve
from evosearch.api.individual import Individual, Stop
from evosearch.api.spec import SearchSpec
from evosearch.history import History, rank_key
from evosearch.history.ranking import Standing
from evosearch.search.stopping.policy import Decision

_USUAL_FACTOR = 3


class Halving:
    def __init__(self, spec: SearchSpec) -> None:
        assert spec.early_stopping
        self._spec, self._rule, self._objective = spec, spec.early_stopping, spec.objective
        self._factor = self._rule.reduction_factor or _USUAL_FACTOR
        self._gains: defaultdict[int, list[float]] = defaultdict(list)
        """For each rung, what finished individuals gained there, in rising order."""
        self._finished_read = 0

    def judge(self, history: History, individual: Individual, curve: Curve) -> Decision:
        rung_scores, last_step = list(individual.status.rung_scores), self._rule.max_steps or math.inf
        stop = None
        while not stop:
            rung = len(rung_scores)
            place = bisect.bisect_left(curve.steps, self._step_of(rung))
            if place == len(curve) or self._step_of(rung) >= last_step:
                break
            rung_scores.append(self._score_at(curve, place))
            # A trainer that reports step 500 first passes several rungs at once. One score is judged once.
            is_judged = rung > 0 and bisect.bisect_left(curve.steps, self._step_of(rung - 1)) == place
            if not is_judged and curve.steps[-1] < last_step:
                stop = self._stop_if_trailing(history, rung, rung_scores[-1])
        return Decision(individual.with_status(rung_scores=tuple(rung_scores)), stop)

    def restored(self, individual: Individual) -> Individual:
        status = individual.status
        if status.stop or not status.rung_scores:
            return individual
        stop = Stop(step=self._step_of(len(status.rung_scores) - 1), score=status.rung_scores[-1])
        return individual.with_status(stop=stop)

    def _step_of(self, rung: int) -> float:
        try:
            return self._rule.first_rung * float(self._factor) ** rung
        except OverflowError:
            return math.inf

    def _score_at(self, curve: Curve, place: int) -> float:
        if self._objective.aggregate == "Best":
            return max(curve.scores[: place + 1], key=self._objective.gain)
        return curve.scores[place]

    def _stop_if_trailing(self, history: History, rung: int, score: float) -> Stop | None:
        self._read_finished(history)
        gain, finished, running = self._objective.gain(score), self._gains[rung], self._running(history, rung)
        ahead = len(finished) - bisect.bisect_right(finished, gain) + sum(other > gain for other in running)
        peers = len(finished) + len(running)
        if ahead < math.ceil((peers + 1) / self._factor):
            return None
        step, metric = self._step_of(rung), self._objective.metric
        message = f"At step {step:g}, {ahead} of {peers} others had a better {metric}."
        return Stop(step=step, score=score, message=message)

    def _running(self, history: History, rung: int) -> list[float]:
        """What unfinished individuals gained at this rung."""
        # Only its end shows whether an individual meets the constraints.
        if self._spec.constraints:
            return []
        reached = (i.status.rung_scores for i in history.active.values())
        return [self._objective.gain(scores[rung]) for scores in reached if len(scores) > rung]

    def _read_finished(self, history: History) -> None:
        for individual in history.finished[self._finished_read :]:
            # One that breaks a constraint must set no bar for those that meet it.
            if self._spec.constraints and rank_key(self._spec, individual)[0] > Standing.STOPPED:
                continue
            for rung, score in enumerate(individual.status.rung_scores):
                bisect.insort(self._gains[rung], self._objective.gain(score))
        self._finished_read = len(history.finished)
