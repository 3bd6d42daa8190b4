"""The layout of one line of a log: where its metrics and counters stand, and in which place each is printed.

Most lines of a long log differ only in their digits. So a line is analysed once for each shape, and reading
the others takes a look-up and a few slices.
"""

import functools
import itertools
import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from evosearch.api.direction import direction_of
from evosearch.contract.places import PARTS, Context, Place, label_of_heading
from evosearch.contract.records import AmbiguousName, is_a_list, path_meant_by
from evosearch.contract.steps import EPOCH, NAMED, PREFIX, SPELLINGS, STEP, kinds_of

ZEROS = bytes.maketrans(b"123456789", b"000000000")
"""Turns the bytes of a line into its shape."""
NUMBER = r"(?i:[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?))"
_DECIMAL = r"(?i:[-+]?(?:\d*+\.\d++(?:e[-+]?\d++)?|\d++e-\d++|nan))"
_START = r"(?<![\w./@])(?<!\w-)"
_NAME = r"[^\W\d][\w./@-]{0,62}+"
# A number must not be the start of something longer: 0,93 is not 0, and neither are 1.2.3, 12:30 and 45/50.
_END = r"(?:(?=dB\b)|(?!\w|[.,:/]\d))"
_EQUALS = r"""["']?[ \t]{0,64}+[=:][ \t]{0,64}+"""
# It may sit in quotes, in np.float64(...), or alone in brackets, as in tensor([...]).
_WRAPPER = r"""(?:[\w.]{1,20}\()?(?:\[++ *+(?=[^\s,\]]{1,32}+ *+\]))?["']?"""
# The step may stand between a name and its value, as in "loss at step 30: 0.4".
_WHEN = rf"(?: (?:at|after) (?i:{'|'.join(SPELLINGS.values())}) \d{{1,15}}+(?=:))?"
_STRICT = (
    rf"{_WHEN}{_EQUALS}{_WRAPPER}(?P<strict>{NUMBER})(?:{_END}|/(?P<of>[1-9]\d*+|0\d++) ?\(\s*[\d.]+ ?%\))"
)
_LOOSE = (
    rf"(?: (?:is|was|of):?)?[ \t|│┃]{{1,64}}+(?P<loose>{_DECIMAL}){_END}(?![ \t|│┃]++[\d.]++[ \t|│┃]*+$)"
    rf"|[ \t|│┃]{{2,}}+(?P<cell>{NUMBER})[ \t|│┃]*+$"
)
_SIGN = re.compile(_EQUALS)
_LIST = re.compile(rf"{_EQUALS}(?:[\w.]{{1,20}}\()?[\[(]++\s*+(?:[\w.]{{1,20}}\()?{NUMBER}")
_EARLIER_NAME = re.compile(r"([A-Za-z][\w@-]*)(?:, ?| and )(?:[A-Za-z]+ )?$")
_NEXT_VALUE = re.compile(rf"%?(?:, ?| +){_DECIMAL}")
_BRACE = re.compile(r"""(?:["']([^"'{}]{1,63})["']\s{0,8}:\s{0,8})?\{|\}""")
_MEAN = re.compile(rf"\s{{0,8}}\(\s{{0,8}}({_DECIMAL})\)")
_ROW = re.compile(r"(?:\s*[|│┃]\s*|\s+)(?P<name>[^\W\d][^|│┃=:,]{0,62}+)[|│┃=:]\s*+[^\s|│┃]*+[\s|│┃]*+")
_BETWEEN_CELLS = re.compile(r"\s*[|│┃\t]\s*|\s{2,}")

