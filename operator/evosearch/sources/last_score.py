"""How far an individual had come, for one that has no final score."""

from evosearch.api.individual import CurvePoint, Individual


def last_score(individual: Individual) -> CurvePoint | None:
    curve, stop = individual.status.curve, individual.status.stop
    if curve:
        return CurvePoint(step=curve.steps[-1], score=curve.scores[-1])
    # An individual that was stored without a curve still has the score by which it was stopped.
    if stop:
        return CurvePoint(step=stop.step, score=stop.score)
    return None
