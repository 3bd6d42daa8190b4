"""Sets a file aside just before the script overwrites, moves or removes it. earlier_files.py puts it back.

The file gets a second name in the folder EVOSEARCH_EARLIER, which takes no time and no room.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import stat
import sys
import threading
from pathlib import Path
from typing import Any, Callable  # noqa: UP035 (before 3.9, that of collections.abc takes no subscript)

from .notes import listen

_STORE = Path(os.environ["EVOSEARCH_EARLIER"])
_BEGAN = (_STORE / "began").stat().st_mtime_ns
_LARGE_BYTES = 2**28
_made: set[Path] = set()
_inside = threading.local()


def hear(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook."""
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        _guard(arguments[0], is_written=True, is_emptied=bool(arguments[2] & os.O_TRUNC))
    elif event == "os.truncate":
        _guard(arguments[0], is_written=True)
    elif event == "shutil.rmtree" or (event == "os.remove" and arguments[1] == -1):
        _guard(arguments[0])
    elif event == "os.rename":
        _guard(arguments[0])
        _guard(arguments[1])


def _guard(name: Any, is_written: bool = False, is_emptied: bool = False) -> None:
    if getattr(_inside, "a_guard", False) or not isinstance(name, (str, bytes, os.PathLike)):
        return
    _inside.a_guard = True
    try:
        path = Path(os.fsdecode(name))
        if is_written:
            _before_writing(Path(os.path.realpath(path)), is_emptied)
        else:
            path = Path(os.path.realpath(path.parent), path.name)
            for file in path.rglob("*") if os.path.isdir(path) and not path.is_symlink() else [path]:  # noqa: PTH112
                _set_aside(file)
    except (FileNotFoundError, FileExistsError):
        pass  # Another of the script's processes came first.
    except OSError as error:
        # A script may catch any lesser exception, and write all the same.
        raise SystemExit(f"evosearch: stopped, since {name!s} could not be kept safe: {error}") from None
    finally:
        _inside.a_guard = False


def _before_writing(file: Path, is_emptied: bool) -> None:
    if not os.path.lexists(file):
        _made.add(file)
    elif _set_aside(file) and file.stat().st_nlink > 1:
        # A write would reach the content under both names, so the script gets a file of its own.
        if is_emptied:
            file.unlink()
        else:
            _copy(file, file)
            os.utime(file)


def _set_aside(file: Path) -> bool:
    """False if it is not one of the user's earlier files."""
    try:
        status = file.lstat()
    except OSError:
        return False
    # An empty file may be a lock, which must stay the file that it is.
    has_content = (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and status.st_size
    is_new = file in _made or min(status.st_mtime_ns, status.st_ctime_ns) > _BEGAN
    if not has_content or is_new or _is_a_librarys(file):
        return False
    kept = _STORE / "files" / file.relative_to(file.anchor)
    if not os.path.lexists(kept):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):
            if os.access(file.parent, os.W_OK):
                os.link(file, kept, follow_symlinks=False)
        if not os.path.lexists(kept):  # as on another disk
            _copy(file, kept)
    return True


def _is_a_librarys(file: Path) -> bool:
    """Such as those in ~/.cache, which other programs share."""
    is_hidden = str(file).startswith(os.path.expanduser("~/.")) and _STORE.parent not in file.parents  # noqa: PTH111
    return is_hidden or file.suffix == ".pyc" or file.parts[1] in ("proc", "sys")


def _copy(file: Path, to: Path) -> None:
    size = file.lstat().st_size
    if 2 * size > shutil.disk_usage(to.parent).free:
        raise OSError("the disk has too little room for a copy")
    if size > _LARGE_BYTES:
        sys.stderr.write(f"evosearch: copying {file} ({size / 1e9:.1f} GB), to put it back after the run\n")
    partial = to.with_name(f"{os.getpid()}.evosearch-partial")
    shutil.copy2(file, partial, follow_symlinks=False)
    partial.replace(to)


def _watch_a_saver(owner: str, function: str, keyword: str, module: Any) -> None:
    def saving(_: None, *args: Any, **keywords: Any) -> None:
        _guard(args[1] if len(args) > 1 else keywords[keyword], is_written=True, is_emptied=True)

    listen(getattr(module, owner, module), function, saving, is_before=True)


def _watch_h5py(files: Any) -> None:
    def opening(_: None, file: Any, name: Any, mode: str = "r", *rest: Any, **more: Any) -> None:
        if mode in ("w", "a", "r+"):
            _guard(name, is_written=True, is_emptied=mode == "w")

    listen(files.File, "__init__", opening, is_before=True)


# These write from compiled code, which no audit hook hears.
HOOKS: dict[str, Callable[[Any], None]] = {
    "torch.serialization": functools.partial(_watch_a_saver, "", "save", "f"),
    "safetensors.torch": functools.partial(_watch_a_saver, "", "save_file", "filename"),
    "xgboost.core": functools.partial(_watch_a_saver, "Booster", "save_model", "fname"),
    "lightgbm.basic": functools.partial(_watch_a_saver, "Booster", "save_model", "filename"),
    "h5py._hl.files": _watch_h5py,
}
