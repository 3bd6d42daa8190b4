"""One individual: its parameters, curve, network, ancestry and log, and why it failed."""

from collections.abc import Iterator

from evosearch.api.individual import Individual
from evosearch.contract.log_tail import shown_lines
from evosearch.dashboard.rendering import render
from evosearch.dashboard.request_context import OFTEN, SELDOM, SearchReader
from evosearch.errors import UserError
from evosearch.history.roles import links_of
from evosearch.report.curves import own_curve_chart
from evosearch.report.figure import Chart
from evosearch.report.generations import ancestry, schedule_chart
from evosearch.report.network import network_charts
from evosearch.report.table import remarks
from evosearch.sources import Snapshot
from evosearch.sources.source import LOG_END_BYTES, LOG_END_LINES


def individual(reader: SearchReader, wanted: str) -> str:
    context, source = reader.context, reader.source
    if not reader.snapshot:
        return render("waiting.html", context=context, name=reader.name)
    try:
        shown = reader.snapshot.find(wanted)
    except UserError as error:
        context.troubles.append(str(error))
        return render("waiting.html", context=context, name=reader.name)
    # A duplicate was never trained, so its original stands for it.
    trained = reader.snapshot.original_of(shown)
    pace = SELDOM if trained.finished else OFTEN
    key = reader.name, trained.name
    log = context.ask((*key, "log"), lambda: _text(source.log_end(trained)), pace, trained)
    files = context.ask((*key, "files"), lambda: source.files_location(trained), SELDOM, trained)
    return reader.render(
        "individual.html",
        individual=shown,
        trained=trained,
        cards=reader.cards_under((shown.name, "cards"), lambda snapshot: _charts(snapshot, shown)),
        standing=reader.derived((shown.name, "standing"), lambda snapshot: _standing(snapshot, shown)),
        relatives=reader.derived((shown.name, "relatives"), lambda snapshot: _relatives(snapshot, shown)),
        log=log,
        files=files.value,
    )


def _charts(snapshot: Snapshot, shown: Individual) -> Iterator[Chart | None]:
    trained = snapshot.original_of(shown)
    yield own_curve_chart(snapshot, trained)
    yield from network_charts(shown, "Its")
    yield ancestry(snapshot, trained, "Ancestry")
    yield schedule_chart(snapshot, trained, "Schedule")


def _standing(snapshot: Snapshot, shown: Individual) -> dict[str, object]:
    rank = snapshot.ranks.get(snapshot.original_of(shown).name)
    return {
        "rank": rank and f"{rank:,} of {len(snapshot.ranks):,}",
        "finalist": snapshot.finalists.get(shown.name),
        "remarks": list(remarks(snapshot, shown)),
    }


def _relatives(snapshot: Snapshot, shown: Individual) -> dict[str, list[str]]:
    spec, name, everyone = shown.spec, shown.name, snapshot.individuals
    links = links_of(shown)
    relatives: dict[str, list[str | None]] = {
        "duplicate of": [links.original],
        "retry of": [links.retried],
        "final of": [links.finalist],
        "finals": [other.name for other in everyone if links_of(other).finalist == name],
        "parents": list(dict.fromkeys(spec.parents)),
        "children": [other.name for other in everyone if name in other.spec.parents],
        "retried as": [other.name for other in everyone if links_of(other).retried == name],
    }
    return {kind: known for kind, names in relatives.items() if (known := list(filter(None, names)))}


def _text(end: bytes | None) -> str | None:
    """Return the log as a terminal would show it: no colours, and a progress bar as it was last drawn."""
    if end is None:
        return None
    shown = shown_lines(end)[-LOG_END_LINES:]
    if len(end) >= LOG_END_BYTES or end.rstrip().count(b"\n") + 1 >= LOG_END_LINES:
        shown.insert(0, "… `evosearch logs` prints what came before.")
    return "\n".join(shown)
