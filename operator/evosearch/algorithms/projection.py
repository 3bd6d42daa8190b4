"""What GP-UCB's model learns from a partial curve: the score that the individual was heading for."""

from typing import NamedTuple

import numpy as np

from evosearch.algorithms.observations import Observation
from evosearch.algorithms.pacing import Pacing
from evosearch.algorithms.variation import Array
from evosearch.api.curve import Curve
from evosearch.api.individual import Individual, Stop
from evosearch.api.objective import Objective


class Projection(NamedTuple):
    gains: Array
    """Of each observation. NaN for a failure."""
    guesses: Array
    """What each was taken to gain after its stop. 0 for one that was not stopped."""


def projected(objective: Objective, kept: list[Observation]) -> Projection:
    """One that was stopped early is taken to keep its distance from the leader."""
    gains, guesses = np.array([observation.gain for observation in kept]), np.zeros(len(kept))
    stops = {place: stop for place, o in enumerate(kept) if (stop := o.individual.status.stop)}
    places = list(stops)
    gains[places] = [objective.gain(stop.score) for stop in stops.values()]
    trained = (o for o in kept if o.has_metrics and o.individual.status.curve)
    leader = min(trained, key=lambda observation: observation.key, default=None)
    if stops and leader and (lead := leader.individual.status.curve):
        steps = [_leaders_step(lead, kept[place].individual, stop) for place, stop in stops.items()]
        bests = np.maximum.accumulate([objective.gain(score) for score in lead.scores])
        stood = np.minimum(np.interp(steps, lead.steps, bests), leader.gain)
        with np.errstate(over="ignore"):
            # It would gain what the leader gained from that step on, but is not taken to beat it.
            guesses[places] = leader.gain - stood
            gains[places] = np.fmin(gains[places] + guesses[places], leader.gain)
    return Projection(gains, guesses)


def _leaders_step(lead: Curve, individual: Individual, stop: Stop) -> float:
    curve = individual.status.curve
    return Pacing.of(lead).matching_step(stop.step, curve, lead) if curve else stop.step
