"""Early stopping by asynchronous successive halving (Li et al., 2020), in its stopping form.

At each rung, an individual's first score from that step on is recorded. It is compared once with all that
have a score of the very same step there. So a decision never waits for anybody, and is not taken again after
a restart.
"""

import bisect
import math
from collections import defaultdict

from evosearch.api.curve import Curve
from evosearch.api.individual import Individual, Stop
from evosearch.api.spec import SearchSpec
from evosearch.history import History, rank_key
from evosearch.history.ranking import Standing

_USUAL_FACTOR = 3
Comparison = tuple[int, float]
"""A rung, and the step at which the scores were reported."""


class Halving:
    def __init__(self, spec: SearchSpec) -> None:
        assert spec.early_stopping
        self._spec, self._rule, self._objective = spec, spec.early_stopping, spec.objective
        self._factor = self._rule.reduction_factor or _USUAL_FACTOR
        self._gains: defaultdict[Comparison, list[float]] = defaultdict(list)
        """For each comparison, what finished individuals gained there, in rising order."""
        self._finished_read = self._replaced_scores = 0

    def judge(self, history: History, individual: Individual, curve: Curve) -> Individual:
        scores, steps = list(individual.status.rung_scores), self._steps_of(individual)
        stop, last_step = None, self._rule.max_steps or math.inf
        while not stop:
            rung = len(scores)
            place = bisect.bisect_left(curve.steps, self._step_of(rung))
            if place == len(curve) or self._step_of(rung) >= last_step:
                break
            scores.append(self._score_at(curve, place))
            steps.append(curve.steps[place])
            # A trainer that reports step 500 first passes several rungs at once. One score is judged once.
            is_judged = rung > 0 and bisect.bisect_left(curve.steps, self._step_of(rung - 1)) == place
            if not is_judged and curve.steps[-1] < last_step:
                stop = self._stop_if_trailing(history, (rung, steps[-1]), scores[-1])
        return individual.with_status(rung_scores=tuple(scores), rung_steps=tuple(steps), stop=stop)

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

    def _steps_of(self, individual: Individual) -> list[float]:
        """The step of each of its rung scores. Where the record lacks them, its curve tells."""
        status = individual.status
        steps, known = list(status.rung_steps), status.curve.steps if status.curve else ()
        for rung in range(len(steps), len(status.rung_scores)):
            place = bisect.bisect_left(known, self._step_of(rung))
            is_exact = status.curve and not status.curve.thinned and place < len(known)
            steps.append(known[place] if is_exact else self._step_of(rung))
        return steps

    def _gains_of(self, individual: Individual) -> dict[Comparison, float]:
        gains = map(self._objective.gain, individual.status.rung_scores)
        return dict(zip(enumerate(self._steps_of(individual)), gains, strict=False))

    def _stop_if_trailing(self, history: History, comparison: Comparison, score: float) -> Stop | None:
        self._read_finished(history)
        # Only its end shows whether an individual meets the constraints.
        active = () if self._spec.constraints else map(self._gains_of, history.active.values())
        running = [gains[comparison] for gains in active if comparison in gains]
        gain, finished = self._objective.gain(score), self._gains[comparison]
        ahead = len(finished) - bisect.bisect_right(finished, gain) + sum(other > gain for other in running)
        peers = len(finished) + len(running)
        if ahead < math.ceil((peers + 1) / self._factor):
            return None
        rung, step = comparison
        message = f"At step {step:g}, {ahead} of {peers} others had a better {self._objective.metric}."
        return Stop(step=self._step_of(rung), score=score, message=message)

    def _read_finished(self, history: History) -> None:
        if history.replaced_scores != self._replaced_scores:
            self._gains.clear()
            self._finished_read, self._replaced_scores = 0, history.replaced_scores
        for individual in history.finished[self._finished_read :]:
            # One that breaks a constraint must set no bar for those that meet it.
            is_outside = self._spec.constraints and rank_key(self._spec, individual)[0] > Standing.STOPPED
            if not is_outside and not history.is_replaced(individual):
                for comparison, gain in self._gains_of(individual).items():
                    bisect.insort(self._gains[comparison], gain)
        self._finished_read = len(history.finished)
