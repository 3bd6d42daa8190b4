"""The report: one HTML file that holds its data, its scripts and plotly.js, and may fetch nothing."""

import itertools
from collections.abc import Iterator
from importlib import resources
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from evosearch.api.base import Json
from evosearch.report import wording
from evosearch.report.figure import Chart
from evosearch.report.front import front_charts
from evosearch.report.generations import ancestry, course
from evosearch.report.importance import importance_chart, importances
from evosearch.report.network import network_charts
from evosearch.report.parallel import parallel_chart
from evosearch.report.timeline import Stint, busy_share, stints_of, timeline_chart
from evosearch.sources.snapshot import Snapshot

_MOST_METRICS = 12


def page(snapshot: Snapshot) -> str:
    files = resources.files("evosearch.report")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"number": wording.number, "brief": wording.brief, "duration": wording.duration}
    stints = stints_of(snapshot)
    charts = list(filter(None, _charts(snapshot, stints)))
    return environment.from_string((files / "page.html").read_text("utf-8")).render(
        search=snapshot,
        best=snapshot.ranked[0] if snapshot.ranked else None,
        busy=busy_share(stints, snapshot.spec.parallelism),
        charts=charts,
        data={"figures": {chart.key: chart.figure for chart in charts}, "table": _table(snapshot)},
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
    yield parallel_chart(snapshot, shares)
    yield timeline_chart(snapshot, stints)


def _table(snapshot: Snapshot) -> Json:
    """Best first. A cell is a number, text or null."""
    spec, ranks = snapshot.spec, {individual.name: rank for rank, individual in enumerate(snapshot.ranked, 1)}
    reported = (name for individual in snapshot.individuals for name in individual.status.metrics)
    metrics = list(dict.fromkeys(itertools.chain(spec.needed_metrics, reported)))[1:_MOST_METRICS]
    parameters = [parameter.name for parameter in spec.parameters]
    rows = [
        [
            ranks.get(i.name),
            i.name,
            i.spec.generation,
            i.status.phase,
            i.status.score,
            *(_cell(i.spec.parameters.get(name)) for name in parameters),
            *(i.status.metrics.get(name) for name in metrics),
            round(i.status.training_seconds, 1),
            f"duplicate of {i.spec.duplicate_of}" if i.spec.duplicate_of else i.status.reason,
        ]
        for i in sorted(snapshot.individuals, key=lambda i: (ranks.get(i.name, len(ranks) + 1), i.index))
    ]
    first = ["rank", "individual", "generation", "phase", spec.objective.metric]
    return {"columns": [*first, *parameters, *metrics, "seconds", "note"], "rows": rows}


def _cell(value: Any) -> Any:
    return value if value is None or type(value) in (int, float) else wording.brief(value)
