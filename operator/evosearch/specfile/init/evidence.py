"""What a real run shows of each series: what it measures, on which data, and which way is better.

A printed line often says too little, as `Val: 0.81` does. The script says more: the variable that held the
number, the call that computed it, and whether the script keeps its best value.
"""

import ast
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from evosearch.api.base import Json
from evosearch.api.direction import Direction, direction_of
from evosearch.contract.log_tail import COLOUR
from evosearch.specfile.init import names
from evosearch.specfile.init.listing import NUMBERS, Lines, Listed, shape_of, shapes_like
from evosearch.specfile.init.loops import Over, loop_of, loops_around
from evosearch.specfile.init.names import TRAINING, UNLABELLED
from evosearch.specfile.init.script import Script, name_of, nodes_of, owner_of

Prints = list[tuple[str, Json]]
"""Lines, each with the watcher's note of where it was printed."""
_BETWEEN_PHRASES = re.compile(r"\d\.\d+(?:e[-+]\d+)?|[=:] ?-?\d+(?:\.\d+)?(?:e[-+]\d+)?|[,;|\uff0c\uff1b]")
# What is measured on each split, as in `accuracy train: 0.9 test: 0.8`.
_BEFORE_THE_SPLITS = re.compile(rf"([A-Za-z][\w@-]*)\W{{1,3}}(?:{names.SPLIT_WORDS}) ?[=:]", re.I)
# In a table's row, as in `macro avg 0.96 0.95 0.95`, some variable may match the first cell by chance.
_CELLS = r"(\s+\d+\.\d+){3}"
_MODES: dict[str, Direction] = {"max": "Maximize", "min": "Minimize"}
_SHORTEST_TREND, _LONGEST_TRAIL = 8, 3
# In `meter.val` and `for key, val in ...`, the word stands for a value.
_A_VALUE = re.compile(r"(^|\.)vals?$")
_DATA = re.compile(r"loader|data|set\b|_dl\b|_iter", re.I)
_COUNTER = re.compile(r"(epoch|step|iteration|round) N")
_ENVIRONMENTS = {"gym", "gymnasium", "pettingzoo", "dm_control", "envpool"}


@dataclass(frozen=True)
class Measure:
    """A series, with what is known of it."""

    series: Listed
    name: str
    """What it measures, by the first of its metric, its variables and the words before it that tells."""
    title: str
    """The words with which it is printed, such as `teacher accuracy`."""
    is_named: bool
    """Whether its name, or the script's use of it, shows it to be a measure of a model."""
    is_no_score: bool
    """Whether it is shown to be a duration, a learning rate or the like."""
    is_derived: bool
    """Whether it describes a score, as the best so far or a deviation does."""
    split: int
    direction: Direction | None
    is_kept: bool
    """Whether the script keeps its best value, or saves or stops by it."""
    mixed: frozenset[int]
    """The splits, if one line of the script printed it for several. `split` is then the best of them."""
    is_an_average: bool
    over: Over
    """What its values are measured over."""
    is_a_part: bool
    """Whether its last value may be less than a whole evaluation of the trained model."""
    times: int
    """How often it was printed."""
    span: tuple[int, int]
    """The numbers of its first and last line."""
    sums_up: bool = False
    """Whether it is the mean of several trainings."""

    @property
    def is_held_out(self) -> bool:
        return self.split < UNLABELLED

    @property
    def spelling(self) -> str:
        return (
            self.title.strip(" :=")
            if any(map(str.isalpha, self.title))
            else f"the number {self.series.last:g}"
        )


class Record(NamedTuple):
    """Variables by which the script keeps a best value, as in `if auc > best: best = auc`."""

    variables: set[str]
    direction: Direction


