"""Every series that a finished log holds, each with the setting that makes it the score."""

import functools
import itertools
import re
import statistics
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from evosearch.api.base import Json
from evosearch.api.curve import Curve
from evosearch.api.direction import direction_of
from evosearch.api.objective import Candidate, Objective
from evosearch.api.spec import SearchSpec
from evosearch.contract.lines import cells_in
from evosearch.contract.log_reader import REPORTED, LogReader
from evosearch.contract.log_tail import COLOUR
from evosearch.contract.places import LABELS, PLAIN
from evosearch.contract.series import THEN
from evosearch.contract.steps import EPOCH
from evosearch.specfile.init import names

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
NUMBERS = re.compile(rf"(?:(?<![\w-])-)?{_NUMBER}")
TAGGED_LINE = re.compile(rb'\{"evosearch": .*\n')
_HEADING = re.compile(r"^[^\n=:.]{1,200}$(?=\n[ |│┃]*+(?:\d|[-=─]{3}))", re.M)
# What `print("CV scores:", cross_val_score(...))` gives.
_FOLDS = re.compile(
    r"((?=.*(?:cross.?val|\bcv|fold))[^\[]*)\[((?: ?-?\d+\.\d*(?:e[-+]\d+)?,?){2,}) ?\]$", re.I
)
# A printed tensor or array. A flat list on one line may be a few scores, as Keras's `evaluate` gives them.
_ARRAY = re.compile(r"\[\[(?:[-+.\de,\s\[]|\](?!\]))*+\]\]|\[[-+.\de, ]*+\n[-+.\de,\s]*+\]")
_TWO_LISTS = re.compile(r"([^:=.]+)[:=] ?[\[(]?(-?\d+\.\d+%?(?:(?:, ?| ?/ ?| )-?\d+\.\d+%?)+)")
_AT_A_RANK = re.compile(r"\b[A-Za-z]+ @ ?\d+\b")
_COUNTER = re.compile(r"epoch|step|iter|round|episode", re.I)
UNNAMED = "unnamed"
"""The metric of a series that only a pattern reads."""
_MOST_SHAPES, _LONGEST_LINE = 300, 200
_BAR = re.compile(r"\d+%\|[^|]*\| *[\d.]+\w?/[\d.]+\w? \[[^,\]]*,[^,\]]*")
_ZEROS = str.maketrans("123456789", "000000000")
_WITH_A_UNIT = (
    r"[\d.]+ ?(?:[mµun]?s|sec|second|min|minute|h|hour|[kKMG]i?B?|\w+/s(?:ec)?|秒|초)s?(?![A-Za-z_=:])"
)
_NO_MEASURES = re.compile(
    # Clocks, versions and files.
    r"\d+:\d\d:\d\d[.,]\d+|\d+(?:\.\d+){2,}|\S\.[a-z]{2,4}:\d+:.*|(?<!\S)\S*\d\S*\.[a-z]{2,5}\b"
    r"|\d ?\(\s*[\d.]+ ?%\)|[\d.]+%\||\[\d+:\d\d[^,\]]*,[^,\]]*"  # progress
    r"|(?:±|\+/?-) ?[-+.\de]+"  # a spread
    rf"|{_WITH_A_UNIT}"
)


class Listed(NamedTuple):
    """One series of a finished log."""

    metric: str
    setting: dict[str, str]
    """The fields of `objective` that name it exactly."""
    label: str
    is_reported: bool
    is_chosen: bool
    """Whether a search that names only the metric reads it without asking."""
    sample: str
    last: float
    curve: Curve
    starts_again: bool = False
    """Whether its epochs or rounds do, as they would for each of several seeds."""
    column: str = ""
    """Its name in a table's heading or in a list of names, if only a pattern reads it."""

    @property
    def words(self) -> str:
        """Those that tell it from the other series of its metric."""
        return self.setting.get("series", "").rpartition(THEN)[2]

    @property
    def values(self) -> list[float]:
        """A single value that closes another series is listed with the curve of that one."""
        is_closing = THEN in self.setting.get("series", "")
        return [self.last] if is_closing or not self.curve else list(self.curve.scores)

    @property
    def is_single(self) -> bool:
        return len(self.values) < 2

    @property
    def has_a_unit(self) -> bool:
        """As a duration or a number of parameters has."""
        found = (NUMBERS.match(text) for text in re.findall(_WITH_A_UNIT, self.sample))
        return any(float(number[0]) == self.last for number in found if number)

    @property
    def is_a_count(self) -> bool:
        return all(value.is_integer() for value in self.values) and "%" not in self.sample


