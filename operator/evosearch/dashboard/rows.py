"""Sorting, filtering and paging a table on the server, so that the browser holds only one page."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from evosearch.report.wording import number

PAGE = 50
Cell = float | str | None
Row = Sequence[Cell]


def shown(cell: Cell) -> str:
    return number(cell) if isinstance(cell, int | float) else cell or ""


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    number: int
    total: int
    sort: str

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE + 1

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    rows: Sequence[Row]

    @cached_property
    def keys(self) -> list[str]:
        """What an address calls each column. A parameter and a metric may share a name."""
        seen: Counter[str] = Counter()
        keys = []
        for name in self.columns:
            keys.append(f"{name}~{seen[name] + 1}" if seen[name] else name)
            seen[name] += 1
        return keys

    @cached_property
    def is_numeric(self) -> list[bool]:
        places = range(len(self.columns))
        return [any(isinstance(row[place], int | float) for row in self.rows) for place in places]

    def page(self, sort: str, words: str, page: str, wanted: Callable[[Row], bool] | None = None) -> Page:
        """Return the page that an unchecked query asks for. `sort` is a key, after a minus if descending."""
        rows = list(self.rows)
        if words := words.strip().lower():
            rows = [row for row, text in zip(rows, self._texts, strict=True) if words in text]
        if wanted:
            rows = list(filter(wanted, rows))
        if sort in self.keys:
            rows = _sorted(rows, self.keys.index(sort), reverse=False)
        elif sort.removeprefix("-") in self.keys:
            rows = _sorted(rows, self.keys.index(sort[1:]), reverse=True)
        asked = int(page) if re.fullmatch(r"[0-9]{1,9}", page) else 1
        place = max(min(asked - 1, (len(rows) - 1) // PAGE), 0)
        return Page(rows[place * PAGE : (place + 1) * PAGE], place + 1, len(rows), sort)

    @cached_property
    def _texts(self) -> list[str]:
        return ["\n".join(map(shown, row)).lower() for row in self.rows]


def _sorted(rows: list[Row], column: int, reverse: bool) -> list[Row]:
    """Empty cells come last in either direction."""
    filled = [row for row in rows if row[column] is not None]
    filled.sort(key=lambda row: _order(row[column]), reverse=reverse)
    return filled + [row for row in rows if row[column] is None]


def _order(cell: Cell) -> tuple[bool, Cell]:
    """Numbers come before text, in which run-9 comes before run-10."""
    if isinstance(cell, str):
        return True, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), cell.lower())
    return False, cell
