"""Nodes that could not start a search's pods. Each is avoided for a while, and for longer each time."""

from datetime import datetime, timedelta

from evosearch.api.base import back_off

_FIRST_BAN, _LONGEST_BAN = timedelta(seconds=10), timedelta(minutes=10)
# Each is a term in every pod's affinity.
_MOST_AVOIDED = 50


class AvoidedNodes:
    def __init__(self) -> None:
        self._bans: dict[str, tuple[int, datetime]] = {}
        """How many each node has had, and when the last one ends."""

    def note_fault(self, node: str, now: datetime) -> None:
        count, until = self._bans.get(node, (0, now))
        # Pods that were sent there together are one fault.
        if now >= until:
            self._bans[node] = count + 1, now + back_off(_FIRST_BAN, _LONGEST_BAN, count)

    def note_start(self, node: str | None) -> None:
        self._bans.pop(node or "", None)

    def at(self, now: datetime) -> tuple[str, ...]:
        return tuple(sorted(node for node, (_, until) in self._bans.items() if now < until))[:_MOST_AVOIDED]

    def wake_at(self, now: datetime) -> datetime | None:
        return min((until for _, until in self._bans.values() if now < until), default=None)
