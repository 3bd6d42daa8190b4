"""Numbers as spreadsheets write them, where the point or the comma is the decimal mark."""

import math
import re
from collections.abc import Iterable

_EITHER_WAY = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_BY_POINTS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")


def read_number(cell: str, decimal_mark: str = ".") -> float:
    """NaN for what is no number."""
    if decimal_mark == ",":
        if "." in cell and not _GROUPED_BY_POINTS.fullmatch(cell):
            return math.nan
        cell = cell.replace(".", "").replace(",", ".")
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
