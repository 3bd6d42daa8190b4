"""Why an open search is not training."""

from dataclasses import dataclass

from evosearch.api.reasons import Reason


@dataclass(frozen=True)
class Obstacle:
    reason: Reason
    message: str
