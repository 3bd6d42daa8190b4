"""What the charts share. A figure is the JSON that plotly.js takes.

Every chart is SVG, since WebGL is missing on many remote desktops. So that a long history stays quick, a
chart draws a bounded number of individuals, and its lines and totals are computed from all of them.
"""

import hashlib
import heapq
import html
import itertools
import json
import math
import statistics
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.history.roles import links_of
from evosearch.report.wording import brief, counted, score_at_step
from evosearch.sources import Snapshot
from evosearch.sources.snapshot import last_score

BLUE, PALE_BLUE, ORANGE, RED = "#2f6fd0", "#9dbcea", "#e8770e", "#cf3a3a"
GREEN, GREY, INK, GRID = "#14907f", "#9aa3af", "#273142", "#e9ecf1"
PAPER, VEIL, IDLE = "#ffffff", "rgba(255, 255, 255, 0.85)", "#fdf0d5"
DEEP_BLUE, SHADE = "rgba(30, 85, 175, 0.8)", "rgba(20, 160, 130, 0.2)"
# What charts.js puts in their place under a dark theme. Any other colour suits both.
DARK_COLOURS = {
    BLUE: "#4f8fef",
    PALE_BLUE: "#5276ab",
    DEEP_BLUE: "rgba(165, 205, 255, 0.95)",
    GREEN: "#2bbfa9",
    RED: "#ec6262",
    GREY: "#7c8798",
    INK: "#dde3ec",
    GRID: "#2b3442",
    PAPER: "#1b212b",
    VEIL: "rgba(27, 33, 43, 0.85)",
    IDLE: "#3a3326",
}
MOST_POINTS = 1500
AXIS = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "SI"}
STAR = {"symbol": "star", "size": 16, "color": ORANGE, "line": {"color": PAPER, "width": 1}}
_HOVER_LINES, _HOVER_METRICS, _FIRST_FEW = 12, 4, 10
T = TypeVar("T")


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    note: str
    figure: Json
    is_wide: bool = False
    is_small: bool = False
    least_width: int = 0
    """In pixels. On a narrower screen it is scrolled sideways, so that its labels stay apart."""
    lines: Json | None = None
    """Under parallel coordinates, every individual's name and values, by which a box selects them."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.figure).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Sheet:
    """A small table. Its first column names the rows."""

    key: str
    title: str
    note: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    leading: int | None = None
    """The row that stands out."""
    is_wide: bool = False


Card = Chart | Sheet


def figure(traces: list[Json], x: Json, y: Json, **layout: object) -> Json:
    common = {
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "height": 330,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 11}},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PAPER, "bordercolor": GREY, "font": {"color": INK}, "align": "left"},
    }
    return {"data": traces, "layout": common | {"xaxis": AXIS | x, "yaxis": AXIS | y} | layout}


def text(words: str, longest: int = 60) -> str:
    """Shorten and escape a label, since plotly reads the tags in it, links included."""
    return html.escape(_shortened(words, longest), quote=False)


def _shortened(words: str, longest: int) -> str:
    """Cut the middle out, since names that belong together mostly differ at their ends."""
    head = (longest - 1) // 3
    return words if len(words) <= longest else f"{words[:head]}…{words[head + 1 - longest :]}"


def told_apart(names: Sequence[str], longest: int) -> list[str]:
    """Shorten the labels of one axis or legend, so that no two of them read alike."""
    labels = [_shortened(name, longest) for name in names]
    for label in [label for label, count in Counter(labels).items() if count > 1]:
        alike = {place: names[place] for place, each in enumerate(labels) if each == label}
        # They differ in the part that was cut out, so show that, with a little of what leads up to it.
        shared = itertools.takewhile(
            lambda letters: len(set(letters)) == 1, zip(*alike.values(), strict=False)
        )
        start = len(list(shared)) - longest // 3
        for place, name in alike.items():
            if len(name) > longest:
                part = f"…{name[start:]}" if start > 0 else name
                labels[place] = part if len(part) <= longest else f"{part[: longest - 1]}…"
    counts = Counter(labels)
    return [label if counts[label] == 1 else f"{label} #{place}" for place, label in enumerate(labels, 1)]


def spans_decades(values: Sequence[float]) -> bool:
    lowest = min(values, default=0)
    return lowest > 0 and max(values) > 200 * lowest


def titled(name: str, values: Sequence[float] = ()) -> Json:
    """An axis, which is logarithmic if these values span decades."""
    axis: Json = {"title": {"text": text(name), "standoff": 8}}
    if spans_decades(values):
        axis |= logarithmic(values)
    return axis


def logarithmic(values: Sequence[float], most_ticks: int = 8) -> Json:
    """Label only powers of ten, since plotly's small digits between them read as values."""
    decades = math.log10(max(values)) - math.log10(min(values))
    return {"type": "log", "dtick": math.ceil(decades / most_ticks)}


def labelled(names: Sequence[str], longest: int) -> Json:
    """An axis with these names at 0, 1, 2 and so on."""
    labels = [text(label) + " " for label in told_apart(names, longest)]
    return {"tickvals": list(range(len(names))), "ticktext": labels}


