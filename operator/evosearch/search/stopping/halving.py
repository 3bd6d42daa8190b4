"""Early stopping by asynchronous successive halving (Li et al., 2020), in its stopping form.

An individual is compared once with all that reached a rung before it, and its score there is recorded.
So a decision never waits for anybody, and is not taken again after a restart.
"""

import bisect
import math
from collections.abc import Sequence
from datetime import datetime

from evosearch.api.individual import CurvePoint, Individual
from evosearch.api.reasons import Reason
from evosearch.history import History
from evosearch.search import attempts


def judged(
    history: History, individual: Individual, curve: Sequence[CurvePoint], now: datetime
) -> Individual:
    """A running individual after the rungs that its curve has newly reached: the same object if none."""
    rule, objective = history.spec.early_stopping, history.spec.objective
    # Later repeats belong to an individual that has already passed every rung.
    if not rule or individual.status.repeats:
        return individual
    while True:
        rung = len(individual.status.rung_scores)
        step = rule.min_steps * rule.reduction_factor**rung
        reached = next((place for place, point in enumerate(curve) if point.step >= step), None)
        if reached is None or step >= (rule.max_steps or math.inf):
            return individual
        counted = curve[: reached + 1] if objective.aggregate == "Best" else [curve[reached]]
        score = max((point.score for point in counted), key=objective.gain)
        individual = individual.with_status(rung_scores=(*individual.status.rung_scores, score))
        # A trainer that reports step 500 first passes several rungs at once. One score is judged once.
        if rung and (curve[reached - 1].step if reached else -math.inf) < step / rule.reduction_factor:
            continue
        # It is too late to save any time, but later individuals are compared with it.
        if curve[-1].step >= (rule.max_steps or math.inf):
            continue
        peers = history.rungs[rung] if rung < len(history.rungs) else []
        ahead = len(peers) - bisect.bisect_right(peers, objective.gain(score))
        if ahead >= math.ceil((len(peers) + 1) / rule.reduction_factor):
            message = f"At step {step:g}, {ahead} of {len(peers)} others had a better {objective.metric}."
            individual = individual.with_status(metrics={objective.metric: score})
            return attempts.stopped(individual, now, Reason.EARLY_STOPPED, message)


def judged_late(
    history: History, individual: Individual, curve: Sequence[CurvePoint], now: datetime
) -> Individual:
    """For a trainer that has ended. No time can be saved, so it goes on, but others are compared with it."""
    return individual.with_status(rung_scores=judged(history, individual, curve, now).status.rung_scores)
