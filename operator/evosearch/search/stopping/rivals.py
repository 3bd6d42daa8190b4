"""Early stopping with several goals: an individual is compared with its rivals alone.

A rival has finished, and is at least as good on every secondary goal. To end behind one in the score is to be
off the Pareto front, so any policy can judge by the score as usual if it is shown nobody else.

This takes the secondary goals that a trainer has reported so far to be no worse than those that it will end
with, as holds for a size or a running cost. Once any trainer has improved on one, nobody is stopped.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from evosearch.api.curve import Curve
from evosearch.api.individual import Individual, Progress
from evosearch.api.spec import SearchSpec
from evosearch.history import History, rank_key
from evosearch.history.ranking import Standing
from evosearch.history.roles import Links, role_of, with_links

if TYPE_CHECKING:
    from evosearch.search.stopping import Policy

_LOOKS_BACK, _MOST_RIVALS = 256, 64


class _Contest(NamedTuple):
    """One individual's rivals as a history of their own, and the policy that reads it."""

    basis: object
    rivals: History
    policy: "Policy"


class AmongRivals:
    def __init__(self, spec: SearchSpec, new_policy: Callable[[SearchSpec], "Policy"]) -> None:
        self._goals, self._new_policy = spec.secondary_objectives, new_policy
        self._one_goal = spec.model_copy(update={"secondary_objectives": []})
        self._contests: dict[int, _Contest] = {}
        """By the index of an active individual."""
        self._goals_improve = False
        self._finished_read = 0

    def judge(self, history: History, individual: Individual, curve: Curve) -> Individual:
        for finished in history.finished[self._finished_read :]:
            self._goals_improve |= bool(finished.status.improved_goals)
            self._contests.pop(finished.index, None)
        self._finished_read = len(history.finished)
        if self._goals_improve or individual.status.improved_goals:
            return individual
        _, rivals, policy = self._contest(history, individual)
        status = policy.judge(rivals, _renumbered(individual, len(rivals)), curve).status
        if stop := status.stop:
            names = " and ".join(goal.metric for goal in self._goals)
            message = f"{stop.message} It was compared only with those of no worse {names}."
            status = status.but(stop=stop.but(message=message))
        return individual.but(status=status)

    def _contest(self, history: History, individual: Individual) -> _Contest:
        hopes = self._hopes(individual.status.progress or Progress())
        basis, contest = (len(history.finished), hopes), self._contests.get(individual.index)
        if not contest or contest.basis != basis:
            rivals = History(self._one_goal)
            for index, rival in enumerate(self._rivals(history, hopes)):
                rivals.put(_renumbered(rival, index))
            contest = _Contest(basis, rivals, self._new_policy(self._one_goal))
            self._contests[individual.index] = contest
        return contest

    def _hopes(self, progress: Progress) -> dict[str, float]:
        """The most that it may gain on each secondary goal. One that it has yet to report has no limit."""
        evaluations = [progress.metrics, progress.best.metrics if progress.best else {}]
        return {
            goal.metric: max(
                (goal.gain(metrics[goal.metric]) for metrics in evaluations if goal.metric in metrics),
                default=math.inf,
            )
            for goal in self._goals
        }

    def _rivals(self, history: History, hopes: dict[str, float]) -> list[Individual]:
        """The latest ones by index, and the best one however old it is."""

        def is_a_rival(other: Individual) -> bool:
            metrics = other.status.metrics
            return (
                all(g.metric in metrics and g.gain(metrics[g.metric]) >= hopes[g.metric] for g in self._goals)
                and role_of(other).is_stoppable
                and rank_key(self._one_goal, other)[0] <= Standing.STOPPED
                and not history.is_replaced(other)
            )

        if not (leader := next(filter(is_a_rival, history.front), None)):
            return []
        latest = list(filter(is_a_rival, history.individuals[-_LOOKS_BACK:]))[1 - _MOST_RIVALS :]
        return [rival for rival in latest if rival.index != leader.index] + [leader]


def _renumbered(individual: Individual, index: int) -> Individual:
    return individual.but(spec=with_links(individual.spec, Links()).but(index=index))
