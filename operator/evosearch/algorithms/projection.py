"""What GP-UCB's model learns from a partial curve: the score that the individual was heading for."""

import numpy as np

from evosearch.algorithms.observations import Observation
from evosearch.algorithms.variation import Array
from evosearch.api.objective import Objective


def projected_gains(objective: Objective, kept: list[Observation]) -> Array:
    """Each one's gain. One that was stopped early is taken to keep its distance from the leader."""
    gains = np.array([observation.gain for observation in kept])
    stops = {place: stop for place, o in enumerate(kept) if (stop := o.individual.status.stop)}
    if not stops:
        return gains
    reached = np.array([objective.gain(stop.score) for stop in stops.values()])
    trained = (o for o in kept if o.has_metrics and o.individual.status.curve)
    leader = min(trained, key=lambda observation: observation.key, default=None)
    if leader and (curve := leader.individual.status.curve):
        bests = np.maximum.accumulate([objective.gain(score) for score in curve.scores])
        stood = np.minimum(np.interp([stop.step for stop in stops.values()], curve.steps, bests), leader.gain)
        with np.errstate(over="ignore"):
            # It would gain what the leader gained from that step on, but is not taken to beat it.
            reached = np.fmin(reached + (leader.gain - stood), leader.gain)
    gains[list(stops)] = reached
    return gains
