"""The list of searches, and a plot of the ticked ones' best scores against what each had spent by then."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.objective import Objective
from evosearch.dashboard.rendering import render
from evosearch.dashboard.request_context import SCANNING, RequestContext, SearchReader
from evosearch.dashboard.rows import Row, Rows
from evosearch.history.roles import role_of
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.progress import finished_count, share_done
from evosearch.report.wording import counted, duration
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

_COLUMNS = ("search", "state", "best", "progress", "trained", "algorithm", "started")
_GPU_COLUMNS = ("GPUs", "GPU-hours")
_LINE_WIDTH, _LINE_HEIGHT = 80, 18


@dataclass(frozen=True)
class Climb:
    objective: Objective
    leaders: list[tuple[Individual, Spent]]
    """Each individual that beat all that had finished before it."""
    spent: Spent
    usual: tuple[float, float] | None
    """The range that the search's own chart of scores shows, if that leaves any out."""


def climb_of(snapshot: Snapshot) -> Climb:
    """Follow the best of `snapshot.ranked` through the search. Finals are another training, and left out."""
    places = {individual.index: place for place, individual in enumerate(snapshot.ranked)}
    searched = [individual for individual in snapshot.originals if role_of(individual).is_searching]
    ended = [(i.status.completion_time, i) for i in searched if i.status.completion_time]
    spent: Spent = dict.fromkeys(MEASURES, 0)
    leaders: list[tuple[Individual, Spent]] = []
    hours = 0.0
    for count, (_, individual) in enumerate(sorted(ended, key=lambda pair: pair[0]), 1):
        hours += individual.status.training_seconds / 3600
        spent = {"individuals": count, "hours": hours, "gpu": hours * snapshot.gpus}
        to_beat = places[leaders[-1][0].index] if leaders else len(places)
        if places.get(individual.index, to_beat) < to_beat:
            leaders.append((individual, spent))
    return Climb(
        snapshot.spec.objective, leaders, spent, figure.usual_range(figure.scored_or_stopped(snapshot))
    )


def comparison_charts(climbs: Mapping[str, Climb], measure: str, places: Sequence[str]) -> Iterator[Chart]:
    """Yield a chart for each metric, since scores of different metrics do not belong on one axis.

    A search's colour follows from where it stands in `places`.
    """
    labels = dict(zip(climbs, figure.told_apart(list(climbs), 40), strict=True))
    by_metric: dict[str, dict[str, Climb]] = {}
    for name, climb in climbs.items():
        if climb.leaders:
            by_metric.setdefault(climb.objective.metric, {})[name] = climb
    for metric, alike in by_metric.items():
        lines = [
            _trace(name, labels[name], climb, measure, places.index(name)) for name, climb in alike.items()
        ]
        scores = [score for climb in alike.values() for score in _scores(climb)]
        in_view = [end for climb in alike.values() for end in _in_view(climb)]
        axis, outliers = figure.axis_within(metric, scores, (min(in_view), max(in_view)))
        note = f"A dot marks each new best of the search, before any finals. Click one to open it.{outliers}"
        if unscored := [name for name, climb in climbs.items() if not climb.leaders]:
            note += f" There is no score yet in {', '.join(unscored)}."
        # The key names a zoom in the address, and a zoom suits only the axes that it was made on.
        key = f"best-{zlib.crc32(metric.encode()):x}-by-{measure}"
        drawing = figure.figure(lines, figure.titled(MEASURES[measure]), axis, showlegend=True, height=380)
        yield Chart(key, f"Best {metric} so far", note, drawing, is_wide=True)


def _scores(climb: Climb) -> list[float]:
    return figure.scores_of([individual for individual, _ in climb.leaders])


def _in_view(climb: Climb) -> Sequence[float]:
    """Return the scores that the axis must reach."""
    scores = _scores(climb)
    return climb.usual if climb.usual and not climb.usual[0] <= scores[0] <= climb.usual[1] else scores


