"""Parallel coordinates, and the boxes on their axes by which a reader selects individuals.

A box is a list. Its two numbers, if it has any, are the lowest and highest value that it holds, and its texts
name the marks that it holds, which are choices or the lack of a value. So it means the same when the axis
changes. charts.js draws the boxes, and makes them from the reader's drags.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.report import figure
from evosearch.report.analysis.axes import Array, Choices, Numbers, axes_of
from evosearch.report.analysis.model import ScoreModel
from evosearch.report.figure import Chart, chosen
from evosearch.sources import Snapshot
from evosearch.sources.snapshot import last_score

_MOST_LINES, _MOST_AXES, _BELOW_THE_AXIS = 400, 12, -0.1
_CHARACTER_PIXELS, _LONGEST_NAME = 6.6, 20
# Later kinds are drawn over earlier ones.
_LOOKS: dict[str, Json] = {
    "failed": {"color": "rgba(207, 58, 58, 0.5)", "dash": "dot"},
    "stopped": {"color": "rgba(140, 150, 165, 0.7)", "dash": "dot"},
    "out of bounds": {"color": "rgba(132, 85, 201, 0.5)", "dash": "dash"},
    "lower half": {"color": "rgba(154, 163, 175, 0.45)"},
    "upper half": {"color": "rgba(120, 165, 228, 0.6)"},
    "best tenth": {"color": figure.DEEP_BLUE, "width": 1.3},
    "winner": {"color": figure.ORANGE, "width": 3},
}


@dataclass(frozen=True)
class _Column:
    key: str
    """Names its box."""
    title: str
    scale: Numbers | Choices
    values: list[Any]
    """One for each individual."""
    lack: str
    """The mark below the axis, for those that have no value."""

    @property
    def positions(self) -> Array:
        return np.nan_to_num(self.scale.positions(self.values), nan=_BELOW_THE_AXIS).round(4)

    @property
    def open_ends(self) -> tuple[bool, bool]:
        """Whether values beyond the scale share its bottom, and its top."""
        known = [value for value in self.values if value is not None]
        if isinstance(self.scale, Choices):
            return False, False
        return min(known) < self.scale.values[0], max(known) > self.scale.values[-1]

    @property
    def labels(self) -> dict[float, str]:
        labels = dict(self.scale.ticks)
        for end, sign in itertools.compress([(0, "≤"), (1, "≥")], self.open_ends):
            labels[end] = f"{sign} {labels[end]}"
        return labels | ({_BELOW_THE_AXIS: self.lack} if None in self.values else {})

    def for_boxes(self) -> Json:
        """What charts.js needs to turn positions into values, and back."""
        scale, marks = self.scale, {self.lack: _BELOW_THE_AXIS} if None in self.values else {}
        if isinstance(scale, Choices):
            return {"key": self.key, "marks": scale.places | marks}
        numbers = {"ends": [scale.values[0], scale.values[-1]], "isLog": scale.is_log, "open": self.open_ends}
        return {"key": self.key, "marks": marks} | numbers


def parallel_chart(snapshot: Snapshot) -> Chart | None:
    """Draw them from plain lines, since plotly's own chart of that name needs WebGL."""
    individuals = _with_a_line(snapshot)
    points = [individual.spec.parameters for individual in individuals]
    if not (axes := axes_of(snapshot.spec.parameters, points)):
        return None
    model = ScoreModel.of(snapshot) if len(axes) > _MOST_AXES else None
    importances = model.importances if model else {}
    kept = sorted((axis.name for axis in axes), key=lambda name: -importances.get(name, 0))[:_MOST_AXES]
    columns = [_Column(a.name, a.name, a.scale, a.values(points), "inactive") for a in axes if a.name in kept]
    columns += _score(snapshot, individuals)
    positions = np.column_stack([column.positions for column in columns])

    kinds = _by_kind(snapshot, individuals)
    # The same share of each kind is drawn, and some of even the rarest.
    share = _MOST_LINES / len(individuals)
    drawn = {
        kind: figure.thinned(rows, max(math.ceil(share * len(rows)), 10)) for kind, rows in kinds.items()
    }
    traces = [
        figure.line(
            kind,
            figure.joined(range(len(columns)) for _ in rows),
            figure.joined(positions[rows].tolist()),
            **{"width": 1} | _LOOKS[kind],
        )
        for kind, rows in drawn.items()
    ]

    titles = figure.told_apart([column.title for column in columns], _LONGEST_NAME)
    labels = [column.labels for column in columns]
    words = [word for title in titles for word in title.split(" ", 1)]
    spacing = 18 + _CHARACTER_PIXELS * max(map(len, [*words, *(each for a in labels for each in a.values())]))
    names = {
        "tickvals": list(range(len(columns))),
        "ticktext": [f"<b>{figure.text(title).replace(' ', '<br>', 1)}</b>" for title in titles],
        "tickangle": 0,
        "ticklabeloverflow": "allow",
    }
    style = {"showarrow": False, "bgcolor": figure.VEIL, "font": {"size": 11}}
    drawing = figure.figure(
        traces,
        names | {"gridcolor": figure.INK, "range": [-0.5, len(columns) - 0.5], "fixedrange": True},
        {"visible": False, "range": [min(positions.min(), 0) - 0.05, 1.05], "fixedrange": True},
        annotations=[
            {"x": place, "y": y, "text": figure.text(label)} | style
            for place, along in enumerate(labels)
            for y, label in along.items()
        ],
        dragmode=False,
        showlegend=True,
        height=420,
    )
    note = "Drag along an axis to list only those individuals in the table. A click on the axis undoes it."
    if len(kept) < len(axes):
        note += f" The {len(kept)} most important of {len(axes)} axes are drawn."
    note += figure.shown_of(sum(map(len, drawn.values())), len(individuals))
    lines = {
        "names": [individual.name for individual in individuals],
        "values": {c.key: [c.lack if value is None else value for value in c.values] for c in columns},
    }
    drawing |= {"axes": [column.for_boxes() for column in columns]}
    width = round(20 + spacing * len(columns))
    return Chart(
        "parallel", "Parallel coordinates", note, drawing, is_wide=True, least_width=width, lines=lines
    )


