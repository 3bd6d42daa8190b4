"""A trainer as a subprocess that cannot outlive its runner.

Each trainer joins the process group of a guard: a shell that waits on a pipe from the runner, and kills the
group when the pipe closes. The kernel closes it however the runner dies. A process that has left the group,
as the workers of torchrun do, is found by a mark in its environment.
"""

import contextlib
import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import psutil

from evosearch.local.output import Output, StoredLog

GRACE_SECONDS = 5
# Its standard error is the pipe that the trainer prints to, whose last lines it adds to the log.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; cat <&2 & sleep 0.1; kill -s KILL 0")
_MARK = "EVOSEARCH_LOG"
_KERNEL_PIDS = (0, 2)
_LOOKS_DURING_EXEC = 100


class CannotStart(Exception):
    """The trainer's command cannot be run. A fault of the run folder is an OSError instead."""


class TrainerProcess:
    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        directory: Path,
        log: Path,
        attempt: int,
        on_exit: Callable[[], None],
    ) -> None:
        self._log_path = log.resolve()
        self._older_processes = set(psutil.pids())
        self._asked_to_stop: float | None = None
        self._has_ended = False
        self.exit_time = math.inf
        """By the monotonic clock, which orders the exits of an attempt's nodes."""
        stored = StoredLog(log, attempt)
        reading, writing = os.pipe()
        self.output = Output(reading, stored)
        with os.fdopen(writing, "wb") as pipe:
            self._guard = subprocess.Popen(
                _GUARD, stdin=subprocess.PIPE, stdout=stored.file, stderr=reading, process_group=0
            )
            try:
                self._process = subprocess.Popen(
                    command,
                    cwd=directory,
                    env={**env, _MARK: str(self._log_path)},
                    stdin=subprocess.DEVNULL,
                    stdout=pipe,
                    stderr=pipe,
                    process_group=self._guard.pid,
                )
            except BaseException as error:
                self.end()
                if isinstance(error, OSError | ValueError):  # the second is for a NUL in an argument
                    raise CannotStart(error) from None
                raise
        threading.Thread(target=self._await_exit, args=[on_exit], daemon=True).start()

    @property
    def exit_code(self) -> int | None:
        """Negative for a signal."""
        return self._process.returncode

    def stop(self) -> None:
        """SIGTERM on the first call, and SIGKILL on any that comes after the grace period."""
        if self._asked_to_stop is None:
            self._asked_to_stop = time.monotonic()
            self._signal(signal.SIGTERM)
        elif time.monotonic() - self._asked_to_stop > GRACE_SECONDS:
            self._signal(signal.SIGKILL)

    def end(self) -> None:
        """Ends whatever the trainer started, as the end of a container does. `output` is then whole."""
        if not self._has_ended:
            self._has_ended = True
            self._signal(signal.SIGKILL)
            self._guard.communicate()
            kill_strays(self._log_path, self._older_processes)
            self.output.end()

    def _signal(self, number: int) -> None:
        # The guard has not been waited for, so nobody else can have been given its number.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, number)

    def _await_exit(self, on_exit: Callable[[], None]) -> None:
        self._process.wait()
        self.exit_time = time.monotonic()
        on_exit()


def kill_strays(logs: Path, innocent: Collection[int] = ()) -> None:
    """End whatever is left of the trainers whose log is this file, or lies in this folder.

    Reading every process's environment is slow, so the ids in `innocent` are passed over.
    """
    logs, deadline = logs.resolve(), time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline:
        strays = [pid for pid in psutil.pids() if pid not in innocent and _is_marked(pid, logs)]
        if not strays:
            return
        for stray in strays:
            _kill_with_descendants(stray)
        time.sleep(0.01)


def _kill_with_descendants(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _is_marked(pid: int, logs: Path) -> bool:
    try:
        mark = _environment(psutil.Process(pid)).get(_MARK)
    except (psutil.Error, OSError):
        return False
    return mark is not None and Path(mark).is_relative_to(logs)


def _environment(process: psutil.Process) -> dict[str, str]:
    """In the middle of an exec, a process shows neither arguments nor environment, so this waits for both."""
    if (environment := process.environ()) or process.ppid() in _KERNEL_PIDS:
        return environment
    for _ in range(_LOOKS_DURING_EXEC):
        if process.cmdline():
            break
        time.sleep(0.005)
    return process.environ()


def cause_of_signal(number: int) -> str:
    """How a message says that a process was ended by this signal."""
    guess = ", as happens when memory runs out" if number == signal.SIGKILL else ""
    return f"was ended by signal {number} ({signal.strsignal(number)}){guess}"
