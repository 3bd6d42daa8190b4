"""The program as a whole: its groups of commands, its version, and what it tells a shell or an editor."""

import json
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
from typer.core import TyperGroup, TyperOption

from evosearch.cli.commands import examples, results, runners, specs, steering


class RefusingRepeats(TyperGroup):
    """Refuses an option that is given twice. The parser would silently keep the last value."""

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


app = typer.Typer(
    cls=RefusingRepeats,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for group in (specs, runners, results, steering):
    app.add_typer(group.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"evosearch {version('evosearch')}")
        raise typer.Exit


@app.callback(epilog=examples("init train.py", "run search.yaml --dir runs/first", "report --dir runs/first"))
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Search for neural network structures and hyper-parameters, on Kubernetes or on this machine."""


# A group of their own puts these two last in the help.
tooling = typer.Typer()
app.add_typer(tooling)


@tooling.command(epilog=examples("completion bash > ~/.local/share/bash-completion/completions/evosearch"))
def completion(
    context: typer.Context,
    shell: Annotated[Literal["bash", "zsh", "fish"], Argument(help="The shell.")],
) -> None:
    """Print a shell's completion script."""
    from typer.completion import shell_complete

    shell_complete(context.find_root().command, {}, "evosearch", "_EVOSEARCH_COMPLETE", f"source_{shell}")


@tooling.command(epilog=examples("schema > evolutionsearch.schema.json"))
def schema() -> None:
    """Print a JSON Schema, for completion in an editor."""
    from evosearch.specfile.schema import document_schema

    print(json.dumps(document_schema(), indent=2))
