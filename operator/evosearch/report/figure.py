"""What the charts share. A figure is the JSON that plotly.js takes.

Every chart is SVG, since WebGL is missing on many remote desktops. So that a long history stays quick, a
chart draws a bounded number of individuals, and its lines and totals are computed from all of them.
"""

import hashlib
import heapq
import html
import json
import statistics
import sys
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
DEEP_BLUE = "rgba(30, 85, 175, 0.8)"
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
_HOVER_LINES, _HOVER_METRICS, _FIRST_FEW = 12, 4, 10
T = TypeVar("T")


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    note: str
    figure: Json
    is_wide: bool = False
    lines: Json | None = None
    """Under parallel coordinates, every individual's name and positions, by which a box selects them."""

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
    return html.escape(words if len(words) <= longest else words[: longest - 1] + "…", quote=False)


def spans_decades(values: Sequence[float]) -> bool:
    lowest = min(values, default=0)
    return lowest > 0 and max(values) > 200 * lowest


def titled(name: str, values: Sequence[float] = ()) -> Json:
    """An axis, which is logarithmic if these values span decades."""
    axis: Json = {"title": {"text": text(name), "standoff": 8}}
    if spans_decades(values):
        axis |= {"type": "log", "dtick": 1}
    return axis


def labelled(names: Sequence[str], longest: int) -> Json:
    """An axis with these names at 0, 1, 2 and so on."""
    return {"tickvals": list(range(len(names))), "ticktext": [text(name, longest) + " " for name in names]}


def with_margin(low: float, high: float) -> list[float]:
    """An axis's range. It stays finite even for the largest scores, since JSON has no infinity."""
    margin = high / 12 - low / 12
    return [max(low - margin, -sys.float_info.max), min(high + margin, sys.float_info.max)]


def scores_of(ranked: Sequence[Individual]) -> list[float]:
    return [individual.status.score or 0 for individual in ranked]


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
    scores = scores_of(ranked)
    if not (usual := usual_range(ranked)):
        return titled(name, scores), ""
    low, high = usual
    beyond = sum(not low <= score <= high for score in scores)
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
    outline = {"color": PAPER, "width": 1}
    trace = dots("winner", [best], [x], [y], symbol="star", size=16, color=ORANGE, line=outline)
    return trace | {"cliponaxis": False}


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
