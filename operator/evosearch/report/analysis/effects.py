"""The cards on what the parameters do: how much each matters, and where its good values lie."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.report import figure
from evosearch.report.analysis.axes import Axis, Numbers
from evosearch.report.analysis.edges import bounds_touched, edges_of
from evosearch.report.analysis.model import Profile, ScoreModel
from evosearch.report.figure import Card, Chart, Sheet, chosen
from evosearch.report.wording import counted
from evosearch.sources import Snapshot

_MOST_BARS, _MOST_PANELS, _MOST_DOTS = 12, 8, 150
# A good value loses no more than this share of what the worst one does.
_GOOD = 0.1
# Below this importance, an axis without good values gets no panel.
_MINOR = 0.05


def effect_cards(snapshot: Snapshot) -> Iterator[Card]:
    if not (model := ScoreModel.of(snapshot)):
        return
    good = {axis.name: good_values(model, axis) for axis in model.axes}
    yield _importance_chart(model)
    yield _sheet(snapshot, model, good)
    notable = [
        axis for axis in _by_importance(model) if good[axis.name] or model.importances[axis.name] > _MINOR
    ]
    scores = figure.score_axis(snapshot.spec.objective.metric, figure.scored_or_stopped(snapshot))
    for axis in notable[:_MOST_PANELS]:
        yield _panel(snapshot, axis, good[axis.name], *scores)


def _by_importance(model: ScoreModel) -> list[Axis]:
    return sorted(model.axes, key=lambda axis: -model.importances[axis.name])


def _importance_chart(model: ScoreModel) -> Chart:
    names, values = list(model.importances)[:_MOST_BARS], list(model.importances.values())[:_MOST_BARS]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "text": [f"{value:.0%}" for value in values],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "width": 0.6,
        "marker": {"color": figure.BLUE if model.is_reliable else figure.GREY},
    }
    x = {"visible": False, "range": [0, values[0] * 1.25], "fixedrange": True}
    y = {"range": [max(len(names), 4) - 0.5, -0.5], "showgrid": False, "fixedrange": True}
    drawing = figure.figure([bars], x, figure.labelled(names, 22) | y, height=max(220, 28 * len(names)))
    note = (
        "How much each moves the score across the values tried, by a model of"
        f" {counted(len(model.individuals), 'individual')} that predicts"
        f" {math.floor(model.explained * 100)}% of their differences."
    )
    if not model.is_reliable:
        note += " That is too little to rely on."
    return Chart("importance", "Parameter importance", note, drawing)


def good_values(model: ScoreModel, axis: Axis) -> list[list[Any]]:
    """Return the runs of neighbouring good values. There are none if no value is clearly worse."""
    profile = model.profile(axis)
    if not (model.is_reliable and profile.has_a_clear_best):
        return []
    runs = itertools.groupby(zip(profile.values, _is_good(profile), strict=True), lambda pair: pair[1])
    good = [[value for value, _ in run] for is_good, run in runs if is_good]
    return good if axis.scale.is_ordered else [[value] for run in good for value in run]


def _is_good(profile: Profile) -> list[bool]:
    behind = profile.gaps - profile.gaps.min()
    return list(behind <= _GOOD * behind.max() + profile.doubts[behind.argmin()])


def _in_words(axis: Axis, runs: list[list[Any]]) -> str:
    scale: Any = axis.scale
    spans = (" to ".join(dict.fromkeys(map(scale.label, (run[0], run[-1])))) for run in runs)
    return ", ".join(spans) or "no clear difference"


def _sheet(snapshot: Snapshot, model: ScoreModel, good: dict[str, list[list[Any]]]) -> Sheet:
    title = "Where the good values lie"
    if not model.is_reliable:
        return Sheet("good-values", title, "The results do not tell yet.")
    best, edges = chosen(snapshot), edges_of(snapshot, model)
    sides = {edge.parameter: f", at the {edge.side}" for edge in edges}
    sides |= {e.parameter: f", at the {e.side}, perhaps by chance" for e in bounds_touched(snapshot, edges)}
    rows = []
    for axis in _by_importance(model):
        scale: Any = axis.scale
        [value] = axis.values([best.spec.parameters if best else {}])
        of_the_best = "inactive" if value is None else scale.label(value) + sides.get(axis.name, "")
        rows.append([axis.name, _in_words(axis, good[axis.name]), of_the_best if best else ""])
    note = "The values that the same model expects to score well, with the other parameters at the best's."
    if snapshot.spec.secondary_objectives:
        note += f" It looks only at {snapshot.spec.objective.metric}."
    if snapshot.spec.constraints:
        note += (
            " Values that only ever broke a constraint are left out, and a ring is an individual that did."
        )
    note += " Good values are shaded below, where a cross is the last score of a stopped individual."
    return Sheet("good-values", title, note, ["parameter", "good values", "the best's"], rows)


def _panel(
    snapshot: Snapshot,
    axis: Axis,
    good: list[list[Any]],
    scores: Json,
    outliers: str,
) -> Chart:
    """Draw the score against one parameter."""
    metric, scale, best = snapshot.spec.objective.metric, axis.scale, chosen(snapshot)

    def place(value: Any) -> float:
        return float(value if isinstance(scale, Numbers) else scale.values.index(value))

    def dots(name: str, members: Sequence[Individual], **marker: object) -> Json:
        members = figure.thinned([i for i in members if metric in i.status.metrics], _MOST_DOTS)
        values = axis.values(i.spec.parameters for i in members)
        pairs = zip(members, values, np.isnan(scale.positions(values)), strict=True)
        active = [(individual, value) for individual, value, is_absent in pairs if not is_absent]
        x, y = [place(value) for _, value in active], [i.status.metrics[metric] for i, _ in active]
        return figure.dots(name, [i for i, _ in active], x, y, **marker) | {"cliponaxis": False}

    stopped = [i for i in snapshot.tried if i.status.phase == "Stopped"]
    scored = [i for i in snapshot.tried if i.status.score is not None]
    outside = [individual for individual in scored if individual.name not in snapshot.ranks]
    traces = [
        dots("stopped", stopped, color=figure.GREY, symbol="x"),
        dots("out of bounds", outside, color=figure.GREY, symbol="circle-open"),
        dots("individual", snapshot.ranked, color=figure.BLUE, size=6),
        dots("winner", [best] if best else [], **figure.STAR),
    ]
    along, pad = _along(axis), 0 if isinstance(scale, Numbers) else 0.35
    # Names are easier to read down the side than along the bottom.
    x, y = "xy" if scale.is_ordered else "yx"
    for trace in traces:
        trace[x], trace[y] = trace["x"], trace["y"]
    shade = {"type": "rect", "layer": "below", "fillcolor": figure.SHADE, "line": {"color": figure.SHADE}}
    across = {f"{y}ref": "paper", f"{y}0": 0, f"{y}1": 1}
    bands = [shade | across | {f"{x}0": place(run[0]) - pad, f"{x}1": place(run[-1]) + pad} for run in good]
    axes = (along, scores) if scale.is_ordered else (scores, along)
    drawing = figure.figure(traces, *axes, shapes=bands, showlegend=False, height=210)
    drawing["scoreAxis"] = f"{y}axis"
    note = f"Good: {_in_words(axis, good)}." if good else "No value is clearly better."
    return Chart(f"values-{axis.name.replace(' ', '_')}", axis.name, note + outliers, drawing, is_small=True)


def _along(axis: Axis) -> Json:
    """The whole range is shown, with what was never tried."""
    scale, parameter = axis.scale, axis.parameter
    if not isinstance(scale, Numbers):
        ticks = {round(at * (len(scale.values) - 1)): label for at, label in scale.ticks.items()}
        labels = {"tickvals": list(ticks), "ticktext": list(map(figure.text, ticks.values()))}
        return labels | {"range": [-0.5, len(scale.values) - 0.5], "fixedrange": True}
    ends = [end for end in (parameter.min, parameter.max, *scale.values) if end is not None]
    low, high = min(ends), max(ends)
    if scale.is_log and high > 30 * low:
        span = figure.with_margin(math.log10(low), math.log10(high))
        return figure.logarithmic([low, high], most_ticks=5) | {"exponentformat": "e", "range": span}
    is_a_short_count = high - low < 8 and all(type(value) is int for value in scale.values)
    return {"range": figure.with_margin(low, high), "exponentformat": "e"} | (
        {"dtick": 1} if is_a_short_count else {"nticks": 5}
    )
