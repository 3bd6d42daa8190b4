"""The individuals that were made since `parameters` was last edited, and how the earlier ones look from here.

A gene means something only in the space that it was made in. So the algorithm begins anew after an edit, and
is shown the earlier individuals as `warmStart` would show them. All of this follows from the spec and the
stored records, which an edit never changes, so a restart arrives at the same view.
"""

import bisect
import hashlib
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual, IndividualStatus
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.reasons import Reason
from evosearch.api.spec import MAX_INHERITED, SearchSpec
from evosearch.history import History
from evosearch.history.ranking import Standing, merit_key, rank_key
from evosearch.history.records import latest_trained
from evosearch.space import generator
from evosearch.space.points import Point, decoded, nearest
from evosearch.space.ruled import RuledSpace

# The keys of random streams, apart from any that an algorithm derives from an index.
_NEW_SEED, _NEAREST = 2**31 + 2, 2**31 + 3
MOST_RETRAINED = 3
T = TypeVar("T")


def space_digest(spec: SearchSpec) -> str:
    """Of all that gives a gene its meaning."""
    definitions = [parameter.to_json() | {"was": None} for parameter in spec.parameters]
    return hashlib.sha256(identity(definitions).encode()).hexdigest()[:8]


class SpaceRevision:
    def __init__(self, spec: SearchSpec, space: RuledSpace, seed: int, records: Sequence[Individual]) -> None:
        self._spec, self._space, self._search_seed = spec, space, seed
        self.digest = space_digest(spec)
        known = [i for i in records if i.status.reason != Reason.RECORD_LOST]
        # Records without a digest were all made in one space, which is today's if their genes say so.
        is_today = all(self._decodes_alike(i) for i in known if i.spec.space is None)
        self._digests = {self.digest, None} if is_today else {self.digest}
        foreign = [i for i in known if i.spec.space not in self._digests]
        self.is_edited = any(i.spec.space not in self._digests for i in records)
        self.start = max([0, *(i.index + 1 for i in foreign)])
        """The index of its first individual."""
        self.generations_before = max((i.spec.generation for i in known if i.index < self.start), default=0)
        self.seed = int(generator(seed, _NEW_SEED, self.start).integers(2**53)) if self.start else seed
        """For the algorithm, which would otherwise draw the same genes all over again."""
        self._ranked: list[Individual] = []
        self._unread: list[int] | None = None
        """The earlier individuals that had not finished at the last look."""
        self._carried: dict[int, Individual | None] = {}
        self._fits: dict[int, bool] = {}

    def fits(self, individual: Individual) -> bool:
        """Whether its point may be trained today."""
        if individual.index >= self.start and not self._space.rules:
            return True
        if individual.index not in self._fits:
            self._fits[individual.index] = self.point_of(individual)[1]
        return self._fits[individual.index]

    def point_of(self, individual: Individual) -> tuple[Point, bool]:
        """The nearest point of today's space, and whether that is its own point and is allowed."""
        index, old = individual.index, with_earlier_values(self._spec.parameters, individual.spec.parameters)
        rng = generator(self._search_seed, _NEAREST, int(index < 0), abs(index))
        point, fits = nearest(self._space, old, rng)
        if fits and individual.spec.space in self._digests:
            point = point._replace(gene=individual.spec.gene)
        return point, fits

    def read_earlier(self, history: History) -> bool:
        """True at first, and whenever an individual that was training at the edit has finished."""
        is_first = self._unread is None
        unread = self._unread if self._unread is not None else range(-len(history.inherited), self.start)
        self._unread = [index for index in unread if index in history.active]
        arrivals = [history[index] for index in unread if index not in history.active]
        if is_first:
            self._ranked = sorted(filter(self._is_telling, arrivals), key=self._rank)
            return True
        for individual in filter(self._is_telling, arrivals):
            bisect.insort(self._ranked, individual, key=self._rank)
        return bool(arrivals)

    def inherited(self, history: History) -> list[Individual]:
        """What the algorithm is told of the time before, best first."""
        if not self.is_edited:
            return history.inherited
        if population := self._spec.algorithm.pbt_population:
            # It needs their weights, and `retention` has kept those of the latest alone.
            told = sorted(latest_trained(self._ranked, population), key=self._rank)
        else:
            told = best_and_a_spread(self._ranked)
        carried = filter(None, map(self._carried_over, told))
        return [i.but(spec=i.spec.but(index=-place)) for place, i in enumerate(carried, 1)]

    def _is_telling(self, individual: Individual) -> bool:
        is_ranked = rank_key(self._spec, individual)[0] != Standing.UNSCORED
        repeats_another = individual.spec.duplicate_of or individual.spec.final_of
        return not repeats_another and (is_ranked or individual.status.phase == "Failed")

    def _rank(self, individual: Individual) -> tuple[float, ...]:
        if _has_a_result(individual):
            return (0, *merit_key(self._spec, individual.status.metrics), individual.index)
        return (1, *rank_key(self._spec, individual), individual.index)

    def _carried_over(self, individual: Individual) -> Individual | None:
        """None for one that neither fits the space nor has a result to hint with."""
        if individual.index not in self._carried:
            point, fits = self.point_of(individual)
            spec = individual.spec.but(
                generation=0, gene=point.gene, sample=None, retry_of=None, request=None
            )
            carried = individual.but(spec=spec)
            if not fits:
                carried = carried.but(status=as_a_hint(individual.status.metrics))
            self._carried[individual.index] = carried if fits or _has_a_result(individual) else None
        return self._carried[individual.index]

    def _decodes_alike(self, individual: Individual) -> bool:
        space, gene, parameters = self._space, individual.spec.gene, individual.spec.parameters
        if len(gene) != len(space.loci):
            return False
        values = space.decode(gene)
        return values == parameters or self._rounded(parameters, individual) == values

    def _rounded(self, parameters: Parameters, individual: Individual) -> Parameters | None:
        """A value that the user gave has more digits than its gene gives back."""
        try:
            exact = {name: self._space.exact(name, value) for name, value in parameters.items()}
        except (KeyError, ValueError):
            return None
        rounded = self._space.decode(self._space.encode(exact, individual.spec.gene))
        return rounded if rounded.keys() == parameters.keys() else None


def _has_a_result(individual: Individual) -> bool:
    return individual.status.score is not None or individual.status.reason == Reason.OUT_OF_RANGE


def as_a_hint(metrics: dict[str, float]) -> IndividualStatus:
    return IndividualStatus(phase="Stopped", metrics=metrics, reason=Reason.OUT_OF_RANGE)


def worth_retraining(space: RuledSpace, inherited: list[Individual]) -> list[Point]:
    """The nearest points to the best earlier results that no longer fit the space."""
    leaders = [i.spec for i in inherited[:MOST_RETRAINED] if i.status.reason == Reason.OUT_OF_RANGE]
    points = [Point(leader.gene, decoded(space, leader.gene, leader.parameters)) for leader in leaders]
    return [point for point in points if not space.broken_rule(point.parameters)]


def best_and_a_spread(ranked: list[T]) -> list[T]:
    # The poor ones matter too: they tell a model where not to look.
    if len(ranked) <= MAX_INHERITED:
        return ranked
    half = MAX_INHERITED // 2
    return ranked[:half] + [ranked[i] for i in np.linspace(half, len(ranked) - 1, half, dtype=int)]
