"""The space as it has been since `parameters` was last edited, and where earlier individuals lie in it.

A gene means something only in the space that it was made in, so each record carries a digest of that space.
An edit changes no record, and a restart therefore finds the same revision again.
"""

import hashlib
from collections.abc import Sequence

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.spec import SearchSpec
from evosearch.history.roles import Role, is_own, role_of
from evosearch.space import generator
from evosearch.space.points import Point, nearest
from evosearch.space.ruled import RuledSpace

# The keys of random streams, apart from any that an algorithm derives from an index.
_NEW_SEED, _NEAREST = 2**31 + 2, 2**31 + 3


class SpaceRevision:
    def __init__(self, spec: SearchSpec, seed: int, records: Sequence[Individual]) -> None:
        self._spec, self.search_seed = spec, seed
        self.space = RuledSpace(spec.parameters, spec.where)
        definitions = [parameter.to_json() | {"was": None} for parameter in spec.parameters]
        self.digest = hashlib.sha256(identity(definitions).encode()).hexdigest()[:8]
        """A digest of the parameters, which say how a gene is decoded."""
        known = [i for i in records if role_of(i) is not Role.DELETED]
        # Records without a digest were all made in one space, which is today's if their genes say so.
        is_today = all(self._decodes_alike(i) for i in known if i.spec.space is None)
        self._digests = {self.digest, None} if is_today else {self.digest}
        self.start = max([0, *(i.index + 1 for i in known if i.spec.space not in self._digests)])
        """The index of its first individual. It is 0 unless `parameters` has been edited."""
        self.generations_before = max((i.spec.generation for i in known if i.index < self.start), default=0)
        self.seed = int(generator(seed, _NEW_SEED, self.start).integers(2**53)) if self.start else seed
        """The algorithm's seed. With the search's own, it would draw the same genes all over again."""
        self._points: dict[int, tuple[Point, bool]] = {}

    def fits(self, individual: Individual) -> bool:
        """Whether its parameters may be trained today."""
        return (individual.index >= self.start and not self.space.rules) or self._placed(individual)[1]

    def point_of(self, individual: Individual) -> Point:
        """Its own point if it fits, and otherwise the nearest of today's space."""
        return self._placed(individual)[0]

    def _placed(self, individual: Individual) -> tuple[Point, bool]:
        if individual.index not in self._points:
            values = with_earlier_values(self._spec.parameters, individual.spec.parameters)
            stream = int(not is_own(individual)), abs(individual.index)
            point, fits = nearest(self.space, values, generator(self.search_seed, _NEAREST, *stream))
            if fits and individual.spec.space in self._digests:
                point = point._replace(gene=individual.spec.gene)
            self._points[individual.index] = point, fits
        return self._points[individual.index]

    def _decodes_alike(self, individual: Individual) -> bool:
        gene, parameters = individual.spec.gene, individual.spec.parameters
        if len(gene) != len(self.space.loci):
            return False
        values = self.space.decode(gene)
        return values == parameters or self._rounded(parameters, individual) == values

    def _rounded(self, parameters: Parameters, individual: Individual) -> Parameters | None:
        """A value that the user gave has more digits than its gene gives back."""
        try:
            exact = {name: self.space.exact(name, value) for name, value in parameters.items()}
        except (KeyError, ValueError):
            return None
        rounded = self.space.decode(self.space.encode(exact, individual.spec.gene))
        return rounded if rounded.keys() == parameters.keys() else None
