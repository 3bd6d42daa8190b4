"""What a stopping policy is. Like an algorithm, it may cache, but the history tells it everything."""

from dataclasses import dataclass
from typing import Protocol

from evosearch.api.curve import Curve
from evosearch.api.individual import Individual, Stop
from evosearch.history import History


@dataclass(frozen=True)
class Decision:
    individual: Individual
    """With whatever the policy has noted on it."""
    stop: Stop | None = None
    """Set if it trails. Stopped individuals rank by this: the later step first, then the better score."""


class Policy(Protocol):
    def judge(self, history: History, individual: Individual, curve: Curve) -> Decision:
        """`curve` is whole. The same curve may be shown again, and so may a longer one after a restart."""

    def restored(self, individual: Individual) -> Individual:
        """A stored individual that was stopped early, with a `stop` even if none was stored."""
