"""Charts along the generations: a metric's course, and the winner's ancestry."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.wording import counted
from evosearch.sources.snapshot import Snapshot

_MOST_ANCESTORS = 60


def course(snapshot: Snapshot, key: str, metric: str) -> Chart | None:
    """`key` is score or size."""
    inside = [individual for individual in snapshot.ranked if metric in individual.status.metrics]
    others = [i for i in snapshot.unranked if metric in i.status.metrics]
    if not inside and not others:
        return None
    places = _places(snapshot)

    def coordinates(individuals: list[Individual]) -> tuple[list[float], list[float]]:
        return [places[i.name] for i in individuals], [i.status.metrics[metric] for i in individuals]

    shown, greyed = figure.thinned(inside), figure.thinned(others, figure.MOST_POINTS // 3)
    traces = [
        figure.dots(
            "stopped or out of bounds", greyed, *coordinates(greyed), color=figure.GREY, symbol="circle-open"
        ),
        figure.dots("individual", shown, *coordinates(shown), color=figure.PALE_BLUE),
        figure.line("median", *_medians(inside, metric), color=figure.BLUE, width=2),
    ]
    if inside:
        x, y = coordinates(_leaders(inside))
        traces += [
            figure.line(
                "best so far",
                [*x, max(places.values())],
                [*y, y[-1]],
                color=figure.ORANGE,
                width=2,
                shape="hv",
            ),
            figure.star(inside[0], x[-1], y[-1]),
        ]
    axis, note = (
        figure.titled(metric, coordinates(inside + others)[1]),
        "The orange line follows the best score.",
    )
    if key == "score":
        axis, note = figure.score_axis(metric, inside)
        note = f"{'Higher' if snapshot.spec.objective.direction == 'Maximize' else 'Lower'} is better.{note}"
    axes = _generation_axis(places.values()), axis
    note += figure.shown_of(len(shown) + len(greyed), len(inside) + len(others))
    return Chart(key, f"{key.title()} by generation", note, figure.figure(traces, *axes))


def ancestry(snapshot: Snapshot) -> Chart | None:
    if not snapshot.ranked or not snapshot.ranked[0].spec.parents:
        return None
    best, metric, places = snapshot.ranked[0], snapshot.spec.objective.metric, _places(snapshot)
    family = {best.name: best}
    links = []
    # Breadth first, so that the limit leaves out the remotest.
    for child in (queue := [best]):
        for name in child.spec.parents:
            parent = snapshot.original_of(snapshot.by_name.get(name, child))
            if parent is child or metric not in parent.status.metrics:
                continue
            if parent.name not in family and len(family) <= _MOST_ANCESTORS:
                family[parent.name] = parent
                queue.append(parent)
            if parent.name in family:
                links += [parent, child, None]
    ancestors = queue[1:]
    x = [i and places[i.name] for i in (*links, *ancestors)]
    y = [i and i.status.metrics[metric] for i in (*links, *ancestors)]
    labels = {"mode": "markers+text", "text": [str(i.index) for i in ancestors], "textposition": "top center"}
    traces = [
        figure.line("parent to child", x[: len(links)], y[: len(links)], color=figure.PALE_BLUE, width=1.5),
        figure.dots("ancestor", ancestors, x[len(links) :], y[len(links) :], color=figure.BLUE, size=9)
        | (labels if len(ancestors) <= 20 else {}),
        figure.star(best, places[best.name], best.status.metrics[metric]),
    ]
    which = "nearest ancestor" if len(ancestors) == _MOST_ANCESTORS else "ancestor"
    axes = _generation_axis(places[name] for name in family), figure.titled(metric)
    note = f"The {counted(len(ancestors), which)} of {best.name}."
    return Chart("ancestry", "The winner's ancestry", note, figure.figure(traces, *axes))


def _places(snapshot: Snapshot) -> dict[str, float]:
    """Each generation's members side by side around its number, in order of creation."""
    sizes = Counter(individual.spec.generation for individual in snapshot.originals)
    placed: Counter[int] = Counter()
    places = {}
    for individual in snapshot.originals:
        generation = individual.spec.generation
        places[individual.name] = round(
            generation - 0.3 + 0.6 * (placed[generation] + 0.5) / sizes[generation], 3
        )
        placed[generation] += 1
    return places


def _generation_axis(places: Iterable[float]) -> Json:
    generations = {round(place) for place in places}
    first, last = min(generations), max(generations)
    return figure.titled("generation") | (
        {"dtick": 1, "range": [first - 0.5, last + 0.5]} if last - first < 12 else {}
    )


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
