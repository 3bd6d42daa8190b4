"""What a user asks of a search that has begun: to try a point, or to stop or retry an individual."""

import hashlib
from typing import Annotated

from pydantic import Field

from evosearch.api.base import Model, ObjectName, Parameters, Record, cel
from evosearch.api.parameters import identity

MAX_REQUESTS = 100
_ACTIONS = ("try", "stop", "retry", "retryFailed")
NEEDS_ONE_ACTION = f"needs exactly one of {', '.join(_ACTIONS)}"


class Request(Model):
    # The model itself takes any mixture, since a bad request must never make a whole spec invalid.
    model_config = cel((" + ".join(f"(has(self.{a}) ? 1 : 0)" for a in _ACTIONS) + " == 1", NEEDS_ONE_ACTION))

    id: Annotated[str, Field(min_length=1, max_length=63)]
    """Any text that the search has not met before. A request is done once for each id."""
    point: Annotated[Parameters | None, Field(alias="try")] = None
    """Trains these parameters next. What is left out is the best individual's."""
    stop: ObjectName | None = None
    """Stops the individual of this name or index. It keeps its curve."""
    retry: ObjectName | None = None
    """Trains the parameters of this finished individual again, as a new individual."""
    retry_failed: bool | None = None
    """If true, does so for every individual that has failed."""

    @property
    def has_one_action(self) -> bool:
        return sum(map(bool, (self.point is not None, self.stop, self.retry, self.retry_failed))) == 1

    @property
    def digest(self) -> str:
        return hashlib.sha256(identity(self.to_json()).encode()).hexdigest()[:8]


class RefusedRequest(Record):
    id: str
    """The request's id, or the place of an entry in `initial`."""
    digest: str = ""
    """A digest of what it asked. It is considered again only if that changes."""
    message: str
    """Why it cannot be met."""


class DoneRequest(Record):
    id: str
    """The request's id."""
    digest: str
    """A digest of what it asked."""
    index: int
    """The index of the last individual that it made or stopped."""
