"""What to train next. Each kind of training has one scheduler, in a module of its own.

The planner asks them in this order: `requests`, `backlog`, `search` or `pbt`, and `finals`. A scheduler
answers with a `Training`, with `Wait`, which holds up those after it, or with `Done`, which lets the next one
speak. None of them stores anything. Whatever one keeps in memory, it can work out again from the history.
"""

from dataclasses import dataclass
from typing import Protocol

from evosearch.api.individual import Individual
from evosearch.history import History
from evosearch.history.budget import Obstacle, Verdict
from evosearch.history.roles import Links, links_of
from evosearch.history.space_revision import SpaceRevision
from evosearch.space.points import Point


@dataclass(frozen=True)
class Training:
    """An individual to be made. Its role follows from its links."""

    point: Point
    generation: int
    links: Links = Links()  # noqa: RUF009
    bred_from: tuple[str, ...] = ()
    sample: tuple[float, ...] | None = None
    """The algorithm's own coordinates, where the gene does not determine them."""
    ancestors: int = 0
    """How many individuals have trained its weights before it."""
    seed: int | None = None
    """The seed of a final."""


@dataclass(frozen=True)
class Wait:
    obstacle: Obstacle | None = None
    """Set if neither a result nor a free slot will end the wait."""


@dataclass(frozen=True)
class Done:
    verdict: Verdict | None = None
    """How the search ends, if the later schedulers are done too."""


@dataclass(frozen=True)
class Turn:
    """What a scheduler knows besides the history."""

    has_room: bool
    """Whether a slot is free. If none is, the answer is `Wait` or `Done`."""
    verdict: Verdict | None = None
    """Why the search is over, if a limit or an earlier scheduler has said so."""
    is_held: bool = False
    """Whether the circuit breaker holds the search, so that a training would be a probe."""


class Scheduler(Protocol):
    def next(self, history: History, turn: Turn) -> Training | Wait | Done:
        """The planner adds a `Training` to the history before it asks again."""


def again(earlier: Individual, revision: SpaceRevision) -> Training:
    """A retry. A finished individual never changes, so training it again takes a new one."""
    spec, links = earlier.spec, links_of(earlier)._replace(retried=earlier.name)
    point, sample = Point(spec.gene, spec.parameters), spec.sample
    if earlier.index < revision.start:
        point, sample = revision.point_of(earlier), None
    return Training(point, spec.generation, links, spec.parents, sample, spec.ancestors, spec.seed)
