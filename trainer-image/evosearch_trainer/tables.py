"""Read a user's CSV, TSV or JSON Lines file into columns of text."""

import csv
import functools
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, listed

_AMOUNT = re.compile(r"\W*\d[\d.,]*( ?[^\w\s]| \w+)?")
_EITHER_WAY = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
# By the decimal mark. Thousands are set apart by the other mark, a kind of space, or an apostrophe.
_GROUPED = {
    mark: re.compile(
        rf"[-+\u2212]?[1-9]\d{{0,2}}([{other} \xa0\u202f'\u2019])\d{{3}}(\1\d{{3}})*([{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
}

# What pandas, R, SAS, spreadsheets and the UCI tables write for a missing value. "none" is often an answer.
_GAPS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "."}

_DELIMITERS = "\t,;|"
_TITLE_LINES = 10
_LONGEST_CELL = 2**24
_OTHER_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls"], "an Excel workbook"),
    **dict.fromkeys([".ods", ".numbers"], "a spreadsheet"),
    **dict.fromkeys([".parquet", ".pq"], "a Parquet file"),
    **dict.fromkeys([".arrow", ".feather"], "an Arrow file"),
    **dict.fromkeys([".h5", ".hdf5"], "an HDF5 file"),
    **dict.fromkeys([".pkl", ".pickle"], "a pickle"),
    **dict.fromkeys([".gz", ".bz2", ".xz", ".zst", ".zip"], "a compressed file"),
}


def read_number(cell: str, decimal_mark: str = ".") -> float:
    """NaN for what is no number."""
    if grouped := _GROUPED[decimal_mark].fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if decimal_mark == ",":
        if "." in cell:
            return math.nan
        cell = cell.replace(",", ".")
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def is_number(cell: str) -> bool:
    return math.isfinite(read_number(cell)) or math.isfinite(read_number(cell, ","))


def is_amount(cell: str) -> bool:
    """Whether it is a number with perhaps a unit or a sign, such as "$12", "3 kg" or "<0.5"."""
    return bool(_AMOUNT.fullmatch(cell))


def is_gap(cell: str) -> bool:
    return cell == "None" or cell.casefold() in _GAPS


def decimal_mark_shown(cell: str) -> str | None:
    """The mark that a cell proves to be the decimal one. 1.523 and 1,523 prove nothing."""
    if ("." not in cell and "," not in cell) or _EITHER_WAY.fullmatch(cell):
        return None
    return next((mark for mark in ".," if math.isfinite(read_number(cell, mark))), None)


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    lines: list[int]  # where each row stands in the file
    rows: list[list[str]]
    delimiter: str

    def has(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.names)

    def column(self, name: str, *, may_be_empty: bool = False) -> list[str]:
        places = [i for i, other in enumerate(self.names) if column_key(other) == column_key(name)]
        if len(places) != 1:
            count = "several columns" if places else "no column"
            raise TrainerError(f"{self.path}: has {count} named {name!r}; it has {listed(self.names)}")
        cells = [row[places[0]].strip() for row in self.rows]
        if not may_be_empty and "" in cells:
            raise TrainerError(f"{self.path}, line {self.lines[cells.index('')]}: {name!r} is empty")
        return cells

    def names_in(self, name: str, *, may_be_empty: bool = False) -> list[str]:
        """Labels, speakers or other words, which are equal however their accents were typed."""
        return [unicodedata.normalize("NFC", cell) for cell in self.column(name, may_be_empty=may_be_empty)]

    def without_repeats(self) -> "Table":
        lines = {tuple(row): line for row, line in zip(self.rows, self.lines, strict=True)}
        return replace(self, lines=list(lines.values()), rows=list(map(list, lines)))

    def numbers_and_words(
        self, name: str, decimal_mark: str | None = None
    ) -> tuple[NDArray[np.float64], list[str]]:
        """Return each cell's number or NaN, and its text if that is no number or "". A gap has neither."""
        cells = ["" if is_gap(cell) else cell for cell in self.names_in(name, may_be_empty=True)]
        mark = decimal_mark or self._decimal_mark(name, cells)
        values = np.array([read_number(cell, mark) for cell in cells])
        is_plain = np.isfinite(values)
        words = ["" if plain else cell for cell, plain in zip(cells, is_plain, strict=True)]
        return np.where(is_plain, values, np.nan), words

    def numbers(self, name: str) -> NDArray[np.float64]:
        cells, (values, _) = self.column(name), self.numbers_and_words(name)
        for row in np.flatnonzero(np.isnan(values))[:1]:
            raise TrainerError(
                f"{self.path}, line {self.lines[row]}: {name!r} holds {cells[row][:40]!r}, "
                "which is not a plain number such as 1234.5"
            )
        return values

    def _decimal_mark(self, name: str, cells: list[str]) -> str:
        """The column's own numbers decide. Where they read either way, as 1.523 does, the file's do."""
        if not self.delimiter:  # JSON
            return "."
        for cell in cells:
            if own := decimal_mark_shown(cell):
                return own
        marked = [row for row, cell in enumerate(cells) if "." in cell or "," in cell]
        if not marked or not is_number(cells[marked[0]]):
            return "."
        if len(self._decimal_marks) == 1:
            return next(iter(self._decimal_marks))
        has_commas = any("," in cells[row] for row in marked)
        if self.delimiter != ";" and not has_commas:
            return "."
        # Spreadsheets write semicolons where the comma is the decimal mark, and points group thousands.
        if self.delimiter == ";" and not self._decimal_marks:
            if has_commas:
                return ","
            if len(marked) == len(cells):
                return "."
        raise TrainerError(
            f"{self.path}, line {self.lines[marked[0]]}: {name!r} holds {cells[marked[0]]!r}, which is "
            "ambiguous here; save the table with one decimal mark and no separator of thousands"
        )

    @functools.cached_property
    def _decimal_marks(self) -> set[str]:
        return {mark for row in self.rows for cell in row if (mark := decimal_mark_shown(cell.strip()))}


