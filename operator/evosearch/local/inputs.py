"""The files on this machine that a trainer depends on, as far as its spec and its source tell.

A run records where its trainers start and what those files hold, so that the next run starts them in the same
place and can name what was edited. On a cluster the image settles both.
"""

import ast
import contextlib
import hashlib
import itertools
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from evosearch.api.parameters import leaves
from evosearch.api.spec import SearchSpec
from evosearch.contract.passing import all_templates
from evosearch.local.folder import Origin, RunFolder

_MOST_SCRIPTS, _LARGEST_SCRIPT, _LONGEST_PATH = 200, 2**20, 255
_SEPARATORS = re.compile(r"""[\s=,:;'"<>|&()\[\]{}]+""")
# Other programs write to these between two runs.
_OUTPUT_NAME = re.compile(r"(.*[._-])?(te?mp|out|outputs?|logs?|results?|checkpoints?|cache|wandb|mlruns)")
SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".r", ".jl", ".js", ".lua", ".pl", ".rb")
# Of each file or folder. Beyond that, a file's size and time stand for its content.
_MOST_BYTES_READ, _MOST_FILES = 64 * 2**20, 2000
_CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")


def scripts_of(spec: SearchSpec, folder: Path) -> dict[Path, str]:
    """The source of each script that the trainer names, and of those beside it that these use."""
    sources: dict[Path, str] = {}
    waiting = [path for text in _spec_texts(spec) for path in _scripts_named(text, folder)]
    roots = list(dict.fromkeys([*(path.parent for path in waiting), folder]))
    while waiting and len(sources) < _MOST_SCRIPTS:
        if (path := waiting.pop(0)) in sources:
            continue
        with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            sources[path] = source = file.read(_LARGEST_SCRIPT)
            waiting += (
                _imported(path, source, roots) if path.suffix == ".py" else _scripts_named(source, folder)
            )
    return sources


def data_of(spec: SearchSpec, folder: Path, scripts: dict[Path, str]) -> list[Path]:
    """The other files and folders that the spec or a script names."""
    found = [path for text in _spec_texts(spec) for path in _paths_named(text, folder)]
    for script, source in scripts.items():
        if script.suffix != ".py":
            found += _paths_named(source, folder)
            continue
        for node in python_nodes(source):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found += [path for base in (folder, script.parent) if (path := _existing(node.value, base))]
    inputs = [path for path in dict.fromkeys(found) if not _OUTPUT_NAME.fullmatch(path.name)]
    return [path for path in inputs if path not in scripts and not folder.is_relative_to(path)]


def named_by_the_command(spec: SearchSpec, folder: Path) -> list[Path]:
    """The files, folders and modules that the trainer's command line names."""
    command_line = _spec_texts(spec)[0]
    words = [*spec.trainer.command, *spec.trainer.args] if spec.trainer else []
    named = [path for word in words for path in _paths_named(word, folder)]
    return named + _scripts_named(command_line, folder)


def is_an_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def python_nodes(source: str) -> Iterator[ast.AST]:
    """None for text that is not Python."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        yield from ast.walk(tree)


def _spec_texts(spec: SearchSpec) -> list[str]:
    assert spec.trainer
    choices = [leaf for parameter in spec.parameters for leaf in leaves(parameter.values)]
    texts = [template.text for template in all_templates(spec.trainer)]
    # `-m` and its module are read together.
    command_line = " ".join(spec.trainer.command + spec.trainer.args)
    return [command_line, *texts, *(choice for choice in choices if isinstance(choice, str))]


def _paths_named(text: str, folder: Path) -> list[Path]:
    names = dict.fromkeys([text, text.partition("=")[2], *_SEPARATORS.split(text)])
    return [path for name in names if (path := _existing(name, folder))]


def _existing(name: str, folder: Path) -> Path | None:
    if not name.strip("./") or len(name) > _LONGEST_PATH or name.startswith(("/dev", "/proc", "/sys")):
        return None
    path = Path(os.path.normpath(folder / name))
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() or path.is_dir():
            return path
    return None


def _scripts_named(text: str, folder: Path) -> list[Path]:
    scripts = [path for path in _paths_named(text, folder) if path.suffix.lower() in SCRIPT_SUFFIXES]
    for module in re.findall(r"(?<!\S)-m\s+(\w[\w.]*)", text):
        scripts += _module_files(module, [folder]) + _module_files(f"{module}.__main__", [folder])
    return scripts


def _imported(script: Path, source: str, roots: list[Path]) -> list[Path]:
    found = []
    for node in python_nodes(source):
        if isinstance(node, ast.Import):
            found += [path for alias in node.names for path in _module_files(alias.name, roots)]
        elif isinstance(node, ast.ImportFrom):
            bases = list(script.parents)[node.level - 1 : node.level] if node.level else roots
            modules = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
            found += [path for module in modules for path in _module_files(module, bases)]
    return found


def _module_files(module: str, roots: list[Path]) -> list[Path]:
    stem = module.strip(".").replace(".", "/")
    names = (f"{stem}.py", f"./{stem}/__init__.py")
    return [path for root in roots for name in names if (path := _existing(name, root))]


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


def note_scripts(folder: RunFolder) -> list[str]:
    """Before a trainer starts. Returns the scripts that were edited since the one before it started."""
    return _note_changes(folder, lambda path: path.suffix.lower() in SCRIPT_SUFFIXES)


def note_outputs(folder: RunFolder) -> None:
    """At the end of a run. What changed while trainers ran is taken for their output, and is no edit."""
    _note_changes(folder, _may_be_output)


def _note_changes(folder: RunFolder, is_wanted: Callable[[Path], bool]) -> list[str]:
    if not (origin := folder.origin()):
        return []
    changed = {}
    for name, before in origin.digests.items():
        path = origin.working_directory / name
        with contextlib.suppress(OSError):  # An editor may remove a file for a moment.
            if is_wanted(path) and (digest := _digest(path)[0]) != before:
                changed[name] = digest
    if changed:
        folder.save_origin(origin.but(digests=origin.digests | changed))
    return list(changed)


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
