"""The commands that teach a shell or an editor about evosearch."""

import json
from typing import Annotated, Literal

import typer
from typer import Argument

from evosearch.cli.commands.options import examples

commands = typer.Typer()


@commands.command(epilog=examples("completion bash > ~/.local/share/bash-completion/completions/evosearch"))
def completion(
    context: typer.Context,
    shell: Annotated[Literal["bash", "zsh", "fish"], Argument(help="The shell.")],
) -> None:
    """Print a shell's completion script."""
    from typer.completion import shell_complete

    shell_complete(context.find_root().command, {}, "evosearch", "_EVOSEARCH_COMPLETE", f"source_{shell}")


@commands.command(epilog=examples("schema > evolutionsearch.schema.json"))
def schema() -> None:
    """Print a JSON Schema, for completion in an editor."""
    from evosearch.specfile.schema import document_schema

    print(json.dumps(document_schema(), indent=2))
