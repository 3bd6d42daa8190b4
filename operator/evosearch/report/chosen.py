"""Which point of the search has won. After finals, `Snapshot.winner` is one of that point's finals."""

from evosearch.api.individual import Individual
from evosearch.sources import Snapshot


def chosen(snapshot: Snapshot) -> Individual | None:
    """The one among `ranked` that has the winner's parameters."""
    if not (winner := snapshot.winner):
        return None
    name = winner.spec.final_of or winner.name
    return next((individual for individual in snapshot.ranked if individual.name == name), None)