_COUNT = r"\d{1,3}(?:,\d{3})++(?!\d)|\d{1,15}+(?:\.\d++)?(?:e[-+]?\d{1,2}+)?"
_COUNTER_VALUE = (
    r"""(?:\((?P<phase>\w{1,12})\))?["']?[ \t]{0,64}+(?P<sign>[=:|│])?[ \t]{0,64}+[\[(#"']?[ \t]{0,8}+"""
    rf"(?P<value>{_COUNT})(?:(?: {{0,4}}/ {{0,8}}| of )(?P<total>{_COUNT}))?+"
    r"(?![\w%]|[.:]\d| ?(?:m?s|secs?|seconds|min|minutes)\b(?![=:]))"
)
# "time per step: 3" and "best epoch: 7" do not say where the training is.
_QUALIFIER = re.compile(
    r"\b(?:per|each|every|avg|average|mean|best|max|min|num|total|start|warmup|decay|last|from|until|sec|ms"
    r"|this|one)[ \t]$|--$|\bbest\b[^|]{0,40}(?:\b(?:at|in|on) |@ ?|\()$",
    re.I,
)
_EVALUATING = re.compile(r"\b(?:val|eval|test)\w*\W{1,3}$", re.I)
_LOOKS_BACK = re.compile(r"\b(?:done|finished|completed?|end of|sav(?:ed|ing)|took|time)\b", re.I)
# XGBoost and LightGBM print "[50]\t", CatBoost "50:\t", and timm "Train: 5 [ 0/40".
_BARE_COUNTERS = {
    "round": re.compile(r"\[(\d{1,9})\](?:\t| {2,}| \S+(?:'s |-)\S+:)|^(\d{1,9}):(?:\t| +learn: )"),
    EPOCH: re.compile(r"\bTrain: (\d{1,9}) \[ *\d+/"),
}
_BATCH = re.compile(r"(?:\[|\b[Bb]atch:? ) {0,8}(\d{1,12}) ?/ {0,8}(\d{1,12})")
_TQDM = re.compile(
    r"(?:[|%] ?([\d.]{1,12}+[kMG]?)/([\d.?]{1,12}+[kMG]?)|\dit) "
    r"\[\d\d?:\d\d[^,\]]{0,24}+,[^,\]]{0,32}+(?:[^\[\]]++|\[[^\[\]]{0,99}+\])*+\]?"
)
_KERAS = re.compile(r" {0,12}(\d{1,12})/(\d{1,12}|Unknown) (?:━|\[[=>.]|(?<=n )[-\d])")
_RICH = re.compile(r"[━╸╺] {1,12}\d{1,12}/(?:\d{1,12}|--) {1,12}\d{1,3}:\d\d")
# As torchrun, mpirun, srun and loggers label the lines of each process.
_RANK = re.compile(
    r"\[(?:rank|default)[ :=_]{0,2}(\d{1,6})\b|^rank[ :=]{0,2}(\d{1,6})\b"
    r"|^\[\d+,(\d{1,6})\]<|^ {0,3}(\d{1,4}): (?:epoch|step)\b",
    re.I,
)
# What Lightning, Keras and Transformers say when training is over, also if their own patience ended it.
_ANNOUNCES_END = re.compile(
    r"`Trainer\.fit` stopped|Signaling Trainer to stop|: early stopping$|'train_runtime'"
)
# LightGBM and XGBoost end with such a line, and then print the best round again.
ANNOUNCES_BEST = re.compile(r"best \w+(?: is)?:$", re.I)
_MOST_SHAPES, _MOST_IN_A_LINE, _MOST_COLUMNS = 2048, 16, 16
_LONGEST_CACHED, _LONGEST_OPEN, _LONGEST_ROW = 600, 2000, 120


class Mention(NamedTuple):
    """A needed metric in a line."""

    name: str
    place: Place
    digits: slice | None
    """None if what follows the name is no number, and then `fault` gives the reason."""
    is_loose: bool
    divisor: slice | None = None
    fault: str = ""

    def value_in(self, line: str) -> float:
        value = float(line[self.digits or slice(0)])
        return value / (float(line[self.divisor]) or math.nan) if self.divisor else value


