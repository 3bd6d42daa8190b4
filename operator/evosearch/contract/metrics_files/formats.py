"""The text formats of a metrics file, and which format a file has by its name and its first bytes."""

import codecs
import contextlib
import csv
import json
import re
from pathlib import PurePath
from typing import Any

from evosearch.contract.metrics_files.events import Events
from evosearch.contract.metrics_files.rows import Entry, Parser, Row, UnreadableFile, Wanted
from evosearch.contract.records import AmbiguousName, leaves_of, numbers_in

HEAD_SIZE = 2**16


class NotText(UnreadableFile):
    """A checkpoint, say, that a wide glob has matched."""


def holds_events(path: PurePath) -> bool:
    return "tfevents" in path.name


def parser_for(path: PurePath, head: bytes, wanted: Wanted) -> Parser | None:
    """None for a JSON document, which is read whole."""
    if holds_events(path):
        return Events(wanted, path.parent)
    if b"\0" in head[:1024]:
        raise NotText("is neither UTF-8 text nor named as TensorBoard names its events")
    first_line, *further_lines = head.decode("utf-8-sig", errors="replace").strip().splitlines() or [""]
    suffix = path.suffix.lower()
    if suffix == ".json":
        return JsonLines(wanted) if further_lines and _is_json(first_line) else None
    if suffix in (".jsonl", ".ndjson"):
        return JsonLines(wanted)
    # Keras' manual calls its CSV file training.log.
    names = cells_of(first_line, delimiter_of(first_line))
    if suffix in (".csv", ".tsv") or (len(names) > 1 and wanted.score in names):
        return CsvLines(wanted)
    return LogLines(wanted)


def _is_json(line: str) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return isinstance(json.loads(line), dict)
    return False


_LONGEST_LINE = 2**20
_LONGEST_LOG_LINE = 16_384
_LINE_END = re.compile(r"\r\n|[\r\n]")


def delimiter_of(header: str) -> str:
    return max(",;\t", key=header.count)


def cells_of(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise UnreadableFile(f"is not CSV: {error}") from None


class LogLines:
    """Lines as they are. The other formats build on it."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._unfinished = ""
        self._meanings: dict[str, str] = {}

    def feed(self, data: bytes) -> list[Entry]:
        *lines, self._unfinished = _LINE_END.split(self._unfinished + self._decoder.decode(data))
        if len(self._unfinished) > _LONGEST_LINE:
            raise UnreadableFile("has a line of more than a million characters")
        return [entry for line in lines if line.strip() and (entry := self._read(line))]

    def close(self) -> list[Entry]:
        return self.feed(b"\n")

    def _read(self, line: str) -> Entry | None:
        return line[-_LONGEST_LOG_LINE:]


class JsonLines(LogLines):
    def _read(self, line: str) -> Entry | None:
        try:
            return self._wanted.row(flattened(json.loads(line), self._wanted, self._meanings))
        except (ValueError, RecursionError) as error:
            # Passing over the line would make an earlier score the last.
            if self._wanted.score.rpartition("/")[2] in line:
                raise UnreadableFile(f"has a line that is not JSON ({error}): {line[:80]}") from None
            return None


class CsvLines(LogLines):
    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self._header: list[str] = []
        self._delimiter = ","
        self._open_row = ""
        """The lines so far of a row whose quoted cell holds line breaks."""

    def close(self) -> list[Entry]:
        entries = super().close()
        if self._open_row:
            raise UnreadableFile(f"has a quote that is never closed: {self._open_row[:80]}")
        return entries

    def _read(self, line: str) -> Entry | None:
        line, self._open_row = self._open_row + line, ""
        if not self._header:
            self._delimiter = delimiter_of(line)
        cells = cells_of(line, self._delimiter)
        # Inside an open quote, a further delimiter adds no cell.
        if '"' in line and len(cells_of(line + self._delimiter, self._delimiter)) == len(cells):
            self._open_row = line + " "
            return None
        if not self._header or self._wanted.score in cells:
            self._take_header(cells)
            return None
        if any(cells[len(self._header) :]):
            raise UnreadableFile(f"has a row with more cells than its header has names: {line[:80]}")
        if self._delimiter == ";":  # as written where the comma is the decimal mark
            cells = [cell.replace(",", ".") for cell in cells]
        filled = {name: cell for name, cell in zip(self._header, cells, strict=False) if name and cell}
        metrics, score = numbers_in(filled), self._wanted.score
        # Keras writes NA for an epoch without validation.
        if score not in metrics and any(character.isdigit() for character in filled.get(score, "")):
            raise UnreadableFile(f"has {filled[score][:40]!r} for {score}, which is not one number")
        return self._wanted.row(metrics)

    def _take_header(self, names: list[str]) -> None:
        if names.count(self._wanted.score) > 1:
            raise UnreadableFile(f"has several columns named {self._wanted.score}")
        self._header = names


LARGEST_DOCUMENT = 8 * 2**20


def flattened(record: Any, wanted: Wanted, meanings: dict[str, str]) -> dict[str, float]:
    return numbers_in(_leaves(record, wanted, meanings))


def rows_of_document(data: bytes, wanted: Wanted) -> list[Entry]:
    try:
        return list(_rows(json.loads(data), wanted))
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(f"is not JSON: {error}") from None


def _rows(document: Any, wanted: Wanted) -> list[Row]:
    if isinstance(document, list):
        meanings: dict[str, str] = {}
        return [wanted.row(flattened(record, wanted, meanings)) for record in document]
    leaves = _leaves(document, wanted, {})
    lists = {name: value for name, value in leaves.items() if isinstance(value, list)}
    if wanted.score in numbers_in(leaves):
        return [wanted.row(numbers_in(leaves))]
    # Of what stands beside a history, most is settings: the `epoch` of trainer_state.json is no evaluation's.
    beside = numbers_in({name: leaves.get(name) for name in wanted.metrics})
    if wanted.score in lists:
        return [*_transposed(lists, wanted), Row(beside, ())]
    histories = [_rows(records, wanted) for records in lists.values() if records and type(records[0]) is dict]
    scored = [rows for rows in histories if any(wanted.score in row.metrics for row in rows)]
    if len(scored) > 1:
        raise UnreadableFile(f"has {wanted.score} in several lists")
    if histories:
        return [*(scored or histories)[0], Row(beside, ())]
    # No score yet. The names are passed on for the message that says what was there instead.
    return [wanted.row(numbers_in(leaves | {name: values[-1] for name, values in lists.items() if values}))]


def _transposed(lists: dict[str, list[Any]], wanted: Wanted) -> list[Row]:
    """Keras' `history`. A list of another length than the score's cannot be matched to its evaluations."""
    length = len(lists[wanted.score])
    columns = {name: values for name, values in lists.items() if len(values) == length}
    rows = []
    for position in range(length):
        metrics = numbers_in({name: values[position] for name, values in columns.items()})
        rows.append(Row(wanted.fewer(metrics), wanted.steps_in(metrics) or (position + 1,)))
    return rows


def _leaves(record: Any, wanted: Wanted, meanings: dict[str, str]) -> dict[str, Any]:
    try:
        return leaves_of(record, wanted.metrics, meanings) if isinstance(record, dict) else {}
    except AmbiguousName as error:
        raise UnreadableFile(f"is unclear. {str(error).removesuffix('.')}") from None
