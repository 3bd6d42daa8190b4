"""How soon the median search reaches what another one has after thirty full trainings."""

import heapq
import itertools
import json
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.stopping.searches import Progress

INDIVIDUALS = 30
NOT_REACHED = 2.0


def after_thirty(searches: Iterable[Progress]) -> list[tuple[float, float]]:
    """Each search's time and gain."""
    return [list(itertools.islice(search, INDIVIDUALS))[-1] for search in searches]


def time_to(target: float, searches: Iterable[Progress], limit: float) -> float | None:
    """When more than half of the searches have reached the target, or None if that is beyond the limit.

    The searches advance side by side, so that none has to run beyond the time of the median one.
    """
    arrivals = [_until(search, target) for search in searches]
    reached = 0
    for time, gain in heapq.merge(*arrivals):
        if time > limit:
            break
        reached += gain >= target
        if reached > len(arrivals) / 2:
            return time
    return None


def share_of_time(searches: Iterable[Progress], without: list[tuple[float, float]]) -> float:
    times, gains = zip(*without, strict=True)
    allowed = statistics.median(times)
    time = time_to(statistics.median_low(gains), searches, NOT_REACHED * allowed)
    return time / allowed if time else NOT_REACHED


def winners_kept(searches: Iterable[Progress], without: list[tuple[float, float]]) -> float:
    """The share of the searches in which the best of the same thirty individuals was trained to its end."""
    pairs = zip(after_thirty(searches), without, strict=True)
    return statistics.mean(gain >= best for (_, gain), (_, best) in pairs)


def kept(path: Path, measure: Callable[[], Any]) -> Any:
    """The result in this JSON file, which is measured first if there is none."""
    if not path.exists():
        found = json.dumps(measure())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(found)
    return json.loads(path.read_text())


def _until(search: Progress, target: float) -> Progress:
    for time, gain in search:
        yield time, gain
        if gain >= target:
            return
