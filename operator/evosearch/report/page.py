"""The report: one HTML file that holds its data, its scripts and plotly.js, and may fetch nothing."""

from collections.abc import Sequence
from importlib import resources

from plotly.offline import get_plotlyjs

from evosearch.report.cards import ANALYSIS, OUTCOME, PARAMETERS, PROGRESS, USAGE, cards_of
from evosearch.report.figure import Chart
from evosearch.report.held_out import held_out_cards
from evosearch.report.table import table
from evosearch.report.templates import templates
from evosearch.report.timeline import busy_share, stints_of
from evosearch.sources import Snapshot
from evosearch.sources.score_file import ScoreFile


def page(snapshot: Snapshot, tested: Sequence[ScoreFile | str] = ()) -> str:
    """`tested` is what `Source.test_scores` gives."""
    cards = [
        *cards_of(snapshot, *PROGRESS, *OUTCOME),
        *held_out_cards(snapshot, tested),
        *cards_of(snapshot, *ANALYSIS, *PARAMETERS, *USAGE),
    ]
    figures = {card.key: card.figure for card in cards if isinstance(card, Chart)}
    template = templates().get_template("page.html")
    return template.render(
        search=snapshot,
        best=snapshot.winner,
        busy=busy_share(stints_of(snapshot), snapshot.most_at_once),
        cards=cards,
        data={"name": snapshot.name, "figures": figures, "table": table(snapshot)},
        style=_text_of("page.css"),
        plotly=get_plotlyjs(),
        script=_text_of("charts.js") + _text_of("page.js"),
    )


def _text_of(name: str) -> str:
    return (resources.files("evosearch.report") / name).read_text("utf-8")