class Evidence:
    def __init__(self, notes: list[Json], script: Script | None, lines: Lines) -> None:
        self._lines, self._notes = lines, [note for note in notes if "lines" in note]
        self._monitors = {note["monitor"]: _MODES.get(note["mode"]) for note in notes if "monitor" in note}
        self._records = list(_records_in(script)) if script else []
        self._script = script
        self._training_prefixes = tuple(filter(None, (note.get("training_prefix") for note in notes)))
        self._prints: list[tuple[str, str, Json]] = []
        """Each noted line, between its shape and its note."""
        self._values_of: dict[str, set[float]] = {}
        for note in self._notes:
            for line in (COLOUR.sub("", line) for line in note["lines"]):
                self._prints.append((shape_of(line), line, note))
            for name, value in note["variables"].items():
                # A best value starts at 0 or at infinity.
                if value and math.isfinite(value):
                    self._values_of.setdefault(name.rpartition(".")[2], set()).add(value)

    def measure(self, series: Listed, others: list[Listed]) -> Measure:
        prints = self._prints_of_series(series)
        variables, phrase = _variables_of(series, prints), names.in_english(_phrase_before(series))
        followed = {record.direction for record in self._records if self._follows(record, series)}
        kept = [self._monitors[series.metric]] if series.metric in self._monitors else [*followed]
        # A summary such as `Highest Valid:` measures what the curve of that name does.
        namesakes = [other for other in others if other.metric == series.metric]
        borrowed = (
            name for other in namesakes for name in _variables_of(other, self._prints_of_series(other))
        )
        name = _name_among(series, variables or list(borrowed), phrase)
        is_an_agent = self._script and self._script.packages & _ENVIRONMENTS
        if is_an_agent and names.is_vague(name) and direction_of(name):
            name += " (a return)"
        direction = self._direction(series, name, kept[0] if len(kept) == 1 else None, prints, variables)

        split = names.split_of(series.metric, series.label, series.words, phrase)
        traced = _splits_shown_by(prints, variables)
        # Under different headings, the lines of one statement are series of their own.
        labels = {other.label for other in namesakes if shape_of(other.sample) == shape_of(series.sample)}
        mixed = frozenset(traced if len(set(traced)) > 1 and len(labels) < 2 else ())
        ends_on_another = (
            bool(mixed) and min(mixed) < min(traced[-1], UNLABELLED) and traced[-1] != UNLABELLED
        )
        if traced and (split == UNLABELLED or min(mixed, default=UNLABELLED) < UNLABELLED):
            split = min(mixed) if ends_on_another else traced[-1] if traced[-1] != UNLABELLED else split
        if series.metric.startswith(self._training_prefixes):
            split = TRAINING
        is_an_average = any(map(names.is_an_average, [series.metric, series.words, phrase, *variables]))
        direction = direction or _direction_in_its_line(series, others)
        title = phrase or (series.metric if "pattern" not in series.setting else "")
        is_no_score = names.is_no_score(name) or (
            not direction_of(name) and any(map(names.is_no_score, [title, *variables]))
        )
        own = [note for line, note in prints if series.metric in line or "pattern" in series.setting]
        over, (times, *span) = (
            loop_of(own, self._notes, bool(kept or _COUNTER.search(series.words))),
            self._lines.of(series),
        )
        # The last running value of an evaluation is its result, if the script treats it so.
        is_running = bool(kept) or any(map(names.is_an_average, variables))
        return Measure(
            series=series,
            name=name,
            title=title,
            is_named=not is_no_score and _is_named(series, name, bool(kept)),
            is_no_score=is_no_score,
            is_derived=series.label == "best" or names.is_derived(title),
            split=split,
            direction=direction,
            is_kept=bool(kept),
            mixed=mixed,
            is_an_average=is_an_average,
            over=over,
            is_a_part=ends_on_another or over == Over.PARTS or (over == Over.BATCHES and not is_running),
            times=times,
            span=(span[0], span[1]),
        )

    def _direction(
        self, series: Listed, name: str, kept: Direction | None, prints: Prints, variables: list[str]
    ) -> Direction | None:
        """None where the name and the script disagree, or where neither tells."""
        named = direction_of(name)
        if not names.is_vague(name) and not names.has_the_wrong_sign(name, series.values):
            return named if kept in (None, named) else None
        sources = (value for line, note in prints[-1:] for value in _sources_of(note, line, variables))
        computed = next(filter(None, map(self._direction_computed_by, sources)), None)
        # A score in whole points is that of a game.
        return kept or computed or (named if series.is_a_count and names.is_vague(name) else None)

    def _direction_computed_by(self, value: ast.AST, depth: int = 0) -> Direction | None:
        """By the functions that it calls, such as `mean_squared_error` or an estimator's `score`."""
        script, found = self._script, set[Direction | None]()
        for node in ast.walk((script and script.followed(value)) or value):
            if isinstance(node, ast.USub | ast.Sub):
                return None
            own = script.definition(node) if script and isinstance(node, ast.Call) else None
            if own and depth < 2:
                results = (each.value for each in ast.walk(own) if isinstance(each, ast.Return))
                found |= {self._direction_computed_by(result, depth + 1) for result in results if result}
            elif isinstance(node, ast.Call) and not own and names.sounds_like_a_score(name_of(node)):
                found.add(direction_of(name_of(node)))
        return found.pop() if len(found) == 1 else None

    def _prints_of_series(self, series: Listed) -> Prints:
        """The noted lines that its statement printed, in their order."""
        shapes = shapes_like(series, {shape for shape, _, _ in self._prints})
        return [(line, note) for other, line, note in self._prints if other in shapes]

    def _follows(self, record: Record, series: Listed) -> bool:
        is_close = _closeness(series)
        for values in filter(None, map(self._values_of.get, record.variables)):
            shared = sum(any(is_close(value, score) for score in series.values if score) for value in values)
            if 2 * shared >= len(values):
                return True
        return False