def column_key(name: str) -> str:
    """Names of columns match whatever their case and spacing."""
    return re.sub(r"[\s_-]+", " ", name.strip().casefold())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        if kind := _OTHER_FORMATS.get(path.suffix.lower()):
            raise TrainerError(
                f"{path}: is {kind}, which is not read; save the table as CSV, TSV or JSON Lines"
            ) from error
        raise TrainerError(f"{path}: is not UTF-8 text (byte {error.start}); save it as UTF-8") from error


def read_table(path: Path, required: Sequence[str]) -> Table:
    """Read a table whose header names the `required` columns. Title lines and empty rows are skipped."""
    text = read_text(path)
    if re.match(r"\s*\[\s*{", text):
        raise TrainerError(f"{path}: is one JSON list; expected JSON Lines, with one object a line")
    table = _read_json_lines(path, text) if text.lstrip()[:1] == "{" else _read_cells(path, text, required)
    if not table.rows:
        raise TrainerError(f"{path}: has no rows")
    return table


def _read_json_lines(path: Path, text: str) -> Table:
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            records[number] = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise TrainerError(f"{path}, line {number}: expected one JSON object a line ({error})") from error
        if not isinstance(records[number], dict):
            raise TrainerError(f"{path}, line {number}: expected a JSON object")
    names = list({name: None for record in records.values() for name in record})
    rows = [[_as_text(record.get(name)) for name in names] for record in records.values()]
    return Table(path, names, list(records), rows, "")


def _as_text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _read_cells(path: Path, text: str, required: Sequence[str]) -> Table:
    lines = io.StringIO(text).readlines()
    start, delimiter, names = _find_header(path, lines, required)
    # In a TSV a quote mark is text, or one stray mark would swallow the rows after it. A quoted header
    # shows a writer that quotes.
    quoted = delimiter != "\t" or lines[start].startswith('"')
    width = max(i for i, name in enumerate(names, 1) if name)
    numbers, rows = [], []
    for number, row in _split(path, lines, start + 1, delimiter, quoted):
        if not "".join(row).strip() or row == names:
            continue
        if len(row) < width or "".join(row[width:]).strip():
            hint = "quote any text that holds the separator" if quoted else "a TSV cell cannot span lines"
            raise TrainerError(f"{path}, line {number}: has {len(row)} cells under {width} columns; {hint}")
        numbers.append(number)
        rows.append(row)
    return Table(path, names[:width], numbers, rows, delimiter)


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    wanted = set(map(column_key, required))
    readings = [
        (start, delimiter, [name.strip() for name in row])
        for start, line in enumerate(lines[:_TITLE_LINES])
        for delimiter in _DELIMITERS
        for _, row in _split(path, [line.rstrip("\n")], 0, delimiter, quoted=True, strict=False)
        if "".join(row).strip()
    ]
    if not readings:
        raise TrainerError(f"{path}: is empty")
    for reading in readings:
        if wanted <= set(map(column_key, reading[2])):
            return reading
    names = max((names for start, _, names in readings if start == readings[0][0]), key=len)
    missing = [name for name in required if column_key(name) not in map(column_key, names)]
    raise TrainerError(f"{path}: has no column named {listed(missing)}; its first line has {listed(names)}")


def _split(
    path: Path, lines: list[str], start: int, delimiter: str, quoted: bool, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(
        lines[start:],
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    number = start + 1
    try:
        for row in reader:
            yield number, row
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise TrainerError(f"{path}, line {number}: {error}; check its quote marks") from error
