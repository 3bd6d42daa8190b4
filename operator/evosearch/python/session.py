"""A study's runner, shared by threads, and the folder that it holds while there is work.

The folder is let go whenever the study rests, so that a notebook which was left open locks nobody out.
"""

import contextlib
import os
import secrets
import signal
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from evosearch.api.base import Json
from evosearch.api.spec import SearchSpec
from evosearch.clock import utc_now
from evosearch.local.driver import Driver, open_folder
from evosearch.local.folder import FolderError, RunFolder
from evosearch.local.trial_runner import TrialRunner
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search

_SAVE_SECONDS = 1
_by_folder: "weakref.WeakValueDictionary[Path, Session]" = weakref.WeakValueDictionary()


class Session:
    def __init__(self, written: Json, spec: SearchSpec, path: Path | None) -> None:
        self.lock = threading.Condition()
        self._path, self._process = path, os.getpid()
        self._folder_lock: contextlib.ExitStack | None = None
        self._let_go = threading.Event()
        self._is_replaced = False
        if path is None:
            self.runner = TrialRunner(Driver(_search_in_memory(spec)))
            return
        # A notebook's cell that is run again makes the new study while the old one is still alive.
        earlier = _by_folder.get(path)
        if earlier:
            earlier.rest()
        self._hold(path, written)
        if earlier:
            earlier._is_replaced = True
        _by_folder[path] = self

    @contextlib.contextmanager
    def turn(self) -> Iterator[TrialRunner]:
        """The runner, for one thread, with Ctrl-C put off so that no record is left half made."""
        with self.lock, interrupts_held():
            if self._is_replaced:
                raise FolderError(f"{self._path}: a newer Study has taken this folder over; use that one")
            if self._path and not self._folder_lock:
                self._hold(self._path)
            yield self.runner

    def rest(self) -> None:
        """Gives back the open trials, stops the clock, and lets go of the folder until the next turn."""
        if os.getpid() != self._process:  # a forked child, at its exit
            return
        with self.lock, interrupts_held():
            held, self._folder_lock = self._folder_lock, None
            self._let_go.set()
            try:
                if held or not self._path:
                    self.runner.close()
            finally:
                if held:
                    held.close()
                self.lock.notify_all()

    def _hold(self, path: Path, written: Json | None = None) -> None:
        """Lock the folder, and open its search. Without a spec as `written`, the stored one holds."""
        folder = RunFolder(path)
        with contextlib.ExitStack() as stack:
            stack.enter_context(folder.locked())
            if folder.holds_a_search() and folder.search().spec.get("trainer"):
                raise FolderError(
                    f"{path}: holds a search that has a trainer. Go on with it by `evosearch run`, read it"
                    " with evosearch.load(), or name another folder."
                )
            driver = open_folder(folder, path.name, written or folder.search().spec, is_applied=bool(written))
            self._folder_lock = stack.pop_all()
        self.runner, self._let_go = TrialRunner(driver), threading.Event()
        threading.Thread(target=self._keep_status_fresh, args=[self._let_go], daemon=True).start()

    def _keep_status_fresh(self, let_go: threading.Event) -> None:
        """The caller's thread may train for hours without a call."""
        while not let_go.wait(_SAVE_SECONDS):
            # The caller hears of a full disk with its next result.
            with self.lock, contextlib.suppress(OSError):
                if not let_go.is_set():
                    self.runner.catch_up()


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    """A first Ctrl-C takes effect when the block ends, and a second at once."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    is_held = False

    def hold(number: int, frame: FrameType | None) -> None:
        nonlocal is_held
        is_held = not is_held
        if not is_held:
            before(number, frame)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if is_held:
            before(signal.SIGINT, None)


def _search_in_memory(spec: SearchSpec) -> Search:
    seed = secrets.randbits(31) if spec.seed is None else spec.seed
    search = Search(spec, seed, lambda index: f"individual-{index}" if index >= 0 else f"inherited{index}")
    if spec.warm_start:
        search.take_warm_start(earlier_results(spec.warm_start), utc_now())
    return search
