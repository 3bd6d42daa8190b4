"""For commands that people type. Those that train let a later option win, so that a search can append one."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand


class SingleOptions(TyperCommand):
    """Refuses an option that is given twice, of which the parser would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if times > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given twice, and takes only one value.")
        return super().parse_args(ctx, args)
