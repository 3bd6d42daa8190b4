"""One request for a view. It gathers what is known within a moment, and notes what is missing or amiss."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from evosearch.api.base import Json
from evosearch.dashboard.board import Board
from evosearch.dashboard.renewed import Pace, Renewed
from evosearch.report.cards import Maker, cards_of
from evosearch.report.figure import Card, Chart
from evosearch.sources import Snapshot

T = TypeVar("T")
_PATIENCE_SECONDS, _SILENCE_SECONDS = 0.2, 8
OFTEN, SELDOM = Pace(max_age=0.5), Pace(max_age=30)
# For what takes longer, the more searches or folders there are.
SCANNING = Pace(max_age=1, rest=5)
# One at a time, so that the first chart of a page does not wait for all the others.
_DERIVING = Pace(rest=8, turn=threading.Lock())


@dataclass(frozen=True)
class Drawn:
    """A card, with what the browser is sent of its figure."""

    card: Card
    figure: Json | None = None
    digest: str = ""

    @staticmethod
    def of(card: Card) -> "Drawn":
        if not isinstance(card, Chart):
            return Drawn(card)
        # Parallel coordinates hold a line for every individual, which only the server needs here.
        figure = {name: part for name, part in card.figure.items() if name != "lines"}
        return Drawn(card, figure, hashlib.sha256(json.dumps(figure).encode()).hexdigest()[:12])


class Visit:
    def __init__(self, board: Board, query: Mapping[str, list[str]]) -> None:
        self.board, self.query = board, query
        self.is_partial = False
        self.troubles: list[str] = []
        self.drawn: list[Drawn] = []
        self._deadline = time.monotonic() + _PATIENCE_SECONDS

    def option(self, name: str) -> str:
        """From the address, or empty."""
        return self.query.get(name, [""])[-1]

    def ask(self, key: Hashable, work: Callable[[], T], pace: Pace, basis: object = None) -> Renewed[T]:
        renewed = self.board.renewed(key)
        renewed.renew(work, pace, basis, max(self._deadline - time.monotonic(), 0))
        self.is_partial |= not renewed.has_tried
        return renewed

    def latest(self, key: Hashable, work: Callable[[], T], pace: Pace, basis: object = None) -> T | None:
        """A failure is told at the top of the page."""
        renewed = self.ask(key, work, pace, basis)
        if renewed.failure:
            self.troubles.append(renewed.failure)
        return renewed.value

    def promptly(self, key: Hashable, work: Callable[[], T], pace: Pace) -> T | None:
        """For work that is quick, so that a long wait means that the source does not answer."""
        renewed = self.board.renewed(key)
        if not renewed.has_tried:
            # Without this value there is nothing to show, so it is worth a longer wait.
            renewed.renew(work, pace, None, patience=1)
        value = self.latest(key, work, pace)
        if renewed.seconds_at_work > _SILENCE_SECONDS:
            self.troubles.append(f"{self.board.catalog.place}: does not answer")
        return value

    def show(self, drawn: list[Drawn]) -> list[Card]:
        self.drawn += drawn
        return [each.card for each in drawn]


class Look:
    """A visit's look at one search."""

    def __init__(self, visit: Visit, name: str) -> None:
        self.visit, self.name = visit, name
        self.source = visit.board.source(name)

    @cached_property
    def overview(self) -> Snapshot | None:
        return self.visit.promptly((self.name, "overview"), self.source.overview, OFTEN)

    @cached_property
    def why_read_only(self) -> str | None:
        """None too if that cannot be told. A refusal then comes with the attempt."""
        return self.visit.ask((self.name, "rights"), self.source.why_read_only, SELDOM).value

    @cached_property
    def snapshot(self) -> Snapshot | None:
        """None until the individuals have been read once."""
        key = self.name, "snapshot"
        before: Snapshot | None = self.visit.board.renewed(key).value
        return self.visit.latest(key, lambda: _unless_the_same(self.source.snapshot(), before), OFTEN)

    def derived(self, key: Hashable, derive: Callable[[Snapshot], T]) -> T | None:
        """From this snapshot, or from an earlier one while that is being worked out."""
        if not (snapshot := self.snapshot):
            return None
        return self.visit.latest((self.name, key), lambda: derive(snapshot), _DERIVING, snapshot)

    def cards(self, *makers: Maker) -> list[Card]:
        return [card for make in makers for card in self.cards_under(make, make)]

    def cards_under(self, key: Hashable, make: Maker) -> list[Card]:
        drawn = self.derived(key, lambda snapshot: list(map(Drawn.of, cards_of(snapshot, make))))
        return self.visit.show(drawn or [])


def _unless_the_same(snapshot: Snapshot, before: Snapshot | None) -> Snapshot:
    """The earlier object if only the time has moved on and nothing trains, so that no chart is redrawn."""
    is_at_rest = snapshot.abandoned or not snapshot.status.counts.running
    return before if before and is_at_rest and replace(snapshot, time=before.time) == before else snapshot
