"""`evosearch logs`: what an individual's trainer printed, as it printed it."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from evosearch.api.errors import suggestion
from evosearch.api.individual import Individual
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import Source

_FOLLOW_SECONDS = 0.5


def show(source: Source, wanted: str | None, follow: bool) -> None:
    snapshot = source.snapshot()
    individual = _chosen(snapshot, wanted)
    if individual.name != wanted:
        notice(f"{individual.name}:")
    if source.folder:
        pieces = _from_folder(source.folder, individual, follow)
    else:
        pieces = source.cluster.log(individual, follow)
    if pieces:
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
    """By name or index. A duplicate was never trained, so its original stands for it."""
    if wanted is None:
        tried = [individual for individual in snapshot.originals if individual.status.attempts]
        if not tried:
            raise UserError(f"{snapshot.name}: no trainer has started; see `evosearch status`")
        return next((i for i in snapshot.ranked if i.status.attempts), tried[-1])
    for individual in snapshot.individuals:
        if wanted == individual.name or (wanted.isdecimal() and int(wanted) == individual.index):
            return snapshot.original_of(individual)
    raise UserError(
        f"{snapshot.name}: has no individual {wanted}{suggestion(wanted, list(snapshot.by_name))}"
    )


def _from_folder(path: Path, individual: Individual, follow: bool) -> Iterator[bytes] | None:
    folder = RunFolder(path)

    def pieces() -> Iterator[bytes]:
        with folder.log(individual.name).open("rb") as log:
            while True:
                # Asked before the last read, so that no line falls in between.
                goes_on = follow and folder.is_training(individual)
                yield from iter(lambda: log.read(2**20), b"")
                if not goes_on:
                    return
                time.sleep(_FOLLOW_SECONDS)

    return pieces() if folder.log(individual.name).exists() else None
