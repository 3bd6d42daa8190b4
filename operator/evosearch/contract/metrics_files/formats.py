"""Which format a file has, by its name and its first bytes."""

import contextlib
import json
from pathlib import PurePath

from evosearch.contract.metrics_files.events import Events
from evosearch.contract.metrics_files.lines import CsvLines, JsonLines, LogLines, cells_of, delimiter_of
from evosearch.contract.metrics_files.rows import Parser, UnreadableFile, Wanted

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