def _trace(name: str, label: str, climb: Climb, measure: str, place: int) -> Json:
    leaders = figure.thinned(climb.leaders[::-1], figure.MOST_POINTS // 5)[::-1]
    x = [spent[measure] for _, spent in leaders]
    # The line runs on to where the search is now, and has no dot there.
    leaders.append(leaders[-1])
    y = figure.scores_of([individual for individual, _ in leaders])
    dash, colour = divmod(place, len(_COLOURS))
    style = {"color": _COLOURS[colour], "dash": _DASHES[dash % len(_DASHES)], "width": 2, "shape": "hv"}
    return figure.line(figure.text(label), [*x, climb.spent[measure]], y, **style) | {
        "mode": "lines+markers",
        "marker": {"size": [7] * len(x) + [0], "opacity": 1, "line": {"width": 0}},
        "hoverinfo": "text",
        "hovertext": [
            f"{figure.text(label)}<br>{_when(*each)}<br>{figure.hover(each[0])}" for each in leaders
        ],
        "customdata": [[individual.name, name] for individual, _ in leaders],
    }


def _when(leader: Individual, spent: Spent) -> str:
    assert leader.status.completion_time
    so_far = f"{counted(int(spent['individuals']), 'individual')} and {duration(spent['hours'] * 3600)}"
    return f"{leader.status.completion_time.astimezone():%Y-%m-%d %H:%M:%S}<br>after {so_far} of training"


def searches(context: RequestContext) -> str:
    catalog = context.cache.catalog
    overviews = context.promptly("overviews", catalog.overviews, SCANNING, catalog.place)
    if overviews is None:
        return render("waiting.html", context=context, name=None)
    readable = {name: search for name, search in overviews.items() if isinstance(search, Snapshot)}
    has_gpus = any(search.gpus for search in readable.values())
    rows = Rows(
        _COLUMNS + _GPU_COLUMNS * has_gpus, [_row(name, search) for name, search in overviews.items()]
    )
    places = context.query.get("compare", ())
    compared = [name for name in dict.fromkeys(places) if name in readable]
    option = context.option
    # One that has no GPU would seem to have come so far at no cost.
    all_have_gpus = all(readable[name].gpus for name in compared)
    measures = {key: words for key, words in MEASURES.items() if key != "gpu" or all_have_gpus}
    measure = option("by") if option("by") in measures else next(iter(measures))
    climbs = {
        name: climb for name in compared if (climb := SearchReader(context, name).derived("climb", climb_of))
    }
    return render(
        "searches.html",
        context=context,
        overviews=overviews,
        readable=readable,
        rows=rows,
        page=rows.page(option("sort") or "-started", option("filter"), option("page")),
        compared=compared,
        measures=measures,
        measure=measure,
        cards=context.show(list(comparison_charts(climbs, measure, places))),
        trend=_trend,
    )


def _row(name: str, search: Snapshot | str) -> Row:
    if isinstance(search, str):
        return [name, "Unreadable", *[None] * (len(_COLUMNS + _GPU_COLUMNS) - 2)]
    spec, status = search.spec, search.status
    return [
        name,
        search.state.label,
        status.best.score if status.best else None,
        share_done(spec, status, search.time),
        finished_count(status),
        spec.algorithm.name,
        status.start_time.astimezone().strftime("%Y-%m-%d %H:%M:%S") if status.start_time else None,
        status.counts.running * search.gpus if search.gpus else None,
        round(search.gpu_hours, 2) if search.gpus else None,
    ]


def _trend(search: Snapshot) -> str:
    """The points of a small line: the best score so far, by generation."""
    scores: list[float] = []
    for generation in search.status.generations:
        scores.append(max([*scores[-1:], generation.best], key=search.spec.objective.gain))
    # Halved, so that the distance between two huge scores cannot overflow.
    halves = [score / 2 for score in scores]
    if len(halves) < 2 or not (span := max(halves) - min(halves)):
        return ""
    heights = [(max(halves) - half) / span * _LINE_HEIGHT for half in halves]
    return " ".join(
        f"{place / (len(heights) - 1) * _LINE_WIDTH:.1f},{y:.1f}" for place, y in enumerate(heights)
    )
