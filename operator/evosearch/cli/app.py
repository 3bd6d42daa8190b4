"""The program as a whole: its commands and its version."""

from typing import Annotated

import typer
from typer import Option

from evosearch.cli.commands import dashboard, results, runners, specs, steering, tooling
from evosearch.cli.commands.options import examples
from evosearch.cli.commands.repeats import RefusingRepeats

app = typer.Typer(
    cls=RefusingRepeats,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for group in (specs, runners, results, dashboard, steering, tooling):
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
