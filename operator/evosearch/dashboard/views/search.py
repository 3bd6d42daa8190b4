"""One search, under three tabs."""

from collections.abc import Callable
from dataclasses import dataclass

from evosearch.api.individual import Individual
from evosearch.api.requests import Request
from evosearch.dashboard.rendering import render
from evosearch.dashboard.request_context import SCANNING, Drawn, SearchReader
from evosearch.dashboard.rows import Row, Rows
from evosearch.report.figure import Card, Chart
from evosearch.report.held_out import held_out_cards
from evosearch.report.page import ANALYSIS, OUTCOME, PARAMETERS, PROGRESS, USAGE
from evosearch.report.parameters import names_within
from evosearch.report.table import NAME_COLUMN, PHASE_COLUMN, table
from evosearch.report.timeline import busy_share, stints_of
from evosearch.sources import Snapshot
from evosearch.sources.score_file import ScoreFile, read_score_file


@dataclass(frozen=True)
class _Now:
    active: list[Individual]
    requests: list[Request]


@dataclass(frozen=True)
class _SoFar:
    best: Individual | None
    warnings: dict[str, list[Individual]]
    failures: dict[str, list[Individual]]


def progress(reader: SearchReader) -> str:
    now, so_far = reader.derived("now", _now), reader.derived("so far", _so_far)
    cards = reader.cards(*PROGRESS)
    later = [*reader.cards(*OUTCOME), *_test_scores(reader), *reader.cards(*USAGE)]
    return _tab(reader, "progress.html", now=now, so_far=so_far, cards=cards, later=later)


def analysis(reader: SearchReader) -> str:
    return _tab(reader, "analysis.html", cards=reader.cards(*ANALYSIS))


def individuals(reader: SearchReader) -> str:
    rows, cards = reader.derived("rows", _rows), reader.cards(*PARAMETERS)
    option, in_the_box = reader.context.option, _in_the_box(cards, reader.context.option("box"))
    page = rows and rows.page(option("sort") or "rank", option("filter"), option("page"), in_the_box)
    columns = {"name_column": NAME_COLUMN, "phase_column": PHASE_COLUMN}
    return _tab(
        reader, "individuals.html", cards=cards, rows=rows, page=page, has_box=bool(in_the_box), **columns
    )


def _tab(reader: SearchReader, template: str, **values: object) -> str:
    busy = reader.derived("busy", lambda snapshot: busy_share(stints_of(snapshot), snapshot.most_at_once))
    return render(
        template, reader=reader, context=reader.context, search=reader.overview, busy=busy, **values
    )


def _now(snapshot: Snapshot) -> _Now:
    active = [individual for individual in snapshot.originals if not individual.finished]
    return _Now(sorted(active, key=lambda i: i.status.phase != "Running"), snapshot.waiting_requests)


def _so_far(snapshot: Snapshot) -> _SoFar:
    return _SoFar(snapshot.winner, snapshot.warnings, snapshot.failures)


def _rows(snapshot: Snapshot) -> Rows:
    return Rows(**table(snapshot))


def _in_the_box(cards: list[Card], box: str) -> Callable[[Row], bool] | None:
    """`box` is left, right, bottom and top in the parallel coordinates."""
    try:
        left, right, bottom, top = map(float, box.split("_"))
    except ValueError:
        return None
    charts = [card for card in cards if isinstance(card, Chart)]
    names = names_within(charts[0], (left, right), (bottom, top)) if charts else set()
    return lambda row: row[NAME_COLUMN] in names


def _test_scores(reader: SearchReader) -> list[Card]:
    """They come and go without any change to the search, so they are looked for every time."""
    if not (snapshot := reader.snapshot):
        return []

    def draw() -> list[Drawn]:
        named: list[ScoreFile | str] = [
            read_score_file(file) for file in reader.context.cache.test_scores.get(reader.name, ())
        ]
        return [Drawn.of(card) for card in held_out_cards(snapshot, named + reader.source.test_scores())]

    return reader.context.show(reader.context.latest((reader.name, "test scores"), draw, SCANNING) or [])
