"""What a runner can see of an attempt. It says only what is so; `Search.observe` decides what follows."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from evosearch.api.individual import Bookmark
from evosearch.api.reasons import Reason
from evosearch.api.tracebacks import PEER_IS_GONE
from evosearch.contract.readings import Readings


@dataclass(frozen=True)
class Failure:
    reason: Reason
    message: str


def bad_exit(code: int) -> Failure:
    return Failure(Reason.TRAINER_FAILED, f"The trainer exited with code {code}.")


def metrics_failure(too_large: str | None, fault: str | None = None) -> Failure | None:
    """Return why `trainer.metricsFile` gives no result, if it gives none."""
    if too_large:
        return Failure(Reason.METRICS_TOO_LARGE, too_large)
    return Failure(Reason.NO_SCORE, fault) if fault else None


@dataclass(frozen=True)
class Waiting:
    """Launched, and not training. If it was training, a queue has taken its place away for a while."""

    why: str = ""
    until: datetime | None = None
    """When it ceased to train, if that was before now."""


@dataclass(frozen=True)
class Training:
    since: datetime
    readings: Readings
    """All that the attempt has reported, never only what is new."""
    folder: str | None = None
    """The individual's folder, if it is kept."""
    log_tail: Callable[[], str] = str
    """Called only if the attempt is ended."""
    bookmark: Bookmark | None = None
    """Where a runner that starts again is to go on reading."""
    node: str | None = None
    code: tuple[str, ...] = ()
    """The parts of `trainer.code` that it runs."""


@dataclass(frozen=True)
class Ended:
    """The trainer ended of its own accord."""

    since: datetime
    until: datetime
    readings: Readings
    failure: Failure | None = None
    folder: str | None = None
    log_tail: Callable[[], str] = str
    node: str | None = None
    bookmark: Bookmark | None = None
    code: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lost:
    """The attempt was cut short through no fault of the trainer."""

    why: str
    is_excused: bool = False
    """Whether it may be repeated even beyond `trainer.maxRetries`."""
    since: datetime | None = None
    until: datetime | None = None
    """When it trained, as far as that is known."""
    faulty_node: str | None = None
    """The node that could not start it. That spends no retry."""
    readings: Readings | None = None
    """What it had reported, if that may be more than the last look showed."""
    is_void: bool = False
    """Whether what was read of it must not count, even if the next attempt adds nothing."""


AttemptState = Waiting | Training | Ended | Lost


# After one node has ended, the others have this long to show how they end.
AFTER_A_BAD_EXIT, AFTER_THE_FIRST_NODE = timedelta(seconds=5), timedelta(seconds=60)


def lost_a_peer(log_tail: str) -> bool:
    """A node that fails because another is gone may well be the first to exit, and is not to be blamed."""
    return PEER_IS_GONE.search(log_tail) is not None


def of_node(failure: Failure, rank: int, nodes: int) -> Failure:
    if nodes == 1:
        return failure
    return Failure(failure.reason, f"Node {rank} of {nodes}: {failure.message}")
