"""The history as an algorithm is shown it: comparable results, with genes of today's space.

Finals are left out, and a score that a retry has replaced is blanked. Results from before an edit of
`parameters` and from `warmStart` are moved to their nearest points. One that does not fit there is a hint,
which ranks behind every result of today's space. So is a result of a warm start that is not confirmed.
"""

import bisect
from collections import defaultdict
from functools import cached_property
from typing import TypeVar

import numpy as np

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual, IndividualStatus
from evosearch.api.spec import MAX_EARLIER_RESULTS
from evosearch.history.ranking import Standing, merit, rank_key
from evosearch.history.records import History, newest_networks, point_digest
from evosearch.history.roles import Links, Role, is_own, links_of, role_of, with_links
from evosearch.history.space_revision import SpaceRevision
from evosearch.history.warm_start import (
    LEADING_HINTS,
    EarlierSearch,
    as_a_hint,
    controls_in,
    hints_on_one_scale,
    in_turns,
)
from evosearch.space.points import Point, decoded

_NO_RESULT = IndividualStatus(phase="Stopped")
T = TypeVar("T")


class Observations:
    """Individuals are numbered afresh: those of today's space from 0, and earlier ones from -1 down."""

    def __init__(self, history: History, revision: SpaceRevision) -> None:
        self._history, self._revision, self._spec = history, revision, history.spec
        self.individuals: list[Individual] = []
        """Those of today's space, by number."""
        self.active: dict[int, Individual] = {}
        self.finished: list[Individual] = []
        """In the order of `History.finished`, and so without duplicates."""
        self.earlier: list[Individual] = []
        """This search's results from before the edit, best first, and then the warm start's."""
        self.superseded: set[int] = set()
        """The numbers of those whose point a later individual has taken up again."""
        self.on_another_scale: set[int] = set()
        """The numbers of the warm start's results, unless their scores have been confirmed."""
        self.needs_a_control = False
        """Whether the next point must be a random one, with which the warm start's winners are compared."""
        self.refuted: set[int] = set()
        """Those of `on_another_scale` whose search's winner did no better than a control."""
        self.leading_hints: list[Point] = []
        """The nearest points to this search's best results, where these no longer fit the space."""
        self._indices: list[int] = []
        """For each of `individuals`, its index in the history."""
        self._numbers: dict[str, int] = {}
        """Those of `earlier`, by name."""
        self._read = self._finished_read = 0
        self._basis: object = None
        by_source: defaultdict[int | None, list[Individual]] = defaultdict(list)
        for result in filter(_has_metrics, history.warm_start):
            by_source[result.spec.source].append(self._carried_over(result))
        self._searches = [EarlierSearch(history, each, self._allowed_point_of) for each in by_source.values()]
        self.warm_start_points = in_turns(list(search.points.values()) for search in self._searches)
        """All of the warm start's points that fit the space, best first."""
        self._warm_numbers: dict[bytes, list[int]] = {}
        """The numbers of the warm start's results at each of those points, by its digest."""
        self._skipped: set[bytes] = set()
        """The digests of those of them that count as tried."""

    def __len__(self) -> int:
        return len(self.individuals)

    def __getitem__(self, number: int) -> Individual:
        return self.individuals[number] if number >= 0 else self.earlier[-number - 1]

    @property
    def front(self) -> list[Individual]:
        """The members of the search's own Pareto front, as they are shown, best first by the score."""
        numbers = (self._number_of(member) for member in self._history.front)
        return [self[number] for number in numbers if number is not None]

    def is_allowed(self, parameters: Parameters) -> bool:
        return not self._revision.space.broken_rule(parameters)

    def is_new(self, parameters: Parameters) -> bool:
        """Whether these parameters are worth a training, and are allowed."""
        digest = point_digest(parameters)
        is_known = self._history.has_tried(digest) or digest in self._skipped
        return not is_known and self.is_allowed(parameters)

    def update(self, next_generation: int) -> bool:
        """Catches up with the history. True if results that it has shown have changed, so caches must go."""
        history, start = self._history, self._revision.start
        refuted = self._refuted_searches()
        verdicts = {s: s not in refuted and s.is_confirmed(next_generation) for s in self._searches}
        basis = history.replaced_scores, verdicts, refuted, sum(index < start for index in history.active)
        if has_changed := basis != self._basis:
            self._basis = basis
            self._begin(verdicts)
            self.refuted = {self._numbers[result.name] for search in refuted for result in search.results}
        for number in list(self.active):
            if self._indices[number] not in history.active:
                self.individuals[number] = self._shown(history[self._indices[number]], number)
                del self.active[number]
        for individual in history.individuals[self._read :]:
            if role_of(individual).teaches:
                self._add(individual)
        arrivals = (i.index for i in history.finished[self._finished_read :] if i.index >= start)
        self.finished += [self.individuals[bisect.bisect_left(self._indices, index)] for index in arrivals]
        self._read, self._finished_read = max(len(history), start), len(history.finished)
        return has_changed

    @cached_property
    def warm_start_leaders(self) -> list[Point]:
        """The warm start's points that are trained first. The earlier searches take turns."""
        return in_turns(search.leaders() for search in self._searches)

    def _refuted_searches(self) -> list[EarlierSearch]:
        # The other algorithms breed from the warm start at once, so none of their points is a fair control.
        if not self._searches or self._spec.algorithm.name != "GP-UCB":
            return []
        controls, self.needs_a_control = controls_in(self._history, self.warm_start_leaders)
        return [search for search in self._searches if search.is_refuted_by(controls)]

    def _begin(self, verdicts: dict[EarlierSearch, bool | None]) -> None:
        own = [i for i in map(self._carried_over, self._before_the_edit()) if i.status is not _NO_RESULT]
        hints = hints_on_one_scale(self._spec.objective, [s for s in self._searches if not verdicts[s]])
        warm = [hints.get(i.name, i) for i in in_turns(search.results for search in self._searches)]
        self.earlier = [i.but(spec=i.spec.but(index=-place)) for place, i in enumerate([*own, *warm], 1)]
        leading = (i for i in self.earlier[: min(LEADING_HINTS, len(own))] if role_of(i) is Role.HINT)
        self.leading_hints = [point for hint in leading if (point := self._allowed_point_of(hint))]
        self._numbers = {result.name: result.index for result in self.earlier}
        self.on_another_scale = {self._numbers[name] for name in hints}
        self._warm_numbers, self._skipped = {}, set()
        for search, is_confirmed in verdicts.items():
            for name, digest in search.digests.items():
                self._warm_numbers.setdefault(digest, []).append(self._numbers[name])
            # A front needs its own trainings of the points that were on the earlier one.
            if is_confirmed is not False and not self._spec.secondary_objectives:
                self._skipped.update(search.digests.values())
        tried = filter(self._history.has_tried, self._warm_numbers)
        self.superseded = {number for digest in tried for number in self._warm_numbers[digest]}
        self.individuals, self.active, self.finished, self._indices = [], {}, [], []
        self._read, self._finished_read = self._revision.start, 0

    def _before_the_edit(self) -> list[Individual]:
        spec, history = self._spec, self._history

        def order(individual: Individual) -> tuple[float, ...]:
            if _has_a_score(individual):
                return (0, *merit(spec, individual.status.metrics), individual.index)
            return (1, *rank_key(spec, individual))

        results = [
            i
            for i in history.finished
            if i.index < self._revision.start
            and (rank_key(spec, i)[0] != Standing.UNSCORED or i.status.phase == "Failed")
            and not self._history.is_replaced(i)
        ]
        if population := spec.algorithm.pbt_population:
            # It needs their weights, and `retention` has kept those of the newest alone.
            return sorted(newest_networks(results, population), key=order)
        return best_and_a_spread(sorted(results, key=order), MAX_EARLIER_RESULTS)

    def _carried_over(self, individual: Individual) -> Individual:
        """The result with a gene of today's space. If it does not fit, it is a hint or no result at all."""
        revision, status = self._revision, individual.status
        is_a_hint = role_of(individual) is Role.HINT
        spec = with_links(individual.spec, Links()).but(generation=0, sample=None)
        if individual.spec.space != revision.digest or not is_a_hint:
            spec = spec.but(gene=revision.point_of(individual).gene)
        if is_a_hint or not revision.fits(individual):
            status = as_a_hint(status.metrics) if _has_metrics(individual) else _NO_RESULT
        return individual.but(spec=spec, status=status)

    def _add(self, individual: Individual) -> None:
        number = len(self.individuals)
        self._indices.append(individual.index)
        self.individuals.append(self._shown(individual, number))
        if not individual.finished:
            self.active[number] = self.individuals[number]
        retried = self._history.named(links_of(individual).retried)
        is_superseded = retried and retried.index in self._history.superseded
        if retried and is_superseded and (earlier := self._number_of(retried)) is not None:
            self.superseded.add(earlier)
        if self._warm_numbers:
            self.superseded.update(self._warm_numbers.get(point_digest(individual.spec.parameters), ()))

    def _number_of(self, individual: Individual) -> int | None:
        """None for a result from before an edit that is not shown."""
        if individual.index >= self._revision.start:
            return bisect.bisect_left(self._indices, individual.index)
        return self._numbers.get(individual.name)

    def _shown(self, individual: Individual, number: int) -> Individual:
        source = self._history.named(links_of(individual).original) or individual
        if self._history.is_replaced(source) or not is_own(source):
            individual = individual.but(status=_NO_RESULT)
        if role_of(individual) is Role.DELETED:  # it may have been made before the edit
            individual = individual.but(
                spec=individual.spec.but(gene=(0.5,) * len(self._revision.space.loci))
            )
        return (
            individual
            if individual.index == number
            else individual.but(spec=individual.spec.but(index=number))
        )

    def _allowed_point_of(self, earlier: Individual) -> Point | None:
        """The point of today's space at which one of `earlier` is shown, unless a rule forbids it."""
        gene = earlier.spec.gene
        parameters = decoded(self._revision.space, gene, self._history.as_today(earlier.spec.parameters))
        return Point(gene, parameters) if self.is_allowed(parameters) else None


def best_and_a_spread(results: list[T], most: int) -> list[T]:
    """At most this many of these ranked results. The poor ones tell a model where not to look."""
    if len(results) <= most:
        return results
    half = most // 2
    return results[:half] + [results[i] for i in np.linspace(half, len(results) - 1, half, dtype=int)]


def _has_a_score(individual: Individual) -> bool:
    return individual.status.score is not None


def _has_metrics(individual: Individual) -> bool:
    return _has_a_score(individual) or role_of(individual) is Role.HINT