class Lines:
    """The lines of a log, by their shape."""

    def __init__(self, log: bytes) -> None:
        self.by_shape: dict[str, list[tuple[int, str]]] = {}
        text = COLOUR.sub("", log.decode(errors="replace")).replace('{"evosearch": ', '\n{"evosearch": ')
        self._lines = _ARRAY.sub("[]", text).splitlines()
        for number, line in enumerate(self._lines):
            self.by_shape.setdefault(shape_of(line), []).append((number, line))

    def of(self, series: Listed) -> tuple[int, int, int]:
        """How many show it, and the numbers of the first and the last."""
        numbers = [
            number for shape in shapes_like(series, self.by_shape) for number, _ in self.by_shape[shape]
        ]
        times = max(len(numbers), len(series.values))
        return times, min(numbers, default=len(self._lines)), max(numbers, default=len(self._lines))

    def columns_of(self, row: int) -> list[str]:
        """A name for each of the line's cells, if the line above it is a heading that has as many."""
        above = [line for line in self._lines[max(row - 2, 0) : row] if any(map(str.isalnum, line))]
        cells = _cells_of(self._lines[row])
        if above and cells and NUMBERS.fullmatch(cells[0]) and not re.search(r"\d\.\d", heading := above[-1]):
            for columns in (heading.split(","), cells_in(heading), _cells_of(heading)):
                # A sentence may have as many words by chance.
                known = sum(bool(direction_of(name) or _COUNTER.search(name)) for name in columns)
                if len(columns) == len(cells) and known > 1:
                    return [name.strip() for name in columns]
        return []


def _cells_of(row: str) -> list[str]:
    return re.findall(r"[^\s,|│┃]+", row)


def shapes_like(series: Listed, shapes: Collection[str]) -> set[str]:
    shape = shape_of(series.sample)
    # The sample of a long line is only a part of it.
    return {shape} if shape in shapes else {other for other in shapes if shape in other}


def series_in(log: bytes) -> list[Listed]:
    """Every series of every name in a log. A tracker's records do not hide a printed series of their name."""
    records = b"".join(TAGGED_LINE.findall(log))
    return [
        listed
        for part in (TAGGED_LINE.sub(b"", log), records)
        for name in _names_in(part)
        for listed in _series_of(name, part)
    ]


def _names_in(log: bytes) -> list[Candidate]:
    """The reader follows a table, or a name with a space such as `Hits @10`, only if it is told the name."""
    found = {name.setting["metric"]: name for name in _read(log, {"metric": "\0"}).other_names()}
    text = COLOUR.sub("", log.decode(errors="replace"))
    rows = [cells for cells in map(cells_in, dict.fromkeys(_HEADING.findall(text))) if len(cells) > 1]
    for name in filter(direction_of, itertools.chain(*rows, dict.fromkeys(_AT_A_RANK.findall(text)))):
        found.setdefault(name[:63], Candidate.of({"metric": name[:63]}, name, 0))
    return list(found.values())


def unnamed_series_in(log: Lines, named: list[Listed]) -> Iterator[Listed]:
    """The decimal numbers in a spelling that the reader does not know, each with a pattern that reads it."""
    groups = [
        (group[0][0], [" ".join(line.split()) for _, line in group])
        for group in log.by_shape.values()
        if len(last := group[-1][1]) <= _LONGEST_LINE and ("." in last or "%" in last)
        if not last.startswith('{"evosearch": ')
    ]
    for first, lines in groups[-_MOST_SHAPES:]:
        line, rows = lines[-1], [NUMBERS.findall(line) for line in lines]
        rows = [row for row in rows if len(row) == len(rows[-1])]
        if folds := _FOLDS.match(line):
            yield _mean_of(folds)
            continue
        known = {
            value for series in named if series.metric in line for value in (series.last, *series.values)
        }
        others = {at for match in _NO_MEASURES.finditer(line) for at in range(*match.span())}
        columns = dict(enumerate(log.columns_of(first), 1))
        for number, column in zip(NUMBERS.finditer(line), zip(*rows, strict=False), strict=False):
            values = list(map(float, column))
            is_a_percentage = re.match(r" ?%(?!\|)", line[number.end() :])
            if (
                ("." in number[0][:-1] or is_a_percentage)
                and values[-1] not in known
                and number.start() not in others
            ):
                setting = {"metric": UNNAMED, "pattern": _pattern_for(number)}
                curve = Curve.of(range(len(values)), values)
                name = _listed_name_of(number) or columns.get(len(_cells_of(line[: number.end()])), "")
                yield Listed(UNNAMED, setting, PLAIN, False, False, line, values[-1], curve, column=name)


