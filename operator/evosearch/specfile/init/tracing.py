"""From a printed number back through the script's code, to the data on which it was measured."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator

from evosearch.api.base import Json
from evosearch.specfile.init import names
from evosearch.specfile.init.loops import loops_around
from evosearch.specfile.init.names import TRAINING, UNLABELLED, VALIDATION
from evosearch.specfile.init.script import name_of, nodes_of, owner_of

Prints = list[tuple[str, Json]]
"""Lines, each with the watcher's note of where it was printed."""
# In `meter.val` and `for key, val in ...`, the word stands for a value.
_A_VALUE = re.compile(r"(^|\.)vals?$")
_DATA = re.compile(r"loader|data|set\b|_dl\b|_iter", re.I)
_SPREAD = re.compile(r"(±|\+/?-) ?[\d.]+")
_LONGEST_TRAIL = 3


def splits_shown_by(prints: Prints, variables: list[str]) -> list[int]:
    """For each line, the split that the nearest piece of the script names.

    The words inside a function say nothing if its callers give it the data of different splits.
    """

    def nearest(named: Iterator[list[int]]) -> int:
        return next((splits[0] for splits in named if len(splits) == 1), UNLABELLED)

    of_callers = [nearest(iter([*_splits_of_callers(note), _splits_of_loader(note)])) for _, note in prints]
    if len(set(of_callers) - {UNLABELLED}) > 1:
        return of_callers
    return [nearest(_splits_near(note, line, variables)) for line, note in prints]


def call_of(note: Json) -> ast.Call | None:
    """The script's innermost call at the time of the note."""
    return next((_call_at(file, line) for file, _, line, _ in note["stack"]), None)


def split_of_call(note: Json) -> int:
    """That of the data which a noted call got, if neither its callers nor its loop say otherwise."""
    named = [
        *map(_splits_of_value, filter(None, [call_of(note)])),
        *_splits_of_callers(note),
        _splits_of_loader(note),
    ]
    found = {splits[0] for splits in named if len(splits) == 1}
    return found.pop() if len(found) == 1 else UNLABELLED


def _splits_near(note: Json, line: str, variables: list[str]) -> Iterator[list[int]]:
    yield names.splits_in(" ".join(_A_VALUE.sub("", variable) for variable in variables))
    yield from map(_splits_of_value, sources_of(note, line, variables))
    # A script may evaluate in the midst of its training batches.
    yield [split for split in _splits_of_loader(note) if split != TRAINING]
    yield from _splits_of_callers(note)
    yield _splits_behind(note, variables or _names_printed(note, line))


def _splits_of_loader(note: Json) -> list[int]:
    over = [loop.iter for _, loop, _ in itertools.islice(loops_around(note), 1)]
    return _splits_in_names(each for each in over if "loader" in ast.unparse(each).lower())


def _splits_behind(note: Json, variables: list[str]) -> list[int]:
    """Follows the variables back: from `correct / total` to the loop over `test_loader`."""
    for file, first_line, current_line, _ in note["stack"]:
        nodes = [node for node in nodes_of(file) if first_line <= getattr(node, "lineno", 0) <= current_line]
        wanted = {variable.partition(".")[0] for variable in variables}
        for _ in range(_LONGEST_TRAIL):
            values = [value for name in wanted for value in _last_put_into(name, nodes)]
            if splits := sorted({split for value in values for split in _splits_of_value(value)}):
                return splits
            parts = [part for value in values for part in ast.walk(value)]
            # A model that is called was trained on other data than it is given.
            called = {
                name_of(getattr(part.func, "value", part.func))
                for part in parts
                if isinstance(part, ast.Call) and part.args
            }
            wanted = {part.id for part in parts if isinstance(part, ast.Name)} - called
    return []


def _last_put_into(name: str, nodes: list[ast.AST]) -> list[ast.expr]:
    """The value that the variable was last given or added, and the data of the loop in which it was."""
    found: list[ast.expr] = []
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AugAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            found += [node.value] * (name in map(name_of, ast.walk(target)))
        elif isinstance(node, ast.Call) and name_of(node) in ("append", "extend") and owner_of(node) == name:
            found += node.args
    if not found:
        return []
    value = max(found, key=lambda value: value.lineno)
    loops = [n for n in nodes if isinstance(n, ast.For) and n.lineno < value.lineno <= (n.end_lineno or 0)]
    over = [loop.iter for loop in sorted(loops, key=lambda loop: loop.lineno)[-1:]]
    return [value, *(each for each in over if _DATA.search(ast.unparse(each)))]


def _splits_of_callers(note: Json) -> Iterator[list[int]]:
    for (*_, function), (file, _, current_line, _) in itertools.pairwise(note["stack"]):
        # A function called `train` often evaluates as well, so it says nothing of what it prints.
        if TRAINING in names.splits_in(function):
            return
        if call := _call_at(file, current_line):
            yield _splits_of_value(call)


def sources_of(note: Json, line: str, variables: list[str]) -> Iterator[ast.expr]:
    """The expressions that may have computed the number, from the innermost function outwards."""
    roots = {variable.partition(".")[0] for variable in variables}
    for file, first_line, current_line, _ in note["stack"]:
        assignments = [
            node
            for node in nodes_of(file)
            if isinstance(node, ast.Assign) and first_line <= node.lineno <= current_line
            if roots.intersection(map(name_of, ast.walk(node.targets[0])))
        ]
        if assignments:
            yield max(assignments, key=lambda node: node.lineno).value
    if not variables and (printed := _printed_by(note, line)):
        yield ast.Tuple(printed, ast.Load())


def _printed_by(note: Json, line: str) -> list[ast.expr]:
    """As in `print("Accuracy:", model.score(X_test, y_test))`. Of several numbers, any may be meant."""
    call = call_of(note)
    return call.args if call and len(re.findall(r"\d\.\d", _SPREAD.sub("", line))) == 1 else []


def _names_printed(note: Json, line: str) -> list[str]:
    return [
        node.id for value in _printed_by(note, line) for node in ast.walk(value) if isinstance(node, ast.Name)
    ]


def _splits_of_value(value: ast.expr) -> list[int]:
    """In `evaluate(model, test_loader)` the data says more than the function, unless that trains."""
    if not isinstance(value, ast.Call):
        return _splits_in_names([value])
    of_function = names.splits_in(name_of(value))
    if re.search("cross_?val|^cv$", name_of(value)):
        return [VALIDATION]
    arguments = [*value.args, *(keyword.value for keyword in value.keywords)]
    of_data = _splits_in_names(
        [each for each in arguments if _DATA.search(name_of(each))]
    ) or _splits_in_names(arguments)
    return of_function if TRAINING in of_function or len(of_data) != 1 else of_data


def _splits_in_names(values: Iterable[ast.expr]) -> list[int]:
    words = (
        node.value if isinstance(node, ast.Constant) and names.is_a_split(str(node.value)) else name_of(node)
        for value in values
        for node in ast.walk(value)
        if not (_A_VALUE.search(name_of(node)) and (isinstance(node, ast.Attribute) or _makes_text(value)))
    )
    # A batch or its size is found on every split.
    return names.splits_in(" ".join(map(str, words)).replace("batch", ""))


def _makes_text(value: ast.expr) -> bool:
    """What is put into a text is a number, and no data."""
    return any(
        isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and "%" in str(node.value))
        for node in ast.walk(value)
    )


def _call_at(file: str, line: int) -> ast.Call | None:
    """The outermost."""
    calls = (node for node in nodes_of(file) if isinstance(node, ast.Call))
    return next((call for call in calls if call.lineno <= line <= (call.end_lineno or 0)), None)
