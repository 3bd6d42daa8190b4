"""An individual's nucleus graph, drawn from left to right."""

from collections.abc import Iterator

import numpy as np

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.wording import number

# Not the figures' own blue and green, which turn too light for white text under a dark theme.
_HIDDEN = ("#3370cc", "#128575", "#8455c9", "#c2477f")
_SOURCES_PIXELS, _NUCLEUS_PIXELS, _MARGIN_PIXELS = 130, 90, 64
Point = tuple[float, float]


def network_charts(individual: Individual | None, whose: str = "The winning") -> Iterator[Chart]:
    parameters = individual.spec.parameters if individual else {}
    graphs = {name: value for name, value in parameters.items() if isinstance(value, dict)}
    for position, (name, graph) in enumerate(graphs.items()):
        note = "Each nucleus with its units and learning rate. An edge has the colour of its target."
        width = _SOURCES_PIXELS + _NUCLEUS_PIXELS * len(graph["nuclei"])
        yield Chart(f"network{position or ''}", f"{whose} {name}", note, _drawing(graph), least_width=width)


def _drawing(graph: Json) -> Json:
    nuclei, sources = graph["nuclei"], ["input", *(f"frame{frame + 1}" for frame in range(graph["frames"]))]
    places: dict[str, Point] = {name: (0, 1 - row / (len(sources) - 1)) for row, name in enumerate(sources)}
    # Hidden nuclei alternate above and below, and leave the middle to the edges.
    places |= {n["name"]: (column, 0.88 if column % 2 else 0.12) for column, n in enumerate(nuclei, 1)}
    places[nuclei[-1]["name"]] = (len(nuclei), 0.5)
    used = {name for nucleus in nuclei for name in nucleus["inputs"]}
    boxes = [
        _box(places[name], name, figure.INK if name in used else figure.GRID)
        | {"xanchor": "right", "borderpad": 1}
        for name in sources
    ]
    traces = []
    for column, nucleus in enumerate(nuclei):
        colour = _HIDDEN[column % len(_HIDDEN)] if "size" in nucleus else figure.ORANGE
        kind = f"{nucleus['size']} sigmoid" if "size" in nucleus else "softmax"
        label = f"<b>{figure.text(nucleus['name'])}</b><br>{kind}<br>{number(nucleus['learningRate'])}"
        place = places[nucleus["name"]]
        boxes.append(_box(place, label, colour) | {"bgcolor": colour, "font": {"color": "white", "size": 11}})
        edges = [_edge(places[name], place) for name in nucleus["inputs"]]
        x, y = figure.joined(x for x, _ in edges), figure.joined(y for _, y in edges)
        traces.append(figure.line("", x, y, color=colour, width=1.4) | {"opacity": 0.65})
    hidden, columns = {"visible": False, "fixedrange": True}, len(nuclei)
    return figure.figure(
        traces,
        hidden | {"range": [-0.05, columns + 0.05]},
        hidden | {"range": [-0.06, 1.06]},
        annotations=boxes,
        margin={"l": _MARGIN_PIXELS, "r": _MARGIN_PIXELS, "t": 10, "b": 10},
        height=max(310, 22 * len(sources)),
    )


def _box(place: Point, label: str, colour: str) -> Json:
    font = {"size": 11, "color": figure.GREY if colour == figure.GRID else figure.INK}
    style = {"showarrow": False, "bgcolor": figure.PAPER, "bordercolor": colour, "borderpad": 4, "font": font}
    return {"x": place[0], "y": place[1], "text": label} | style


def _edge(start: Point, end: Point) -> tuple[list[float], list[float]]:
    """Return the x and y of a curve that keeps to the free middle of each column that it crosses."""
    from scipy.interpolate import PchipInterpolator  # slow to import, and few searches have a network

    (x0, y0), (x1, y1) = start, end
    stops = [start]
    for column in range(round(x0) + 1, round(x1)):
        on_a_straight_line = y0 + (y1 - y0) * (column - x0) / (x1 - x0)
        stops.append((column, (on_a_straight_line + 0.5) / 2))
    stops.append(end)
    # A mirrored point beyond each end makes the curve leave and arrive level.
    curve = PchipInterpolator(*zip((x0 - 1, stops[1][1]), *stops, (x1 + 1, stops[-2][1]), strict=True))
    x = np.linspace(x0, x1, 12 * (len(stops) - 1) + 1)
    return x.round(3).tolist(), curve(x).round(3).tolist()
