"""The charts that set parameters side by side: their importance, and parallel coordinates.

Both work on parameters that are normalized to lie between 0 and 1. A number or a choice becomes one
column of such values, and a sequence or a graph becomes a few.
"""

import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.parameters import Parameter, identity
from evosearch.report import figure
from evosearch.report.figure import Chart, chosen
from evosearch.report.wording import brief
from evosearch.sources import Snapshot

_MOST_TICKS = 8
# Not None, which a Choice may hold.
_INACTIVE = math.nan
_KINDS = {"Real": (int, float), "Integer": (int, float), "Sequence": (list,), "NucleusGraph": (dict,)}
_OF_A_GRAPH: dict[str, tuple[Callable[[Any], float], bool]] = {
    "nuclei": (len, False),
    "units": (lambda nuclei: sum(nucleus.get("size", 0) for nucleus in nuclei), False),
    "edges": (lambda nuclei: sum(len(nucleus["inputs"]) for nucleus in nuclei), False),
    "mean rate": (lambda nuclei: statistics.geometric_mean(n["learningRate"] for n in nuclei), True),
    "output rate": (lambda nuclei: nuclei[-1]["learningRate"], True),
}

_FEWEST, _MOST, _BARS = 8, 500, 12
_MOST_LINES, _MOST_AXES, _BELOW_THE_AXIS = 400, 12, -0.1


@dataclass(frozen=True)
class NormalizedParameter:
    name: str
    positions: NDArray[np.float64]
    """One for each individual; NaN where the parameter is inactive."""
    ticks: dict[float, str]


def normalized_parameters(
    parameters: Sequence[Parameter], individuals: Sequence[Individual]
) -> list[NormalizedParameter]:
    """Return the columns in which these individuals differ."""
    columns = [column for parameter in parameters for column in _normalized(parameter, individuals)]
    return [column for column in columns if len(np.unique(column.positions)) > 1]


def numeric(name: str, values: Sequence[float | None], is_log: bool = False) -> NormalizedParameter:
    known = sorted({value for value in values if value is not None})

    def scale(value: float) -> float:
        # Halved, so that the distance between two huge values cannot overflow.
        return math.log(value) if is_log else value / 2

    low, high = (scale(known[0]), scale(known[-1])) if known else (0, 0)

    def position(value: float | None) -> float:
        if value is None:
            return math.nan
        return (scale(value) - low) / (high - low) if high > low else 0.5

    # Labels are values that occurred, so that a whole number never gets a fraction.
    marks = {min(known, key=lambda value: abs(position(value) - step / 4)) for step in range(5) if known}
    ticks: dict[float, str] = {}
    # The fewest digits that tell the labels apart.
    digits = next(n for n in range(3, 18) if len({f"{mark:.{n}g}" for mark in marks}) == len(marks))
    # The ends of the axis are labelled first, and a label too close to an earlier one is left out.
    for mark in sorted(marks, key=lambda value: -abs(position(value) - 0.5)):
        if all(abs(position(mark) - taken) > 0.07 for taken in ticks):
            ticks[position(mark)] = brief(mark) if float(mark).is_integer() else f"{mark:.{digits}g}"
    return NormalizedParameter(name, np.array([position(value) for value in values]), ticks)


def _normalized(parameter: Parameter, individuals: Sequence[Individual]) -> Iterator[NormalizedParameter]:
    name, choices = parameter.name, parameter.values or []
    values = [individual.spec.parameters.get(name, _INACTIVE) for individual in individuals]

    def each(measure: Callable[[Any], Any]) -> list[Any]:
        # An individual from before an edit may have a value of another kind, which has no place on the axis.
        kinds = _KINDS[parameter.type]
        return [
            measure(value) if type(value) in kinds and value is not _INACTIVE else None for value in values
        ]

    if parameter.type == "Choice":
        used = {identity(value): value for value in [*choices, *values] if value is not _INACTIVE}
        yield _of_choices(name, list(used.values()), values)
    elif parameter.type == "Sequence":
        yield numeric(f"{name} length", each(len))
        yield _of_choices(f"{name} first", choices, each(lambda items: items[0] if items else None))
        yield _of_choices(f"{name} last", choices, each(lambda items: items[-1] if items else None))
    elif parameter.type == "NucleusGraph":
        nuclei = each(lambda graph: graph["nuclei"])
        for aspect, (measure, is_log) in _OF_A_GRAPH.items():
            yield numeric(f"{name} {aspect}", [measure(n) if n else None for n in nuclei], is_log)
    else:
        numbers = each(lambda number: number)
        is_positive = all(number > 0 for number in numbers if number is not None)
        yield numeric(name, numbers, parameter.scale == "Log" and is_positive)


def _of_choices(name: str, choices: list[Any], values: list[Any]) -> NormalizedParameter:
    if all(type(choice) in (int, float) for choice in choices):
        choices = sorted(choices)
    places = np.linspace(0, 1, len(choices)).tolist()
    by_value = dict(zip(map(identity, choices), places, strict=True))
    stride = math.ceil(len(choices) / _MOST_TICKS)
    ticks = dict(zip(places[::stride], map(brief, choices[::stride]), strict=True))
    positions = np.array([by_value.get(identity(value), math.nan) for value in values])
    return NormalizedParameter(name, positions, ticks)


