"""One attempt as subprocesses: starting it, and saying what can be seen of it."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.contract.calls import loading_the_hook
from evosearch.contract.invocation import invocation
from evosearch.contract.log_reader import LogReader
from evosearch.contract.log_tail import LogTail
from evosearch.contract.metrics_files.follower import Follower, leftovers
from evosearch.contract.metrics_files.messages import MessageReader
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.contract.readings import Readings
from evosearch.contract.rendezvous import rendezvous_variables
from evosearch.local.folder import RunFolder
from evosearch.local.machine import VISIBLE, Machine, located, port_variables, resolved
from evosearch.local.process import TrainerProcess
from evosearch.search import Search
from evosearch.search.attempt_state import (
    AFTER_A_BAD_EXIT,
    AFTER_THE_FIRST_NODE,
    Ended,
    Failure,
    Training,
    bad_exit,
    lost_a_peer,
    of_node,
)

# Listing a large folder is slow, so each look is followed by a pause this many times as long.
_PAUSE_FACTOR = 10


class MetricsFile:
    def __init__(self, spec: SearchSpec, folder: Path) -> None:
        """Make it before the trainer starts."""
        wanted = Wanted.of(spec)
        self._follower = Follower(folder, wanted, leftovers(folder, wanted))
        self._reader = MessageReader(spec)
        self._look_at = 0.0

    def look(self) -> Readings:
        if time.monotonic() >= self._look_at:
            started = time.thread_time()
            for message in self._follower.look():
                self._reader.take(message)
            self._look_at = time.monotonic() + _PAUSE_FACTOR * (time.thread_time() - started)
        return self._reader.readings

    def last_look(self) -> tuple[Readings, Failure | None]:
        for message in self._follower.last_look():
            self._reader.take(message)
        fault = self._reader.fault
        return self._reader.readings, Failure(Reason.NO_SCORE, fault) if fault else None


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


class Attempt:
    def __init__(
        self, folder: RunFolder, search: Search, individual: Individual, slot: int, since: datetime
    ) -> None:
        self.number, self.slot = individual.attempt, slot
        self._folder, self._search, self._individual, self._since = folder, search, individual, since
        self._output = folder.output_path(individual.name)
        self._reader = LogReader(search.spec)
        self._metrics_file: MetricsFile | None = None
        self._nodes = Nodes()
        self._failure_to_start: Failure | None = None

    def start(self, machine: Machine, on_exit: Callable[[], None]) -> None:
        search, folder, individual = self._search, self._folder, self._individual
        output, files = folder.output(individual.name), folder.files(individual.name).resolve()
        parent = individual.spec.inherits_from and str(folder.output(individual.spec.inherits_from))
        call = invocation(search.spec, individual, search.seed, str(output), str(files), parent)
        nodes = search.spec.trainer.nodes if search.spec.trainer else 1
        environments = node_environments(machine.slots[self.slot], nodes)
        own_folder = folder.path / resolved(call, environments[0])[1]["EVOSEARCH_OUTPUT"]
        folder.write_files(individual.name, call.files)
        own_folder.mkdir(parents=True, exist_ok=True)
        if search.spec.trainer and search.spec.trainer.metrics_file:
            self._metrics_file = MetricsFile(search.spec, own_folder)
        try:
            for rank, environment in enumerate(environments):
                command, variables = resolved(call, environment)
                variables = call.default_env | environment | variables
                if search.spec.trainer and search.spec.trainer.report == "Calls":
                    variables |= loading_the_hook(variables)
                process = TrainerProcess(
                    located(command) or [""],
                    variables,
                    machine.directory,
                    folder.log(f"{individual.name}.node-{rank}" if rank else individual.name),
                    self.number,
                    on_exit,
                )
                self._nodes.add(process)
        except (OSError, ValueError) as error:
            message = f"The trainer could not be started: {error}"
            self._failure_to_start = Failure(Reason.TRAINER_FAILED, message)
            self._nodes.end()
            on_exit()

    @property
    def has_exited(self) -> bool:
        return self._nodes.have_exited

    def look(self, now: datetime) -> Training | Ended:
        nodes, reader = self._nodes, self._reader
        if not nodes.are_done(now):
            reader.feed(nodes.read())
            readings = self._metrics_file.look() if self._metrics_file else reader.readings
            return Training(self._since, readings, self._output, reader.tail)
        nodes.end()
        while piece := nodes.read():
            reader.feed(piece)
        readings, fault = self._metrics_file.last_look() if self._metrics_file else (reader.close(), None)
        if culprit := nodes.culprit():
            return Ended(self._since, now, readings, culprit.failure, self._output, culprit.log_tail)
        return Ended(self._since, now, readings, self._failure_to_start or fault, self._output, reader.tail)

    def stop(self) -> None:
        """Call it until the trainer has exited: it asks first, and kills after a grace period."""
        self._nodes.stop()

    def close(self) -> None:
        self._nodes.end()
