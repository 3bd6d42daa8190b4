"""The data for one request: what the cache can give within a moment, and what is missing or has failed."""

import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from evosearch.dashboard.cache import Cache, CachedValue, Pace
from evosearch.dashboard.rendering import render
from evosearch.report.figure import Card, Chart
from evosearch.report.page import Maker, cards_of
from evosearch.sources import Snapshot

T = TypeVar("T")
_PATIENCE_SECONDS, _SILENCE_SECONDS = 0.2, 8
OFTEN, SELDOM = Pace(max_age=0.5), Pace(max_age=30)
# For what takes longer, the more searches or folders there are.
SCANNING = Pace(max_age=1, rest=5)
# One at a time, so that the first chart of a page does not wait for all the others.
_DERIVING = Pace(rest=8, turn=threading.Lock())


class RequestContext:
    def __init__(self, cache: Cache, query: Mapping[str, list[str]]) -> None:
        self.cache, self.query = cache, query
        self.is_partial = False
        self.troubles: list[str] = []
        self.age = 0.0
        """In seconds, of the oldest value that is shown although it could not be renewed."""
        self.charts: list[Chart] = []
        self._deadline = time.monotonic() + _PATIENCE_SECONDS

    def option(self, name: str) -> str:
        """Return an option of the address's query, or an empty text."""
        return self.query.get(name, [""])[-1]

    def ask(self, key: Hashable, work: Callable[[], T], pace: Pace, basis: object = None) -> CachedValue[T]:
        cached = self.cache.cached(key)
        cached.refresh(work, pace, basis, max(self._deadline - time.monotonic(), 0))
        self.is_partial |= not cached.has_tried
        return cached

    def latest(self, key: Hashable, work: Callable[[], T], pace: Pace, basis: object = None) -> T | None:
        """Return the newest value. A failure to work it out is shown at the top of the page."""
        cached = self.ask(key, work, pace, basis)
        if cached.failure:
            self._note_trouble(cached.failure, cached)
        return cached.value

    def promptly(self, key: Hashable, work: Callable[[], T], pace: Pace, source: str) -> T | None:
        """Like `latest`, for quick work, where a long wait means that the named source does not answer."""
        cached = self.cache.cached(key)
        if not cached.has_tried:
            # Without this value there is nothing to show, so it is worth a longer wait.
            cached.refresh(work, pace, None, patience=1)
        value = self.latest(key, work, pace)
        if cached.seconds_at_work > _SILENCE_SECONDS:
            self._note_trouble(f"{source}: does not answer", cached)
        return value

    def _note_trouble(self, trouble: str, cached: CachedValue[T]) -> None:
        self.troubles.append(trouble)
        self.age = max(self.age, cached.age or 0)

    def show(self, cards: Sequence[Card]) -> Sequence[Card]:
        """Note the charts among these cards, whose figures are sent along with the page."""
        self.charts += [card for card in cards if isinstance(card, Chart)]
        return cards


class SearchReader:
    """Reads one search through the cache, for one request."""

    def __init__(self, context: RequestContext, name: str) -> None:
        self.context, self.name = context, name
        self.source = context.cache.source(name)

    @cached_property
    def overview(self) -> Snapshot | None:
        where = f"{self.name} in {self.context.cache.catalog.place}"
        return self.context.promptly((self.name, "overview"), self.source.overview, OFTEN, where)

    @cached_property
    def why_read_only(self) -> str | None:
        """Why the user may not steer. If that is unknown, it is None, and an action may be refused."""
        return self.context.ask((self.name, "rights"), self.source.why_read_only, SELDOM).value

    @cached_property
    def snapshot(self) -> Snapshot | None:
        """None until the individuals have been read once."""
        key = self.name, "snapshot"
        before: Snapshot | None = self.context.cache.cached(key).value
        return self.context.latest(key, lambda: _unless_the_same(self.source.snapshot(), before), OFTEN)

    def derived(self, key: Hashable, derive: Callable[[Snapshot], T]) -> T | None:
        """Return what `derive` makes of the snapshot, or of an earlier one until that is ready."""
        if not (snapshot := self.snapshot):
            return None
        return self.context.latest((self.name, key), lambda: derive(snapshot), _DERIVING, snapshot)

    def cards(self, *makers: Maker) -> list[Card]:
        return [card for make in makers for card in self.cards_under(make, make)]

    def cards_under(self, key: Hashable, make: Maker) -> Sequence[Card]:
        return self.context.show(self.derived(key, lambda snapshot: cards_of(snapshot, make)) or [])

    def render(self, template: str, **values: object) -> str:
        return render(template, reader=self, context=self.context, search=self.overview, **values)


def _unless_the_same(snapshot: Snapshot, before: Snapshot | None) -> Snapshot:
    """Keep the earlier object if the search rests and only the time has changed, so no chart is redrawn."""
    is_at_rest = not (snapshot.status.counts.running or snapshot.status.active_since)
    return before if before and is_at_rest and replace(snapshot, time=before.time) == before else snapshot