def _is_named(series: Listed, name: str, is_kept: bool) -> bool:
    if direction_of(name):
        # Only its own name makes a count a score, or its total, as in `Accuracy on the test data: 63 / 200`.
        is_a_share = re.search(rf"\b{series.last:.0f} ?/ ?\d+\s*$", series.sample)
        return bool(direction_of(series.metric) or is_a_share) or not series.is_a_count
    is_a_curve_of_a_split = names.is_a_split(series.metric) and len(set(series.values)) > 1
    return (is_kept or is_a_curve_of_a_split) and not series.is_a_count


def _closeness(series: Listed) -> Callable[[float, float], bool]:
    """Tells whether a variable's value would be printed as one of the series, perhaps as a percentage."""
    texts = [text for text in NUMBERS.findall(series.sample) if float(text) == series.last]
    texts += [repr(value).removesuffix(".0") for value in series.values if math.isfinite(value)]
    digit = 10.0 ** min((int(Decimal(text).as_tuple().exponent) for text in texts), default=0)
    return lambda value, printed: any(
        math.isclose(value * scale, printed, rel_tol=1e-6, abs_tol=0.51 * digit) for scale in (1, 100)
    )


def _variables_of(series: Listed, prints: Prints) -> list[str]:
    """Those that held its value most of the times that it was printed."""
    is_close, values, times, lines = _closeness(series), set(series.values), Counter[str](), 0
    for line, note in prints:
        # The curve lacks the values of an earlier fold or run.
        if printed := values.intersection(map(float, NUMBERS.findall(line))):
            held, lines = note["variables"].items(), lines + 1
            times.update(name for name, value in held if any(is_close(value, each) for each in printed))
    return [name for name, count in times.items() if 2 * count > lines]


def _phrase_before(series: Listed) -> str:
    """`Accuracy on the 500 test images:` for the metric `images`."""
    for number in NUMBERS.finditer("" if series.is_reported else series.sample):
        phrase = _BETWEEN_PHRASES.split(series.sample[: number.start()])[-1]
        phrase = re.sub(r"[\w.]+\($", "", phrase)  # as in `np.float64(`
        if float(number[0]) == series.last and (series.metric in phrase or "pattern" in series.setting):
            # In `acc (train/val): 0.9/0.8`, the words are not those of one number.
            return phrase.strip() if len(names.splits_in(phrase)) < 2 else ""
    return ""


def _name_among(series: Listed, variables: list[str], phrase: str) -> str:
    metric = series.metric
    if names.is_no_score(metric) or (direction_of(metric) and not names.is_vague(metric)):
        return metric
    if names.is_a_split(metric) and names.is_no_score(phrase):  # as in `Time train 1.5`
        return phrase
    if not names.is_a_split(metric) and re.search(re.escape(metric) + _CELLS, series.sample):
        return metric
    variables = sorted(filter(names.sounds_like_a_score, variables), key=names.is_derived)
    shared = _BEFORE_THE_SPLITS.search(series.sample) if names.is_a_split(metric) else None
    found = [phrase, shared[1] if shared else ""]
    found += variables if len(set(map(direction_of, variables))) == 1 else []
    telling = sorted(filter(names.sounds_like_a_score, found), key=names.is_vague)
    return telling[0] if telling else metric


def _direction_in_its_line(series: Listed, others: list[Listed]) -> Direction | None:
    """In `learn: 0.4 test: 0.5 best: 0.45`, the first value gets steadily better. The last is a record."""
    for other in others if names.is_a_split(series.metric) else ():
        if other.sample == series.sample and other.metric.lower() == "best":
            ways = [
                keep for keep in (max, min) if [*itertools.accumulate(series.values, keep)] == other.values
            ]
            if len(ways) == 1:
                return _MODES[ways[0].__name__]
        if other.sample == series.sample and re.fullmatch("train(ing)?|learn", other.metric, re.I):
            moves = [later - earlier for earlier, later in itertools.pairwise(other.values)]
            rises, falls = sum(move > 0 for move in moves), sum(move < 0 for move in moves)
            if rises + falls >= _SHORTEST_TREND and max(rises, falls) >= 3 * min(rises, falls):
                return "Maximize" if rises > falls else "Minimize"
    return None


def _splits_shown_by(prints: Prints, variables: list[str]) -> list[int]:
    """For each line, the split that the nearest piece of the script names.

    The words inside a function say nothing if its callers give it the data of different splits.
    """

    def nearest(named: Iterator[list[int]]) -> int:
        return next((splits[0] for splits in named if len(splits) == 1), UNLABELLED)

    of_callers = [nearest(iter([*_splits_of_callers(note), _splits_of_loader(note)])) for _, note in prints]
    if len(set(of_callers) - {UNLABELLED}) > 1:
        return of_callers
    return [nearest(_splits_near(note, line, variables)) for line, note in prints]


