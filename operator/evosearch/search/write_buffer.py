"""When a changed record is stored. A decision is stored at once, and a curve that grows at a bounded rate."""

from datetime import datetime, timedelta

from evosearch.api.individual import Individual, IndividualStatus
from evosearch.api.objective import Objective

_ORDINARY_WAIT = timedelta(seconds=30)
# For all of a search's curves together: five writes a second, in bursts of up to ten.
_SPACING = timedelta(seconds=0.2)
_BURST = 10 * _SPACING
# A log that grows this fast may soon be rotated, and what was read from it could not be read again.
BYTES_AT_RISK = 2**18


class WriteBuffer:
    """The newest record of each individual that has changed since it was stored."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._decided: dict[int, Individual] = {}
        self._grown: dict[int, tuple[datetime, Individual]] = {}
        """Each with the time from which it is due."""
        self._stored: dict[int, tuple[datetime, IndividualStatus]] = {}
        self._next_turn: datetime | None = None

    def put(self, individual: Individual, now: datetime) -> None:
        index, status = individual.index, individual.status
        stored_at, stored = self._stored.get(index, (now, None))
        due, _ = self._grown.pop(index, (stored_at + _ORDINARY_WAIT, None))
        if stored is None or index in self._decided or _decisions(status) != _decisions(stored):
            self._decided[index] = individual
        elif self._is_news(stored, status):
            self._grown[index] = min(due, now), individual
        else:
            self._grown[index] = due, individual

    def due(self, now: datetime) -> list[Individual]:
        """What to store now. Each stays due until `stored` is told of it."""
        self._next_turn = max(self._next_turn or now - _BURST, now - _BURST)
        for due, individual in sorted(self._grown.values(), key=lambda pair: pair[0]):
            if due > now or self._next_turn + _SPACING > now:
                break
            self._next_turn += _SPACING
            self._decided[individual.index] = self._grown.pop(individual.index)[1]
        return list(self._decided.values())

    def stored(self, individual: Individual, now: datetime) -> None:
        self._decided.pop(individual.index, None)
        if individual.status.phase == "Running":
            self._stored[individual.index] = now, individual.status
        else:
            self._stored.pop(individual.index, None)

    def has_a_decision(self, index: int) -> bool:
        return index in self._decided

    def wake_at(self) -> datetime | None:
        """When a curve that waits will be due."""
        first = min((due for due, _ in self._grown.values()), default=None)
        return max(first, self._next_turn + _SPACING) if first and self._next_turn else first

    def _is_news(self, stored: IndividualStatus, status: IndividualStatus) -> bool:
        has_new_best = self._best(status) != self._best(stored)
        return has_new_best or _bytes_read(status) - _bytes_read(stored) >= BYTES_AT_RISK

    def _best(self, status: IndividualStatus) -> object:
        score = max(status.curve.scores, key=self._objective.gain) if status.curve else None
        return score, status.progress and status.progress.best


def _decisions(status: IndividualStatus) -> IndividualStatus:
    return status.but(curve=None, progress=None)


def _bytes_read(status: IndividualStatus) -> int:
    return status.progress.bookmark.bytes_read if status.progress and status.progress.bookmark else 0
