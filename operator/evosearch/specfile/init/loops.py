"""What lies between two values that one statement of a script prints: training, or something else."""

import ast
import enum
import itertools
import re
from collections.abc import Iterator

from evosearch.api.base import Json
from evosearch.specfile.init import names
from evosearch.specfile.init.script import name_of, nodes_of


class Over(enum.Enum):
    TIME = enum.auto()
    """Also where no loop of the script's own shows anything else."""
    BATCHES = enum.auto()
    """Those of an evaluation."""
    TRAININGS = enum.auto()
    """Folds or seeds."""
    PARTS = enum.auto()
    """Classes, horizons, models, or whatever else is not known to be one of the others."""


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})s?(?![a-z])", re.I)


_TIME = _words(r"\w*epoch|ep|(max|n)?ite?r|iteration|\w*step|round|episode|generation|update")
_TRAININGS = _words(r"k?fold|s?kf|cv|seed|run|trial|repeat|repetition|rep|split")
_BATCHES = re.compile(r"loader\b|batches|_dl\b|_iter(ator)?\b", re.I)
_TRAINS = re.compile(r"train|fit|step|backward|update|learn|optimi|grad|sgd", re.I)
_CLASSES = _words(r"class|classe|classname|label|category|categorie")
_NOTED_IN_FULL = 16


def loop_of(own: list[Json], notes: list[Json], is_a_curve: bool) -> Over:
    """`own` are the notes of a series' lines, among all `notes` of printed lines.

    It `is_a_curve` if its line counts steps or the script keeps its best, which explains the outermost loop.
    """
    loops = list(loops_around(own[-1])) if own else []
    for file, loop, line in loops:
        heading = f"{ast.unparse(loop.target)} {ast.unparse(loop.iter)}"
        calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
        trains = any(_TRAINS.search(name_of(call)) for call in calls) or " -= " in ast.unparse(loop)
        if _BATCHES.search(heading) and (names.split_of(heading) < names.UNLABELLED or not trains):
            if names.split_of(heading) != names.TRAINING and not _TRAININGS.search(heading):
                return Over.BATCHES
        elif _TIME.search(heading):
            return Over.TIME
        printing = " ".join(ast.unparse(call) for call in calls if call.lineno == line)
        if not trains and _CLASSES.search(f"{heading} {printing}"):
            return Over.PARTS
        # A loop over the splits, or over a dict of metrics, prints another series in each turn.
        if _prints_it_twice(file, loop, own, notes):
            if _TRAININGS.search(heading):
                return Over.TRAININGS
            is_listed = isinstance(loop.iter, ast.List | ast.Tuple) or name_of(loop.iter) in ("items", "zip")
            return (
                Over.TIME
                if (trains and not is_listed) or (is_a_curve and loop is loops[-1][1])
                else Over.PARTS
            )
    return Over.TIME


def loops_around(note: Json) -> Iterator[tuple[str, ast.For, int]]:
    """From the innermost up to the first `while`, each between its file and the line that it is at."""
    for file, first_line, line, _ in note["stack"]:
        loops = [node for node in nodes_of(file) if isinstance(node, ast.For | ast.While)]
        for loop in sorted(loops, key=lambda loop: -loop.lineno):
            if first_line <= loop.lineno < line <= (loop.end_lineno or 0):
                if isinstance(loop, ast.While):
                    return
                yield file, loop, line


def _prints_it_twice(file: str, loop: ast.For, own: list[Json], notes: list[Json]) -> bool:
    """Whether two successive turns of the loop printed the series."""
    of_statement = [(at, note) for at, note in enumerate(notes) if note["stack"] == own[-1]["stack"]]
    lines, ids = range(loop.lineno, (loop.end_lineno or 0) + 1), set(map(id, own))
    return any(
        {id(first), id(second)} <= ids
        and all(any(at[0] == file and at[2] in lines for at in note["stack"]) for note in notes[start:end])
        for (start, first), (end, second) in itertools.pairwise(of_statement[:_NOTED_IN_FULL])
    )
