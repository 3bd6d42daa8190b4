"""The trainings that the search still owes: those that an outage or a spent budget kept from their end."""

from evosearch.api.individual import Individual
from evosearch.history import History, budget
from evosearch.history.circuit_breaker import CircuitBreaker
from evosearch.history.roles import role_of
from evosearch.schedulers import Done, Training, Turn, Wait, again
from evosearch.schedulers.search import SearchScheduler


class BacklogScheduler:
    def __init__(self, search: SearchScheduler, breaker: CircuitBreaker) -> None:
        self._search, self._breaker = search, breaker

    def next(self, history: History, turn: Turn) -> Training | Wait | Done:
        if turn.verdict or not (owed := self._oldest_owed(history, turn)):
            return Done(turn.verdict)
        if not turn.has_room:
            return Wait()
        wants_a_new_point = (
            turn.is_held and self._breaker.wants_a_new_point and self._search.can_probe(history)
        )
        if wants_a_new_point and isinstance(probe := self._search.next(history, turn), Training):
            return probe
        return again(owed, self._search.revision)

    def _oldest_owed(self, history: History, turn: Turn) -> Individual | None:
        owed = [
            individual
            for individual in history.cut_short.values()
            if not role_of(individual).is_limited
            or not budget.limit_passed(history.spec, history.spent + 1, individual.spec.generation)
        ]
        # A search that has a result and no budget left does not wait for ever.
        if not (self._breaker.has_probed_enough and history.best and self._search.limit(history)):
            owed += [
                crash for crash in self._breaker.owed(history, turn.is_held) if role_of(crash).is_searching
            ]

        def first_index(individual: Individual) -> int:
            return min(each.index for each in [individual, *history.earlier_tries(individual)])

        return min(filter(self._search.revision.fits, owed), key=first_index, default=None)
