"""`init --run`: one real run of the user's command, and the options that its script turned out to have."""

import ast
import itertools
import json
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from evosearch.api.base import Json
from evosearch.contract.calls import loading_the_hook
from evosearch.errors import UserError
from evosearch.local.inputs import python_nodes
from evosearch.local.machine import inherited_environment
from evosearch.local.process import CannotStart, TrainerProcess
from evosearch.specfile.init.option import Option
from evosearch.specfile.init.script import replaces

# A shorter run is left to end by itself, since its last lines may hold the score that counts.
SHORTEST_SECONDS = 30.0
_MOST_LOG_BYTES = 32 * 2**20
_MOST_FILES = 10_000
_TAGGED_LINE = re.compile(rb'\{"evosearch": .*\n')
_FOR_INPUT = re.compile(r"data|cache|root|pretrain|vocab|tokenizer|input|load|resume", re.I)
_FOR_OUTPUT = re.compile(r"out|save|log|ckpt|checkpoint|snapshot|result|run|exp", re.I)
_TURNS_SAVING_ON = re.compile(r"(out|output|save)_?(dir|directory|folder)", re.I)


@dataclass(frozen=True)
class RealRun:
    log: bytes
    notes: list[Json]
    """What watcher.py wrote, from all processes."""
    began: float
    """By the clock of the file system."""


def watched(
    command: list[str], has_seen_enough: Callable[[bytes], bool], show: Callable[[bytes], None]
) -> RealRun:
    """Runs the command until it ends, its log holds enough, or the user presses Ctrl-C."""
    with tempfile.TemporaryDirectory(prefix="evosearch-") as name:
        folder = Path(name)
        notes, output = folder / "notes", folder / "output"
        notes.touch()
        output.mkdir()
        began, environment = notes.stat().st_mtime, inherited_environment(Path.cwd())
        environment |= loading_the_hook(environment) | {
            "EVOSEARCH_WATCHER": str(Path(__file__).with_name("watcher.py")),
            "EVOSEARCH_NOTES": str(notes),
            "EVOSEARCH_OUTPUT": str(output),
            "EVOSEARCH_SEED": "0",
        }
        has_exited = threading.Event()
        try:
            process = TrainerProcess(command, environment, Path.cwd(), folder / "log", 1, has_exited.set)
        except CannotStart as error:
            raise UserError(f"The command could not be started: {error}") from None
        try:
            log = _log_of(process, has_exited, has_seen_enough, show)
            while not has_exited.is_set():
                process.stop()
                has_exited.wait(0.1)
        finally:
            process.end()
        # The last note is incomplete if the script was killed while it wrote.
        return RealRun(log, [json.loads(line) for line in notes.read_bytes().split(b"\n")[:-1]], began)


def _log_of(
    process: TrainerProcess,
    has_exited: threading.Event,
    has_seen_enough: Callable[[bytes], bool],
    show: Callable[[bytes], None],
) -> bytes:
    log, started, due = bytearray(), time.monotonic(), SHORTEST_SECONDS

    def read_on() -> bool:
        log.extend(piece := process.output.read())
        show(_TAGGED_LINE.sub(b"", piece))
        return bool(piece)

    try:
        while len(log) < _MOST_LOG_BYTES and not has_exited.wait(0 if read_on() else 0.05):
            if time.monotonic() - started >= due:
                if has_seen_enough(_whole_lines(log)):
                    break
                # Each look reads the whole log, so the looks grow rarer.
                due = (time.monotonic() - started) * 1.1
    except KeyboardInterrupt:
        pass
    if not has_exited.is_set():
        return _whole_lines(log)
    process.end()
    while read_on():
        pass
    if code := process.exit_code:
        ending = f"exited with {code}" if code > 0 else f"was killed by signal {-code}"
        raise UserError(f"The command {ending}, so no spec was written. It must run as it is.")
    return bytes(log)


def _whole_lines(log: bytearray) -> bytes:
    return bytes(log[: max(log.rfind(b"\n"), log.rfind(b"\r")) + 1])


@dataclass(frozen=True)
class Parsed:
    """What the script's parsers made of the command."""

    options: list[Option]
    """Each with the value that it had as its default."""
    overwritten: set[str]
    """The names of those that the script then gave a value of its own."""
    parsers: set[str]


def parsed_in(run: RealRun, script: Path | None) -> Parsed:
    """Launchers such as torchrun parse options too, so only the script's own process counts.

    Where the command names no script, that is taken to be the last program that had options.
    """
    programs = [note["program"] for note in run.notes if note.get("options")]
    own = [program for program in programs if not script or Path(program).name == script.name][-1:]
    options: dict[str, Option] = {}
    overwritten, parsers = set(), set()
    for note in (note for note in run.notes if note["program"] in own):
        if "written" in note:
            overwritten |= {note["written"]} if _discards_the_value(note) else set()
            continue
        if note.get("replaces"):
            options.clear()
        parsers.add(note["parser"])
        for fields in note["options"]:
            option = Option(**fields | {"aliases": tuple(fields.get("aliases", ()))})
            options[option.flag] = option
    return Parsed(list(options.values()), overwritten, parsers)


def _discards_the_value(note: Json) -> bool:
    """True for `args.size = 2 * args.steps`, and false for `args.lr *= 2`, where the option still counts."""
    file, line = note["place"] or ("", 0)
    source = Path(file).read_text("utf-8", "replace") if Path(file).is_file() else ""
    for node in python_nodes(source):
        if isinstance(node, ast.Assign | ast.AugAssign) and node.lineno <= line <= (node.end_lineno or 0):
            return replaces(node, note["key"])
    return bool(note["is_changed"])


def with_its_writes(option: Option, run: RealRun) -> Option:
    """Marks an option that names a place which the run wrote to, or which would make the script save."""
    if not option.default and option.kind in (None, "str", "NoneType"):
        is_for_saving = bool(_TURNS_SAVING_ON.fullmatch(option.last_name))
        return replace(option, is_output_folder=option.is_output_folder or is_for_saving)
    if not isinstance(option.default, str) or option.choices or _FOR_INPUT.search(option.name):
        return option
    path = Path(option.default)
    if not os.access(path, os.W_OK) or Path.cwd().is_relative_to(path.resolve()):
        return option
    # That clock moves in ticks, so a file from just before the run may bear the time of its start.
    are_new = [file.lstat().st_mtime > run.began for file in itertools.islice(_files(path), _MOST_FILES)]
    # Under any other name, older files may be what the script reads.
    if any(are_new) and (all(are_new) or _FOR_OUTPUT.search(option.name)):
        return replace(option, is_output_folder=path.is_dir(), is_output_file=path.is_file())
    return option


def _files(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])