def importances(snapshot: Snapshot) -> tuple[dict[str, float], float]:
    """Return each column's importance, largest first, and the out-of-bag R² of the forest behind them.

    A column's importance is its share of the loss in a random forest's fit to the ranks when it is shuffled.
    """
    # These take a second to import, which the dashboard's start should not wait for.
    from scipy.stats import rankdata
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.inspection import permutation_importance

    individuals = sorted(snapshot.ranked, key=lambda individual: individual.index)
    if len(individuals) > _MOST:
        # Mostly early ones: once a search has settled what matters, only noise is left to explain.
        places = np.unique(np.geomspace(1, len(individuals), _MOST, dtype=int))
        individuals = [individuals[place - 1] for place in places]
    columns = normalized_parameters(snapshot.spec.parameters, individuals)
    # Ranks, so that one diverged training does not decide everything.
    ranks = rankdata([individual.status.score for individual in individuals])
    if len(individuals) < _FEWEST or not columns or not np.ptp(ranks):
        return {}, 0
    features = np.nan_to_num(np.column_stack([column.positions for column in columns]), nan=-1)
    # Leaves that grow with the sample keep the trees from crediting a column with the noise.
    leaf = max(2, len(individuals) // 30)
    forest = RandomForestRegressor(64, min_samples_leaf=leaf, oob_score=True, random_state=0)
    forest.fit(features, ranks)
    shuffled = permutation_importance(forest, features, ranks, n_repeats=3, random_state=0)
    losses = shuffled.importances_mean.clip(0)
    if losses.any():
        losses /= losses.sum()
    shares = zip((column.name for column in columns), losses.tolist(), strict=True)
    return dict(sorted(shares, key=lambda share: -share[1])), forest.oob_score_


def importance_chart(shares: dict[str, float], explained: float) -> Chart | None:
    if not shares:
        return None
    names, values = list(shares)[:_BARS], list(shares.values())[:_BARS]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "text": [f"{value:.0%}" for value in values],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "width": 0.6,
        "marker": {"color": figure.BLUE},
    }
    x = {"tickformat": ".0%", "range": [0, values[0] * 1.12], "fixedrange": True}
    y = {"range": [max(len(names), 4) - 0.5, -0.5], "showgrid": False, "fixedrange": True}
    drawing = figure.figure([bars], x, figure.labelled(names, 28) | y)
    note = f"By a random forest, which explains {max(explained, 0):.0%} of the ranking."
    if explained < 0.3:
        note += " That is too little to rely on."
    return Chart("importance", "Parameter importance", note, drawing)


def parallel_chart(snapshot: Snapshot) -> Chart | None:
    """Draw parallel coordinates from plain lines, since plotly's own chart of that name needs WebGL."""
    ranked = snapshot.ranked
    columns = normalized_parameters(snapshot.spec.parameters, ranked)
    if not columns:
        return None
    importance = importances(snapshot)[0] if len(columns) > _MOST_AXES else {}
    kept = sorted(columns, key=lambda column: -importance.get(column.name, 0))[:_MOST_AXES]
    axes = [*(column for column in columns if any(column is other for other in kept)), _score(snapshot)]
    positions = np.nan_to_num(np.column_stack([axis.positions for axis in axes]), nan=_BELOW_THE_AXIS)
    positions = positions.round(3)
    drawn = np.unique(np.linspace(0, len(ranked) - 1, _MOST_LINES, dtype=int))
    winner = chosen(snapshot)
    best = ranked.index(winner or ranked[0])
    tenth, half = max(len(ranked) // 10, 2), len(ranked) // 2

    def band(name: str, rows: NDArray[np.int_], colour: str, width: float = 1) -> Json:
        x, y = figure.joined(range(len(axes)) for _ in rows), figure.joined(positions[rows].tolist())
        return figure.line(name, x, y, color=colour, width=width)

    traces = [
        band("lower half", drawn[drawn >= max(half, tenth)], "rgba(154, 163, 175, 0.35)"),
        band("upper half", drawn[(drawn >= tenth) & (drawn < half)], "rgba(120, 165, 228, 0.6)"),
        band("best tenth", drawn[(drawn != best) & (drawn < tenth)], figure.DEEP_BLUE, width=1.3),
        band("winner" if winner else "best score", np.array([best]), figure.ORANGE, width=3),
    ]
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
    if len(kept) < len(columns):
        note += f" The {len(kept)} most important of {len(columns)} axes are drawn."
    lines = {"names": [individual.name for individual in ranked], "positions": positions.tolist()}
    note += figure.shown_of(len(drawn), len(ranked))
    return Chart("parallel", "Parallel coordinates", note, drawing, is_wide=True, lines=lines)


def names_within(lines: Json, across: tuple[float, float], up: tuple[float, float]) -> set[str]:
    """Name a chart's `lines` that pass through this box at every axis that it covers, as page.js does."""
    positions = np.array(lines["positions"])
    covered = positions[:, [axis for axis in range(positions.shape[1]) if min(across) <= axis <= max(across)]]
    passes = np.all((min(up) <= covered) & (covered <= max(up)), axis=1)
    return set(itertools.compress(lines["names"], passes.tolist()))


def _score(snapshot: Snapshot) -> NormalizedParameter:
    """Scores far behind the rest share the end of the axis."""
    metric, scores = snapshot.spec.objective.metric, figure.scores_of(snapshot.ranked)
    if not (usual := figure.usual_range(snapshot.ranked)):
        return numeric(metric, scores, figure.spans_decades(scores))
    column = numeric(metric, np.clip(scores, *usual).tolist())
    end, sign = (0, "≤") if scores[-1] < scores[0] else (1, "≥")
    return replace(column, ticks=column.ticks | {end: f"{sign} {column.ticks[end]}"})


def _labels(place: int, axis: NormalizedParameter) -> list[Json]:
    ticks = axis.ticks | ({_BELOW_THE_AXIS: "inactive"} if np.isnan(axis.positions).any() else {})
    style = {"showarrow": False, "xanchor": "left", "xshift": 2, "bgcolor": figure.VEIL}
    return [
        {"x": place, "y": y, "text": figure.text(label, 18), "font": {"size": 11}} | style
        for y, label in ticks.items()
    ]
