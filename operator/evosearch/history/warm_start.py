"""How far the results of each search in `warmStart` are trusted.

An earlier search may have used other data. Its best point is trained again first, and its results are hints,
whose order alone says anything, until that new score agrees with the old one. Their order may mislead too,
and two scores may agree by chance. So under GP-UCB the winner must also beat the controls: random points that
are trained after the earlier winners.
"""

import bisect
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from evosearch.api.base import evenly_spaced
from evosearch.api.individual import Individual, IndividualStatus
from evosearch.api.objective import Objective
from evosearch.api.reasons import Reason
from evosearch.history.front import front_of
from evosearch.history.ranking import Standing, rank_key
from evosearch.history.records import History, point_digest
from evosearch.history.roles import links_of
from evosearch.space.points import Point

LEADING_HINTS = 3
"""The nearest point of a hint is trained if the hint is among this many best results."""
_MOST_OF_A_FRONT = 10
T = TypeVar("T")


class EarlierSearch:
    """One search of the warm start."""

    def __init__(
        self, history: History, results: list[Individual], point_of: Callable[[Individual], Point | None]
    ) -> None:
        """`results` have genes of today's space, best first. `point_of` gives None where a rule forbids."""
        self._history, self._spec, self._point_of = history, history.spec, point_of
        self.results = results
        fitting = {result.name: point_of(result) for result in results if result.status.score is not None}
        self.points = {name: point for name, point in fitting.items() if point}
        """Of the results that fit the space, by their names."""
        self.digests = {name: point_digest(point.parameters) for name, point in self.points.items()}
        self._best = next(((result, point) for result in results if (point := point_of(result))), None)

    def leaders(self) -> list[Point]:
        """The points that are trained first: its best, its leading hints and its front."""
        leaders = [self._best[0]] if self._best else []
        leaders += [result for result in self.results[:LEADING_HINTS] if result.status.score is None]
        if self._spec.secondary_objectives:
            scored = (i for i in self.results if rank_key(self._spec, i)[0] == Standing.SCORED)
            leaders += evenly_spaced(front_of(self._spec.goals, scored), _MOST_OF_A_FRONT)
        return [point for leader in leaders if (point := self._point_of(leader))]

    def is_confirmed(self, next_generation: int) -> bool | None:
        """None until the generation in which its best point is trained has been proposed and that has ended.

        So what a generational algorithm proposes does not depend on who finishes first.
        """
        if not self._best:
            return False
        (best, point), metric = self._best, self._spec.objective.metric
        repeat = self._history.original(point.parameters)
        if not repeat or not repeat.finished or repeat.spec.generation >= next_generation:
            return None
        scores = [result.status.metrics[metric] for result in self.results]
        return agrees(repeat.status.score, best.status.metrics[metric], scores)

    def is_refuted_by(self, controls: list[Individual]) -> bool:
        """Whether its winner has done no better than one of them."""
        repeat = self._best and self._history.original(self._best[1].parameters)
        if not repeat or not repeat.finished:
            return False
        rank = rank_key(self._spec, repeat)[:-1]
        return any(rank >= rank_key(self._spec, control)[:-1] for control in controls if control.finished)


def controls_in(history: History, leaders: list[Point]) -> tuple[list[Individual], bool]:
    """The first individuals that the algorithm chose, and whether one more control is needed.

    One that failed or was stopped early has told little and cost little, so a second follows it.
    """
    earlier, initial, controls = [point.parameters for point in leaders], list(history.spec.initial), []
    for individual in history.individuals:
        values = history.as_today(individual.spec.parameters)
        if (entry := next((each for each in initial if each.items() <= values.items()), None)) is not None:
            initial.remove(entry)
        elif values not in earlier and not links_of(individual).request:
            controls.append(individual)
            if not individual.finished or individual.status.score is not None or len(controls) > 1:
                return controls, False
    return controls, True


def agrees(new: float | None, old: float, others: Sequence[float]) -> bool:
    """Whether a point's new score is as near to its old one as a quarter of its old search's scores were."""
    tolerance = float(np.quantile([abs(score / 2 - old / 2) for score in others], 0.25))
    return new is not None and abs(new / 2 - old / 2) <= max(tolerance, 1e-6 * abs(old))


def as_a_hint(metrics: dict[str, float]) -> IndividualStatus:
    return IndividualStatus(phase="Stopped", metrics=metrics, reason=Reason.OUT_OF_RANGE)


def hints_on_one_scale(objective: Objective, searches: Sequence[EarlierSearch]) -> dict[str, Individual]:
    """These searches' results as hints, by name, with scores that can be compared across the searches.

    Each gets the score that has the same rank among all of them as it has in its own search.
    """

    def loss(result: Individual) -> float:
        return -objective.gain(result.status.metrics[objective.metric])

    everyone, hints = sorted((result for search in searches for result in search.results), key=loss), {}
    for search in searches:
        losses = sorted(map(loss, search.results))
        for result in search.results:
            peer = everyone[bisect.bisect_left(losses, loss(result)) * len(everyone) // len(losses)]
            metrics = result.status.metrics | {objective.metric: peer.status.metrics[objective.metric]}
            hints[result.name] = result.but(status=as_a_hint(metrics))
    return hints


def in_turns(lists: Iterable[Sequence[T]]) -> list[T]:
    """The first of each list, then the second of each, and so on."""
    return [item for turn in itertools.zip_longest(*lists) for item in turn if item is not None]
