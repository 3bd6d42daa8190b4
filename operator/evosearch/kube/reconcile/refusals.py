"""Calls that a quota or a policy refuses. A refusal blocks what was refused, and never the rest of a pass."""

import contextlib
from collections.abc import Iterator

from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.kube.client import ApiError


class Refusals:
    """Of one pass."""

    def __init__(self) -> None:
        self.first: Obstacle | None = None

    @contextlib.contextmanager
    def noted_as(self, reason: Reason) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if not error.is_a_refusal:
                raise
            self.first = self.first or Obstacle(reason, str(error))
