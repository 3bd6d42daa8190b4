"""A trainer as a subprocess that cannot outlive its runner.

Each trainer joins the process group of a guard: a shell that waits on a pipe from the runner, and kills the
group when the pipe closes. The kernel closes it however the runner dies. A process that has left the group,
as the workers of torchrun do, is found by a mark in its environment.
"""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

GRACE_SECONDS = 5
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")
_MARK = "EVOSEARCH_LOG"
_PIECE = 2**20


class TrainerProcess:
    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], log: Path, on_exit: Callable[[], None]
    ) -> None:
        """Raises OSError, or ValueError for a NUL in an argument, if the program cannot be started."""
        self._log_path = log.resolve()
        self._guard = subprocess.Popen(
            _GUARD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            # A file, unlike a pipe, never makes a trainer wait for a runner that is fitting a model.
            with log.open("wb") as output:
                self._process = subprocess.Popen(
                    command,
                    env={**env, _MARK: str(self._log_path)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=self._guard.pid,
                )
        except BaseException:
            self._guard.communicate()
            raise
        self._log = log.open("rb")
        self._asked_to_stop: float | None = None
        threading.Thread(target=self._await_exit, args=[on_exit], daemon=True).start()

    @property
    def exit_code(self) -> int | None:
        """Negative for a signal."""
        return self._process.returncode

    def read(self) -> bytes:
        """The next piece of its output, or nothing for now."""
        return self._log.read(_PIECE)

    def stop(self) -> None:
        """SIGTERM on the first call, and SIGKILL on any that comes after the grace period."""
        if self._asked_to_stop is None:
            self._asked_to_stop = time.monotonic()
            self._signal(signal.SIGTERM)
        elif time.monotonic() - self._asked_to_stop > GRACE_SECONDS:
            self._signal(signal.SIGKILL)

    def kill_group(self) -> None:
        """Like a container's, a trainer's children end with it."""
        self._signal(signal.SIGKILL)

    def close(self) -> None:
        self.kill_group()
        self._guard.communicate()
        self._log.close()
        # A look at every process costs too much to spend on each trainer that ended well.
        if self.exit_code != 0 or self._asked_to_stop is not None:
            kill_strays(self._log_path)

    def _signal(self, number: int) -> None:
        # The guard has not been waited for, so nobody else can have been given its number.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, number)

    def _await_exit(self, on_exit: Callable[[], None]) -> None:
        self._process.wait()
        on_exit()


def kill_strays(logs: Path) -> None:
    """End whatever is left of the trainers whose log is this file, or lies in this folder."""
    logs, deadline = logs.resolve(), time.monotonic() + GRACE_SECONDS
    while (
        strays := [p for p in psutil.process_iter() if _is_marked(p, logs)]
    ) and time.monotonic() < deadline:
        for stray in strays:
            with contextlib.suppress(psutil.Error):
                stray.kill()
        time.sleep(0.01)


def _is_marked(process: psutil.Process, logs: Path) -> bool:
    try:
        mark = process.environ().get(_MARK)
    except (psutil.Error, OSError):
        return False
    return mark is not None and Path(mark).is_relative_to(logs)
