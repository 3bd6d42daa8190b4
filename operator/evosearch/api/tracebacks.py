"""The exception that ended a trainer, among the lines that it printed before and after it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_QUOTE = 300
PEER_IS_GONE = re.compile(
    r"Connection (closed|reset) by (remote )?peer|ncclRemoteError|remote process exited|DistNetworkError"
)
"""What gloo, NCCL and torch's rendezvous store say when the other end has gone."""

# torch puts the rank before each line, and an exception group draws a bar there.
_MARGIN = re.compile(r"(\[\w+\]: ?){0,2}( +\| )?")
_FRAME = re.compile(r'\s+File "')
# Any class may follow a frame. Where rich has drawn the frames, the name has to tell.
_ANY_CLASS = re.compile(r"[\w.<>]{0,200}\b_?[A-Z]\w*(: |:$|$)|([a-z_]+\.)+\w*error: ")
_USUAL_CLASS = re.compile(r"\s*[\w.]{0,200}(\wError|Exception): ")
_ASIDE = re.compile(r"Exception (ignored|in thread)")
_LAUNCHERS_OWN = re.compile(r"[\w.]*\.(ChildFailedError|CalledProcessError)\b")
_HYDRAS_HINT = "Set the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace."


class Printed(NamedTuple):
    text: str
    """Its class and the start of its message, on one line."""
    line: int
    frame: int
    """The line of its innermost frame, or else its own."""


def last_words(log_tail: str) -> tuple[str, str]:
    """The last exception, and the last line if that says more. Either may be empty."""
    lines = log_tail.removesuffix(_HYDRAS_HINT).rstrip().split("\n")
    exception, line = last_exception(lines), _without_margin(lines[-1]).strip()
    if not exception:
        return "", line[-LONGEST_QUOTE:]
    # A row of a tensor has no word in it.
    says_more = exception.line < len(lines) - 1 and line not in exception.text and re.search("[a-z]{4}", line)
    return exception.text, line[-LONGEST_QUOTE:] if says_more else ""


def last_exception(lines: list[str]) -> Printed | None:
    """One that only follows from another, as in a destructor, a launcher or a rank that is left alone,
    counts only if there is no other."""
    latest = {is_a_consequence: printed for printed, is_a_consequence in _exceptions(lines)}
    return latest.get(False) or latest.get(True)


def _exceptions(lines: list[str]) -> Iterator[tuple[Printed, bool]]:
    lines = [_without_margin(line) for line in lines]
    frame, is_aside = None, False
    for number, line in enumerate(lines):
        if _FRAME.match(line):
            frame = number
        elif _ASIDE.match(line):
            is_aside = True
        elif _USUAL_CLASS.match(line) or (frame is not None and _ANY_CLASS.match(line)):
            text = _unwrapped(lines[number : number + 4])
            follows = bool(is_aside or _LAUNCHERS_OWN.match(text) or PEER_IS_GONE.search(line))
            yield Printed(text, number, number if frame is None else frame), follows
            frame, is_aside = None, False


def _without_margin(line: str) -> str:
    margin = _MARGIN.match(line)
    return line[margin.end() :] if margin else line


def _unwrapped(lines: list[str]) -> str:
    """Where rich breaks a message at the terminal's width, it leaves a space at the end of the line."""
    end = next((number for number, line in enumerate(lines, 1) if not line.endswith(" ")), len(lines))
    return " ".join(" ".join(lines[:end]).split())[:LONGEST_QUOTE]
