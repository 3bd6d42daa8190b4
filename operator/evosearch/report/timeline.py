"""When each slot trained, and when it stood idle.

Records do not say which GPU a trainer had, so each takes the lowest lane that is free. There are as many
lanes as there were ever trainers at once.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.wording import counted
from evosearch.sources import Snapshot

_COLOURS = {
    "Succeeded": figure.BLUE,
    "Running": figure.PALE_BLUE,
    "Stopped": figure.GREY,
    "Failed": figure.RED,
}
_BINS = 150


@dataclass(frozen=True)
class Stint:
    individual: Individual
    start: float
    end: float
    lane: int


def stints_of(snapshot: Snapshot) -> list[Stint]:
    """Return when each individual trained, in seconds from the first start, with its attempts joined."""
    spans = []
    for individual in snapshot.originals:
        status = individual.status
        length = status.training_seconds + individual.seconds_running(snapshot.time)
        if status.start_time and status.phase != "Pending":
            end = (status.completion_time or snapshot.time).timestamp()
            spans.append((max(end - length, status.start_time.timestamp()), end, individual))
    spans.sort(key=lambda span: span[0])
    stints: list[Stint] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for start, end, individual in spans:
        while busy and busy[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (end, lane))
        stints.append(Stint(individual, start - spans[0][0], end - spans[0][0], lane))
    return stints


def busy_share(stints: list[Stint], parallelism: int) -> float:
    capacity = _slots(stints, parallelism) * max((stint.end for stint in stints), default=0)
    return min(sum(stint.end - stint.start for stint in stints) / capacity, 1) if capacity else 0


def timeline_chart(snapshot: Snapshot) -> Chart | None:
    stints = stints_of(snapshot)
    if not (span := max((stint.end for stint in stints), default=0)):
        return None
    unit, seconds = _time_unit(span)
    slots, slot = _slots(stints, snapshot.most_at_once), "GPU" if snapshot.spec.gpus == 1 else "slot"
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
    )
    idle_share = 1 - busy_share(stints, snapshot.most_at_once)
    # The unit grows with the search, and the dashboard must keep a zoom across that.
    drawing["units"] = {"xaxis": seconds}
    note = f"{counted(slots, slot)}, idle {idle_share:.0%} of the time."
    return Chart("timeline", "Timeline", note, drawing, is_wide=True)


def _time_unit(span: float) -> tuple[str, int]:
    """Return the name of a unit that suits this span, and its length in seconds."""
    if span > 3 * 3600:
        return "hours", 3600
    if span > 300:
        return "minutes", 60
    return "seconds", 1


def _slots(stints: list[Stint], parallelism: int) -> int:
    # An individual's attempts are drawn as one bar, which can overlap others and so take a lane too many.
    return min(max((stint.lane + 1 for stint in stints), default=0), parallelism)


def _bars(stints: list[Stint], seconds: int) -> list[Json]:
    groups = {phase: [s for s in stints if s.individual.status.phase == phase] for phase in _COLOURS}
    return [
        {
            "type": "bar",
            "orientation": "h",
            "name": phase.lower(),
            "base": [stint.start / seconds for stint in group],
            "x": [(stint.end - stint.start) / seconds for stint in group],
            "y": [stint.lane + 1 for stint in group],
            "marker": {"color": _COLOURS[phase], "line": {"color": figure.PAPER, "width": 0.5}},
        }
        | figure.pointing_at([stint.individual for stint in group])
        for phase, group in groups.items()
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
