"""Early stopping that takes its measure from the search's own curves, and so needs no setting.

An individual is stopped when two things hold. It is not among the best at its step. And it is behind
where the leader stood at an earlier step, even if it were to repeat its recent gain. A slow starter that is
catching up passes the second test, and so does everybody while the leader itself had yet to take off.

Nothing is noted on an individual: the stored curves hold all that a decision needs.
"""

import bisect
import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from evosearch.api.curve import Curve, Pacing
from evosearch.api.individual import Individual, Stop
from evosearch.api.spec import SearchSpec
from evosearch.history import History, rank_key
from evosearch.history.ranking import Standing
from evosearch.history.roles import role_of


@dataclass(frozen=True)
class _Allowance:
    pace: float
    """The leader is taken at this share of the individual's steps."""
    margin: float
    """The bar is then lowered by this share of what the leader gained afterwards."""


_AGAINST_FINISHED = _Allowance(pace=3 / 4, margin=1 / 20)
# A leader that is still training may yet turn out poor, and nobody knows how far along it is.
_AGAINST_RUNNING = _Allowance(pace=1 / 3, margin=1)
_GRACE = 1 / 20
"""The share of the leader's training in which nobody is stopped."""
_SPARED = (2 / 5, 1 / 10)
"""The share of the individuals at a step that go on in any case, at a training's start and at its end."""
_SCORES_AGAINST_RUNNING = 4
_PEERS = 64


class Adaptive:
    def __init__(self, spec: SearchSpec) -> None:
        assert spec.early_stopping
        self._spec, self._objective, self._max_steps = spec, spec.objective, spec.early_stopping.max_steps
        self._best_of = max if spec.objective.direction == "Maximize" else min
        self._longest = 0.0
        self._longest_beside: Curve | None = None
        self._finished_read = 0

    def judge(self, history: History, individual: Individual, curve: Curve) -> Individual:
        step = curve.steps[-1]
        if self._max_steps and step >= self._max_steps:
            return individual
        leader = history.best or self._running_leader(history, individual, curve)
        if not leader or not self._trails(history, curve, leader):
            return individual
        score = self._best_of(curve.scores)
        others = self._gains_of_others(history, individual, curve, leader)
        ahead = sum(gain > self._objective.gain(score) for gain in others)
        if ahead < _spared(curve, leader) * len(others):
            return individual
        message = (
            f"At step {step:g}, {ahead} of {len(others)} others had a better {self._objective.metric},"
            f" and it was not catching up with {leader.name}."
        )
        return individual.with_status(stop=Stop(step=step, score=score, message=message))

    def _trails(self, history: History, curve: Curve, leader: Individual) -> bool:
        lead, gain = leader.status.curve, self._objective.gain
        if not lead or curve.steps[-1] < lead.steps[0]:
            return False
        pacing = Pacing.of(lead)
        origin, step = pacing.origin, curve.steps[-1]
        done, length = pacing.matching_step(step, curve, lead) - origin, lead.steps[-1] - origin
        if done <= 0 or done < _GRACE * length:
            return False
        gains = list(itertools.accumulate(map(gain, lead.scores), max))
        if leader.status.score is None:
            allowance, end, share_of_longest = _AGAINST_RUNNING, gains[-1], 1.0
        else:
            allowance, end = _AGAINST_FINISHED, gain(leader.status.score)
            # A short training runs through its schedule sooner, and this one may be among the longest.
            share_of_longest = length / max(self._longest_training(history, lead) - origin, done)
        earlier_step = origin + done * allowance.pace * share_of_longest
        # A peak that the leader could not keep until its end sets no bar.
        stood = min(float(np.interp(earlier_step, lead.steps, gains)), end)
        bar = stood - allowance.margin * (end - stood)
        reached = self._gain_by(curve, step)
        recent_gain = reached - self._gain_by(curve, origin + (step - origin) / 2)
        return reached + recent_gain < bar

    def _running_leader(self, history: History, individual: Individual, curve: Curve) -> Individual | None:
        # Only its end shows whether an individual meets the constraints.
        if self._spec.constraints or len(curve) < _SCORES_AGAINST_RUNNING:
            return None
        oldest = itertools.islice(history.active.values(), _PEERS)
        gains = {
            other.index: self._objective.gain(self._best_of(other.status.curve.scores))
            for other in oldest
            if other.status.curve and other.status.phase == "Running" and _is_peer(other, individual)
        }
        return history[max(gains, key=gains.__getitem__)] if gains else None

    def _gains_of_others(
        self, history: History, individual: Individual, curve: Curve, leader: Individual
    ) -> list[float]:
        """Of the leader, and of those among the individual's neighbours in the history that got this far."""
        lead = leader.status.curve
        assert lead
        matching_step = partial(Pacing.of(lead).matching_step, curve.steps[-1], curve)
        gains = [self._gain_by(lead, matching_step(lead))]
        start = max(min(individual.index - _PEERS // 2, len(history) - _PEERS), 0)
        for other in history.individuals[start : start + _PEERS]:
            theirs = other.status.curve
            if not theirs or other.index == leader.index or not _is_peer(other, individual):
                continue
            step = matching_step(theirs)
            has_got_here = theirs.steps[0] <= step <= theirs.steps[-1]
            is_outside = rank_key(self._spec, other)[0] == Standing.OUTSIDE
            if has_got_here and not is_outside and not history.is_replaced(other):
                gains.append(self._gain_by(theirs, step))
        return gains

    def _gain_by(self, curve: Curve, step: float) -> float:
        """The best up to this step, or the first if that came later."""
        end = max(bisect.bisect_right(curve.steps, step), 1)
        return self._objective.gain(self._best_of(curve.scores[:end]))

    def _longest_training(self, history: History, lead: Curve) -> float:
        """The latest step of any finished individual, in the leader's steps."""
        if lead is not self._longest_beside:
            self._longest, self._longest_beside, self._finished_read = 0.0, lead, 0
        pacing = Pacing.of(lead)
        for finished in history.finished[self._finished_read :]:
            if curve := finished.status.curve:
                self._longest = max(self._longest, pacing.matching_step(curve.steps[-1], curve, lead))
        self._finished_read = len(history.finished)
        return self._longest


def _is_peer(other: Individual, individual: Individual) -> bool:
    """A duplicate shows a curve a second time, and a final trains on another schedule."""
    return other.index != individual.index and role_of(other).is_stoppable


def _spared(curve: Curve, leader: Individual) -> float:
    """An early rank says little about the end, and a late one much."""
    lead = leader.status.curve
    if not lead or leader.status.score is None:
        return _SPARED[0]
    pacing = Pacing.of(lead)
    step = pacing.matching_step(curve.steps[-1], curve, lead)
    return float(np.interp(step, (pacing.origin, lead.steps[-1]), _SPARED))
