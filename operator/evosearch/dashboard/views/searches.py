"""The list of searches, and the comparison of those that are ticked."""

from evosearch.dashboard.comparison import MEASURES, climb_of, comparison_charts
from evosearch.dashboard.rendering import phase_of, render, running_count
from evosearch.dashboard.rows import Row, Rows
from evosearch.dashboard.visit import SCANNING, Drawn, Look, Visit
from evosearch.report.progress import finished_count, share_done
from evosearch.sources import Snapshot

_COLUMNS = ("search", "state", "best", "progress", "trained", "GPUs", "GPU-hours", "algorithm", "started")
_LINE_WIDTH, _LINE_HEIGHT = 80, 18


def searches(visit: Visit) -> str:
    overviews = visit.promptly("overviews", visit.board.catalog.overviews, SCANNING)
    if overviews is None:
        return render("waiting.html", visit=visit, name=None)
    readable = {name: search for name, search in overviews.items() if isinstance(search, Snapshot)}
    rows = Rows(_COLUMNS, [_row(name, search) for name, search in overviews.items()])
    compared = [name for name in dict.fromkeys(visit.query.get("compare", ())) if name in readable]
    measure = visit.option("by") if visit.option("by") in MEASURES else next(iter(MEASURES))
    climbs = {name: climb for name in compared if (climb := Look(visit, name).derived("climb", climb_of))}
    return render(
        "searches.html",
        visit=visit,
        overviews=overviews,
        readable=readable,
        rows=rows,
        page=rows.page(visit.option("sort") or "-started", visit.option("filter"), visit.option("page")),
        compared=compared,
        measures=MEASURES,
        measure=measure,
        cards=visit.show([Drawn.of(chart) for chart in comparison_charts(climbs, measure)]),
        trend=_trend,
    )


def _row(name: str, search: Snapshot | str) -> Row:
    if isinstance(search, str):
        return [name, "Unreadable", *[None] * (len(_COLUMNS) - 2)]
    spec, status = search.spec, search.status
    return [
        name,
        phase_of(search),
        status.best.score if status.best else None,
        share_done(spec, status, search.time),
        finished_count(status),
        running_count(search) * spec.gpus,
        round(status.gpu_hours, 2),
        spec.algorithm.name,
        status.start_time.astimezone().strftime("%Y-%m-%d %H:%M:%S") if status.start_time else None,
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
