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
from dataclasses import dataclass, field, replace
from pathlib import Path

from evosearch.api.base import Json
from evosearch.contract.calls import loading_the_hook
from evosearch.errors import UserError
from evosearch.local.machine import inherited_environment
from evosearch.local.process import CannotStart, TrainerProcess
from evosearch.specfile.init.earlier_files import EarlierFiles
from evosearch.specfile.init.listing import TAGGED_LINE
from evosearch.specfile.init.option import Option
from evosearch.specfile.init.ranges import Loader
from evosearch.specfile.init.script import Script, name_of, nodes_of, replaces

# A shorter run is left to end by itself, since its last lines may hold the score that counts.
SHORTEST_SECONDS = 30.0
_MOST_LOG_BYTES = 32 * 2**20
_MOST_FILES, _MOST_RESULTS, _LARGEST_RESULT = 10_000, 30, 2**20
_TABLES = (".json", ".jsonl", ".csv", ".tsv")
_NOT_THE_SCRIPTS = re.compile(r"(^|/)(wandb|mlruns|\.\.)/")
_FOR_INPUT = re.compile(r"data|cache|pretrain|vocab|tokenizer|input|load|resume", re.I)
_FOR_OUTPUT = re.compile(r"out|save|log|ckpt|checkpoint|snapshot|result|run|exp", re.I)
_TURNS_SAVING_ON = re.compile(r"(out|output|save)_?(dir|directory|folder)", re.I)


@dataclass(frozen=True)
class RealRun:
    log: bytes
    notes: list[Json]
    """What the watcher wrote, from all processes."""
    began: float
    """By the clock of the file system."""
    put_back: frozenset[Path] = frozenset()
    """The earlier files that the run changed, and that are now as they were."""
    results: dict[Path, bytes] = field(default_factory=dict)
    """What it wrote into text files that may hold its scores."""

    def wrote(self, file: Path) -> bool:
        # That clock moves in ticks, so a file from just before the run may bear the time of its start.
        return file.stat().st_mtime > self.began or file.resolve() in self.put_back

    @property
    def loaders(self) -> set[Loader]:
        return {Loader(*note["loader"]) for note in self.notes if "loader" in note}

    @property
    def inputs(self) -> list[Path]:
        """The user's own files that the script read, and that it has not written."""
        read = (Path(os.path.normpath(note["input"])) for note in self.notes if "input" in note)
        return [path for path in read if path.is_file() and not self.wrote(path)]


def watched(
    command: list[str], has_seen_enough: Callable[[RealRun], bool], show: Callable[[bytes], None]
) -> RealRun:
    """Runs the command until it ends, its log holds enough, or the user presses Ctrl-C."""
    with EarlierFiles(lambda text: show(f"\n{text}\n".encode(errors="replace"))) as earlier:
        run = _run(command, earlier.store, has_seen_enough, show)
    return replace(run, put_back=frozenset(earlier.put_back))


def _run(
    command: list[str], store: Path, has_seen_enough: Callable[[RealRun], bool], show: Callable[[bytes], None]
) -> RealRun:
    with tempfile.TemporaryDirectory(prefix="evosearch-") as name:
        folder = Path(name)
        notes, output = folder / "notes", folder / "output"
        notes.touch()
        output.mkdir()
        began, environment = notes.stat().st_mtime, inherited_environment(Path.cwd())
        environment |= loading_the_hook(environment) | {
            "EVOSEARCH_WATCHER": str(Path(__file__).with_name("watcher") / "__init__.py"),
            "EVOSEARCH_NOTES": str(notes),
            "EVOSEARCH_EARLIER": str(store),
            "EVOSEARCH_OUTPUT": str(output),
            "EVOSEARCH_SEED": "0",
        }
        has_exited = threading.Event()
        try:
            process = TrainerProcess(command, environment, Path.cwd(), folder / "log", 1, has_exited.set)
        except CannotStart as error:
            raise UserError(f"The command could not be started: {error}") from None

        def run_with(log: bytes) -> RealRun:
            # The last note is incomplete if the script is writing it, or was killed while it did.
            return RealRun(log, [json.loads(line) for line in notes.read_bytes().split(b"\n")[:-1]], began)

        try:
            log = _log_of(process, has_exited, lambda log: has_seen_enough(run_with(log)), show)
            while not has_exited.is_set():
                process.stop()
                has_exited.wait(0.1)
        finally:
            process.end()
        run = run_with(log)
        return replace(run, results=dict(itertools.islice(_results_in(run.notes), _MOST_RESULTS)))


def _results_in(notes: list[Json]) -> Iterator[tuple[Path, bytes]]:
    for note in (note for note in notes if "output" in note):
        path, start = Path(os.path.relpath(note["output"])), note["start"]
        # A table that every training adds to gets its heading only once.
        is_text = path.suffix in (".log", ".txt") or (path.suffix in _TABLES and not start)
        is_own = not _NOT_THE_SCRIPTS.search(str(path))
        if is_text and is_own and path.is_file() and path.stat().st_size - start <= _LARGEST_RESULT:
            with path.open("rb") as file:
                file.seek(start)
                yield path, file.read()


