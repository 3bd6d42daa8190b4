"""How soon the median search with stopping reaches what the median search without it ends with."""

import heapq
import itertools
import statistics
from collections.abc import Iterable

from benchmarks.stopping.searches import Progress

FULL_TRAININGS = 30
NOT_REACHED = 2.0


def after_full_trainings(searches: Iterable[Progress]) -> tuple[float, float]:
    """The median time and the median gain."""
    ends = [list(itertools.islice(search, FULL_TRAININGS))[-1] for search in searches]
    times, gains = zip(*ends, strict=True)
    return statistics.median(times), statistics.median_low(gains)


def share_of_time(searches: list[Progress], allowed: float, target: float) -> float:
    """The searches advance side by side, so that none has to run beyond the time of the median one."""
    arrivals = heapq.merge(*(_until(search, target) for search in searches))
    reached = 0
    for time, gain in arrivals:
        if time > NOT_REACHED * allowed:
            break
        reached += gain >= target
        if reached > len(searches) / 2:
            return time / allowed
    return NOT_REACHED


def _until(search: Progress, target: float) -> Progress:
    for time, gain in search:
        yield time, gain
        if gain >= target:
            return