def _splits_near(note: Json, line: str, variables: list[str]) -> Iterator[list[int]]:
    yield names.splits_in(" ".join(_A_VALUE.sub("", variable) for variable in variables))
    yield from map(_splits_of_value, _sources_of(note, line, variables))
    # A script may evaluate in the midst of its training batches.
    yield [split for split in _splits_of_loader(note) if split != TRAINING]
    yield from _splits_of_callers(note)
    yield _splits_behind(note, variables)


def _splits_of_loader(note: Json) -> list[int]:
    over = [loop.iter for _, loop, _ in itertools.islice(loops_around(note), 1)]
    return _splits_in_names(each for each in over if "loader" in ast.unparse(each).lower())


def _splits_behind(note: Json, variables: list[str]) -> list[int]:
    """Follows the variables back: from `correct / total` to the loop over `test_loader`."""
    for file, first_line, current_line, _ in note["stack"]:
        nodes = [node for node in nodes_of(file) if first_line <= getattr(node, "lineno", 0) < current_line]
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


def _sources_of(note: Json, line: str, variables: list[str]) -> Iterator[ast.expr]:
    """The expressions that may have computed the number, from the innermost function outwards."""
    roots = {variable.partition(".")[0] for variable in variables}
    for file, first_line, current_line, _ in note["stack"]:
        assignments = [
            node
            for node in nodes_of(file)
            if isinstance(node, ast.Assign) and first_line <= node.lineno < current_line
            if roots.intersection(map(name_of, ast.walk(node.targets[0])))
        ]
        if assignments:
            yield max(assignments, key=lambda node: node.lineno).value
    file, _, current_line, _ = note["stack"][0]
    # As in `print("Accuracy:", model.score(X_test, y_test))`. Of several numbers, any may be meant.
    if not variables and len(re.findall(r"\d\.\d", line)) == 1 and (call := _call_at(file, current_line)):
        yield ast.Tuple(call.args, ast.Load())


def _splits_of_value(value: ast.expr) -> list[int]:
    """In `evaluate(model, test_loader)` the data says more than the function, unless that trains."""
    if not isinstance(value, ast.Call):
        return _splits_in_names([value])
    of_function = names.splits_in(name_of(value))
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
        if not (isinstance(node, ast.Attribute) and _A_VALUE.search(node.attr))
    )
    # A batch or its size is found on every split.
    return names.splits_in(" ".join(map(str, words)).replace("batch", ""))


def _call_at(file: str, line: int) -> ast.Call | None:
    """The outermost."""
    calls = (node for node in nodes_of(file) if isinstance(node, ast.Call))
    return next((call for call in calls if call.lineno <= line <= (call.end_lineno or 0)), None)


def _records_in(script: Script) -> Iterator[Record]:
    for node in script.nodes:
        if isinstance(node, ast.Assign) and (direction := _MODES.get(name_of(node.value))):
            compared = {_variable(value) for value in getattr(node.value, "args", ())}
            if _variable(node.targets[0]) in compared:
                yield Record(compared, direction)
        elif isinstance(node, ast.If):
            for test in ast.walk(script.followed(node.test) or node.test):
                if isinstance(test, ast.Compare):
                    yield from _records_under(test, node)


def _records_under(test: ast.Compare, branches: ast.If) -> Iterator[Record]:
    sides = _variable(test.left), _variable(test.comparators[0])
    if not isinstance(test.ops[0], ast.Gt | ast.GtE | ast.Lt | ast.LtE) or not all(sides):
        return
    is_left_higher = isinstance(test.ops[0], ast.Gt | ast.GtE)
    for branch, holds in ((branches.body, True), (branches.orelse, False)):
        for assignment in (statement for statement in branch if isinstance(statement, ast.Assign)):
            targets, values = (
                side.elts if isinstance(side, ast.Tuple) else [side]
                for side in (assignment.targets[0], assignment.value)
            )
            for pair in zip(map(_variable, values), map(_variable, targets), strict=False):
                if set(pair) == set(sides):
                    is_new_higher = (is_left_higher == holds) == (pair == sides)
                    yield Record(set(sides), "Maximize" if is_new_higher else "Minimize")


def _variable(node: ast.expr) -> str:
    """`auc` for `self.auc + margin`, `metrics["auc"]`, `auc[-1]` and `auc.item()`."""
    if isinstance(node, ast.BinOp):
        return _variable(node.left)
    if isinstance(node, ast.Subscript):
        is_a_key = isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
        return str(ast.literal_eval(node.slice)) if is_a_key else _variable(node.value)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "item":
        return _variable(node.func.value)
    return name_of(node)
