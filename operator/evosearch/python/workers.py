"""Calling a function in several processes at once.

Processes, since threads would share the GIL and the seeds of torch and numpy, could not be stopped, and would
all end with one crash. Each is a new interpreter, since CUDA does not survive a fork, and gets the function
by cloudpickle, which can send lambdas and a notebook's functions. The caller's script is not run again.
"""

import contextlib
import io
import linecache
import marshal
import os
import signal
import subprocess
import sys
from multiprocessing import connection
from types import CodeType
from typing import Any

import cloudpickle

from evosearch.local.machine import threads_for_each
from evosearch.local.process import GRACE_SECONDS, cause_of_signal
from evosearch.python.calling import Function, Outcome, Raised
from evosearch.python.session import interrupts_held
from evosearch.python.trials import Trial, Trials
from evosearch.python.worker import READY, Yielded

_LOOK_SECONDS = 0.2
# It leads a worker's process group, and kills the group when its input closes, however this process dies.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from evosearch.python.worker import serve;"
    " serve(int(sys.argv[1]))"
)


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        self.trial: Trial | None = None
        self.has_loaded = self.is_ready = False
        self.has_failed = False
        """A failed call may have spoilt the process for all later ones, as a CUDA assert does."""
        self.pipe, theirs = connection.Pipe()
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                env=environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=self._guard.pid,
            )

    def send(self, message: object) -> None:
        # A worker that has died is noticed when it is next read.
        with contextlib.suppress(ConnectionError):
            self.pipe.send(message)

    def end(self, grace_seconds: float = 0) -> None:
        """Its children end with it. One that waits for a trial exits by itself when the pipe closes."""
        self.pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(grace_seconds)
        os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.communicate()
        self.process.wait()


class Workers:
    def __init__(self, function: Function, count: int, trials: Trials) -> None:
        self._pickled = _pickled(function)
        self._count, self._trials = count, trials
        self._environment = threads_for_each(count) | dict(os.environ)
        self._workers: list[_Worker] = []

    def train(self) -> None:
        """Call the function until the study has no more trials, and no call is under way."""
        try:
            self._start(self._count)
            while not self._are_idle():
                self._listen()
            while self._hand_out():
                self._listen()
        finally:
            self._end_all()

    def _start(self, count: int) -> None:
        for _ in range(count):
            self._workers.append(_Worker(self._environment))
        for worker in self._workers[-count:]:
            worker.send((sys.argv, *self._pickled))

    def _hand_out(self) -> bool:
        """Returns whether any worker has something to do."""
        for worker in self._workers:
            if worker.is_ready:
                if not (trial := self._trials.ask() if self._are_idle() else self._trials.poll()):
                    break
                worker.trial, worker.is_ready = trial, False
                worker.send(trial._context)
        return not self._are_idle()

    def _are_idle(self) -> bool:
        return all(worker.is_ready for worker in self._workers)

    def _listen(self) -> None:
        connection.wait([worker.pipe for worker in self._workers], _LOOK_SECONDS)
        for worker in list(self._workers):
            # Asked first: what a worker sent before it died is still to be read.
            has_exited = worker.process.poll() is not None
            if worker.pipe.poll():
                has_exited = not self._receive(worker)
            elif not has_exited and worker.trial and worker.trial.should_stop():
                self._trials.tell(worker.trial, None)
                self._replace(worker)
            if has_exited:
                self._bury(worker)
            elif worker.has_failed:
                self._replace(worker, GRACE_SECONDS)

    def _receive(self, worker: _Worker) -> bool:
        """Takes one message. Returns False if the worker has closed its end."""
        with interrupts_held():
            try:
                message = worker.pipe.recv()
            except (EOFError, OSError):
                return False
            if message == READY:
                worker.has_loaded = worker.is_ready = True
            elif not worker.has_loaded:
                raise RuntimeError(f"A worker process could not load the function:\n{message.traceback}")
            elif worker.trial and isinstance(message, Yielded):
                should_stop = worker.trial.report(message.value)
                worker.send(should_stop)
                if should_stop:  # its generator is left to clean up
                    self._finish(worker, None)
            else:
                self._finish(worker, message)
        return True

    def _finish(self, worker: _Worker, outcome: Outcome) -> None:
        trial, worker.trial = worker.trial, None
        if trial:
            self._trials.tell(trial, outcome)
        worker.has_failed = isinstance(outcome, Raised) or (trial is not None and trial._has_failed())

    def _bury(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.end(GRACE_SECONDS)
        code = worker.process.returncode
        cause = f"exited with code {code}" if code >= 0 else cause_of_signal(-code)
        if not worker.has_loaded:
            raise RuntimeError(f"A worker process {cause} while it loaded the function.")
        self._finish(worker, Raised(f"The worker process {cause}."))
        self._start(1)

    def _replace(self, worker: _Worker, grace_seconds: float = 0) -> None:
        self._workers.remove(worker)
        worker.end(grace_seconds)
        self._start(1)

    def _end_all(self) -> None:
        with contextlib.ExitStack() as ending:
            for worker in self._workers:
                ending.callback(worker.end, GRACE_SECONDS if worker.is_ready else 0)
            for worker in self._workers:
                # After a Ctrl-C, a result may be on its way.
                if worker.trial and worker.pipe.poll():
                    self._receive(worker)
                if worker.is_ready:
                    worker.pipe.close()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would drop the name of the code's file. Marshal keeps it.
        if isinstance(value, CodeType):
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _pickled(function: Function) -> tuple[bytes, dict[str, list[str]]]:
    """The function as bytes, and the lines of its files for tracebacks. A notebook's are on no disk."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(function)
    except Exception as error:
        raise TypeError(
            f"The function cannot be sent to a worker process: {error}. Make that object inside the"
            " function, or run `for trial in study` in several threads."
        ) from error
    return file.getvalue(), pickler.sources
