"""The report: one HTML file that holds its data, its scripts and plotly.js, and may fetch nothing."""

from collections.abc import Iterator
from importlib import resources

import jinja2
from plotly.offline import get_plotlyjs

from evosearch.report import wording
from evosearch.report.curves import curves_chart
from evosearch.report.figure import Chart
from evosearch.report.front import front_charts
from evosearch.report.generations import ancestry, course
from evosearch.report.importance import importance_chart, importances
from evosearch.report.network import network_charts
from evosearch.report.parallel import parallel_chart
from evosearch.report.table import table
from evosearch.report.timeline import Stint, busy_share, stints_of, timeline_chart
from evosearch.sources import Snapshot

_MOST_WARNINGS = 20


def page(snapshot: Snapshot) -> str:
    files = resources.files("evosearch.report")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "number": wording.number,
        "brief": wording.brief,
        "duration": wording.duration,
        "counted": wording.counted,
    }
    stints = stints_of(snapshot)
    charts = list(filter(None, _charts(snapshot, stints)))
    return environment.from_string((files / "page.html").read_text("utf-8")).render(
        search=snapshot,
        best=snapshot.ranked[0] if snapshot.ranked else None,
        busy=busy_share(stints, snapshot.most_at_once),
        charts=charts,
        most_warnings=_MOST_WARNINGS,
        data={"figures": {chart.key: chart.figure for chart in charts}, "table": table(snapshot)},
        style=(files / "page.css").read_text("utf-8"),
        scripts=[get_plotlyjs(), (files / "page.js").read_text("utf-8")],
    )


def _charts(snapshot: Snapshot, stints: list[Stint]) -> Iterator[Chart | None]:
    shares, explained = importances(snapshot)
    yield course(snapshot, "score", snapshot.spec.objective.metric)
    yield from network_charts(snapshot)
    yield course(snapshot, "size", snapshot.size_metric)
    yield from front_charts(snapshot)
    yield importance_chart(shares, explained)
    yield ancestry(snapshot)
    yield curves_chart(snapshot)
    yield parallel_chart(snapshot, shares)
    yield timeline_chart(snapshot, stints)
