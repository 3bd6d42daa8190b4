"""Refusing an option that is given twice, of which the parser would keep the last without a word."""

from typing import Any

from typer.core import TyperGroup, TyperOption


class RefusingRepeats(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command.context_class(command, parent=ctx, info_name=name), rest)
        return name, command, rest


def _refuse_repeats(context: Any, args: list[str]) -> None:
    command = context.command
    if isinstance(command, TyperGroup):
        if args and (inner := command.get_command(context, args[0])):
            _refuse_repeats(inner.context_class(inner, parent=context, info_name=args[0]), args[1:])
        return
    _, _, given = command.make_parser(context).parse_args(list(args))
    for option in given:
        takes_one_value = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
        if takes_one_value and given.count(option) > 1:
            context.fail(f"{option.opts[0]} is given twice, and takes only one value.")