def with_margin(low: float, high: float) -> list[float]:
    """An axis's range. It stays finite even for the largest scores, since JSON has no infinity."""
    margin = high / 12 - low / 12
    return [max(low - margin, -sys.float_info.max), min(high + margin, sys.float_info.max)]


def scores_of(ranked: Sequence[Individual]) -> list[float]:
    return [individual.status.score or 0 for individual in ranked]


def scored_or_stopped(snapshot: Snapshot) -> list[Individual]:
    """List the ranked and the stopped that lie behind the winner, scored by their last metric. Best first."""
    objective, ranked = snapshot.spec.objective, snapshot.ranked
    top = objective.gain(ranked[0].status.metrics[objective.metric]) if ranked else math.inf
    individuals = list(ranked)
    for individual in snapshot.unranked:
        last = individual.status.metrics.get(objective.metric)
        if individual.status.phase == "Stopped" and last is not None and objective.gain(last) <= top:
            individuals.append(individual.with_status(score=last))
    return sorted(individuals, key=lambda i: -objective.gain(i.status.metrics[objective.metric]))


def usual_range(ranked: Sequence[Individual]) -> tuple[float, float] | None:
    """Return the range of scores without the few that lie far behind, or None if none do."""
    scores = scores_of(ranked)
    if len(scores) < 8 or spans_decades(scores):
        return None
    distances = [abs(score - scores[0]) for score in scores]
    third_quartile = distances[len(distances) * 3 // 4]
    # The scores of the first individuals stay in view, however closely the search has converged since.
    first = scores_of(heapq.nsmallest(_FIRST_FEW, ranked, key=lambda individual: individual.index))
    at_the_start = statistics.median_high(abs(score - scores[0]) for score in first)
    reach = max(3 * third_quartile, 1.3 * at_the_start)
    if reach == 0 or distances[-1] <= 1.5 * reach:
        return None
    kept = [score for score, distance in zip(scores, distances, strict=True) if distance <= reach]
    return min(kept), max(kept)


def score_axis(name: str, ranked: Sequence[Individual]) -> tuple[Json, str]:
    """Return an axis for the scores, and a note on the outliers that it leaves out."""
    return axis_within(name, scores_of(ranked), usual_range(ranked))


def axis_within(name: str, scores: Sequence[float], usual: tuple[float, float] | None) -> tuple[Json, str]:
    low, high = usual or (-math.inf, math.inf)
    if not (beyond := sum(not low <= score <= high for score in scores)):
        return titled(name, scores), ""
    note = f" Double-click to see {counted(beyond, 'outlier')}."
    return titled(name) | {"range": with_margin(low, high)}, note


def dots(name: str, individuals: Sequence[Individual], x: object, y: object, **marker: object) -> Json:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": x,
        "y": y,
        "marker": {"size": 7 if len(individuals) < 300 else 4} | marker,
    } | pointing_at(individuals)


def star(best: Individual, x: float, y: float) -> Json:
    return dots("winner", [best], [x], [y], **STAR) | {"cliponaxis": False}


def line(name: str, x: object, y: object, **style: object) -> Json:
    trace = {"type": "scatter", "mode": "lines", "name": name, "hoverinfo": "skip", "showlegend": bool(name)}
    return trace | {"x": x, "y": y, "line": style}


def joined(lines: Iterable[Iterable[T]]) -> list[T | None]:
    """Join lines for one trace, which is far quicker to draw than one for each. None leaves a gap."""
    return [value for line in lines for value in (*line, None)]


def pointing_at(individuals: Sequence[Individual]) -> Json:
    """The dashboard opens the individual that `customdata` names."""
    hovers = [hover(individual) for individual in individuals]
    return {"hoverinfo": "text", "hovertext": hovers, "customdata": [i.name for i in individuals]}


def thinned(ranked: Sequence[T], most: int = MOST_POINTS) -> list[T]:
    """Keep at most `most`: a tenth are the very best, and the others are spread evenly over the rest."""
    if len(ranked) <= most:
        return list(ranked)
    spread = np.linspace(most // 10, len(ranked) - 1, most - most // 10, dtype=int)
    return [*ranked[: most // 10], *(ranked[place] for place in spread)]


def shown_of(shown: int, total: int) -> str:
    return f" {shown:,} of {total:,} individuals are drawn." if shown < total else ""


def hover(individual: Individual) -> str:
    status = individual.status
    lines = [f"<b>{text(individual.name)}</b> {status.phase}"]
    if status.score is None and (last := last_score(individual)):
        lines.append(f"last score: {score_at_step(last)}")
    metrics = list(status.metrics.items())[:_HOVER_METRICS]
    values = [*metrics, *individual.spec.parameters.items()]
    lines += [text(f"{name}: {brief(value)}") for name, value in values[:_HOVER_LINES]]
    return "<br>".join(lines)


def chosen(snapshot: Snapshot) -> Individual | None:
    """Return the individual in `ranked` that has won. After finals, `winner` is one of its finals."""
    if not (winner := snapshot.winner):
        return None
    name = links_of(winner).finalist or winner.name
    return next((individual for individual in snapshot.ranked if individual.name == name), None)
