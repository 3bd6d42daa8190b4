"""Several searches on one plot: each one's best score so far, against what it had spent by then."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.objective import Objective
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.sources import Snapshot

MEASURES = {"individuals": "individuals trained", "hours": "hours of training", "gpu": "GPU-hours"}
_COLOURS = (
    figure.BLUE,
    figure.ORANGE,
    figure.GREEN,
    "#9a6bdb",
    figure.RED,
    "#b8930b",
    "#d660a8",
    figure.GREY,
)
_DASHES = ("solid", "dash", "dot")

Spent = dict[str, float]


@dataclass(frozen=True)
class Climb:
    objective: Objective
    leaders: list[tuple[Individual, Spent]]
    """Each individual that beat all that had finished before it."""
    spent: Spent


def climb_of(snapshot: Snapshot) -> Climb:
    """Individuals from a warm start cost this search nothing, and so stand at zero."""
    places = {individual.index: place for place, individual in enumerate(snapshot.ranked)}
    # Finals are left out, since their scores come from another training than the search's.
    searched = [individual for individual in snapshot.originals if not individual.spec.final_of]
    ended = [(i.status.completion_time, i) for i in searched if i.status.completion_time and i.index >= 0]
    inherited = [individual for individual in snapshot.ranked if individual.index < 0]
    spent: Spent = dict.fromkeys(MEASURES, 0)
    leaders = [(individual, spent) for individual in inherited[:1]]
    hours = 0.0
    for count, (_, individual) in enumerate(sorted(ended, key=lambda pair: pair[0]), 1):
        hours += individual.status.training_seconds / 3600
        spent = {"individuals": count, "hours": hours, "gpu": hours * snapshot.spec.gpus}
        to_beat = places[leaders[-1][0].index] if leaders else len(places)
        if places.get(individual.index, to_beat) < to_beat:
            leaders.append((individual, spent))
    return Climb(snapshot.spec.objective, leaders, spent)


def comparison_charts(climbs: Mapping[str, Climb], measure: str) -> Iterator[Chart]:
    """One for each metric, since scores of different metrics do not belong on one axis."""
    traces: dict[str, list[Json]] = {}
    for position, (name, climb) in enumerate(climbs.items()):
        if climb.leaders:
            traces.setdefault(climb.objective.metric, []).append(_trace(name, climb, measure, position))
    for metric, lines in traces.items():
        axes = (
            figure.titled(MEASURES[measure]),
            figure.titled(metric, [y for line in lines for y in line["y"]]),
        )
        note = "A dot marks each new best of the search, before any finals."
        if unscored := [name for name, climb in climbs.items() if not climb.leaders]:
            note += f" There is no score yet in {', '.join(unscored)}."
        # The key names a zoom in the address, and a zoom suits only the axes that it was made on.
        key = f"best-{zlib.crc32(metric.encode()):x}-by-{measure}"
        drawing = figure.figure(lines, *axes, showlegend=True, height=380)
        yield Chart(key, f"Best {metric} so far", note, drawing, is_wide=True)


def _trace(name: str, climb: Climb, measure: str, position: int) -> Json:
    leaders = figure.thinned(climb.leaders[::-1], figure.MOST_POINTS // 5)[::-1]
    individuals = [individual for individual, _ in leaders]
    x, y = [spent[measure] for _, spent in leaders], figure.scores_of(individuals)
    dash, colour = divmod(position, len(_COLOURS))
    style = {"color": _COLOURS[colour], "dash": _DASHES[dash % len(_DASHES)], "width": 2, "shape": "hv"}
    # The line runs on to where the search is now, and has no dot there.
    return figure.line(figure.text(name), [*x, climb.spent[measure]], [*y, y[-1]], **style) | {
        "mode": "lines+markers",
        "marker": {"size": [7] * len(x) + [0], "opacity": 1, "line": {"width": 0}},
        "hoverinfo": "text",
        "hovertext": [f"{figure.text(name)}<br>{figure.hover(i)}" for i in [*individuals, individuals[-1]]],
    }
