"""One attempt as subprocesses: starting it, and saying what can be seen of it."""

from collections.abc import Callable
from datetime import datetime

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.contract.calls import loading_the_hook
from evosearch.contract.invocation import invocation
from evosearch.contract.log_reader import LogReader
from evosearch.local.folder import RunFolder
from evosearch.local.machine import Machine, located, resolved
from evosearch.local.metrics_file import MetricsFile
from evosearch.local.nodes import Nodes, node_environments
from evosearch.local.process import TrainerProcess
from evosearch.search import Search
from evosearch.search.seen import Ended, Failure, Training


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
