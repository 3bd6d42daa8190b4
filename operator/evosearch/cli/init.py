"""`evosearch init`."""

import os
import sys
from pathlib import Path

from evosearch.cli.terminal import notice, somebody_can_type
from evosearch.errors import UserError
from evosearch.specfile.init.first_spec import spec_from_run, spec_from_source


def write_first_spec(command: list[str], metric: str | None, file: Path, should_run: bool) -> None:
    is_piped = str(file) == "-"
    # An empty one is what `> search.yaml` leaves.
    if file.is_file() and file.stat().st_size:
        raise UserError(f"{file}: exists; name another with --file")
    if not is_piped and not os.access(file.parent, os.W_OK):
        raise UserError(f"{file}: its folder is missing, or cannot be written to")
    name = "search.yaml" if is_piped else file.name
    if should_run:
        notice("Running the command once, until it has given a few scores. Ctrl-C ends it sooner.")
        spec = spec_from_run(command, metric, name, _show, _ask)
        notice(f"\nThe score is {spec.score.description}.")
        if spec.score.alternatives:
            notice("\n  ".join(["For another score, run init with one of:", *spec.score.alternatives]))
    else:
        spec = spec_from_source(command, metric, name)
    for warning in spec.warnings:
        notice(f"warning: {warning}")
    if is_piped:
        sys.stdout.buffer.write(spec.text.encode())
        return
    file.write_text(spec.text, encoding="utf-8")
    if should_run:
        notice(f"Wrote {file}. Start the search with: evosearch run {file}")
    else:
        notice(
            f"Wrote {file} from the script's source, so its metric is a guess, which init --run would learn"
            f" from a real run. Look it over, and then: evosearch run {file}"
        )


def _show(printed: bytes) -> None:
    """The script's own output, as a terminal would get it. Standard output is kept for the spec."""
    sys.stderr.buffer.write(printed)
    sys.stderr.buffer.flush()


def _ask(question: str, answers: list[str], has_a_default: bool) -> int | None:
    if not somebody_can_type():
        return None
    places = {str(place + 1): place for place in range(len(answers))}
    notice("\n".join([f"\n{question}", *(f"{number:>3}. {answers[at]}" for number, at in places.items())]))
    if has_a_default:
        places[""] = 0
    while True:
        notice(
            "Press Enter for the first, or type a number."
            if has_a_default
            else "Type its number and press Enter."
        )
        if not (typed := sys.stdin.readline()):
            return None
        if typed.strip() in places:
            return places[typed.strip()]
