"""Numbers as spreadsheets write them, where the point or the comma is the decimal mark."""

import math
import re
from collections.abc import Iterable

_EITHER_WAY = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
# By the decimal mark. Thousands are set apart by the other mark, a kind of space, or an apostrophe.
_GROUPED = {
    mark: re.compile(
        rf"[-+\u2212]?[1-9]\d{{0,2}}([{other} \xa0\u202f'\u2019])\d{{3}}(\1\d{{3}})*([{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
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


def decimal_mark_shown(cell: str) -> str | None:
    """The mark that a cell proves to be the decimal one. 1.523 and 1,523 prove nothing."""
    if ("." not in cell and "," not in cell) or _EITHER_WAY.fullmatch(cell):
        return None
    return next((mark for mark in ".," if math.isfinite(read_number(cell, mark))), None)


def first_decimal_mark(cells: Iterable[str]) -> str | None:
    return next(filter(None, map(decimal_mark_shown, cells)), None)
