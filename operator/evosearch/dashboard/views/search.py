"""One search, under three tabs."""

from collections.abc import Callable, Sequence

from pydantic import TypeAdapter

from evosearch.dashboard.request_context import SCANNING, SearchReader
from evosearch.dashboard.rows import Row, Rows
from evosearch.report.analysis.edges import edges_of, widening
from evosearch.report.analysis.parallel import names_within
from evosearch.report.figure import Card, Chart
from evosearch.report.held_out import held_out_cards
from evosearch.report.page import ANALYSIS, OUTCOME, PARAMETERS, PROGRESS, USAGE
from evosearch.report.table import NAME_COLUMN, PHASE_COLUMN, table
from evosearch.report.timeline import busy_share
from evosearch.sources import Snapshot
from evosearch.sources.score_file import read_score_file

_BOXES = TypeAdapter(dict[str, list[float | str]])


def progress(reader: SearchReader) -> str:
    now, so_far = reader.derived("now", _now), reader.derived("so far", _so_far)
    cards = reader.cards(*PROGRESS)
    later = [*reader.cards(*OUTCOME), *_test_scores(reader), *reader.cards(*USAGE)]
    offer = reader.derived("offer", _offer)
    return _tab(reader, "progress.html", now=now, so_far=so_far, cards=cards, later=later, offer=offer)


def analysis(reader: SearchReader) -> str:
    return _tab(reader, "analysis.html", cards=reader.cards(*ANALYSIS), offer=reader.derived("offer", _offer))


def individuals(reader: SearchReader) -> str:
    rows = reader.derived("rows", lambda snapshot: Rows(**table(snapshot)))
    option, cards = reader.context.option, reader.cards(*PARAMETERS)
    in_the_box = _in_the_boxes(cards, option("boxes"))
    page = rows and rows.page(option("sort") or "rank", option("filter"), option("page"), in_the_box)
    more = {"name_column": NAME_COLUMN, "phase_column": PHASE_COLUMN, "has_box": bool(in_the_box)}
    return _tab(reader, "individuals.html", cards=cards, rows=rows, page=page, **more)


def _tab(reader: SearchReader, template: str, **values: object) -> str:
    # Until the individuals are read, the status tells the best. That of 0.2.0 may name another.
    meanwhile = reader.overview and reader.overview.status.best, None
    best, busy = reader.derived("figures", _figures) or meanwhile
    return reader.render(template, best=best, busy=busy, **values)


def _figures(snapshot: Snapshot) -> tuple[object, float | None]:
    return snapshot.winner and snapshot.winner.status, busy_share(snapshot)


def _now(snapshot: Snapshot) -> dict[str, object]:
    active = [individual for individual in snapshot.originals if not individual.finished]
    active.sort(key=lambda individual: individual.status.phase != "Running")
    return {"active": active, "requests": snapshot.waiting_requests}


def _so_far(snapshot: Snapshot) -> dict[str, object]:
    return {"best": snapshot.winner, "warnings": snapshot.warnings, "failures": snapshot.failures}


def _offer(snapshot: Snapshot) -> dict[str, object]:
    edges = edges_of(snapshot)
    return {"edges": edges, "settings": widening(snapshot, edges)}


def _in_the_boxes(cards: list[Card], option: str) -> Callable[[Row], bool] | None:
    try:
        boxes = _BOXES.validate_json(option)
    except ValueError:
        return None
    lines = next((card.lines for card in cards if isinstance(card, Chart)), None)
    names = names_within(lines, boxes) if lines else set()
    return lambda row: row[NAME_COLUMN] in names


def _test_scores(reader: SearchReader) -> Sequence[Card]:
    """Draw the test scores. Their files change while the search does not, so they are always looked for."""
    if not (snapshot := reader.snapshot):
        return []

    def draw() -> list[Card]:
        named = map(read_score_file, reader.context.cache.test_scores.get(reader.name, ()))
        return list(held_out_cards(snapshot, [*named, *reader.source.test_scores()]))

    return reader.context.show(reader.context.latest((reader.name, "test scores"), draw, SCANNING) or [])
