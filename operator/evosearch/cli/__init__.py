"""The `evosearch` command. `app` declares the commands, and `main` turns a mistake into a message."""

import atexit
import gc
import sys

from evosearch.errors import UserError


def main() -> None:
    # Most of a short command's objects are its imports, which the collector would walk again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from evosearch.cli.app import app

    try:
        app(prog_name="evosearch")
    except Exception as error:
        sys.exit(_explain(error))


def _explain(error: Exception) -> int:
    """The exit code for a user's mistake. Anything else is a bug, and keeps its traceback."""
    from evosearch.api.errors import SpecError

    if isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    elif isinstance(error, UserError | SpecError):
        message = str(error)
    else:
        raise error
    print("\n".join(f"error: {line}" for line in message.splitlines()), file=sys.stderr)
    return 2