def names_within(lines: Json, boxes: Mapping[str, Sequence[float | str]]) -> set[str]:
    """Name those of a chart's `lines` that pass through every box, as page.js does."""
    names = set(lines["names"])
    for key in boxes.keys() & lines["values"].keys():
        marks = {item for item in boxes[key] if isinstance(item, str)}
        ends = [item for item in boxes[key] if not isinstance(item, str)]
        low, high = min(ends, default=math.inf), max(ends, default=-math.inf)
        values = zip(lines["names"], lines["values"][key], strict=True)
        names &= {name for name, v in values if (v in marks if isinstance(v, str) else low <= v <= high)}
    return names


def _with_a_line(snapshot: Snapshot) -> list[Individual]:
    """One that was stopped before it gave any score has nothing to show, unless it diverged."""
    return [
        i
        for i in snapshot.tried
        if _last_score(i) is not None
        or i.status.phase == "Failed"
        or i.status.reason == Reason.SCORE_NOT_FINITE
    ]


def _last_score(individual: Individual) -> float | None:
    last = individual.status.phase == "Stopped" and last_score(individual)
    return last.score if last else individual.status.score


def _by_kind(snapshot: Snapshot, individuals: Sequence[Individual]) -> dict[str, list[int]]:
    """Return the places of the individuals of each kind that occurs. The ranked ones come first."""
    count, winner = len(snapshot.ranked), chosen(snapshot)
    kinds: dict[str, list[int]] = {kind: [] for kind in _LOOKS}
    for place, individual in enumerate(individuals):
        if winner and individual.name == winner.name:
            kind = "winner"
        elif place < count:
            is_leading = place < max(count // 10, 2)
            kind = "best tenth" if is_leading else "upper half" if place < count // 2 else "lower half"
        else:
            kind = (
                "out of bounds" if individual.status.phase == "Succeeded" else individual.status.phase.lower()
            )
        kinds[kind].append(place)
    return {kind: places for kind, places in kinds.items() if places}


def _score(snapshot: Snapshot, individuals: Sequence[Individual]) -> list[_Column]:
    """Scores far behind the rest share the end of the axis."""
    scores = list(map(_last_score, individuals))
    if not (known := [score for score in scores if score is not None]):
        return []
    if usual := figure.usual_range(figure.scored_or_stopped(snapshot)):
        known = np.clip(known, *usual).tolist()
    scale = Numbers.of(known, figure.spans_decades(known))
    # A parameter may have the metric's name, but none has a space in it.
    return [_Column("the score", snapshot.spec.objective.metric, scale, scores, "no score")]
