"""When each slot trained, and when it stood idle.

The time is the search's own, `status.running_time`, which leaves out the pauses between its periods.
Records do not say which GPU a trainer had, so each takes the lowest lane that is free. There are as many
lanes as there were ever trainers at once.
"""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.wording import counted, duration
from evosearch.sources import Snapshot

_COLOURS = {
    "Succeeded": figure.BLUE,
    "Running": figure.PALE_BLUE,
    "Stopped": figure.GREY,
    "Failed": figure.RED,
    "Interrupted": figure.ORANGE,
    "Score unclear": figure.GREEN,
}
_BINS = 150
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Stint:
    """One attempt, in seconds of the search's time."""

    individual: Individual
    outcome: str
    start: float
    end: float
    lane: int


def stints_of(snapshot: Snapshot) -> list[Stint]:
    attempts = [(i, *attempt) for i in snapshot.originals for attempt in _attempts(i, snapshot.time)]
    if not attempts:
        return []
    attempts.sort(key=lambda attempt: attempt[2])
    stints: list[Stint] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    starts = _in_the_searchs_time(snapshot, [since for *_, since, _ in attempts])
    ends = _in_the_searchs_time(snapshot, [until for *_, until in attempts])
    for (individual, outcome, since, until), start, end in zip(attempts, starts, ends, strict=True):
        while busy and busy[0][0] <= since + _ROUNDING:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (until, lane))
        stints.append(Stint(individual, outcome, start, end, lane))
    return stints


def _attempts(individual: Individual, now: datetime) -> Iterator[tuple[str, float, float]]:
    """Yield each attempt's outcome, and the timestamps of its start and its end."""
    status = individual.status
    if not status.start_time:
        return
    rest, end = status.training_seconds, status.start_time.timestamp()
    whole = "Score unclear" if status.question else "Succeeded"
    for earlier in status.earlier_attempts:
        start, end = earlier.since.timestamp(), earlier.until.timestamp()
        rest -= end - start
        yield "Interrupted" if earlier.reason else whole, start, end
    # The rest is the last attempt, joined with any that the record lacks, as one of 0.2.0 does.
    if status.completion_time and (rest > _ROUNDING or not status.earlier_attempts):
        last = status.completion_time.timestamp()
        yield status.phase, max(last - rest, end), last
    elif rest > _ROUNDING:
        yield "Interrupted" if status.retries else whole, end, end + rest
    if since := status.attempt_start_time:
        yield "Running", since.timestamp(), max(since, now).timestamp()


def _in_the_searchs_time(snapshot: Snapshot, timestamps: list[float]) -> list[float]:
    """Before the recorded periods, as under 0.2.0, no pause is known and none is left out."""
    first = min(i.status.start_time for i in snapshot.originals if i.status.start_time)
    times, periods = np.array([first.timestamp(), *timestamps]), snapshot.status.periods
    if periods:
        edges = [(edge or snapshot.time).timestamp() for each in periods for edge in (each.since, each.until)]
        offsets = np.repeat([each.since.timestamp() - each.seconds_before for each in periods], 2)
        times -= np.interp(times, edges, offsets)
    origin = min(times[0], 0) if periods else times[0]
    return [float(time) for time in times[1:] - origin]


def busy_share(snapshot: Snapshot) -> float:
    """Return the share of the search's time in which its slots trained."""
    return _busy_share(snapshot, stints_of(snapshot))


def _busy_share(snapshot: Snapshot, stints: list[Stint]) -> float:
    capacity = _slots(stints, snapshot.most_at_once) * _span(snapshot, stints)
    return min(sum(stint.end - stint.start for stint in stints) / capacity, 1) if capacity else 0


def _span(snapshot: Snapshot, stints: list[Stint]) -> float:
    return max([snapshot.status.running_time(snapshot.time), *(stint.end for stint in stints)])


