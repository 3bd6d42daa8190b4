"""Which finals are still to be trained, and what they add to the search's verdict.

Nothing records that the finals have begun. They are owed whenever the search itself is over, so a raised
budget, a `try` or an edit of `finals` trains only those that are then missing.
"""

import hashlib
from collections.abc import Iterator

from evosearch.api.finals import Finalist
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.reasons import Reason
from evosearch.history import History, finalists, rank_key
from evosearch.history.budget import Verdict
from evosearch.history.ranking import Standing, runs_by_finalist
from evosearch.history.space_revision import SpaceRevision


def final_seeds(search_seed: int, count: int) -> list[int]:
    """Every finalist gets the same ones, so that none is favoured by an easier split of the data."""
    first = int.from_bytes(hashlib.sha256(f"{search_seed}/finals".encode()).digest()[:4]) >> 2
    return list(range(first, first + count))


def missing_finals(history: History, era: SpaceRevision, search_seed: int) -> list[tuple[Individual, int]]:
    """Each as a finalist and a seed."""
    if not (finals := history.spec.finals):
        return []
    runs = runs_by_finalist(history.spec, history.finals.values())
    # One whose finals have begun stays a finalist, even if the search has since found better ones.
    earlier = [each for each in map(history.named, runs) if each and era.fits(each)]
    by_point = {_point(history, finalist): finalist for finalist in earlier}
    for point, leader in _leaders(history, era, finals.best).items():
        by_point.setdefault(point, leader)
    return [
        (finalist, seed)
        for finalist in by_point.values()
        for seed in final_seeds(search_seed, finals.repeats)
        if seed not in runs.get(finalist.name, {})
    ]


def after_finals(history: History, verdict: Verdict) -> Verdict:
    """The verdict of a search whose finals have all finished."""
    ranked = finalists(history.spec, history.finals.values())
    if not ranked or not verdict.succeeded:
        return verdict
    if ranked[0].can_win:
        return Verdict(verdict.reason, f"{verdict.message} {ranked[0].individual} won the finals.")
    if any(finalist.score is not None for finalist in ranked):
        cause = "In the finals, no finalist met the constraints."
    else:
        last = history.named(ranked[-1].runs[-1].individual)
        assert last
        cause = f"No final gave a score. The last was {last.failure}"
    return Verdict(Reason.FINALS_FAILED, f"{verdict.message} {cause}")


def doubts_about_finals(ranked: list[Finalist]) -> Iterator[str]:
    spreads = [finalist.spread for finalist in ranked if finalist.spread is not None]
    if spreads and not any(spreads) and all(finalist.can_win for finalist in ranked):
        yield (
            "In the finals, every seed gave a finalist the same score. Check that the trainer uses"
            " EVOSEARCH_SEED, or from Python trial.seed."
        )
    failed = [run.individual for finalist in ranked for run in finalist.runs if run.phase == "Failed"]
    if failed and ranked[0].can_win:
        yield (
            f"{len(failed)} of the finals failed, such as {failed[0]}, and a finalist with fewer scores ranks"
            " behind the others. `evosearch retry --failed` trains them again."
        )


def _leaders(history: History, era: SpaceRevision, count: int) -> dict[str, Individual]:
    """The best points that may be trained today. A point that was retried has several results."""
    spec = history.spec
    scored = [i for i in history.inherited + history.finished if rank_key(spec, i)[0] == Standing.SCORED]
    leaders: dict[str, Individual] = {}
    for individual in sorted(scored, key=lambda i: (rank_key(spec, i), i.index)):
        if len(leaders) == count:
            break
        if era.fits(individual):
            leaders.setdefault(_point(history, individual), individual)
    return leaders


def _point(history: History, individual: Individual) -> str:
    return identity(history.as_today(individual.spec.parameters))
