"""`evosearch logs`: what an individual's trainer printed, as it printed it."""

import sys

from evosearch.api.individual import Individual
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.sources import Snapshot, Source


def show(source: Source, wanted: str | None, follow: bool) -> None:
    snapshot = source.snapshot()
    individual = _chosen(snapshot, wanted)
    if individual.name != wanted:
        notice(f"{individual.name}:")
    pieces = source.log(individual, follow)
    if pieces is not None:
        for piece in pieces:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
    elif individual.status.log_tail:
        notice("The whole log is gone. These last lines were kept:")
        say(individual.status.log_tail)
    else:
        status = individual.status
        raise UserError(
            f"{individual.name}: has no log; it is {status.phase}. {status.message or ''}".strip()
        )


def _chosen(snapshot: Snapshot, wanted: str | None) -> Individual:
    if wanted is not None:
        # A duplicate was never trained, so its original stands for it.
        return snapshot.original_of(snapshot.find(wanted))
    for individual in (snapshot.winner, *snapshot.ranked, *reversed(snapshot.originals)):
        if individual and individual.status.attempts:
            return individual
    raise UserError(f"{snapshot.name}: no trainer has started; see `evosearch status`")
