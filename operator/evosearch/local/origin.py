"""Where a local search's trainers start, and what their files held, so that a resumed run can tell.

On a cluster the image settles both.
"""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from evosearch.api.spec import SearchSpec
from evosearch.local.folder import Origin, RunFolder
from evosearch.local.inputs import SCRIPT_SUFFIXES, data_of, scripts_of

# Of each file or folder. Beyond that, a file's size and time stand for its content.
_MOST_BYTES_READ, _MOST_FILES = 64 * 2**20, 2000
_CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")


def working_directory(folder: RunFolder) -> Path:
    """Where the search's trainers started before, if that can be found, and otherwise here."""
    origin = folder.origin()
    if not origin:
        return Path.cwd()
    # A project that was moved or copied with its run folder inside goes on in its new place.
    if origin.run_folder.is_relative_to(origin.working_directory):
        depth = len(origin.run_folder.relative_to(origin.working_directory).parts)
        moved = Path(os.path.normpath(folder.path.resolve().joinpath(*[".."] * depth)))
        relative = [name for name in origin.digests if not Path(name).is_absolute()]
        if relative and all((moved / name).exists() for name in relative):
            return moved
    return origin.working_directory if origin.working_directory.is_dir() else Path.cwd()


def note_origin(folder: RunFolder, spec: SearchSpec, directory: Path) -> list[str]:
    """Records the trainer's files as they are now, and returns those that were edited since the last run."""
    before, run_folder = folder.origin(), folder.path.resolve()
    scripts = scripts_of(spec, directory)
    data = [path for path in data_of(spec, directory, scripts) if not _overlap(path.resolve(), run_folder)]
    digests, edited = {}, []
    for path in [*scripts, *data]:
        name = str(path.relative_to(directory) if path.is_relative_to(directory) else path)
        digests[name], changed_at = _digest(path)
        # A run that was killed could not note its outputs, so their time has to tell.
        has_changed = before is not None and before.digests.get(name, digests[name]) != digests[name]
        if has_changed and (not _may_be_output(path) or changed_at > folder.last_sign_of_life()):
            edited.append(name)
    folder.save_origin(Origin(working_directory=directory, run_folder=run_folder, digests=digests))
    return edited


def note_outputs(folder: RunFolder) -> None:
    """At the end of a run. What changed while trainers ran is taken for their output, and is no edit."""
    if origin := folder.origin():
        paths = {name: origin.working_directory / name for name in origin.digests}
        now = {
            name: _digest(path)[0] for name, path in paths.items() if _may_be_output(path) and path.exists()
        }
        folder.save_origin(origin.but(digests=origin.digests | now))


def _may_be_output(path: Path) -> bool:
    return path.suffix.lower() not in (*SCRIPT_SUFFIXES, *_CONFIG_SUFFIXES)


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _digest(path: Path) -> tuple[str, float]:
    """A digest of a file or folder, and when it last changed."""
    digest, bytes_left, changed_at = hashlib.sha256(), _MOST_BYTES_READ, path.stat().st_ctime
    for file in itertools.islice(_files_in(path), _MOST_FILES):
        with contextlib.suppress(OSError):
            facts = file.stat()
            changed_at = max(changed_at, facts.st_ctime)
            digest.update(os.fsencode(f"{file.relative_to(path)} {facts.st_size} "))
            if facts.st_size <= bytes_left and file.is_file():
                bytes_left -= facts.st_size
                digest.update(file.read_bytes())
            else:
                digest.update(str(int(facts.st_mtime)).encode())
    return digest.hexdigest()[:16], changed_at


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for parent, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
