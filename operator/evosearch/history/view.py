"""The history as an algorithm is shown it, where the space has been edited or has rules."""

from collections.abc import Iterable

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.history.history import History
from evosearch.space.ruled import RuledSpace


class View(History):
    """The individuals from `start` on, numbered from 0. A point that breaks a rule is not new."""

    def __init__(
        self, whole: History, space: RuledSpace, start: int, inherited: Iterable[Individual]
    ) -> None:
        super().__init__(whole.spec)
        self._whole, self._space, self._start = whole, space, start
        for individual in inherited:
            self.put(individual)

    def is_new(self, parameters: Parameters) -> bool:
        return self._whole.is_new(parameters) and not self._space.broken_rule(parameters)

    def catch_up(self) -> None:
        ended = [index for index in self.active if index + self._start not in self._whole.active]
        for index in [*ended, *range(len(self), len(self._whole) - self._start)]:
            individual = self._whole[index + self._start]
            spec = individual.spec.but(index=index)
            # The stand-in for a deleted record may have been made before the edit.
            if individual.status.reason == Reason.RECORD_LOST:
                spec = spec.but(gene=(0.5,) * len(self._space.loci))
            self.put(individual.but(spec=spec))
