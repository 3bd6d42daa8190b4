"""What several commands share."""

import contextlib
import gc
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from typer import Option
from typer.core import TyperCommand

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


class SingleOptions(TyperCommand):
    """Refuses an option that is given twice, of which the parser would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if times > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given twice, and takes only one value.")
        return super().parse_args(ctx, args)
