"""One attempt as subprocesses, one for each node: starting them, and reading what they report."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.contract.calls import loading_the_hook
from evosearch.contract.invocation import invocation, rendezvous_variables, repeat_folder
from evosearch.contract.log_reader import LogReader
from evosearch.contract.log_tail import LogTail
from evosearch.contract.metrics_files.follower import Follower, leftovers
from evosearch.contract.metrics_files.messages import MessageReader
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.contract.readings import Readings
from evosearch.history.roles import links_of
from evosearch.local.folder import RunFolder
from evosearch.local.machine import VISIBLE, Machine, located, port_variables, resolved
from evosearch.local.output import LEFT_OUT, stored_lines
from evosearch.local.process import CannotStart, TrainerProcess, cause_of_signal
from evosearch.local.saved_models import SavedModels
from evosearch.search import Search, asking
from evosearch.search.attempt_state import (
    AFTER_A_BAD_EXIT,
    AFTER_THE_FIRST_NODE,
    Ended,
    Failure,
    Lost,
    Training,
    bad_exit,
    lost_a_peer,
    metrics_failure,
    of_node,
)

# Listing a large folder is slow, so each look is followed by a pause this many times as long.
_PAUSE_FACTOR = 10


class MetricsFile:
    """An attempt's scores from `trainer.metricsFile`, which are read between the runner's other work."""

    def __init__(self, spec: SearchSpec, folder: Path, series: str | None, started: float = math.inf) -> None:
        """Files from before the trainer `started`, which by default is still to come, are passed over."""
        wanted = Wanted.of(spec)
        earlier = {
            name: file for name, file in leftovers(folder, wanted).items() if file.modified < started * 1e9
        }
        self._follower = Follower(folder, wanted, earlier)
        self._reader = MessageReader(spec, series=series)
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
        return self._reader.readings, metrics_failure(self._reader.too_large, self._reader.fault)

    @property
    def is_too_large(self) -> bool:
        return self._reader.too_large is not None


def node_environments(slot: dict[str, str], nodes: int) -> list[dict[str, str]]:
    """What the pods would be told, by rank. Each gets its share of the slot's GPUs."""
    if nodes == 1:
        return [port_variables() | slot]
    port = int(port_variables()["MASTER_PORT"])
    gpus = [gpu for gpu in slot.get(VISIBLE, "").split(",") if gpu]
    each = len(gpus) // nodes
    return [
        slot
        | rendezvous_variables("127.0.0.1", port, str(rank), nodes, each)
        | ({VISIBLE: ",".join(gpus[rank * each : (rank + 1) * each])} if gpus else {})
        for rank in range(nodes)
    ]


@dataclass
class _Node:
    rank: int
    process: TrainerProcess
    tail: LogTail = field(default_factory=LogTail)

    def read(self, whole: bool) -> bytes:
        piece = self.process.output.read(whole)
        self.tail.feed(piece)
        return piece


class Nodes:
    """The processes of one attempt, which start and end together."""

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._patience_ends: datetime | None = None
        self._failed: list[_Node] | None = None
        """Known once they have been ended."""

    def add(self, process: TrainerProcess) -> None:
        self._nodes.append(_Node(len(self._nodes), process))

    @property
    def have_exited(self) -> bool:
        return self._failed is not None or all(node.process.exit_code is not None for node in self._nodes)

    def are_done(self, now: datetime) -> bool:
        """Whether all have exited, or the rest have been waited for long enough."""
        codes = [node.process.exit_code for node in self._nodes]
        if any(codes) or codes[:1] == [0]:
            limit = now + (AFTER_A_BAD_EXIT if any(codes) else AFTER_THE_FIRST_NODE)
            self._patience_ends = min(self._patience_ends or limit, limit)
        return self.have_exited or (self._patience_ends is not None and now >= self._patience_ends)

    def read(self, whole: bool = False) -> bytes:
        """The next piece of node 0's output or, if `whole`, all that it has printed by now."""
        pieces = [node.read(whole) for node in self._nodes]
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

    def root_cause(self) -> tuple[Failure, LogTail] | None:
        """The failure and last lines of the node that failed first by itself. Call `end` and `read` first."""
        if not self._failed:
            return None
        cause = min(self._failed, key=lambda node: (lost_a_peer(node.tail.text()), node.process.exit_time))
        code = cause.process.exit_code
        assert code
        failure = (
            bad_exit(code)
            if code > 0
            else Failure(Reason.TRAINER_FAILED, f"The trainer {cause_of_signal(-code)}.")
        )
        return of_node(failure, cause.rank, len(self._nodes)), cause.tail


