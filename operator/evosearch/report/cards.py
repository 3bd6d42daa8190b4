"""The charts and small tables of a search, in groups that the report and the dashboard both lay out."""

from collections.abc import Callable, Iterable

from evosearch.report.chosen import chosen
from evosearch.report.curves import curves_chart
from evosearch.report.figure import Card
from evosearch.report.finals import finals_cards
from evosearch.report.front import front_charts
from evosearch.report.generations import ancestry, course
from evosearch.report.importance import importance_chart, importances
from evosearch.report.network import network_charts
from evosearch.report.parallel import parallel_chart
from evosearch.report.schedule import schedule_chart
from evosearch.report.timeline import stints_of, timeline_chart
from evosearch.sources import Snapshot

# None stands for a card that this search has no data for.
Maker = Callable[[Snapshot], Iterable[Card | None]]

PROGRESS: list[Maker] = [
    lambda snapshot: [course(snapshot, "score", snapshot.spec.objective.metric)],
    lambda snapshot: [curves_chart(snapshot)],
]
OUTCOME: list[Maker] = [finals_cards, lambda snapshot: [schedule_chart(snapshot, snapshot.winner)]]
ANALYSIS: list[Maker] = [
    lambda snapshot: network_charts(snapshot.winner),
    lambda snapshot: [course(snapshot, "size", snapshot.size_metric)],
    front_charts,
    lambda snapshot: [importance_chart(*importances(snapshot))],
    lambda snapshot: [ancestry(snapshot, chosen(snapshot))],
]
PARAMETERS: list[Maker] = [lambda snapshot: [parallel_chart(snapshot)]]
USAGE: list[Maker] = [lambda snapshot: [timeline_chart(snapshot, stints_of(snapshot))]]


def cards_of(snapshot: Snapshot, *makers: Maker) -> list[Card]:
    return [card for make in makers for card in make(snapshot) if card]
