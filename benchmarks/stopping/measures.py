"""How soon the median search with stopping reaches what the median search without it ends with."""

import heapq
import itertools
import statistics
from collections.abc import Iterable

from benchmarks.stopping.searches import Progress

INDIVIDUALS = 30
NOT_REACHED = 2.0


def after_thirty(searches: Iterable[Progress]) -> list[tuple[float, float]]:
    """Each search's time and gain."""
    return [list(itertools.islice(search, INDIVIDUALS))[-1] for search in searches]


def share_of_time(searches: Iterable[Progress], without: list[tuple[float, float]]) -> float:
    """The searches advance side by side, so that none has to run beyond the time of the median one."""
    times, gains = zip(*without, strict=True)
    allowed, target = statistics.median(times), statistics.median_low(gains)
    arrivals = heapq.merge(*(_until(search, target) for search in searches))
    reached = 0
    for time, gain in arrivals:
        if time > NOT_REACHED * allowed:
            break
        reached += gain >= target
        if reached > len(without) / 2:
            return time / allowed
    return NOT_REACHED


def winners_kept(searches: Iterable[Progress], without: list[tuple[float, float]]) -> float:
    """The share of the searches in which the best of the same thirty individuals was trained to its end."""
    pairs = zip(after_thirty(searches), without, strict=True)
    return statistics.mean(gain >= best for (_, gain), (_, best) in pairs)


def _until(search: Progress, target: float) -> Progress:
    for time, gain in search:
        yield time, gain
        if gain >= target:
            return