def timeline_chart(snapshot: Snapshot) -> Chart | None:
    stints = stints_of(snapshot)
    if not any(stint.end > stint.start for stint in stints):
        return None
    span, pauses = _span(snapshot, stints), list(itertools.pairwise(snapshot.status.periods))
    resumed = _in_the_searchs_time(snapshot, [after.since.timestamp() for _, after in pauses])
    unit, seconds = _time_unit(span)
    slots, slot = _slots(stints, snapshot.most_at_once), "GPU" if snapshot.gpus == 1 else "slot"
    if len(stints) <= figure.MOST_POINTS:
        lanes = max(stint.lane for stint in stints) + 1
        traces, y = _bars(stints, seconds), figure.titled(slot) | {"range": [lanes + 0.5, 0.5]}
    else:
        traces, y = [_load(stints, span, seconds)], figure.titled(f"{slot}s busy") | {"range": [0, slots]}
    idle = figure.dots("idle", [], [None], [None], color=figure.IDLE, symbol="square", size=14)
    drawing = figure.figure(
        [*traces, idle],
        figure.titled(unit) | {"range": [0, span / seconds], "showgrid": False},
        y | {"showgrid": False} | ({"dtick": 1} if slots < 10 else {}),
        barmode="overlay",
        bargap=0.12 if slots < 30 else 0,
        plot_bgcolor=figure.IDLE,
        height=min(130 + 25 * slots, 380),
        shapes=[_pause_at(time / seconds) for time in resumed],
    )
    # The unit grows with the search, and the dashboard must keep a zoom across that.
    drawing["units"] = {"xaxis": seconds}
    note = f"{counted(slots, slot)}, idle {1 - _busy_share(snapshot, stints):.0%} of the time."
    if pauses:
        paused = sum(
            (after.since - (before.until or after.since)).total_seconds() for before, after in pauses
        )
        note += f" A dotted line marks where the search stood still. Those {duration(paused)} are left out."
    return Chart("timeline", "Timeline", note, drawing, is_wide=True)


def _pause_at(x: float) -> Json:
    line = {"color": figure.INK, "dash": "dot", "width": 2}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}


def _time_unit(span: float) -> tuple[str, int]:
    """Return the name of a unit that suits this span, and its length in seconds."""
    if span > 3 * 3600:
        return "hours", 3600
    if span > 300:
        return "minutes", 60
    return "seconds", 1


def _slots(stints: list[Stint], parallelism: int) -> int:
    # Attempts that are drawn as one bar can overlap others, and so take a lane too many.
    return min(max((stint.lane + 1 for stint in stints), default=0), parallelism)


def _bars(stints: list[Stint], seconds: int) -> list[Json]:
    groups = {outcome: [stint for stint in stints if stint.outcome == outcome] for outcome in _COLOURS}
    return [
        {
            "type": "bar",
            "orientation": "h",
            "name": outcome.lower(),
            "base": [stint.start / seconds for stint in group],
            "x": [(stint.end - stint.start) / seconds for stint in group],
            "y": [stint.lane + 1 for stint in group],
            "marker": {"color": _COLOURS[outcome], "line": {"color": figure.PAPER, "width": 0.5}},
        }
        | figure.pointing_at([stint.individual for stint in group])
        for outcome, group in groups.items()
        if group
    ]


def _load(stints: list[Stint], span: float, seconds: int) -> Json:
    """The mean number of trainers in each stretch of time."""
    starts, ends = np.array([(stint.start, stint.end) for stint in stints]).T
    edges = np.linspace(0, span, _BINS + 1)
    trained = np.array([(np.clip(edge, starts, ends) - starts).sum() for edge in edges])
    load = (np.diff(trained) / (span / _BINS)).round(2).tolist()
    trace = figure.line("training", (edges / seconds).tolist(), [*load, load[-1]], width=0, shape="hv")
    return trace | {"fill": "tozeroy", "fillcolor": figure.BLUE}
