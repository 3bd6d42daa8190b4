"""Population based training (Jaderberg et al., 2017), in generations, with truncation selection.

An individual is one stretch of a network's training. In the next generation the better networks go on as they
are, and the worst give way to copies of the best with perturbed parameters. A perturbation is a step in the
gene and not the paper's factor of 0.8 or 1.2, so that it suits any range and scale.

A generation has `populationSize` places. A retry belongs to the generation that it repeats and takes no
place, and requests take only a few. So nothing that a user asks for can push the trained networks out.
"""

from collections import defaultdict

import numpy as np

from evosearch.algorithms.variation import Loci
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.history import History, budget
from evosearch.history.observations import Observations
from evosearch.history.ranking import has_crashed, merit, replaced_by_retries
from evosearch.history.roles import Links, links_of, role_of
from evosearch.history.space_revision import SpaceRevision
from evosearch.schedulers import Training
from evosearch.schedulers.search import SearchScheduler
from evosearch.space import Gene, generator
from evosearch.space.points import Point, child_of

_PERTURBATIONS_TO_MEET_RULES = 100


class PbtScheduler(SearchScheduler):
    def __init__(self, spec: SearchSpec, revision: SpaceRevision, is_unattended: bool) -> None:
        super().__init__(spec, revision, is_unattended)
        self._settings, self._size = self._spec.algorithm.pbt, self._spec.algorithm.pbt_population
        self._replaced = max(int(self._size * self._settings.truncation), 1)
        self._perturbed = self._settings.perturbed(self._spec.parameters)
        self._loci = Loci(self._space.loci)
        self._may_change = np.zeros(len(self._space.loci), dtype=bool)
        for name in self._perturbed:
            self._may_change[self._space.stretches[name]] = True
        self._first = revision.generations_before + 1
        """The first generation of today's space."""
        self._indices: defaultdict[int, list[int]] = defaultdict(list)
        self._read = revision.start

    def generation(self, history: History) -> int:
        if len(history) < self.revision.start:  # a stand-in for a deleted record
            return max(history.generation, 1)
        newest = max(history.generation, self._first)
        members = [member for member in self._members(history, newest) if not links_of(member).retried]
        if newest == 1:
            return newest + (len(members) >= max(self._size, len(self._spec.initial)))
        tries = sum(bool(links_of(member).request and links_of(member).parent) for member in members)
        return newest + (sum(map(_is_regular, members)) + min(tries, self._replaced) >= self._size)

    def generations_done(self, history: History) -> float:
        return min(budget.done(history) / self._size, history.generation)

    def given(self, history: History, point: Point, request: str | None = None) -> Training:
        """It starts from the best network of its shape, since from nothing it would stand no chance."""
        generation, fixed = self.generation(history), point.parameters.keys() - self._perturbed
        for parent in filter(_has_trained, self.possible_parents(history)):
            values = history.as_today(parent.spec.parameters)
            if all(values.get(name) == point.parameters[name] for name in fixed):
                return _child(parent, point, generation, request)
        return Training(point, min(generation, max(history.generation, self._first)), Links(request=request))

    def can_probe(self, history: History) -> bool:
        """Not if it would begin a generation without the networks that are yet to be trained again."""
        generation = self.generation(history)
        return any(map(_is_regular, self._members(history, generation))) or not self._parents(
            history, generation
        )

    def possible_parents(self, history: History) -> list[Individual]:
        generation = self.generation(history)
        unfinished = (i.spec.generation for i in history.active.values() if not links_of(i).retried)
        if generation > self._first and generation - 1 in unfinished:
            generation -= 1
        parents = filter(None, (history.named(parent.name) for parent in self._parents(history, generation)))
        return [*parents, *self._members(history, generation), *self._members(history, generation + 1)]

    def _from_initial(self, history: History) -> Training | None:
        if not (waiting := self.initial(history).waiting):
            return None
        field, point = waiting.popleft()
        # An entry that is added when the founders have been made is a `try`.
        return Training(point, 1) if self.generation(history) == 1 else self.given(history, point, field)

    def _chosen(self, history: History, observations: Observations) -> Training | None:
        generation = self.generation(history)
        parents = self._parents(history, generation)
        made = list(filter(_is_regular, self._members(history, generation)))
        if not made and any(i.spec.generation == generation - 1 for i in history.active.values()):
            return None
        rng = generator(self._seed, len(observations))
        if parents:
            survivor = self._in_order(parents)[sum(bool(links_of(member).parent) for member in made)]
            if survivor and observations.is_allowed(self._space.decode(survivor.spec.gene)):
                return self._continued(history, survivor, survivor.spec.gene, generation)
            leader = parents[rng.integers(min(self._replaced, len(parents)))]
            for _ in range(_PERTURBATIONS_TO_MEET_RULES):
                if observations.is_allowed(self._space.decode(gene := self._mutant(leader.spec.gene, rng))):
                    return self._continued(history, leader, gene, generation)
        founder = self._space.sample_unseen(observations.is_new, rng)
        if not founder and generation == self._first:
            # A space may have fewer points than a generation has places. Duplicates fill the rest.
            founder = self._space.sample_unseen(observations.is_allowed, rng)
        return Training(Point(founder, self._space.decode(founder)), generation) if founder else None

    def _members(self, history: History, generation: int) -> list[Individual]:
        for individual in history.individuals[self._read :]:
            self._indices[individual.spec.generation].append(individual.index)
        self._read = max(self._read, len(history))
        return [history[index] for index in self._indices.get(generation, ())]

    def _parents(self, history: History, generation: int) -> list[Individual]:
        """The networks that this generation chooses from, best first. They are fixed once it has begun.

        They are those of the generation before. If all of its own failed, it is passed over.
        """
        begun_at = next((i.index for i in self._members(history, generation) if _is_regular(i)), len(history))
        parents: list[Individual] = []
        for earlier in range(generation - 1, self._first - 2, -1):
            members = [member for member in self._members(history, earlier) if member.index < begun_at]
            trained = list(filter(_has_trained, members))
            parents += trained
            if earlier < self._first:  # the networks that were trained last before an edit
                parents += (i for i in self._observed(history).earlier if self._keeps_its_shape(history, i))
            elif any(not links_of(member).request or links_of(member).retried for member in trained):
                parents += _left_behind(history, members, trained)
                break
        replaced = replaced_by_retries(parents)
        current = (parent for parent in parents if parent.name not in replaced)
        return sorted(current, key=lambda parent: merit(self._spec, parent.status.metrics))

    def _in_order(self, parents: list[Individual]) -> list[Individual | None]:
        """Who goes on in each place, or None for a perturbed copy.

        The middling come last, since they are the ones to lose their place to a `try`.
        """
        survivors = parents[: self._size - self._replaced]
        copies = [None] * (self._size - len(survivors))
        return [*survivors[: self._replaced], *copies, *survivors[self._replaced :]]

    def _continued(self, history: History, parent: Individual, gene: Gene, generation: int) -> Training:
        its_point = Point(parent.spec.gene, history.as_today(parent.spec.parameters))
        return _child(parent, child_of(self._space, gene, its_point), generation)

    def _mutant(self, gene: Gene, rng: np.random.Generator) -> Gene:
        positions, count, settings = np.array(gene), len(gene), self._settings
        steps = rng.uniform(-settings.step_size, settings.step_size, count)
        steps = np.copysign(np.maximum(np.abs(steps), self._loci.gap), steps)
        moved = np.where(self._loci.unordered, positions, np.clip(positions + steps, 0, 1))
        changed = np.where(rng.random(count) < settings.resample_rate, rng.random(count), moved)
        return tuple(np.where(self._may_change, changed, positions).tolist())

    def _keeps_its_shape(self, history: History, earlier: Individual) -> bool:
        """Whether today's space holds the values that it has for the parameters that never change."""
        values = history.as_today(earlier.spec.parameters)
        try:
            for name in self._space.decode(earlier.spec.gene).keys() - self._perturbed:
                self._space.exact(name, values[name])
        except (KeyError, ValueError):
            return False
        return True


def _left_behind(history: History, members: list[Individual], trained: list[Individual]) -> list[Individual]:
    """The networks that were to go on unchanged, and crashed. That may have been no fault of theirs.

    Each gets one more chance, a stretch behind the others.
    """
    continued = {links_of(member).parent for member in trained}
    stretches = max(member.spec.ancestors for member in trained)
    parents = {
        parent.index: parent
        for member in members
        if has_crashed(member)
        and member.spec.ancestors >= stretches
        and (parent := history.parent_of(member))
        if parent.spec.gene == member.spec.gene and parent.name not in continued
    }
    return list(parents.values())


def _child(parent: Individual, point: Point, generation: int, request: str | None = None) -> Training:
    links = Links(parent=parent.name, request=request)
    return Training(point, generation, links, (parent.name,), ancestors=parent.spec.ancestors + 1)


def _is_regular(member: Individual) -> bool:
    """Whether this scheduler made it for one of its generation's places."""
    links = links_of(member)
    return not links.request and not links.retried


def _has_trained(individual: Individual) -> bool:
    """Whether it trained to its end, so that its folder holds its weights."""
    return individual.status.score is not None and role_of(individual).trains
