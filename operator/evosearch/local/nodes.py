"""The processes of one attempt: one for each of `trainer.nodes`, which start and end together."""

import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from evosearch.api.reasons import Reason
from evosearch.contract.log_tail import LogTail
from evosearch.contract.rendezvous import rendezvous_variables
from evosearch.local.gpus import VISIBLE
from evosearch.local.ports import port_variables
from evosearch.local.process import TrainerProcess
from evosearch.search.attempt_state import (
    AFTER_A_BAD_EXIT,
    AFTER_THE_FIRST_NODE,
    Failure,
    bad_exit,
    lost_a_peer,
    of_node,
)


def node_environments(slot: dict[str, str], nodes: int) -> list[dict[str, str]]:
    """What the pods would be told, by rank. Each gets its share of the slot's GPUs."""
    if nodes == 1:
        return [port_variables() | slot]
    port = int(port_variables()["MASTER_PORT"])
    gpus = [gpu for gpu in slot[VISIBLE].split(",") if gpu]
    each = len(gpus) // nodes
    return [
        slot
        | rendezvous_variables("127.0.0.1", port, str(rank), nodes, each)
        | {VISIBLE: ",".join(gpus[rank * each : (rank + 1) * each])}
        for rank in range(nodes)
    ]


@dataclass(frozen=True)
class Culprit:
    failure: Failure
    log_tail: Callable[[], str]


@dataclass
class _Node:
    rank: int
    process: TrainerProcess
    tail: LogTail = field(default_factory=LogTail)

    def read(self) -> bytes:
        piece = self.process.read()
        self.tail.feed(piece)
        return piece


class Nodes:
    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._patience_ends: datetime | None = None
        self._failed: list[_Node] | None = None
        """Known once they have been ended."""

    def add(self, process: TrainerProcess) -> None:
        self._nodes.append(_Node(len(self._nodes), process))

    @property
    def have_exited(self) -> bool:
        codes = [node.process.exit_code for node in self._nodes]
        return self._failed is not None or (bool(codes) and None not in codes)

    def are_done(self, now: datetime) -> bool:
        """Whether all have exited, or the rest have been waited for long enough."""
        codes = [node.process.exit_code for node in self._nodes]
        if any(codes) or codes[:1] == [0]:
            limit = now + (AFTER_A_BAD_EXIT if any(codes) else AFTER_THE_FIRST_NODE)
            self._patience_ends = min(self._patience_ends or limit, limit)
        return self.have_exited or (self._patience_ends is not None and now >= self._patience_ends)

    def read(self) -> bytes:
        """The next piece of node 0's output, or nothing for now."""
        pieces = [node.read() for node in self._nodes]
        return pieces[0] if pieces else b""

    def stop(self) -> None:
        for node in self._nodes:
            node.process.stop()

    def end(self) -> None:
        """Kills what is left. `read` then has all the rest."""
        if self._failed is None:
            self._failed = [node for node in self._nodes if node.process.exit_code]
            for node in self._nodes:
                node.process.end()

    def culprit(self) -> Culprit | None:
        """The node that failed first of its own accord. Ask after `end`, when `read` has no more."""
        if not self._failed:
            return None
        for node in self._failed:
            while node.read():
                pass
        cause = min(self._failed, key=lambda node: (lost_a_peer(node.tail.text()), node.process.exit_time))
        assert cause.process.exit_code
        failure = of_node(_failure_of(cause.process.exit_code), cause.rank, len(self._nodes))
        return Culprit(failure, cause.tail.text)


def _failure_of(code: int) -> Failure:
    if code > 0:
        return bad_exit(code)
    guess = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
    message = f"The trainer was ended by signal {-code} ({signal.strsignal(-code)}){guess}."
    return Failure(Reason.TRAINER_FAILED, message)
