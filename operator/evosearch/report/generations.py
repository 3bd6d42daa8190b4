"""Charts along the generations: a metric's course, and an individual's ancestry and PBT schedule."""

import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.parameters import Parameter, identity
from evosearch.history import lineage
from evosearch.history.roles import links_of, role_of
from evosearch.report import figure
from evosearch.report.figure import Chart, chosen
from evosearch.report.wording import brief, counted
from evosearch.sources import Snapshot

_MOST_ANCESTORS, _MOST_LABELS = 60, 20
_LABEL_SHARES = 0.2, 0.12
_MOST_PARAMETERS, _PANEL_HEIGHT, _GAP = 6, 105, 0.18


def course(snapshot: Snapshot, key: str, metric: str) -> Chart | None:
    """Draw a metric by generation, with the best so far. `key` is "score" or "size"."""
    inside = [individual for individual in snapshot.ranked if metric in individual.status.metrics]
    others = [i for i in snapshot.unranked if metric in i.status.metrics]
    aside = [i for i in _scored_but_not_ranked(snapshot) if metric in i.status.metrics]
    if not (inside or others or aside):
        return None
    places = _places(snapshot)

    def dots(name: str, individuals: list[Individual], **marker: object) -> Json:
        return figure.dots(name, individuals, *_coordinates(individuals, places, metric), **marker)

    shown, greyed = figure.thinned(inside), figure.thinned(others, figure.MOST_POINTS // 3)
    unranked = "stopped or out of bounds" if snapshot.spec.constraints else "stopped"
    traces = [
        dots(unranked, greyed, color=figure.GREY, symbol="circle-open"),
        dots("individual", shown, color=figure.PALE_BLUE),
        figure.line("median", *_medians(inside, metric), color=figure.BLUE, width=2),
    ]
    if dimmed := figure.thinned(aside, figure.MOST_POINTS // 3):
        traces.insert(0, dots("warm start or retried", dimmed, color=figure.GREY, symbol="diamond"))
    if inside:
        x, y = _coordinates(_leaders(inside), places, metric)
        x, y = [*x, max(places.values())], [*y, y[-1]]  # The last leader's line runs on to the end.
        traces.append(figure.line("best so far", x, y, color=figure.ORANGE, width=2, shape="hv"))
    if (best := chosen(snapshot)) and metric in best.status.metrics:
        traces.append(figure.star(best, places[best.name], best.status.metrics[metric]))
    if key == "score":
        axis, outliers = figure.score_axis(metric, figure.scored_or_stopped(snapshot))
        better = "Higher" if snapshot.spec.objective.direction == "Maximize" else "Lower"
        note = f"{better} is better.{outliers}"
    else:
        axis = figure.titled(metric, [i.status.metrics[metric] for i in (*inside, *others, *aside)])
        note = "The orange line follows the best score."
    axes = _generation_axis(places.values()), axis
    note += figure.shown_of(len(shown + greyed + dimmed), len(inside + others + aside))
    return Chart(key, f"{key.title()} by generation", note, figure.figure(traces, *axes))


def ancestry(
    snapshot: Snapshot, child: Individual | None, title: str = "The winner's ancestry"
) -> Chart | None:
    """Draw a child and its ancestors. A child that has reported nothing is itself left out."""
    if not child:
        return None
    ancestors, links = _family(snapshot, child)
    if not ancestors:
        return None
    metric, places = snapshot.spec.objective.metric, _places(snapshot)
    ends = [_coordinates(link, places, metric) for link in links if metric in link[1].status.metrics]
    links_x, links_y = figure.joined(x for x, _ in ends), figure.joined(y for _, y in ends)
    x, y = _coordinates(ancestors, places, metric)
    dots = figure.dots("ancestor", ancestors, x, y, color=figure.BLUE, size=9)
    if len(ancestors) <= _MOST_LABELS:
        dots |= {"mode": "markers+text", "text": _numbers(ancestors, x, y), "textposition": "top center"}
    traces = [figure.line("parent to child", links_x, links_y, color=figure.PALE_BLUE, width=1.5), dots]
    if metric in child.status.metrics:
        star = figure.star(child, places[child.name], child.status.metrics[metric])
        traces.append(star | {"name": figure.text(child.name)})
    which = "nearest ancestor" if len(ancestors) == _MOST_ANCESTORS else "ancestor"
    axes = _generation_axis(places[i.name] for i in (child, *ancestors)), figure.titled(metric)
    note = f"The {counted(len(ancestors), which)} of {child.name}."
    return Chart("ancestry", title, note, figure.figure(traces, *axes))


def _numbers(individuals: list[Individual], x: list[float], y: list[float]) -> list[str]:
    """Label each dot with its index, unless that could run into another label on a phone."""
    points = np.column_stack([x, y]) / 2
    room = np.ptp(points, axis=0) * _LABEL_SHARES
    labelled: list[int] = []
    for place, point in enumerate(points):
        if (np.abs(points[labelled] - point) > room).any(axis=1).all():
            labelled.append(place)
    return [
        str(individual.index) if place in labelled else "" for place, individual in enumerate(individuals)
    ]


def _scored_but_not_ranked(snapshot: Snapshot) -> list[Individual]:
    """Return the results of a warm start, and those whose score a retry has replaced."""
    placed = {individual.name for individual in (*snapshot.ranked, *snapshot.unranked)}
    scored = [i for i in snapshot.originals if i.status.score is not None and role_of(i).teaches]
    return [individual for individual in scored if individual.name not in placed]


def _family(
    snapshot: Snapshot, youngest: Individual
) -> tuple[list[Individual], list[tuple[Individual, Individual]]]:
    """The ancestors that have a score to draw, and the pairs of parent and child among all of these."""
    metric = snapshot.spec.objective.metric
    ancestors: dict[str, Individual] = {}
    links = []
    # Breadth first, so that the limit leaves out the remotest.
    children = deque([youngest])
    while children:
        child = children.popleft()
        for name in child.spec.parents:
            if name not in snapshot.by_name:
                continue
            parent = snapshot.original_of(snapshot.by_name[name])
            if metric not in parent.status.metrics:
                continue
            if parent.name not in ancestors and len(ancestors) < _MOST_ANCESTORS:
                ancestors[parent.name] = parent
                children.append(parent)
            if parent.name in ancestors:
                links.append((parent, child))
    return list(ancestors.values()), links


def _places(snapshot: Snapshot) -> dict[str, float]:
    """Place each generation's members side by side around its number, in order of creation."""
    sizes = Counter(individual.spec.generation for individual in snapshot.originals)
    placed: Counter[int] = Counter()
    places = {}
    for individual in snapshot.originals:
        generation = individual.spec.generation
        share = (placed[generation] + 0.5) / sizes[generation]
        places[individual.name] = round(generation - 0.3 + 0.6 * share, 3)
        placed[generation] += 1
    return places


def _coordinates(
    individuals: Sequence[Individual], places: dict[str, float], metric: str
) -> tuple[list[float], list[float]]:
    return [places[i.name] for i in individuals], [i.status.metrics[metric] for i in individuals]


def _generation_axis(places: Iterable[float]) -> Json:
    generations = {round(place) for place in places}
    first, last = min(generations), max(generations)
    axis = figure.titled("generation")
    # Left to itself, plotly would put ticks between a few generations.
    if last - first < 12:
        axis |= {"dtick": 1, "range": [first - 0.5, last + 0.5]}
    return axis


def _leaders(ranked: list[Individual]) -> list[Individual]:
    """Each individual that beat all before it, the earliest first."""
    leaders = [ranked[0]]
    for individual in ranked:
        if individual.index < leaders[-1].index:
            leaders.append(individual)
    return leaders[::-1]


def _medians(individuals: list[Individual], metric: str) -> tuple[list[int], list[float]]:
    values = defaultdict(list)
    for individual in individuals:
        values[individual.spec.generation].append(individual.status.metrics[metric])
    # A generation of one or two, as GP-UCB has, would only join the dots.
    generations = sorted(generation for generation in values if len(values[generation]) > 2)
    # Halved first, since the mean of two middle values near the largest float would overflow.
    return generations, [2 * statistics.median(v / 2 for v in values[g]) for g in generations]


def schedule_chart(
    snapshot: Snapshot, last: Individual | None, title: str = "The winner's schedule"
) -> Chart | None:
    """A panel for the score, and one for each parameter that changed on the way."""
    if not last or not links_of(last).parent:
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
        axis |= figure.logarithmic(numbers, most_ticks=4)
    return _trace(line, values, figure.BLUE, "hvh"), axis
