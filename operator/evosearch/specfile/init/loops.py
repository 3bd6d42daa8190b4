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
    TURNS = enum.auto()
    """Those of a nameless loop that trains, whether further or anew."""
    BATCHES = enum.auto()
    """Those of an evaluation."""
    BATCHES_SO_FAR = enum.auto()
    """The same, but it adds them up, so that its last value is that of the whole evaluation."""
    TRAININGS = enum.auto()
    """Folds or seeds."""
    PARTS = enum.auto()
    """Classes, horizons, models, or whatever else is not known to be one of the others."""


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})s?(?![a-z])", re.I)


_TIME = _words(r"\w*epoch|ep|(max|n)?ite?r|iteration|\w*step|round|episode|generation|update")
_TRAININGS = _words(r"k?fold|s?kf|cv|seed|run|trial|repeat|repetition|rep|split")
_BATCHES = re.compile(r"loader\b|bar\b|batches|_dl\b|_iter(ator)?\b", re.I)
_TRAINS = re.compile(r"train|run|main|fit|step|backward|update|learn|optimi|grad|sgd", re.I)
_CLASSES = _words(r"class|classe|classname|label|category|categorie")
_A_COUNTER = re.compile(r"\w\w?|\(.*\)|\w*(idx|index|num|count|batch|data)\w*")
_NOTED_IN_FULL = 16


def loop_of(own: list[Json], notes: list[Json], is_a_curve: bool) -> Over:
    """`own` are the notes of a series' lines, among all `notes` of printed lines.

    It `is_a_curve` if its line counts steps or the script keeps its best, which explains the outermost loop.
    """
    loops = list(loops_around(own[-1])) if own else []
    for file, loop, line in loops:
        heading = f"{ast.unparse(loop.target)} {ast.unparse(loop.iter)}"
        calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
        printing = [call for call in calls if call.lineno <= line <= (call.end_lineno or 0)]
        trains = any(_TRAINS.search(name_of(call)) for call in calls) or " -= " in ast.unparse(loop)
        if _BATCHES.search(heading) and (names.split_of(heading) < names.UNLABELLED or not trains):
            if names.split_of(heading) != names.TRAINING and not _TRAININGS.search(heading):
                added = (node for node in ast.walk(loop) if isinstance(node, ast.AugAssign))
                # What grows by a constant only counts the batches.
                sums = {name_of(node.target) for node in added if not isinstance(node.value, ast.Constant)}
                shown = {name_of(node) for call in printing for node in ast.walk(call)}
                return Over.BATCHES_SO_FAR if shown & {*sums, "avg", "mean"} - {""} else Over.BATCHES
        elif _TIME.search(heading):
            return Over.TIME
        if not trains and _CLASSES.search(" ".join([heading, *map(ast.unparse, printing)])):
            return Over.PARTS
        # A loop over the splits, or over a dict of metrics, prints another series in each turn.
        if _prints_it_twice(file, loop, own, notes):
            if _TRAININGS.search(heading):
                return Over.TRAININGS
            if is_a_curve and loop is loops[-1][1]:
                return Over.TIME
            is_listed = isinstance(loop.iter, ast.List | ast.Tuple) or name_of(loop.iter) in ("items", "zip")
            is_counted = not is_listed and _A_COUNTER.fullmatch(ast.unparse(loop.target))
            return Over.TURNS if trains and is_counted else Over.PARTS
    # Two statements that each print once, in the same words, have measured two things.
    statements = {tuple(note["stack"][0]) for note in own}
    return Over.PARTS if 1 < len(statements) == len(own) else Over.TIME


def loops_around(note: Json) -> Iterator[tuple[str, ast.For, int]]:
    """From the innermost up to the first `while`, each between its file and the line that it is at."""
    for depth, (file, first_line, line, _) in enumerate(note["stack"]):
        loops = [node for node in nodes_of(file) if isinstance(node, ast.For | ast.While)]
        # One that the statement itself holds has ended before it prints.
        if depth:
            loops += [_as_a_loop(node) for node in nodes_of(file) if isinstance(node, ast.ListComp)]
        for loop in sorted(loops, key=lambda loop: -loop.lineno):
            if first_line <= loop.lineno <= line <= (loop.end_lineno or 0):
                if isinstance(loop, ast.While):
                    return
                yield file, loop, line


def _as_a_loop(node: ast.ListComp) -> ast.For:
    over = node.generators[-1]
    return ast.copy_location(ast.For(over.target, over.iter, [ast.Expr(node.elt)], []), node)


def _prints_it_twice(file: str, loop: ast.For, own: list[Json], notes: list[Json]) -> bool:
    """Whether two successive turns of the loop printed the series."""
    of_statement = [(at, note) for at, note in enumerate(notes) if note["stack"] == own[-1]["stack"]]
    lines, ids = range(loop.lineno, (loop.end_lineno or 0) + 1), set(map(id, own))
    return any(
        {id(first), id(second)} <= ids
        and all(any(at[0] == file and at[2] in lines for at in note["stack"]) for note in notes[start:end])
        for (start, first), (end, second) in itertools.pairwise(of_statement[:_NOTED_IN_FULL])
    )
