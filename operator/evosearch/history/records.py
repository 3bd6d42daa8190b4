"""The individuals, with running totals so that no question about them costs more as the history grows."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Mapping

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history.ranking import Standing, dominates, rank_key, winner_of_finals


class History:
    def __init__(self, spec: SearchSpec) -> None:
        self.spec = spec
        self.individuals: list[Individual] = []
        """The search's own, by index."""
        self.inherited: list[Individual] = []
        """From `warmStart`. One with the reason OutOfRange has the nearest gene and its old metrics."""
        self.active: dict[int, Individual] = {}
        """Those that have not finished, by index."""
        self.finished: list[Individual] = []
        """Those trained here but for finals, in the order in which they became known as finished. A restart
        may change that order, so a generational algorithm must not depend on it."""
        self.ended: list[Individual] = []
        """The same with finals."""
        self.finals: dict[int, Individual] = {}
        """By index. They spend no budget, and take no part in the totals and rankings below."""
        self.outcomes: Counter[tuple[str, str]] = Counter()
        """`finished`, by phase and reason."""
        self.duplicates = self.retries = 0
        self.tries = 0
        """The new points that requests have brought."""
        self.made_for: dict[str, Individual] = {}
        """By a request's id, the first individual that was made for it."""
        self._dropped = 0
        self._index_by_name: dict[str, int] = {}
        self.superseded: set[int] = set()
        """Those whose point a later individual has taken up again."""
        self.cut_short: dict[int, Individual] = {}
        """Those that the end of the search stopped, unless they are superseded."""
        self.generation = 0
        """The newest."""
        self._superseded_failures = 0
        self._retried_as: dict[int, int] = {}
        self._first_indices: dict[int, int] = {}
        self.training_seconds = 0.0
        self.best: Individual | None = None
        self.best_trained: Individual | None = None
        """The same without inherited individuals, which have no curve."""
        self.front: list[Individual] = []
        self.generation_best: dict[int, float] = {}
        self._index_by_parameters: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self.individuals)

    def __getitem__(self, index: int) -> Individual:
        return self.individuals[index] if index >= 0 else self.inherited[-index - 1]

    @property
    def trained(self) -> int:
        """Individuals that count towards `maxIndividuals`."""
        return len(self.individuals) - self.duplicates - self.retries - self._dropped - len(self.finals)

    @property
    def spent(self) -> int:
        """`trained`, without those that are yet to be trained if the budget grows."""
        return self.trained - len(self.cut_short)

    @property
    def failures(self) -> int:
        """Failed individuals that are not superseded."""
        return self.count("Failed") - self._superseded_failures

    @property
    def winner(self) -> Individual | None:
        """That of the finals or, until they have one, `best`."""
        return (winner_of_finals(self.spec, self.finals.values()) if self.finals else None) or self.best

    @property
    def searching(self) -> list[Individual]:
        """The active individuals that are no finals."""
        return [individual for individual in self.active.values() if not individual.spec.final_of]

    def last_retry_of(self, individual: Individual) -> Individual:
        """The end of its chain of retries, which may be itself."""
        while individual.index in self._retried_as:
            individual = self[self._retried_as[individual.index]]
        return individual

    def first_index_of(self, individual: Individual) -> int:
        """The index of the individual that a chain of retries began with."""
        return self._first_indices.get(individual.index, individual.index)

    def count(self, phase: str) -> int:
        return sum(count for (ended_as, _), count in self.outcomes.items() if ended_as == phase)

    def original(self, parameters: Parameters) -> Individual | None:
        """The individual that first had these parameters, or its latest retry."""
        index = self._index_by_parameters.get(_digest(self.as_today(parameters)))
        return None if index is None else self[index]

    def named(self, name: str | None) -> Individual | None:
        index = self._index_by_name.get(name or "")
        return None if index is None else self[index]

    def parent_of(self, individual: Individual) -> Individual | None:
        """The individual from whose folder it starts."""
        return self.named(individual.spec.inherits_from)

    def as_today(self, parameters: Parameters) -> Parameters:
        """With the `was` of each parameter that has been added since."""
        return with_earlier_values(self.spec.parameters, parameters)

    def edit(self, spec: SearchSpec) -> None:
        before, self.spec = self.spec, spec
        if spec.parameters != before.parameters:
            self._index_by_parameters = {}
            for individual in self.inherited + self.individuals:
                self._note_point(individual)

    def is_new(self, parameters: Parameters) -> bool:
        return _digest(parameters) not in self._index_by_parameters

    def is_allowed(self, parameters: Parameters) -> bool:
        """Under the rules of `where`. Where there are any, an algorithm is shown a View, which knows them."""
        return True

    def put(self, individual: Individual) -> None:
        """Add the next individual, or update an active one. A finished one never changes."""
        line = self.individuals if individual.index >= 0 else self.inherited
        place = individual.index if individual.index >= 0 else -individual.index - 1
        if place == len(line):
            line.append(individual)
            self._note_new(individual)
            self._note_progress(individual, None)
        elif not (before := line[place]).finished:
            line[place] = individual
            self._note_progress(individual, before)

    def _note_new(self, individual: Individual) -> None:
        self.generation = max(self.generation, individual.spec.generation)
        self._index_by_name[individual.name] = individual.index
        if individual.spec.request:
            self.made_for.setdefault(individual.spec.request, individual)
            self.tries += not individual.spec.retry_of
        if individual.spec.duplicate_of:
            self.duplicates += 1
        elif individual.spec.retry_of:
            self._note_retry(individual)
        self._note_point(individual)

    def _note_point(self, individual: Individual) -> None:
        is_a_hint = individual.status.reason == Reason.OUT_OF_RANGE
        if (
            individual.spec.duplicate_of
            or not individual.is_its_point
            or is_a_hint
            or _was_dropped(individual)
        ):
            return
        digest = _digest(self.as_today(individual.spec.parameters))
        known = self._index_by_parameters.setdefault(digest, individual.index)
        replaces_an_inherited = known < 0 <= individual.index
        if replaces_an_inherited:
            self.superseded.add(known)
        if replaces_an_inherited or individual.spec.retry_of:
            self._index_by_parameters[digest] = individual.index

    def _note_retry(self, retry: Individual) -> None:
        earlier = self.named(retry.spec.retry_of) or self.original(retry.spec.parameters)
        if earlier:
            self._retried_as[earlier.index] = retry.index
        if retry.spec.final_of:
            return
        self.retries += 1
        if earlier and earlier.index not in self.superseded:
            self.superseded.add(earlier.index)
            self.cut_short.pop(earlier.index, None)
            self._superseded_failures += earlier.status.phase == "Failed"
            self._first_indices[retry.index] = self.first_index_of(earlier)

    def _note_progress(self, individual: Individual, before: Individual | None) -> None:
        status = individual.status
        if individual.spec.final_of:
            self.finals[individual.index] = individual
        else:
            seconds_before = before.status.training_seconds if before else 0
            self.training_seconds += status.training_seconds - seconds_before
        if not individual.finished:
            self.active[individual.index] = individual
            return
        self.active.pop(individual.index, None)
        was_trained_here = individual.index >= 0 and not individual.spec.duplicate_of
        if was_trained_here:
            self.ended.append(individual)
        if was_trained_here and not individual.spec.final_of:
            self.finished.append(individual)
            self.outcomes[status.phase, status.reason or ""] += 1
            if status.reason == Reason.SEARCH_ENDED:
                self.cut_short[individual.index] = individual
            if _was_dropped(individual):
                self._forget_point(individual)
        if status.score is not None and rank_key(self.spec, individual)[0] == Standing.SCORED:
            self._note_score(individual, status.score)

    def _forget_point(self, dropped: Individual) -> None:
        self._dropped += 1
        digest = _digest(self.as_today(dropped.spec.parameters))
        if self._index_by_parameters.get(digest) == dropped.index:
            del self._index_by_parameters[digest]

    def _note_score(self, individual: Individual, score: float) -> None:
        spec, generation = self.spec, individual.spec.generation
        known = self.generation_best.get(generation, score)
        self.generation_best[generation] = max(known, score, key=spec.objective.gain)
        if individual.spec.duplicate_of:
            return
        self.best = self._better(self.best, individual)
        if individual.index >= 0:
            self.best_trained = self._better(self.best_trained, individual)
        if spec.secondary_objectives and not any(dominates(spec, kept, individual) for kept in self.front):
            self.front = [kept for kept in self.front if not dominates(spec, individual, kept)] + [individual]

    def _better(self, known: Individual | None, new: Individual) -> Individual:
        """A tie goes to the earlier individual, whichever finished first."""
        return min(known or new, new, key=lambda i: (rank_key(self.spec, i), i.index))


def _was_dropped(individual: Individual) -> bool:
    """An edit kept its point from being trained. It spends no budget, and may be proposed again."""
    return individual.status.reason == Reason.SPACE_EDITED and not individual.spec.retry_of


def _digest(parameters: Parameters) -> bytes:
    return hashlib.blake2b(identity(parameters).encode(), digest_size=16).digest()


def lineage(individual: Individual, by_name: Mapping[str, Individual]) -> list[Individual]:
    """From its founder to itself. Their parameters are the schedule on which its weights were trained.

    If somebody has deleted an ancestor's record, it begins after that one.
    """
    line = [individual]
    while parent := by_name.get(line[-1].spec.inherits_from or ""):
        line.append(parent)
    return line[::-1]


def latest_trained(individuals: Iterable[Individual], count: int) -> list[Individual]:
    """The newest that have a score. One that drops out never comes back, whatever is edited."""
    scored = (individual for individual in individuals if individual.status.score is not None)
    return heapq.nlargest(count, scored, key=lambda individual: individual.index)
