"""One attempt as a subprocess: starting it, and saying what can be seen of it."""

import signal
from collections.abc import Callable
from datetime import datetime

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.contract.invocation import invocation
from evosearch.contract.log_reader import LogReader
from evosearch.local.folder import RunFolder
from evosearch.local.machine import Machine, located, resolved
from evosearch.local.metrics_file import MetricsFile
from evosearch.local.ports import port_variables
from evosearch.local.process import TrainerProcess
from evosearch.search import Search
from evosearch.search.seen import Ended, Failure, Training, bad_exit


class Attempt:
    def __init__(
        self, folder: RunFolder, search: Search, individual: Individual, slot: int, since: datetime
    ) -> None:
        self.number, self.slot = individual.attempt, slot
        self._folder, self._search, self._individual, self._since = folder, search, individual, since
        self._output = folder.output_path(individual.name)
        self._reader = LogReader(search.spec)
        self._metrics_file: MetricsFile | None = None
        self._process: TrainerProcess | None = None
        self._failure_to_start: Failure | None = None

    def start(self, machine: Machine, on_exit: Callable[[], None]) -> None:
        search, folder, individual = self._search, self._folder, self._individual
        output, files = (folder.path / self._output).resolve(), folder.files(individual.name).resolve()
        call = invocation(search.spec, individual, search.seed, str(output), str(files))
        environment = port_variables() | machine.slots[self.slot]
        command, variables = resolved(call, environment)
        folder.write_files(individual.name, call.files)
        (folder.path / variables["EVOSEARCH_OUTPUT"]).mkdir(parents=True, exist_ok=True)
        if search.spec.trainer and search.spec.trainer.metrics_file:
            self._metrics_file = MetricsFile(search.spec, folder.path / variables["EVOSEARCH_OUTPUT"])
        log = folder.log(individual.name)
        try:
            self._process = TrainerProcess(
                located(command) or [""],
                environment | variables,
                machine.directory,
                log,
                self.number,
                on_exit,
            )
        except (OSError, ValueError) as error:
            message = f"The trainer could not be started: {error}"
            self._failure_to_start = Failure(Reason.TRAINER_FAILED, message)
            on_exit()

    @property
    def has_exited(self) -> bool:
        return self._process.exit_code is not None if self._process else self._failure_to_start is not None

    def look(self, now: datetime) -> Training | Ended:
        process, reader = self._process, self._reader
        if not self.has_exited:
            reader.feed(process.read() if process else b"")
            readings = self._metrics_file.look() if self._metrics_file else reader.readings
            return Training(self._since, readings, self._output, reader.tail)
        failure = self._failure_to_start
        if process:
            process.end()
            while piece := process.read():
                reader.feed(piece)
            failure = _failure_of(process.exit_code)
        readings, fault = self._metrics_file.last_look() if self._metrics_file else (reader.close(), None)
        return Ended(self._since, now, readings, failure or fault, self._output, reader.tail)

    def stop(self) -> None:
        """Call it until the trainer has exited: it asks first, and kills after a grace period."""
        if self._process:
            self._process.stop()

    def close(self) -> None:
        if self._process:
            self._process.end()


def _failure_of(code: int | None) -> Failure | None:
    if not code:
        return None
    if code > 0:
        return bad_exit(code)
    guess = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
    message = f"The trainer was ended by signal {-code} ({signal.strsignal(-code)}){guess}."
    return Failure(Reason.TRAINER_FAILED, message)