class Attempt:
    def __init__(
        self, folder: RunFolder, search: Search, individual: Individual, slot: int, since: datetime
    ) -> None:
        self.number, self.slot = individual.attempt, slot
        self._folder, self._search, self._individual, self._since = folder, search, individual, since
        self._output = folder.output_path(individual.name)
        self._series = asking.series_for(search.history, individual)
        self._reader = LogReader(search.spec, series=self._series)
        self._metrics_file: MetricsFile | None = None
        self._saved_models: SavedModels | None = None
        self._nodes = Nodes()
        self._failure_to_start: Failure | None = None

    def start(self, machine: Machine, on_exit: Callable[[], None]) -> None:
        search, folder, individual = self._search, self._folder, self._individual
        output, files = folder.output(individual.name), folder.files(individual.name).resolve()
        parent = (name := links_of(individual).parent) and str(folder.output(name))
        call = invocation(search.spec, individual, search.seed, str(output), str(files), parent)
        nodes = search.spec.trainer.nodes if search.spec.trainer else 1
        environments = node_environments(machine.slots[self.slot], nodes)
        own_folder = folder.path / resolved(call, environments[0])[1]["EVOSEARCH_OUTPUT"]
        folder.write_files(individual.name, call.files)
        own_folder.mkdir(parents=True, exist_ok=True)
        self._saved_models = SavedModels(machine.directory, own_folder, is_alone=len(machine.slots) == 1)
        if search.spec.trainer and search.spec.trainer.metrics_file:
            self._metrics_file = MetricsFile(search.spec, own_folder, self._series)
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
        except CannotStart as error:
            message = f"The trainer could not be started: {error}"
            self._failure_to_start = Failure(Reason.TRAINER_FAILED, message)
            self._nodes.end()
            on_exit()

    @property
    def has_exited(self) -> bool:
        return self._nodes.have_exited

    @property
    def at_its_start(self) -> Training:
        return Training(self._since, self._reader.readings, self._output)

    def look(self, now: datetime) -> Training | Ended:
        nodes, reader = self._nodes, self._reader
        if not nodes.are_done(now):
            reader.feed(nodes.read())
            file = None if reader.reads_records else self._metrics_file
            readings = file.look() if file else reader.readings
            if not (file and file.is_too_large):
                return Training(self._since, readings, self._output, reader.tail)
        nodes.end()
        readings, fault = self._read_to_the_end()
        if root_cause := nodes.root_cause():
            return Ended(self._since, now, readings, root_cause[0], self._output, root_cause[1].text)
        if self._saved_models and (warning := self._saved_models.keep()):
            readings.warn("shared folder", warning)
        return Ended(self._since, now, readings, self._failure_to_start or fault, self._output, reader.tail)

    def last_look(self) -> Training:
        """All that the trainer has reported by now. Call this only for an attempt that is to be cut short."""
        return Training(self._since, self._read_to_the_end()[0], self._output, self._reader.tail)

    def _read_to_the_end(self) -> tuple[Readings, Failure | None]:
        self._reader.feed(self._nodes.read(whole=True))
        readings, file = self._reader.close(), self._metrics_file
        return file.last_look() if file and not self._reader.reads_records else (readings, None)

    def stop(self) -> None:
        """Call it until the trainer has exited: it asks first, and kills after a grace period."""
        self._nodes.stop()

    def close(self) -> None:
        self._nodes.end()


def _read_again(
    folder: RunFolder, search: Search, individual: Individual, since: datetime
) -> tuple[Readings, Failure | None, LogReader]:
    spec, series = search.spec, asking.series_for(search.history, individual)
    reader, has_ended = LogReader(spec, series=series), individual.status.question is not None
    start, *later = stored_lines(folder.log(individual.name), individual.attempt, has_ended).split(LEFT_OUT)
    reader.feed(start)
    for part in later:
        reader.note_gap("The middle of its log was left out, so scores that it printed there are missing.")
        reader.feed(part)
    readings = reader.close()
    if not (spec.trainer and spec.trainer.metrics_file) or reader.reads_records:
        return readings, None, reader
    own_folder = Path(repeat_folder(str(folder.output(individual.name)), individual))
    return *MetricsFile(spec, own_folder, series, since.timestamp()).last_look(), reader


def ending_in(
    folder: RunFolder | None, search: Search, individual: Individual, now: datetime
) -> Ended | Lost:
    """The attempt of an individual that has waited for an answer, as it reads now."""
    since = individual.status.question.since if individual.status.question else None
    if folder and since and search.spec.trainer and folder.log(individual.name).exists():
        readings, fault, reader = _read_again(folder, search, individual, since)
        if not readings.depends_on_gap:
            return Ended(since, now, readings, fault, individual.status.output_path, reader.tail)
    return Lost("What it reported cannot be read again.")


def last_seen_in(folder: RunFolder, search: Search, individual: Individual) -> Training | None:
    """What the trainer of a killed run had reported, read again, since the journal's curve lags behind."""
    since = individual.status.attempt_start_time
    if not (search.spec.trainer and since and folder.log(individual.name).exists()):
        return None
    readings = _read_again(folder, search, individual, since)[0]
    # A log that met a full disk can end before the stored curve, which is the first attempt's own.
    stored, read = individual.status.curve, readings.curve
    is_behind = stored and read and not individual.status.retries and read.steps[-1] < stored.steps[-1]
    return None if is_behind else Training(since, readings, individual.status.output_path)
