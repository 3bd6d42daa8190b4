"""What several commands share."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Annotated, Literal

from typer import Option

Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    Option(help="auto takes a GPU where there is one, and fails if a search gave one that it cannot use."),
]


@contextlib.contextmanager
def importing_torch() -> Iterator[None]:
    """Spare the garbage collector from walking torch's objects, during the import and again at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
