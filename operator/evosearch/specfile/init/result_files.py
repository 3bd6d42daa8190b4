"""The scores that a real run only wrote to a file, such as results.json or a CSV log."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evosearch.contract.metrics_files.formats import parser_for, rows_of_document
from evosearch.contract.metrics_files.rows import Entry, Row, UnreadableFile, Wanted
from evosearch.contract.records import TAG
from evosearch.specfile.init import names
from evosearch.specfile.init.evidence import Measure
from evosearch.specfile.init.measures import measures_in
from evosearch.specfile.init.real_run import RealRun
from evosearch.specfile.init.script import Script


def measures_in_files(run: RealRun, script: Script | None) -> Iterator[tuple[Measure, bytes]]:
    """Each with a log that gives the same readings as its file."""
    for path, content in run.results.items():
        if (entries := _entries(path, content, "\0")) and isinstance(entries[0], str):
            found = measures_in(replace(run, log=content), script)
            yield from ((replace(one, file=path), content) for one in found)
        for name in filter(names.sounds_like_a_score, _names_in(entries)):
            rows = [
                row for row in _entries(path, content, name) if isinstance(row, Row) and name in row.metrics
            ]
            records = ({TAG: at, name: row.metrics[name], "step": at} for at, row in enumerate(rows, 1))
            log = "".join(f"{json.dumps(record)}\n" for record in records).encode()
            # Rows that count no steps may be those of classes, samples or models.
            are_parts = len(rows) > 1 and len({row.place for row in rows}) < len(rows)
            for one in measures_in(replace(run, log=log), script):
                if one.series.metric == name:
                    yield replace(one, file=path, is_a_part=are_parts), log


def _names_in(entries: list[Entry]) -> dict[str, None]:
    return dict.fromkeys(name for row in entries if isinstance(row, Row) for name in row.metrics)


def _entries(path: Path, content: bytes, metric: str) -> list[Entry]:
    wanted = Wanted(path.name, [metric], None)
    with contextlib.suppress(UnreadableFile):
        if parser := parser_for(path, content, wanted):
            return parser.feed(content) + parser.close()
        return rows_of_document(content, wanted)
    return []
