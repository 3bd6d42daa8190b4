"""The formats that have an entry on each line: CSV, JSON lines and logs."""

import codecs
import csv
import json
import re

from evosearch.contract.metrics_files.documents import flattened
from evosearch.contract.metrics_files.rows import Entry, UnreadableFile, Wanted
from evosearch.contract.readings import numbers_in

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
            return self._wanted.row(flattened(json.loads(line)))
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
