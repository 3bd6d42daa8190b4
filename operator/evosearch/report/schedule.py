"""Under PBT, the parameters with which the winner's weights were trained, one stretch after another."""

from typing import Any

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.parameters import Parameter, identity
from evosearch.history import lineage
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.wording import brief, counted
from evosearch.sources import Snapshot

_MOST_PARAMETERS, _PANEL_HEIGHT, _GAP = 6, 105, 0.18


def schedule_chart(
    snapshot: Snapshot, last: Individual | None, title: str = "The winner's schedule"
) -> Chart | None:
    """A panel for the score, and one for each parameter that changed on the way."""
    if not last or not last.spec.inherits_from:
        return None
    line = lineage(last, snapshot.by_name)
    varied = [each for each in snapshot.spec.parameters if len(set(map(identity, _values(each, line)))) > 1]
    panels = [_scores(snapshot, line), *(_steps(parameter, line) for parameter in varied[:_MOST_PARAMETERS])]
    traces, axes = [], {}
    for place, (trace, axis) in enumerate(panels):
        suffix, top = str(place + 1) if place else "", 1 - place / len(panels)
        traces.append(trace | {"yaxis": f"y{suffix}", "showlegend": False})
        axes[f"yaxis{suffix}"] = figure.AXIS | axis | {"domain": [top - (1 - _GAP) / len(panels), top]}
    ticks = {"dtick": 1} if len(line) < 15 else {}
    stretches = figure.titled("stretch of training") | ticks | {"anchor": traces[-1]["yaxis"]}
    drawing = figure.figure(traces, stretches, {}, height=60 + _PANEL_HEIGHT * len(panels), **axes)
    note = f"The weights of {last.name} come from {counted(len(line), 'training')}, from {line[0].name} on."
    if not varied:
        note += " Its parameters never changed."
    elif len(varied) > _MOST_PARAMETERS:
        note += f" {_MOST_PARAMETERS} of the {len(varied)} parameters that changed are drawn."
    return Chart("schedule", title, note, drawing, is_wide=True)


def _values(parameter: Parameter, line: list[Individual]) -> list[Any]:
    return [individual.spec.parameters.get(parameter.name) for individual in line]


def _trace(line: list[Individual], y: list[Any], colour: str, shape: str) -> Json:
    trace = figure.dots("", line, [individual.spec.ancestors + 1 for individual in line], y, color=colour)
    return trace | {"mode": "lines+markers", "line": {"color": colour, "shape": shape}}


def _scores(snapshot: Snapshot, line: list[Individual]) -> tuple[Json, Json]:
    scores = [individual.status.score for individual in line]
    axis = figure.titled(snapshot.spec.objective.metric, [score for score in scores if score is not None])
    return _trace(line, scores, figure.ORANGE, "linear"), axis


def _steps(parameter: Parameter, line: list[Individual]) -> tuple[Json, Json]:
    values, axis = _values(parameter, line), figure.titled(parameter.name)
    numbers = [value for value in values if type(value) in (int, float)]
    if len(numbers) + values.count(None) < len(values):
        labels = list(dict.fromkeys(map(brief, values)))
        values, axis = [labels.index(brief(value)) for value in values], axis | figure.labelled(labels, 16)
    elif parameter.scale == "Log" and min(numbers) > 0 and max(numbers) > 10 * min(numbers):
        axis |= {"type": "log", "dtick": 1}
    return _trace(line, values, figure.BLUE, "hvh"), axis
