"""Puts back the user's files that the run of `init --run` has overwritten, moved or removed.

watcher/keeping.py sets a file aside when it hears that the script is about to change it. It cannot hear a
shell or every compiled library, so the models in the current folder are also kept before the run.
"""

import contextlib
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from evosearch.contract.model_files import is_a_model, is_data
from evosearch.errors import UserError
from evosearch.local.saved_models import listings

MOST_COPIED_BYTES = 2**29
_STORE = ".evosearch-earlier"
_OF_A_MODEL = re.compile(r"model|checkpoint|ckpt|weights", re.I)
# The user may edit or write these while the script runs.
_NO_MODELS = (".py", ".ipynb", ".sh", ".md", ".yaml", ".yml", ".toml", ".log", ".out")


class EarlierFiles:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._resources = contextlib.ExitStack()
        self.put_back: set[Path] = set()

    def __enter__(self) -> "EarlierFiles":
        self.store = Path.cwd() / _STORE
        try:
            self.store.mkdir()
        except FileExistsError:
            raise UserError(
                f"{_STORE}: another init is running here, or one was killed. This folder holds your files as"
                " they were before that run; take what you need, and remove it."
            ) from None
        except OSError:
            self.store = Path(tempfile.mkdtemp(prefix="evosearch-"))
        try:
            for kind in (signal.SIGTERM, signal.SIGHUP):
                self._handle(kind, lambda number, _: sys.exit(128 + number))
            self._keep_the_models()
            (self.store / "began").touch()
        except BaseException:
            shutil.rmtree(self.store)
            self._resources.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            for kind in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                self._handle(kind, signal.SIG_IGN)
            kept_files = [file for file in (self.store / "files").rglob("*") if _is_kept(file)]
            if failures := [failure for file in kept_files if (failure := self._restore(file))]:
                raise UserError("\n".join(failures))
            shutil.rmtree(self.store)
        if self.put_back:
            self._say(f"The run changed these files, which are now as they were: {_few(self.put_back)}")

    def _handle(self, kind: signal.Signals, handler: Any) -> None:
        # Under nohup, SIGHUP is ignored and has to stay so. Only the main thread can set a handler.
        with contextlib.suppress(ValueError):
            if signal.getsignal(kind) != signal.SIG_IGN:
                self._resources.callback(signal.signal, kind, signal.signal(kind, handler))

    def _keep_the_models(self) -> None:
        room, large = min(MOST_COPIED_BYTES, shutil.disk_usage(self.store).free // 4), set()
        for size, file in sorted({(file.stat().st_size, file.resolve()) for file in _models()}):
            kept = self.store / "files" / file.relative_to(file.anchor)
            kept.parent.mkdir(parents=True, exist_ok=True)
            if (room := room - size) >= 0:
                shutil.copy2(file, kept)
                continue
            large.add(file)
            # A second name is enough against whatever removes or replaces the file.
            with contextlib.suppress(OSError):
                if os.access(file.parent, os.W_OK):
                    kept.hardlink_to(file)
        if large:
            self._say(
                f"Too large to copy: {_few(large)}. What Python, PyTorch, safetensors, h5py, XGBoost or"
                " LightGBM saves over them is undone, but not what other compiled code writes into them."
            )

    def _restore(self, kept: Path) -> str | None:
        """Returns what went wrong."""
        file = "/" / kept.relative_to(self.store / "files")
        if os.path.lexists(file) and _version(file) == _version(kept):
            return None
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            # To write into it would also change whatever the run has linked it to.
            if os.access(file.parent, os.W_OK):
                file.unlink(missing_ok=True)
            shutil.move(kept, file)
        except OSError as error:
            return f"{file}: could not be put back ({error.strerror}); its earlier content is in {kept}"
        self.put_back.add(file)
        return None


def _models() -> Iterator[Path]:
    for folder, names in listings(Path()):
        for file in (folder / name for name in names):
            path = file.as_posix()
            is_likely = is_a_model(path) or (_OF_A_MODEL.search(path) and file.suffix not in _NO_MODELS)
            if is_likely and not is_data(path) and os.access(file, os.R_OK | os.W_OK):
                yield file


def _is_kept(path: Path) -> bool:
    return (path.is_symlink() or path.is_file()) and path.suffix != ".evosearch-partial"


def _version(file: Path) -> tuple[int, int]:
    status = file.lstat()
    return status.st_size, status.st_mtime_ns


def _few(files: set[Path]) -> str:
    names = sorted(map(os.path.relpath, files))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
