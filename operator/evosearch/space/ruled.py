"""The part of a space that the rules of `where` allow.

Rules that share no parameter are met apart, each group by drawing its own parameters alone. So three rules
that each allow one point in a hundred cost 300 draws, and not a million.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evosearch.api.base import Parameters
from evosearch.api.parameters import Parameter
from evosearch.space.codecs import Gene
from evosearch.space.rule import Rule
from evosearch.space.space import Space

# A search for one point stops after this many draws, or sooner if they are costly: about a second's work.
_MOST_DRAWS, _MOST_WORK = 50_000, 1_000_000
_POINTS_BEFORE_LISTING = 100


class NoPointFound(Exception):
    """The draws ran out. Unlike in an exhausted space, an allowed point may yet exist."""


@dataclass(frozen=True)
class Group:
    """Rules that share parameters, and the space of just those parameters."""

    rules: list[Rule]
    space: Space

    @property
    def most_draws(self) -> int:
        return min(_MOST_DRAWS, _MOST_WORK // (sum(rule.size for rule in self.rules) + len(self.space.loci)))

    def broken_rule(self, parameters: Parameters) -> Rule | None:
        return next((rule for rule in self.rules if not rule.holds(parameters)), None)


class RuledSpace(Space):
    def __init__(self, parameters: Sequence[Parameter], where: Sequence[str] = ()) -> None:
        super().__init__(parameters)
        self.rules = [Rule(text, position, list(self.codecs)) for position, text in enumerate(where)]
        self.groups = _groups(parameters, self.rules)

    def broken_rule(self, parameters: Parameters) -> Rule | None:
        return next((rule for rule in self.rules if not rule.holds(parameters)), None)

    def sample_unseen(self, is_new: Callable[[Parameters], bool], rng: np.random.Generator) -> Gene | None:
        """A random allowed gene with new parameters, or None if there is none. May raise NoPointFound."""
        if not self.rules:
            return super().sample_unseen(is_new, rng)
        broken: Counter[Rule] = Counter()
        streams = [self._allowed_parts(group, broken, rng) for group in self.groups]
        for parts in itertools.islice(zip(*streams, strict=False), _POINTS_BEFORE_LISTING):
            gene = list(self.sample(rng))
            for group, part in zip(self.groups, parts, strict=True):
                for name, stretch in group.space.stretches.items():
                    gene[self.stretches[name]] = part[stretch]
            if is_new(self.decode(gene)):
                return tuple(gene)
        return self._listed(is_new, broken, rng)

    def _allowed_parts(self, group: Group, broken: Counter[Rule], rng: np.random.Generator) -> Iterator[Gene]:
        for _ in range(group.most_draws // len(self.groups)):
            part = group.space.sample(rng)
            if rule := group.broken_rule(group.space.decode(part)):
                broken[rule] += 1
            else:
                yield part

    def _listed(
        self, is_new: Callable[[Parameters], bool], broken: Counter[Rule], rng: np.random.Generator
    ) -> Gene | None:
        """Goes through the points in order, which settles it for a space that is small enough."""
        rest, points, allows_some = self.sample(rng), self.points(), False
        for point in itertools.islice(points, Group(self.rules, self).most_draws):
            if rule := self.broken_rule(point):
                broken[rule] += 1
                continue
            allows_some = True
            if is_new(point) and is_new(self.decode(gene := self.encode(point, rest))):
                return gene
        if allows_some and next(points, None) is None:
            return None
        strictest = max(self.rules, key=lambda rule: broken[rule])
        raise NoPointFound(f"No new point was found that meets {strictest}. Loosen the rule or the ranges.")


def _groups(parameters: Sequence[Parameter], rules: list[Rule]) -> list[Group]:
    by_name = {parameter.name: parameter for parameter in parameters}

    def with_parents(name: str) -> set[str]:
        found, waiting = {name}, [name]
        while waiting:
            parents = set(by_name[waiting.pop()].when or ()) - found
            found |= parents
            waiting += parents
        return found

    name_sets: list[set[str]] = []
    for rule in rules:
        names = set().union(*map(with_parents, rule.names))
        touching = [other for other in name_sets if other & names]
        name_sets = [other for other in name_sets if not other & names] + [names.union(*touching)]
    return [
        Group(
            [rule for rule in rules if rule.names <= names], Space([p for p in parameters if p.name in names])
        )
        for names in name_sets
    ]
