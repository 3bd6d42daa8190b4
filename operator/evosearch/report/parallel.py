"""Parallel coordinates, from plain lines: plotly's own chart of that name needs WebGL."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evosearch.api.base import Json
from evosearch.report import figure
from evosearch.report.chosen import chosen
from evosearch.report.figure import Chart
from evosearch.report.importance import importances
from evosearch.report.traits import Trait, numeric, traits_of
from evosearch.sources import Snapshot

_MOST_LINES, _MOST_AXES, _INACTIVE = 400, 12, -0.1


def parallel_chart(snapshot: Snapshot) -> Chart | None:
    ranked = snapshot.ranked
    traits = traits_of(snapshot.spec.parameters, ranked)
    if not traits:
        return None
    importance = importances(snapshot)[0] if len(traits) > _MOST_AXES else {}
    kept = sorted(traits, key=lambda trait: -importance.get(trait.name, 0))[:_MOST_AXES]
    axes = [*(trait for trait in traits if any(trait is other for other in kept)), _score(snapshot)]
    positions = np.nan_to_num(np.column_stack([axis.positions for axis in axes]), nan=_INACTIVE).round(3)
    drawn = np.unique(np.linspace(0, len(ranked) - 1, _MOST_LINES, dtype=int))
    best = ranked.index(chosen(snapshot) or ranked[0])
    tenth, half = max(len(ranked) // 10, 2), len(ranked) // 2
    bands: list[tuple[str, NDArray[np.int_], Json]] = [
        ("lower half", drawn[drawn >= max(half, tenth)], {"color": "rgba(154, 163, 175, 0.35)", "width": 1}),
        (
            "upper half",
            drawn[(drawn >= tenth) & (drawn < half)],
            {"color": "rgba(120, 165, 228, 0.6)", "width": 1},
        ),
        (
            "best tenth",
            drawn[(drawn != best) & (drawn < tenth)],
            {"color": figure.DEEP_BLUE, "width": 1.3},
        ),
        ("winner", np.array([best]), {"color": figure.ORANGE, "width": 3}),
    ]
    traces = [_lines(name, positions[rows].tolist(), style) for name, rows, style in bands]
    # plotly offers a selection only where there are markers.
    traces[-1] |= {"mode": "lines+markers"}
    names = {
        "tickvals": list(range(len(axes))),
        "ticktext": [f"<b>{figure.text(a.name, 22).replace(' ', '<br>', 1)}</b>" for a in axes],
    }
    drawing = figure.figure(
        traces,
        names | {"gridcolor": figure.INK, "ticklabeloverflow": "allow", "range": [-0.4, len(axes) - 0.6]},
        {"visible": False, "range": [positions.min() - 0.05, 1.05]},
        annotations=[label for place, axis in enumerate(axes) for label in _labels(place, axis)],
        dragmode="select",
        selectdirection="d",
        height=380,
    )
    note = "Drag a box across an axis to list those individuals in the table; double-click to clear it."
    if len(kept) < len(traits):
        note += f" The {len(kept)} most important of {len(traits)} axes are drawn."
    lines = {"names": [individual.name for individual in ranked], "positions": positions.tolist()}
    note += figure.shown_of(len(drawn), len(ranked))
    return Chart("parallel", "Parallel coordinates", note, drawing | {"lines": lines}, is_wide=True)


def names_within(chart: Chart, across: tuple[float, float], up: tuple[float, float]) -> set[str]:
    """Those whose lines pass through this box at every axis that it covers. page.js has the same rule."""
    lines = chart.figure["lines"]
    positions = np.array(lines["positions"])
    covered = positions[:, [axis for axis in range(positions.shape[1]) if min(across) <= axis <= max(across)]]
    passes = np.all((min(up) <= covered) & (covered <= max(up)), axis=1)
    return set(itertools.compress(lines["names"], passes.tolist()))


def _lines(name: str, rows: list[list[float]], style: Json) -> Json:
    """A line across the axes for each row of positions. They are one trace, in which None leaves a gap."""
    x: list[float | None] = []
    y: list[float | None] = []
    for row in rows:
        x += [*range(len(row)), None]
        y += [*row, None]
    return figure.line(name, x, y, **style)


def _score(snapshot: Snapshot) -> Trait:
    """Scores far behind the rest share the end of the axis."""
    metric, scores = snapshot.spec.objective.metric, figure.scores_of(snapshot.ranked)
    if not (usual := figure.usual_range(snapshot.ranked)):
        return numeric(metric, scores, figure.spans_decades(scores))
    trait = numeric(metric, np.clip(scores, *usual).tolist())
    end, sign = (0, "≤") if scores[-1] < scores[0] else (1, "≥")
    return replace(trait, ticks=trait.ticks | {end: f"{sign} {trait.ticks[end]}"})


def _labels(place: int, axis: Trait) -> list[Json]:
    ticks = axis.ticks | ({_INACTIVE: "inactive"} if np.isnan(axis.positions).any() else {})
    style = {"showarrow": False, "xanchor": "left", "xshift": 2, "bgcolor": figure.VEIL}
    return [
        {"x": place, "y": y, "text": figure.text(label, 18), "font": {"size": 11}} | style
        for y, label in ticks.items()
    ]
