"""The history as an algorithm is shown it, where there are finals or rules, or the space has been edited."""

from collections.abc import Iterable

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.history.records import History
from evosearch.space.ruled import RuledSpace


class View(History):
    """The individuals from `start` on but for finals, numbered from 0. A point against a rule is not new."""

    def __init__(
        self, whole: History, space: RuledSpace, start: int, inherited: Iterable[Individual]
    ) -> None:
        super().__init__(whole.spec)
        self._whole, self._space, self._first_unread = whole, space, start
        self._indices: list[int] = []
        """For each individual here, its index in the whole history."""
        for individual in inherited:
            self.put(individual)

    def is_new(self, parameters: Parameters) -> bool:
        return self._whole.is_new(parameters) and self.is_allowed(parameters)

    def is_allowed(self, parameters: Parameters) -> bool:
        return not self._space.broken_rule(parameters)

    def catch_up(self) -> None:
        whole = self._whole
        self._indices += [i for i in range(self._first_unread, len(whole)) if i not in whole.finals]
        self._first_unread = max(self._first_unread, len(whole))
        ended = [index for index in self.active if self._indices[index] not in whole.active]
        for index in [*ended, *range(len(self), len(self._indices))]:
            individual = whole[self._indices[index]]
            spec = individual.spec.but(index=index)
            # The stand-in for a deleted record may have been made before the edit.
            if individual.status.reason == Reason.RECORD_LOST:
                spec = spec.but(gene=(0.5,) * len(self._space.loci))
            self.put(individual.but(spec=spec))
