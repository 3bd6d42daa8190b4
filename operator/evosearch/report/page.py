"""The report: one HTML file that holds its data, its scripts and plotly.js, and may fetch nothing.

The dashboard lays out the same groups of cards, with the same Jinja environment.
"""

from collections.abc import Callable, Iterable, Sequence
from importlib import resources

import jinja2
from plotly.offline import get_plotlyjs

from evosearch.history.roles import links_of
from evosearch.report import wording
from evosearch.report.analysis.edges import edges_of
from evosearch.report.analysis.effects import effect_cards
from evosearch.report.analysis.parallel import parallel_chart
from evosearch.report.curves import curves_chart
from evosearch.report.figure import DARK_COLOURS, Card, Chart, chosen
from evosearch.report.finals import finals_cards
from evosearch.report.front import front_charts
from evosearch.report.generations import ancestry, course, schedule_chart
from evosearch.report.held_out import held_out_cards
from evosearch.report.network import network_charts
from evosearch.report.progress import finished_count, seconds_left, share_done
from evosearch.report.table import table
from evosearch.report.timeline import busy_share, timeline_chart
from evosearch.sources import Snapshot
from evosearch.sources.score_file import ScoreFile

# None stands for a card that this search has no data for.
Maker = Callable[[Snapshot], Iterable[Card | None]]

PROGRESS: list[Maker] = [
    lambda snapshot: [course(snapshot, "score", snapshot.spec.objective.metric)],
    lambda snapshot: [curves_chart(snapshot)],
]
OUTCOME: list[Maker] = [finals_cards, lambda snapshot: [schedule_chart(snapshot, snapshot.winner)]]
ANALYSIS: list[Maker] = [
    effect_cards,
    lambda snapshot: network_charts(snapshot.winner),
    lambda snapshot: [course(snapshot, "size", snapshot.size_metric)],
    front_charts,
    lambda snapshot: [ancestry(snapshot, chosen(snapshot))],
]
PARAMETERS: list[Maker] = [lambda snapshot: [parallel_chart(snapshot)]]
USAGE: list[Maker] = [lambda snapshot: [timeline_chart(snapshot)]]


def cards_of(snapshot: Snapshot, *makers: Maker) -> list[Card]:
    return [card for make in makers for card in make(snapshot) if card]


def templates(*further: jinja2.BaseLoader) -> jinja2.Environment:
    """Return a Jinja environment that finds the report's templates, and those of further loaders."""
    loader = jinja2.ChoiceLoader([*further, jinja2.PackageLoader("evosearch", "report")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "dark_colours": DARK_COLOURS,
        "finished_count": finished_count,
        "share_done": share_done,
        "seconds_left": seconds_left,
        "links_of": links_of,
    }
    environment.filters |= {
        "number": wording.number,
        "brief": wording.brief,
        "duration": wording.duration,
        "counted": wording.counted,
        "percent": wording.percent,
        "counts_in_words": wording.counts_in_words,
    }
    return environment


def page(snapshot: Snapshot, tested: Sequence[ScoreFile | str] = ()) -> str:
    """Render the report. `tested` is what `Source.test_scores` gives."""
    cards = [
        *cards_of(snapshot, *PROGRESS, *OUTCOME),
        *held_out_cards(snapshot, tested),
        *cards_of(snapshot, *ANALYSIS, *PARAMETERS, *USAGE),
    ]
    charts = [card for card in cards if isinstance(card, Chart)]
    figures = {chart.key: chart.figure | ({"lines": chart.lines} if chart.lines else {}) for chart in charts}
    template = templates().get_template("page.html")
    return template.render(
        search=snapshot,
        best=snapshot.winner,
        busy=busy_share(snapshot),
        edges=edges_of(snapshot),
        cards=cards,
        data={"name": snapshot.name, "figures": figures, "table": table(snapshot)},
        style=_text_of("page.css"),
        plotly=get_plotlyjs(),
        script=_text_of("charts.js") + _text_of("page.js"),
    )


def _text_of(name: str) -> str:
    return (resources.files("evosearch.report") / name).read_text("utf-8")
