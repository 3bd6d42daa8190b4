"""Writing to a terminal or a pipe, so that users' text stays text."""

import contextlib
import os
import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(stderr: bool = False) -> "Console":
    """Return a console that reads no markup, and does not wrap the lines that it writes to a pipe."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: str) -> None:
    print(printable(text), flush=True)


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Replace the control characters, with which a text could steer a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def somebody_can_type() -> bool:
    """Whether somebody can type an answer. A job in the background would be stopped if it read."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False
