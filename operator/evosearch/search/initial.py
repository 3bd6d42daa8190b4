"""Which entries of `initial` are still to be trained. The history tells, also after the list was edited."""

from collections import Counter, deque

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.reasons import Reason
from evosearch.api.requests import RefusedRequest
from evosearch.api.spec import SearchSpec
from evosearch.history import History
from evosearch.space import generator
from evosearch.space.points import Point, given_point
from evosearch.space.ruled import RuledSpace

# The key of a random stream, apart from any that an algorithm derives from an index.
_INITIAL = 2**31


class Initial:
    def __init__(self, spec: SearchSpec, space: RuledSpace, seed: int, history: History) -> None:
        self.waiting: deque[Point] = deque()
        self.refused: list[RefusedRequest] = []
        """Entries that an edit has left outside the space before they were trained."""
        self.count = 0
        """Of the entries that fit the space."""
        self._spec, self._history = spec, history
        self._unclaimed: dict[frozenset[str], Counter[str]] = {}
        """For each set of names, how many individuals have each combination of values."""
        proposed = len(history) - history.retries - history.tries - len(history.finals)
        for position, values in enumerate(spec.initial):
            field, rng = f"initial[{position}]", generator(seed, _INITIAL, position)
            try:
                starter = given_point(spec, space, values, f"spec.{field}", rng)
            except SpecError as error:
                if not self._claim(values):
                    self.refused.append(RefusedRequest(id=field, message=str(error)))
                continue
            self.count += 1
            given = {name: starter.parameters[name] for name in values}
            if self.count > proposed or not (self._claim(given) or self._is_lost(position)):
                self.waiting.append(starter)

    def _claim(self, values: Parameters) -> bool:
        """Whether an individual has these values, that no earlier entry like this one accounts for."""
        names = frozenset(values)
        if names not in self._unclaimed:
            own = (i.spec.parameters for i in self._history.individuals)
            points = (with_earlier_values(self._spec.parameters, parameters) for parameters in own)
            self._unclaimed[names] = Counter(
                identity({name: point[name] for name in names}) for point in points if names <= point.keys()
            )
        self._unclaimed[names][identity(values)] -= 1
        return self._unclaimed[names][identity(values)] >= 0

    def _is_lost(self, position: int) -> bool:
        return position < len(self._history) and self._history[position].status.reason == Reason.RECORD_LOST