@dataclass(slots=True)
class Layout:
    metrics: list[tuple[str, slice]] = field(default_factory=list)
    """Those that are not needed, and are spelled as `name=1` or `name: 1`."""
    loose: list[tuple[str, slice]] = field(default_factory=list)
    """Those that are not needed, and are spelled as `name 0.5`, which may be a piece of a sentence."""
    scores: list[Mention] = field(default_factory=list)
    needed: list[Mention] = field(default_factory=list)
    """The needed metrics other than the score."""
    counters: dict[str, slice] = field(default_factory=dict)
    totals: dict[str, slice] = field(default_factory=dict)
    """Of the counters that say where they will end, as `Epoch 2/3` does."""
    is_heading: bool = False
    """Whether it only announces a counter, as `Epoch 3` does."""
    on_bar: bool = False
    """Whether it is a bar of tqdm or Rich, on which a value stays until it is replaced."""
    batch: tuple[slice, slice] | None = None
    """How far a pass over the data has come, and its length. Until its end, the line's values may change."""
    rank: slice | None = None
    section: str = ""
    """The label that it gives to the next score, as a heading."""
    announces: str = ""
    """`end` if it says that training is over, and `best` if the next line repeats the best evaluation."""
    is_empty: bool = False
    """Whether it says nothing at all, as most lines of a flood."""
    is_whole: bool = True
    """False if the line is not one statement, and one of the following fields says why."""
    cuts: list[int] = field(default_factory=list)
    """Where further statements begin that were printed into the same line."""
    is_open: bool = False
    """A dict, a Rich bar or a name without its value, which may go on in the next line."""
    row: str | None = None
    """The name in a boxed or indented row, whose step may stand in a later row."""
    columns: list[str] = field(default_factory=list)
    """The names in the heading of a table that has a column for the score."""

    def ends_pass_in(self, line: str) -> bool:
        return self.batch is not None and line[self.batch[0]] == line[self.batch[1]]


def cells_in(line: str) -> list[str]:
    return _BETWEEN_CELLS.split(line.strip(" \t|│┃"), _MOST_COLUMNS + 1)