def _listed_name_of(number: re.Match[str]) -> str:
    """`test acc` for the 0.9 of `test loss, acc: 0.3, 0.9`."""
    for lists in _TWO_LISTS.finditer(number.string):
        starts = [value.start() for value in NUMBERS.finditer(number.string, *lists.span(2))]
        listed = [name.strip() for name in re.split("[,/]| and ", lists[1])][-len(starts) :]
        if number.start() in starts and len(listed) == len(starts) and all(map(direction_of, listed)):
            name = listed[starts.index(number.start())]
            shared = [] if names.splits_in(name) else filter(names.splits_in, listed[0].split())
            return " ".join([*shared, name])
    return ""


def _mean_of(folds: re.Match[str]) -> Listed:
    words = sorted(
        filter(names.sounds_like_a_score, re.findall(r"[A-Za-z]\w*", folds[1])), key=names.is_vague
    )
    metric, mean = (
        f"cv_{words[0] if words else 'score'}",
        statistics.fmean(map(float, NUMBERS.findall(folds[2]))),
    )
    setting = {"metric": metric, "pattern": rf"^\s*{_masked(folds[1])}\[([^\]]+)\]", "aggregate": "Mean"}
    return Listed(metric, setting, PLAIN, False, False, folds.string, mean, Curve.of((), ()))


def shape_of(line: str) -> str:
    """What the lines that one statement prints have in common."""
    return _shape_of(line.translate(_ZEROS))


@functools.lru_cache(4096)
def _shape_of(line: str) -> str:
    line = _BAR.sub("0%|", line)
    return NUMBERS.sub(
        "0", " ".join("".join(filter(str.isprintable, word)) for word in line.split())
    ).replace(" ", "")


def score_under(objective: Json, log: bytes, is_reported: bool) -> float | None:
    log = log if is_reported else TAGGED_LINE.sub(b"", log)
    return _read(log, objective).readings.metrics().get(objective["metric"])


def _masked(text: str) -> str:
    pieces = (r"\s*".join(map(re.escape, piece.split(" "))) for piece in NUMBERS.split(text))
    # Without the space between them, two numbers would match the halves of one.
    return r"[-+.\de]+".join(r"\s+" if piece == r"\s*" else piece for piece in pieces)


def _pattern_for(number: re.Match[str]) -> str:
    """The words before it tell its line from others. Without any, all of the line has to."""
    before, after = number.string[: number.start()], number.string[number.end() :]
    ending = "" if re.search("[A-Za-z]{2}", before) else rf"{_masked(after)}\s*$"
    return rf"^\s*{_masked(before)}([-+.\de]+|nan){ending}"


def _series_of(name: Candidate, log: bytes) -> Iterator[Listed]:
    metric, unnamed = name.setting["metric"], _read(log, name.setting)
    named = [candidate for candidate in unnamed.collector.candidates() if len(candidate.setting) == 1]
    for candidate in [name] if unnamed.reads_records else named:
        setting, series = name.setting | candidate.setting, candidate.setting.get("series", REPORTED)
        reader = unnamed if candidate is name else _read(log, setting)
        found = (s for s in reader.collector.all_series if s.answers_to(series.rpartition(THEN)[2]))
        label = next((LABELS[each.standing] for each in found), PLAIN)
        is_chosen, curve = series == unnamed.readings.state.series, reader.readings.curve
        state = reader.readings.state
        again = "backwards" in state.warnings and state.steps.chosen in (EPOCH, "round")
        if (last := reader.readings.metrics().get(metric)) is not None:
            yield Listed(
                metric, setting, label, candidate is name, is_chosen, candidate.sample, last, curve, again
            )


def _read(log: bytes, objective: Json) -> LogReader:
    fields: dict[str, Any] = {"objective": Objective.model_validate(objective), "parameters": []}
    reader = LogReader(SearchSpec.model_construct(**fields))
    reader.feed(log)
    reader.close()
    return reader