def _log_of(
    process: TrainerProcess,
    has_exited: threading.Event,
    has_seen_enough: Callable[[bytes], bool],
    show: Callable[[bytes], None],
) -> bytes:
    log, started, due = bytearray(), time.monotonic(), SHORTEST_SECONDS

    def read_on() -> bool:
        log.extend(piece := process.output.read())
        show(TAGGED_LINE.sub(b"", piece))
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
    unread: set[str]
    """The names of those that it never used."""
    parsers: set[str]


def parsed_in(run: RealRun, script: Script | None) -> Parsed:
    """Launchers such as torchrun parse options too, so only the script's own process counts.

    Where the command names no script, that is taken to be the last program that had options.
    """
    programs = [note["program"] for note in run.notes if note.get("options")]
    own = [program for program in programs if not script or Path(program).name == script.path.name][-1:]
    notes = [note for note in run.notes if note["program"] in own]
    options: dict[str, Option] = {}
    watched_names, parsers = set(), set()
    for note in (note for note in notes if "parser" in note):
        if note.get("replaces"):
            options.clear()
        parsers.add(note["parser"])
        for fields in note["options"]:
            fields = fields | {"aliases": tuple(fields.get("aliases", ()))}
            if fields.pop("is_watched", False):
                watched_names.add(fields["name"])
            option = Option(**fields)
            options[option.flag] = option
    overwritten = {note["written"] for note in notes if "written" in note and _discards_the_value(note)}
    return Parsed(list(options.values()), overwritten, _unread(watched_names, notes, script), parsers)


def _unread(options: set[str], notes: list[Json], script: Script | None) -> set[str]:
    reads = [note for note in notes if "read" in note]
    read, used = ({note["read"] for note in some} for some in (reads, filter(_is_a_use, reads)))
    # A script that puts most of its options into text may be writing another program's command.
    unread = options - (used if 2 * len(used) > len(read) else read)
    if not any("is_copied" in note for note in notes):
        return unread
    # After `vars(args)`, any option may be read unseen: by a library, or wherever the source names it.
    if not script or 2 * len(unread) > len(options):
        return set()
    named = {node.arg for node in script.nodes if isinstance(node, ast.arg)} | set(map(name_of, script.nodes))
    named |= {str(node.value) for node in script.nodes if isinstance(node, ast.Constant)}
    return {name for name in unread if Option(name).last_name not in named}


def _is_a_use(read: Json) -> bool:
    """False where the value only goes into a message or the name of a run, as in `f"lr{args.lr}"`."""
    file, line = read["place"]
    nodes = [node for node in nodes_of(file) if isinstance(node, ast.expr)]
    here = [node for node in nodes if node.lineno <= line <= (node.end_lineno or 0)]
    shown = {value for node in here for value in _shown_by(node)}
    mentions = [node for node in here if isinstance(node, ast.Attribute) and node.attr == read["key"]]
    return not mentions or not shown.issuperset(mentions)


def _shown_by(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.FormattedValue):
        return [node.value]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and isinstance(node.left, ast.Constant):
        return node.right.elts if isinstance(node.right, ast.Tuple) else [node.right]
    return node.args if isinstance(node, ast.Call) and name_of(node) in ("print", "format") else []


def _discards_the_value(note: Json) -> bool:
    """True for `args.size = 2 * args.steps`, and false for `args.lr *= 2`, where the option still counts."""
    file, line = note["place"] or ("", 0)
    for node in nodes_of(file):
        if isinstance(node, ast.Assign | ast.AugAssign) and node.lineno <= line <= (node.end_lineno or 0):
            return replaces(node, note["key"])
    return bool(note["is_changed"])


def with_its_writes(option: Option, run: RealRun) -> Option:
    """Marks an option that names a place which the run wrote to, or which would make the script save."""
    if not option.default and option.kind in (None, "str", "NoneType"):
        is_for_saving = bool(_TURNS_SAVING_ON.fullmatch(option.last_name))
        return replace(option, is_output_folder=option.is_output_folder or is_for_saving)
    # A `root` holds the data, unless it is that of the results.
    is_read = _FOR_INPUT.search(option.name) or (
        "root" in option.name.lower() and not _FOR_OUTPUT.search(option.name)
    )
    if not isinstance(option.default, str) or option.choices or is_read:
        return option
    path = Path(option.default)
    if not os.access(path, os.W_OK) or Path.cwd().is_relative_to(path.resolve()):
        return option
    are_new = [run.wrote(file) for file in itertools.islice(_files(path), _MOST_FILES)]
    # Under any other name, older files may be what the script reads.
    if any(are_new) and (all(are_new) or _FOR_OUTPUT.search(option.name)):
        return replace(option, is_output_folder=path.is_dir(), is_output_file=path.is_file())
    return option


def _files(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])
