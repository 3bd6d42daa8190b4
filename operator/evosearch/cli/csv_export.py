"""An export as a table, with a column for each parameter and metric."""

import csv
import re
from typing import Any, TextIO

from evosearch.api.base import Json
from evosearch.contract.references import spelt

_FIRST = ("name", "index", "generation", "phase", "score", "reason", "duplicateOf")
# The longest cells come last, where they push nothing out of view.
_LAST = ("warnings", "schedule", "curve.steps", "curve.scores")
_NESTED = ("parameters", "metrics")
# How a cell begins that a spreadsheet would evaluate. The last four are the full-width + - = and @.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-+=@\uff0b\uff0d\uff1d\uff20]")


def write_csv(entries: list[Json], output: TextIO) -> None:
    rows = [_row(entry) for entry in entries]
    nested = [f"{group}.{name}" for group in _NESTED for entry in entries for name in entry[group]]
    others = [column for row in rows[:1] for column in row if column not in _LAST]
    columns = list(dict.fromkeys([*_FIRST, *nested, *others, *_LAST]))
    # Quoted text stays in its cell even where a spreadsheet splits at semicolons.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_cell(row, column) for column in columns] for row in rows)


def _row(entry: Json) -> Json:
    row = dict(entry)
    for group in _NESTED:
        for name, value in row.pop(group).items():
            row[f"{group}.{name}"] = value
    # Each seed has a row of its own.
    finals = row.pop("finals") or {}
    row["finals.score"], row["finals.spread"] = finals.get("score"), finals.get("spread")
    curve = row.pop("curve")
    row["curve.steps"] = [point["step"] for point in curve]
    row["curve.scores"] = [point["score"] for point in curve]
    return row


def _cell(row: Json, column: str) -> Any:
    value = row.get(column)
    # An empty cell says that a parameter was inactive.
    if value is None and column in row and column.startswith("parameters."):
        return "null"
    if value is None or type(value) in (int, float):
        return value
    text = spelt(value)
    return f"'{text}" if _FORMULA.match(text) else text
