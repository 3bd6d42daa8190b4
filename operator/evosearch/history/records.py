"""A search's individuals, with running totals so that no question about them costs more as they grow."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from evosearch.api.base import Parameters
from evosearch.api.finals import Finalist
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity, with_earlier_values
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.history.front import front_of
from evosearch.history.ranking import Standing, finalists, rank_key, ranked, winner_of_finals
from evosearch.history.roles import Role, is_its_point, is_own, links_of, role_of


class History:
    def __init__(self, spec: SearchSpec) -> None:
        self.spec = spec
        self.individuals: list[Individual] = []
        """The search's own, by index."""
        self.warm_start: list[Individual] = []
        """The results that `warmStart` brought, best first."""
        self.active: dict[int, Individual] = {}
        """Those that have not finished, by index."""
        self.ended: list[Individual] = []
        """Those that were trained here, in the order in which they became known as finished. A restart may
        change that order, so a generational algorithm must not depend on it."""
        self.finished: list[Individual] = []
        """The same without finals."""
        self.finals: dict[int, Individual] = {}
        """By index."""
        self.roles: Counter[Role] = Counter()
        """How many of its own individuals have each role."""
        self.outcomes: Counter[tuple[str, str]] = Counter()
        """How many of `finished` have each phase and reason."""
        self.made_for: dict[str, Individual] = {}
        """By a request's id, the first individual that was made for it."""
        self.superseded: set[int] = set()
        """Those whose place a retry has taken. One that has a score keeps it until a retry gives another."""
        self.replaced_scores = 0
        """How many of those have a score. Whatever was worked out from scores is stale once this grows."""
        self.cut_short: dict[int, Individual] = {}
        """Those that the end of the search stopped, unless they are superseded."""
        self.failures = 0
        """The failed individuals of `finished` that are not superseded."""
        self.idle_gpu_hours = 0.0
        """GPUs that were held without training. No record has them, so the runner keeps this up to date."""
        self.generation = 0
        """The newest."""
        self.training_seconds = 0.0
        """Without the finals' time, and without the attempts that are running."""
        self.has_a_score = False
        """Whether any of its own trainers has given one."""
        self.series: dict[object, str] = {}
        """For each `Individual.program`, the series of its log that first gave a score."""
        self.best: Individual | None = None
        self.generation_best: dict[int, float] = {}
        self._front: list[Individual] = []
        self._new_scores: list[Individual] = []
        """Those that have yet to be compared with `_front`."""
        self._finalists: list[Finalist] | None = None
        self._index_by_name: dict[str, int] = {}
        self._index_by_point: dict[bytes, int] = {}
        self._retry_of: dict[int, int] = {}
        self._retried_as: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.individuals)

    def __getitem__(self, index: int) -> Individual:
        return self.individuals[index] if index >= 0 else self.warm_start[-index - 1]

    @property
    def trained(self) -> int:
        """How many count towards `maxIndividuals`."""
        return sum(count for role, count in self.roles.items() if role.spends_budget)

    @property
    def spent(self) -> int:
        """`trained`, without those that are yet to be trained if the budget grows."""
        return self.trained - len(self.cut_short)

    @property
    def is_training(self) -> bool:
        return any(individual.status.phase == "Running" for individual in self.active.values())

    @property
    def finalists(self) -> list[Finalist]:
        """Best first. They are worked out again only after an edit, or when a final changes its phase."""
        if self._finalists is None:
            self._finalists = finalists(self.spec, self.finals.values())
        return self._finalists

    @property
    def winner(self) -> Individual | None:
        """That of the finals or, until they have one, `best`."""
        return winner_of_finals(self.spec, self.finalists, self.finals.values()) or self.best

    @property
    def front(self) -> list[Individual]:
        """Under `secondaryObjectives`: the Pareto front, best first by the score."""
        if self._new_scores:
            self._front, self._new_scores = front_of(self.spec.goals, self._front + self._new_scores), []
        return self._front

    @property
    def searching(self) -> list[Individual]:
        """The active individuals that are no finals."""
        return [individual for individual in self.active.values() if individual.index not in self.finals]

    def count(self, phase: str) -> int:
        return sum(count for (ended_as, _), count in self.outcomes.items() if ended_as == phase)

    def named(self, name: str | None) -> Individual | None:
        index = self._index_by_name.get(name or "")
        return None if index is None else self[index]

    def original(self, parameters: Parameters) -> Individual | None:
        """The individual of this search that first had these parameters, or its latest retry."""
        index = self._index_by_point.get(point_digest(self.as_today(parameters)))
        return None if index is None else self[index]

    def has_tried(self, digest: bytes) -> bool:
        """Whether an individual of this search has the parameters of this `point_digest`."""
        return digest in self._index_by_point

    def parent_of(self, individual: Individual) -> Individual | None:
        """The individual from whose weights it starts."""
        return self.named(links_of(individual).parent)

    def earlier_tries(self, individual: Individual) -> Iterator[Individual]:
        """The individual that it retries, the one that this retried, and so on."""
        index = individual.index
        while index in self._retry_of:
            yield self[index := self._retry_of[index]]

    def last_retry_of(self, individual: Individual) -> Individual:
        """The end of its chain of retries, which may be itself."""
        while individual.index in self._retried_as:
            individual = self[self._retried_as[individual.index]]
        return individual

    def is_replaced(self, individual: Individual) -> bool:
        """Whether it has a score that a retry's score has replaced."""
        return individual.status.score is not None and individual.index in self.superseded

    def as_today(self, parameters: Parameters) -> Parameters:
        """The parameters, with the `was` value of each that has been added since."""
        return with_earlier_values(self.spec.parameters, parameters)

    def edit(self, spec: SearchSpec) -> None:
        before, self.spec, self._finalists = self.spec, spec, None
        if spec.parameters != before.parameters:
            self._index_by_point = {}
            for individual in self.individuals:
                self._note_point(individual)

    def put(self, individual: Individual) -> None:
        """Add the next individual, or update an active one. A finished one never changes."""
        index = individual.index
        self._index_by_name[individual.name] = index
        if not is_own(individual):
            if -index > len(self.warm_start):
                self.warm_start.append(individual)
        elif index == len(self):
            self.individuals.append(individual)
            self._note_new(individual)
            self._note_progress(individual, None)
        elif not (before := self.individuals[index]).finished:
            self.individuals[index] = individual
            self._note_progress(individual, before)

    def _note_new(self, individual: Individual) -> None:
        self.generation = max(self.generation, individual.spec.generation)
        links = links_of(individual)
        if links.request:
            self.made_for.setdefault(links.request, individual)
        if links.retried and (
            earlier := self.named(links.retried) or self.original(individual.spec.parameters)
        ):
            self._retry_of[individual.index], self._retried_as[earlier.index] = (
                earlier.index,
                individual.index,
            )
            if earlier.status.score is None:
                self._supersede(earlier)
        self._note_point(individual)

    def _note_point(self, individual: Individual) -> None:
        if is_its_point(individual):
            digest = point_digest(self.as_today(individual.spec.parameters))
            if digest not in self._index_by_point or links_of(individual).retried:
                self._index_by_point[digest] = individual.index

    def _supersede(self, earlier: Individual) -> None:
        if earlier.index not in self.superseded:
            self.superseded.add(earlier.index)
            self.cut_short.pop(earlier.index, None)
            self.failures -= earlier.status.phase == "Failed" and role_of(earlier).is_searching

    def _note_progress(self, individual: Individual, before: Individual | None) -> None:
        status, role = individual.status, role_of(individual)
        self.has_a_score |= role.trains and (status.repeats > 0 or status.score is not None)
        if status.series:
            self.series.setdefault(individual.program, status.series)
        self.roles[role] += 1
        if before:
            self.roles[role_of(before)] -= 1
        if role is Role.FINAL:
            self.finals[individual.index] = individual
            if not before or before.status.phase != status.phase:
                self._finalists = None
        else:
            self.training_seconds += status.training_seconds - (
                before.status.training_seconds if before else 0
            )
        if individual.finished:
            self.active.pop(individual.index, None)
            self._note_end(individual, role)
        else:
            self.active[individual.index] = individual

    def _note_end(self, individual: Individual, role: Role) -> None:
        status = individual.status
        if role.trains:
            self.ended.append(individual)
        if role.is_searching:
            self.finished.append(individual)
            self.outcomes[status.phase, status.reason or ""] += 1
            self.failures += status.phase == "Failed" and individual.index not in self.superseded
        if role.is_searching and status.reason == Reason.SEARCH_ENDED:
            self.cut_short[individual.index] = individual
        if role is Role.DROPPED:  # its point may be proposed again
            digest = point_digest(self.as_today(individual.spec.parameters))
            if self._index_by_point.get(digest) == individual.index:
                del self._index_by_point[digest]
        if status.score is None or not role.can_win:
            return
        if replaced := [i for i in self.earlier_tries(individual) if i.index not in self.superseded]:
            self.superseded.update(earlier.index for earlier in replaced)
            self.replaced_scores += len(replaced)
            self.best, self._front, self._new_scores, self.generation_best = None, [], [], {}
            for each in ranked(self.spec, self.finished):
                self._note_score(each)
        elif rank_key(self.spec, individual)[0] == Standing.SCORED:
            self._note_score(individual)

    def _note_score(self, individual: Individual) -> None:
        spec, generation, score = self.spec, individual.spec.generation, individual.status.score
        assert score is not None
        known = self.generation_best.get(generation, score)
        self.generation_best[generation] = max(known, score, key=spec.objective.gain)
        self.best = min(self.best or individual, individual, key=lambda each: rank_key(spec, each))
        if spec.secondary_objectives:
            self._new_scores.append(individual)


def point_digest(parameters: Parameters) -> bytes:
    return hashlib.blake2b(identity(parameters).encode(), digest_size=16).digest()


def lineage(individual: Individual, by_name: Mapping[str, Individual]) -> list[Individual]:
    """The individuals that trained its weights, from its founder to itself.

    If somebody has deleted an ancestor's record, it begins after that one.
    """
    line = [individual]
    while parent := by_name.get(links_of(line[-1]).parent or ""):
        line.append(parent)
    return line[::-1]


def newest_networks(individuals: Iterable[Individual], count: int) -> list[Individual]:
    """Under PBT: the `count` networks that were trained last, and what was requested beside them.

    A retry belongs to the generation that it repeats. A network that drops out of this list never comes back,
    so `retention` can let its folder go.
    """
    scored = [individual for individual in individuals if individual.status.score is not None]
    regular = (individual for individual in scored if role_of(individual) is not Role.REQUESTED)
    newest = heapq.nlargest(count, regular, key=lambda i: (i.spec.generation, i.spec.ancestors, i.index))
    since = newest[-1].spec.generation if len(newest) == count else 0
    return newest + [i for i in scored if role_of(i) is Role.REQUESTED and i.spec.generation >= since]
