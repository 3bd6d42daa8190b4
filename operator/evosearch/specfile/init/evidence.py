"""What a real run shows of each series: what it measures, on which data, and which way is better.

A printed line often says too little, as `Val: 0.81` does. The script says more: the variable that held the
number, the call that computed it, and whether the script keeps its best value.
"""

import ast
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from evosearch.api.base import Json
from evosearch.api.direction import Direction, direction_of
from evosearch.contract.log_tail import COLOUR
from evosearch.specfile.init import names
from evosearch.specfile.init.computed import Computed, Origin
from evosearch.specfile.init.listing import NUMBERS, UNNAMED, Lines, Listed, shape_of, shapes_like
from evosearch.specfile.init.loops import Over, loop_of
from evosearch.specfile.init.names import TEST, TRAINING, UNLABELLED, VALIDATION
from evosearch.specfile.init.script import Script, name_of
from evosearch.specfile.init.tracing import Prints, sources_of, splits_shown_by

_BETWEEN_PHRASES = re.compile(r"\d\.\d+(?:e[-+]\d+)?|[=:] ?-?\d+(?:\.\d+)?(?:e[-+]\d+)?|[,;|\uff0c\uff1b]")
# What is measured on each split, as in `accuracy train: 0.9 test: 0.8`.
_BEFORE_THE_SPLITS = re.compile(rf"([A-Za-z][\w@-]*)\W{{1,3}}(?:{names.SPLIT_WORDS}) ?[=:]", re.I)
# In a table's row, as in `macro avg 0.96 0.95 0.95`, some variable may match the first cell by chance.
_CELLS = r"(\s+\d+\.\d+){3}"
_MODES: dict[str, Direction] = {"max": "Maximize", "min": "Minimize"}
_SHORTEST_TREND = 8
_COUNTER = re.compile(r"(epoch|step|iteration|round) N")
_EVALUATION = re.compile(r"(?i)eval[a-z]*|\((validation|test)\)")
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
    is_beside_a_loss: bool = False
    """Whether it has no label, and shares its line with the training's loss, as Keras's `accuracy` does."""
    sums_up: bool = False
    """Whether it is the mean of several trainings."""
    terms: tuple[float, ...] = ()
    """A list of the script's whose mean it is."""
    file: Path | None = None
    """Where the script wrote it, if it did not print it."""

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
        self._script, self._computed = script, Computed(notes)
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
        variables = _variables_of(series, prints)
        phrase = names.in_english(series.column or _phrase_before(series))
        sources = [value for line, note in prints[-1:] for value in sources_of(note, line, variables)]
        followed = {record.direction for record in self._records if self._follows(record, series)}
        kept = [self._monitors[series.metric]] if series.metric in self._monitors else [*followed]
        namesakes = [other for other in others if other.metric == series.metric]

        name = self._name(series, namesakes, variables, phrase, sources)
        origin, is_close = self._origin(series, name), _closeness(series)
        if origin.function and names.is_vague(name) and not names.is_no_score(name):
            name = origin.function
        title = phrase or (series.metric if "pattern" not in series.setting else "")
        hints = [name] if direction_of(name) else [name, title, *variables]
        is_no_score = any(map(names.is_no_score, hints))
        is_no_score |= series.has_a_unit and not direction_of(series.metric)
        direction = self._direction(series, name, kept[0] if len(kept) == 1 else None, sources)
        split, mixed, ends_on_another = self._split(series, namesakes, prints, variables, phrase)
        split = origin.split if split == UNLABELLED and not mixed else split
        lists = [each for _, note in prints[-1:] for each in note["lists"]]
        averaged = (each for each in lists if is_close(sum(each) / len(each), series.last))

        own = [note for line, note in prints if series.metric in line or "pattern" in series.setting]
        over = loop_of(own, self._notes, bool(kept or _COUNTER.search(series.words)))
        # The last running value of an evaluation is its result, if the script treats it so.
        is_of_a_batch = over == Over.BATCHES and not (kept or any(map(names.is_an_average, variables)))
        is_of_a_batch |= names.split_of(series.metric) < UNLABELLED and names.is_of_one_batch(series.metric)
        times, first, last = self._lines.of(series)
        return Measure(
            series=series,
            name=name,
            title=title,
            is_named=not is_no_score and _is_named(series, name, bool(kept)),
            is_no_score=is_no_score,
            is_derived=series.label == "best" or names.is_derived(title),
            split=split,
            direction=direction or _direction_in_its_line(series, others),
            is_kept=bool(kept),
            mixed=mixed,
            is_an_average=origin.is_a_mean
            or any(map(names.is_an_average, [series.metric, series.words, phrase, *variables])),
            over=over,
            is_a_part=ends_on_another or is_of_a_batch or over == Over.PARTS,
            times=times,
            span=(first, last),
            terms=tuple(next(averaged, ())),
        )

    def _origin(self, series: Listed, name: str) -> Origin:
        is_close, digits = _closeness(series), len(repr(series.last).replace(".", "").strip("-0"))
        # A short number, such as a cell of a report, may match by chance.
        if digits < (3 if names.is_vague(name) else 2):
            return Origin()
        return self._computed.origin_of(lambda value: is_close(value, series.last))

    def _name(
        self,
        series: Listed,
        namesakes: list[Listed],
        variables: list[str],
        phrase: str,
        sources: list[ast.expr],
    ) -> str:
        # A summary such as `Highest Valid:` measures what the curve of that split does.
        # Under any other word, such as `value`, each line may hold another measure.
        namesakes = namesakes if names.is_a_split(series.metric) else []
        borrowed = (name for one in namesakes for name in _variables_of(one, self._prints_of_series(one)))
        is_telling = any(map(names.sounds_like_a_score, variables))
        name = _name_among(series, variables if is_telling else [*variables, *borrowed], phrase)
        if not names.is_vague(name) or names.is_no_score(name):
            return name
        if self._script and self._script.packages & _ENVIRONMENTS and direction_of(name):
            return f"{name} (a return)"
        # As in `print(accuracy_score(y, guesses))`. Of several numbers, any may be the call's.
        calls = [each for value in sources[:1] for each in getattr(value, "elts", [value])]
        functions = [name_of(call) for call in calls if isinstance(call, ast.Call)]
        is_plain = len(functions) == len(re.findall(r"\d\.\d", series.sample)) == 1
        return functions[0] if is_plain and not names.is_vague(functions[0]) else name

    def _split(
        self, series: Listed, namesakes: list[Listed], prints: Prints, variables: list[str], phrase: str
    ) -> tuple[int, frozenset[int], bool]:
        """Its best split, all of them if it has several, and whether its last value is of another."""
        if series.metric.startswith(self._training_prefixes):
            return TRAINING, frozenset(), False
        words = [series.metric, series.label, series.words, phrase]
        split, traced = names.split_of(*words), splits_shown_by(prints, variables) or [UNLABELLED]
        # Under different headings, the lines of one statement are series of their own.
        labels = {other.label for other in namesakes if shape_of(other.sample) == shape_of(series.sample)}
        mixed = frozenset(traced if len(set(traced)) > 1 and len(labels) < 2 else ())
        foremost, last = min(mixed, default=UNLABELLED), traced[-1]
        # Transformers calls the test an evaluation too. Of the same data, it would repeat a value.
        is_news = not any(series.last in map(float, NUMBERS.findall(line)) for line, _ in prints[:-1])
        if mixed and (split, last) == (VALIDATION, TEST) and foremost == TEST:
            return (VALIDATION, mixed, True) if is_news else (VALIDATION, frozenset(), False)
        if last != UNLABELLED and foremost < UNLABELLED:
            return foremost, mixed, last != foremost
        # A heading, or the word `eval`, does not say on which data.
        is_said = names.splits_in(_EVALUATION.sub("", f"{series.metric} {series.words} {phrase}"))
        if last in (TEST, TRAINING) and variables and split < UNLABELLED and not is_said:
            return TEST if last == TEST else UNLABELLED, mixed, False
        return last if split == UNLABELLED else split, mixed, False

    def _direction(
        self, series: Listed, name: str, kept: Direction | None, sources: list[ast.expr]
    ) -> Direction | None:
        """None where the name and the script disagree, or where neither tells."""
        named = direction_of(name)
        if not names.is_vague(name) and not names.has_the_wrong_sign(name, series.values):
            return named if kept in (None, named) else None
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
        is_repeated = self._lines.of(series)[0] > len(set(series.values)) == 1
        for values in filter(None, map(self._values_of.get, record.variables)):
            shared = sum(any(is_close(value, score) for score in series.values if score) for value in values)
            # A line that repeats the best value so far shows few of the others.
            best = max if record.direction == "Maximize" else min
            is_the_record = is_repeated and len(values) > 1 and is_close(best(values), series.last)
            if 2 * shared >= len(values) or is_the_record:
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
    plain = variables[0] if metric == UNNAMED and len(variables) == 1 and not phrase else metric
    variables = sorted(filter(names.sounds_like_a_score, variables), key=names.is_derived)
    shared = _BEFORE_THE_SPLITS.search(series.sample) if names.is_a_split(metric) else None
    found = [phrase, shared[1] if shared else ""]
    found += variables if len(set(map(direction_of, variables))) == 1 else []
    telling = sorted(filter(names.sounds_like_a_score, found), key=names.is_vague)
    return telling[0] if telling else plain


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
