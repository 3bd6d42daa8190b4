"""The finals that are still to be trained, and what they add to the search's verdict.

Nothing records that the finals have begun. They are owed whenever the search itself is over, so a raised
budget, a `try` or an edit of `finals` trains only those that are then missing.
"""

import hashlib
from collections import deque
from dataclasses import replace

from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.reasons import Reason
from evosearch.history import History, budget
from evosearch.history.budget import Verdict
from evosearch.history.circuit_breaker import CircuitBreaker
from evosearch.history.ranking import current_finals, merit, ranked, runs_by_finalist
from evosearch.history.roles import Links
from evosearch.history.space_revision import SpaceRevision
from evosearch.schedulers import Done, Training, Turn, Wait, again


class FinalsScheduler:
    """It serves one plan, in which no result can arrive."""

    def __init__(self, revision: SpaceRevision, breaker: CircuitBreaker) -> None:
        self._revision, self._breaker = revision, breaker
        self._owed: deque[Training] | None = None

    def next(self, history: History, turn: Turn) -> Training | Wait | Done:
        if history.searching or not turn.verdict:
            return Wait()
        if self._owed is None:
            self._owed = deque(self._to_train(history, turn) if turn.verdict.succeeded else ())
        if self._owed and turn.has_room:
            return self._owed.popleft()
        if self._owed or history.active:
            return Wait()
        return Done(_after_finals(history, budget.concluded(history, turn.verdict)))

    def _to_train(self, history: History, turn: Turn) -> list[Training]:
        """The missing finals, and then those that crashed, whose cause has so had the most time to go."""
        if not history.spec.finals:
            return []
        finals = current_finals(history.spec, history.finals.values())
        runs = runs_by_finalist(finals)
        # One whose finals have begun stays a finalist, even if the search has since found better ones.
        by_point = {_point(history, each): each for each in map(history.named, runs) if each}
        for point, leader in self._leaders(history, history.spec.finals.best).items():
            by_point.setdefault(point, leader)
        trainings = [
            Training(
                self._revision.point_of(finalist),
                history.generation,
                Links(finalist=finalist.name),
                seed=seed,
            )
            for finalist in filter(self._revision.fits, by_point.values())
            for seed in final_seeds(self._revision.search_seed, history.spec.finals.repeats)
            if seed not in runs.get(finalist.name, {})
        ]
        counted = {final.index for final in finals}
        crashes = self._breaker.owed(history, turn.is_held)
        trainings += [again(crash, self._revision) for crash in crashes if crash.index in counted]
        if turn.is_held:  # the finalists that crashed may be at fault after all, so a probe tries another
            trainings.sort(key=lambda training: self._breaker.crashes_of(training.links.finalist))
        return trainings

    def _leaders(self, history: History, count: int) -> dict[str, Individual]:
        """The best points that may be trained today."""
        leaders: dict[str, Individual] = {}
        for individual in filter(self._revision.fits, ranked(history.spec, history.finished)):
            leaders.setdefault(_point(history, individual), individual)
            if len(leaders) == count:
                break
        return leaders


def final_seeds(search_seed: int, count: int) -> list[int]:
    """Every finalist gets the same ones, so that none is favoured by an easier split of the data."""
    first = int.from_bytes(hashlib.sha256(f"{search_seed}/finals".encode()).digest()[:4]) >> 2
    return list(range(first, first + count))


def _after_finals(history: History, verdict: Verdict) -> Verdict:
    standings = history.finalists
    if not standings or not verdict.succeeded:
        return verdict
    if standings[0].can_win:
        return replace(verdict, message=f"{verdict.message} {standings[0].individual} won the finals.")
    scored = [finalist for finalist in standings if finalist.score is not None]
    finals = current_finals(history.spec, history.finals.values())
    last = max(finals, key=lambda final: (final.status.phase == "Failed", final.index))
    if not scored:
        cause = f"No final gave a score. The last was {last.failure}"
    elif all(merit(history.spec, finalist.metrics)[0] for finalist in scored):
        cause = "In the finals, no finalist met the constraints."
    else:
        cause = f"The finals kept crashing before they had decided. The last was {last.failure}"
    return replace(verdict, reason=Reason.FINALS_FAILED, message=f"{verdict.message} {cause}")


def _point(history: History, individual: Individual) -> str:
    return identity(history.as_today(individual.spec.parameters))
