"""`evosearch init`."""

import sys
from pathlib import Path

from evosearch.cli.terminal import notice
from evosearch.errors import UserError
from evosearch.specfile.init.first_spec import first_spec


def write_first_spec(command: list[str], metric: str | None, file: Path) -> None:
    # An empty one is what `> search.yaml` leaves.
    if file.is_file() and file.stat().st_size:
        raise UserError(f"{file}: exists; name another with --file")
    text, warnings = first_spec(command, metric, "search.yaml" if str(file) == "-" else file.name)
    for warning in warnings:
        notice(f"warning: {warning}")
    if str(file) == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        file.write_text(text, encoding="utf-8")
        notice(f"Wrote {file}. Look over its metric and ranges, and then: evosearch run {file}")