@functools.lru_cache(16)
class Layouts:
    """The layouts of lines, for one objective. Readers of the same search share them."""

    def __init__(self, needed: tuple[str, ...], step_name: str | None, values: frozenset[str]) -> None:
        """`needed` begins with the score. `values` are the words that the search's parameters can be."""
        self._needed, self._step_name, self._values = needed, step_name, values
        # A needed name may hold anything, as in "Test accuracy" or "top-1 (%)".
        names = "|".join(map(re.escape, sorted(needed, key=len, reverse=True)))
        self._pair = re.compile(rf"{_START}(?P<name>{names}|{_NAME})(?:{_STRICT}|{_LOOSE})")
        self._mention = re.compile(rf"{_START}({names})(?![\w/@-])")
        counters = [*SPELLINGS.values(), *PARTS, *map(re.escape, filter(None, [step_name]))]
        self._counter = re.compile(
            rf"{_START}(?P<name>{PREFIX}(?:{'|'.join(counters)})){_COUNTER_VALUE}", re.I
        )
        shapes = (re.escape(name.encode().translate(ZEROS).decode()) for name in (*needed, step_name or ""))
        spelt = re.compile("|".join([*(s for s in shapes if "0" in s), r"[^\W\d][./@-]?0[\w./@-]*"]))
        self._names_with_digits = functools.lru_cache(_MOST_SHAPES)(
            lambda shape: [slice(*name.span()) for name in spelt.finditer(shape.decode())]
        )
        self.known: dict[object, Layout] = {}
        """By shape. The digits of a name, as in `top1` and `top5`, are part of the key too."""

    def of(self, line: str) -> Layout:
        if len(line) > _LONGEST_CACHED:
            return self._analysed(line)
        shape = line.encode().translate(ZEROS)
        names = self._names_with_digits(shape)
        key = (shape, *[line[name] for name in names]) if names else shape
        if len(self.known) >= _MOST_SHAPES:
            self.known.clear()
        return self.known.get(key) or self.known.setdefault(key, self._analysed(line))

    def _analysed(self, line: str) -> Layout:
        line, layout = line.rstrip(), Layout()
        bar = _TQDM.search(line) or _KERAS.match(line) or _RICH.search(line)
        layout.on_bar = bool(bar and bar.re is not _KERAS)
        if bar and bar.lastindex:
            # Backspaces show that a line is about to be drawn again, even at the end of its pass.
            is_redrawn = line.endswith("\b") or "ETA:" in line
            layout.batch = slice(*bar.span(1)), slice(0) if is_redrawn else slice(*bar.span(2))
        layout.cuts = [bar.end()] if bar and bar.re is _TQDM and bar.end() < len(line) else _repetitions(line)
        if any(digit in line for digit in "0123456789") or self._mention.search(line):
            self._read_counters(line, layout)
            self._read_metrics(line, layout, bar)
        if rank := _RANK.search(line):
            layout.rank = slice(*rank.span(rank.lastindex or 0))
        if not (layout.metrics or layout.loose or layout.scores or layout.needed):
            heading = line[: bar.start()].split("%")[0] if bar else line
            layout.section = label_of_heading(heading, self._needed[0])
        if _ANNOUNCES_END.search(line) or ANNOUNCES_BEST.search(line[-40:]):
            layout.announces = "best" if line.endswith(":") else "end"
        layout.is_open = len(line) <= _LONGEST_OPEN and (
            line.count("{") > line.count("}")
            or line.endswith(tuple(f"{name}:" for name in self._needed))
            or bool(bar and bar.re is _RICH)
        )
        if not (bar or layout.is_open) and len(line) <= _LONGEST_ROW and (row := _ROW.fullmatch(line)):
            layout.row = row["name"].strip()
        elif "=" not in line and self._needed[0] in (cells := cells_in(line)):
            are_names = all(cell[:1].isalpha() and len(cell) < 64 for cell in cells)
            layout.columns = cells if are_names and 1 < len(cells) <= _MOST_COLUMNS else []
        layout.is_whole = not (layout.cuts or layout.is_open or layout.row or layout.columns)
        layout.is_empty = layout == Layout()
        return layout

    def _read_counters(self, line: str, layout: Layout) -> None:
        counters, step_name = layout.counters, self._step_name
        for kind, spelling in _BARE_COUNTERS.items():
            if match := spelling.search(line):
                counters[kind] = slice(*match.span(match.lastindex or 0))
                # A counter without a name answers to any of the usual ones.
                if kinds_of(step_name or "", None) and (kind != EPOCH or step_name == EPOCH):
                    counters[NAMED] = counters[kind]
        for match in itertools.islice(self._counter.finditer(line), _MOST_IN_A_LINE):
            name, before = match["name"].lower(), line[max(match.start() - 50, 0) : match.start()]
            kinds = (PARTS[name],) if name in PARTS else kinds_of(name, step_name)
            is_evaluating = match["phase"] not in (None, "train") or _EVALUATING.search(before)
            counts_its_batches = EPOCH not in kinds and match["total"] and is_evaluating
            is_duration = kinds == (STEP,) and "." in match["value"] and not match["value"].endswith(".0")
            if counts_its_batches or _QUALIFIER.search(before) or (is_duration and EPOCH in counters):
                continue
            layout.is_heading |= bool(match["total"] or not match["sign"]) and not _LOOKS_BACK.search(line)
            # A second mention, as in "epoch 5: best at epoch 2", is about another time.
            for kind in [kind for kind in kinds if kind not in counters]:
                counters[kind] = slice(*match.span("value"))
                if match["total"]:
                    layout.totals[kind] = slice(*match.span("total"))

    def _read_metrics(self, line: str, layout: Layout, bar: re.Match[str] | None) -> None:
        pairs = _with_paths(line, [pair for pair in self._pair.finditer(line) if not _joins_two_lists(pair)])
        taken = {digits.start for digits in layout.counters.values()}
        kinds = [kind for kind in layout.counters if kind != NAMED]
        batch = next((batch for batch in _BATCH.finditer(line) if batch.start(1) not in taken), None)
        if batch and not bar and (EPOCH in kinds or any(_MEAN.match(line, pair.end()) for _, pair in pairs)):
            layout.batch = slice(*batch.span(1)), slice(*batch.span(2))
        context = Context(line, kinds, bool(bar or layout.batch), bar and bar.start(), self._values)
        meant, faults = self._meanings(pairs)
        mentions: list[Mention] = []
        for path, pair in pairs:
            group = "strict" if pair["strict"] else "loose" if pair["loose"] else "cell"
            digits, name = slice(*pair.span(group)), meant.get(path, path)
            layout.is_heading &= digits.start in taken
            if path not in self._needed:
                others = layout.metrics if pair["strict"] and not pair["of"] else layout.loose
                others.append((path[:63], digits))
            if name in self._needed and len(mentions) < _MOST_IN_A_LINE:
                # In the middle of a pass, `0.4 (0.9)` is a batch's value and the mean so far.
                mean = _MEAN.match(line, pair.end()) if batch else None
                place = context.place_of(pair.start(), (mean or pair).end(), path)
                digits = slice(*mean.span(1)) if mean else digits
                divisor = slice(*pair.span("of")) if pair["of"] else None
                mentions.append(Mention(name, place, digits, group == "loose", divisor))
        read = {mention.name for mention in mentions} | {pair["name"] for _, pair in pairs}
        for match in itertools.islice(self._mention.finditer(line), _MOST_IN_A_LINE):
            name = match[1]
            if fault := faults.get(name) or (name not in read and _fault_at(match)):
                place, is_loose = context.place_of(*match.span(), name), not _SIGN.match(line, match.end())
                mentions.append(Mention(name, place, None, is_loose, fault=fault))
        for mention in mentions:
            (layout.scores if mention.name == self._needed[0] else layout.needed).append(mention)

    def _meanings(self, pairs: list[tuple[str, re.Match[str]]]) -> tuple[dict[str, str], dict[str, str]]:
        """The needed name that each nested path stands for, and the names that are ambiguous."""
        meant, faults = {}, {}
        nested = [path for path, pair in pairs if path != pair["name"]]
        for name in set(self._needed) - {path for path, _ in pairs} if nested else ():
            try:
                meant[path_meant_by(name, nested, {}) or ""] = name
            except AmbiguousName as error:
                faults[name] = str(error)
        return meant, faults


