"""An export as a table, with a column for each parameter and metric."""

import csv
import re
from typing import Any, TextIO

from evosearch.api.base import Json
from evosearch.contract.invocation import as_text

_FIRST = ("name", "index", "generation", "phase", "score", "reason", "duplicateOf")
_NESTED = ("parameters", "metrics")
_FORMULA = re.compile(r"[\t\r\n]|\s*[-+=@\uff0b\uff0d\uff1d\uff20]")


def write_csv(entries: list[Json], output: TextIO) -> None:
    rows = [
        {f"{group}.{name}": value for group in _NESTED for name, value in entry[group].items()}
        | {field: value for field, value in entry.items() if field not in _NESTED}
        for entry in entries
    ]
    nested = [f"{group}.{name}" for group in _NESTED for entry in entries for name in entry[group]]
    columns = list(dict.fromkeys([*_FIRST, *nested, *(rows[0] if rows else ())]))
    # Quoted text stays in its cell even where a spreadsheet splits at semicolons.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_cell(row, column) for column in columns] for row in rows)


def _cell(row: Json, column: str) -> Any:
    value = row.get(column)
    # An empty cell says that a parameter was inactive.
    if value is None and column in row and column.startswith("parameters."):
        return "null"
    if value is None or type(value) in (int, float):
        return value
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) else text
