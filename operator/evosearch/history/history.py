"""The individuals, with running totals so that no question about them costs more as the history grows."""

import hashlib
from collections import Counter

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history.ranking import Standing, dominates, rank_key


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
        """Those trained here, in the order in which they became known as finished. A restart may change
        that order, so a generational algorithm must not depend on it."""
        self.outcomes: Counter[tuple[str, str]] = Counter()
        """`finished`, by phase and reason."""
        self.duplicates = 0
        self.training_seconds = 0.0
        self.best: Individual | None = None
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
        return len(self.individuals) - self.duplicates

    def count(self, phase: str) -> int:
        return sum(count for (ended_as, _), count in self.outcomes.items() if ended_as == phase)

    def original(self, parameters: Parameters) -> Individual | None:
        """The individual that first had these parameters."""
        index = self._index_by_parameters.get(_digest(parameters))
        return None if index is None else self[index]

    def is_new(self, parameters: Parameters) -> bool:
        return _digest(parameters) not in self._index_by_parameters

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
        if individual.spec.duplicate_of:
            self.duplicates += 1
        elif individual.status.reason != Reason.OUT_OF_RANGE:
            self._index_by_parameters.setdefault(_digest(individual.spec.parameters), individual.index)

    def _note_progress(self, individual: Individual, before: Individual | None) -> None:
        status = individual.status
        self.training_seconds += status.training_seconds - (before.status.training_seconds if before else 0)
        if not individual.finished:
            self.active[individual.index] = individual
            return
        self.active.pop(individual.index, None)
        if individual.index >= 0 and not individual.spec.duplicate_of:
            self.finished.append(individual)
            self.outcomes[status.phase, status.reason or ""] += 1
        if status.score is not None and rank_key(self.spec, individual)[0] == Standing.SCORED:
            self._note_score(individual, status.score)

    def _note_score(self, individual: Individual, score: float) -> None:
        spec, generation = self.spec, individual.spec.generation
        known = self.generation_best.get(generation, score)
        self.generation_best[generation] = max(known, score, key=spec.objective.gain)
        if individual.spec.duplicate_of:
            return
        # A tie goes to the earlier individual, whichever finished first.
        self.best = min(self.best or individual, individual, key=lambda i: (rank_key(spec, i), i.index))
        if spec.secondary_objectives and not any(dominates(spec, kept, individual) for kept in self.front):
            self.front = [kept for kept in self.front if not dominates(spec, individual, kept)] + [individual]


def _digest(parameters: Parameters) -> bytes:
    return hashlib.blake2b(identity(parameters).encode(), digest_size=16).digest()