def _joins_two_lists(pair: re.Match[str]) -> bool:
    """In `loss, acc: 0.3, 0.9`, the last name stands before the first value."""
    if not _NEXT_VALUE.match(pair.string, pair.end()):
        return False
    earlier = _EARLIER_NAME.search(pair.string[max(pair.start() - 80, 0) : pair.start()])
    return bool(earlier and direction_of(earlier[1]))


def _fault_at(mention: re.Match[str]) -> str | None:
    """Why the digits after a needed name were not read, if there are any."""
    name, line = mention[1], mention.string
    shown = line[mention.start() :][:80]
    if _LIST.match(line, mention.end()):
        return is_a_list(name, shown)
    if re.search(r"\d", line[mention.end() :][:30]):
        unread = f"It printed `{shown}`, where no plain number follows {name}."
        return f"{unread} objective.pattern reads other spellings."
    return None


def _with_paths(line: str, pairs: list[re.Match[str]]) -> list[tuple[str, re.Match[str]]]:
    """Each pair with its whole name, which in `{"val": {"loss": 1}}` is `val/loss`."""
    braces, keys, named = _BRACE.finditer(line if line.count("{") > 1 else ""), list[str](), []
    brace = next(braces, None)
    for pair in pairs:
        while brace and brace.end() <= pair.start():
            keys = keys[:-1] if brace[0] == "}" else [*keys[-8:], brace[1] or ""]
            brace = next(braces, None)
        named.append(("/".join([*filter(None, keys), pair["name"]]), pair))
    return named


def _repetitions(line: str) -> list[int]:
    """Ranks write their text and its line break separately, which gives `acc=0.4acc=0.4`."""
    opening = line[:4]
    if len(opening) < 4 or opening[0].isdigit() or opening[0] in " \t.":
        return []
    found = (match.start() for match in re.finditer(r"[\d}%](?=\D)", line))
    return [place + 1 for place in found if line.startswith(opening, place + 1)]
