"""The finals: each finalist's score under each seed, with their mean and spread."""

from collections.abc import Iterator

from evosearch.api.base import Json
from evosearch.api.finals import Finalist
from evosearch.report import figure
from evosearch.report.figure import Card, Chart, Sheet
from evosearch.report.wording import number, score_or_phase, with_spread
from evosearch.sources import Snapshot


def finals_cards(snapshot: Snapshot) -> Iterator[Card]:
    standings = list(snapshot.finalists.values())
    if any(finalist.score is not None for finalist in standings):
        yield _chart(snapshot, standings)
    if standings:
        yield _sheet(snapshot, standings)


def _chart(snapshot: Snapshot, standings: list[Finalist]) -> Chart:
    runs = [
        (row, final)
        for row, finalist in enumerate(standings)
        for run in finalist.runs
        if (final := snapshot.by_name[run.individual]).status.score is not None
    ]
    finals = [final for _, final in runs]
    seeds = figure.dots("seed", finals, figure.scores_of(finals), [row for row, _ in runs], color=figure.BLUE)
    scored = [(row, finalist) for row, finalist in enumerate(standings) if finalist.score is not None]
    leading = 1 if standings[0].can_win else 0
    traces = [
        _means("winner's mean", scored[:leading], figure.ORANGE),
        _means("mean", scored[leading:], figure.GREY),
    ]
    rows = figure.labelled([finalist.individual for finalist in standings], 28)
    drawing = figure.figure(
        [*traces, seeds],
        figure.titled(snapshot.spec.objective.metric),
        rows | {"range": [len(standings) - 0.5, -0.5], "fixedrange": True},
        height=max(220, 90 + 28 * len(standings)),
    )
    note = "A bar reaches one standard deviation to each side of the mean."
    return Chart("finals", "Finals", note, drawing)


def _means(name: str, rows: list[tuple[int, Finalist]], colour: str) -> Json:
    spreads = [finalist.spread or 0 for _, finalist in rows]
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": [finalist.score for _, finalist in rows],
        "y": [row for row, _ in rows],
        "error_x": {"array": spreads, "color": colour, "thickness": 2, "width": 5},
        "marker": {"color": colour, "symbol": "diamond", "size": 12},
        "hoverinfo": "text",
        "hovertext": [f"{figure.text(each.individual)}: {_mean_and_spread(each)}" for _, each in rows],
    }


def _sheet(snapshot: Snapshot, standings: list[Finalist]) -> Sheet:
    seeds = list(dict.fromkeys(run.seed for finalist in standings for run in finalist.runs))
    rows = []
    for finalist in standings:
        original = snapshot.by_name.get(finalist.individual)
        before = original.status.score if original else None
        outcomes = {run.seed: score_or_phase(run) for run in finalist.runs}
        scores = [_mean_and_spread(finalist), *(outcomes.get(seed, "") for seed in seeds)]
        rows.append([finalist.individual, *scores, "" if before is None else number(before)])
    return Sheet(
        "finalists",
        "Each seed's score",
        f"The means decide the winner. The seeds are, in this order, {', '.join(map(str, seeds))}.",
        ["finalist", "mean ± spread", *(f"#{place + 1}" for place in range(len(seeds))), "in the search"],
        rows,
        leading=0 if standings[0].can_win else None,
    )


def _mean_and_spread(finalist: Finalist) -> str:
    return "" if finalist.score is None else with_spread(finalist.score, finalist.spread)
