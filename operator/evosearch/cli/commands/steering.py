"""The commands that steer a search, on a cluster or in a run folder, running or finished."""

from typing import Annotated

import typer
from typer import Argument, Option

from evosearch.cli.commands.options import Context, Folder, Name, Namespace, examples

commands = typer.Typer()

Which = Annotated[str | None, Argument(help="Its name or index.", show_default=False)]


@commands.command(
    "try",
    epilog=examples("try tune lr=0.003 optimizer=sgd -n research", "try --dir runs/first 'layers=[64, 32]'"),
)
def try_point(
    name: Name = None,
    values: Annotated[list[str] | None, Argument(metavar="PARAMETER=VALUE...", show_default=False)] = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Train these parameters next. The rest are the best individual's."""
    from evosearch.cli import steering
    from evosearch.sources import open_source

    settings = list(values or [])
    if name and "=" in name:
        settings.insert(0, name)
        name = None
    steering.try_point(open_source(name, folder, namespace, context), settings, folder)


@commands.command(epilog=examples("stop tune 17 -n research", "stop --dir runs/first first-0017"))
def stop(
    name: Name = None,
    individual: Which = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Stop one individual. It keeps its curve, and the search goes on."""
    from evosearch.cli import steering
    from evosearch.sources import open_source

    # With --dir there is no NAME, so the only argument is the individual.
    if folder and not individual:
        name, individual = None, name
    steering.stop(open_source(name, folder, namespace, context), individual, folder)


@commands.command(epilog=examples("retry tune 9 -n research", "retry --dir runs/first --failed"))
def retry(
    name: Name = None,
    individual: Which = None,
    failed: Annotated[bool, Option("--failed", help="Every individual that has failed.")] = False,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Train a finished individual's parameters again."""
    from evosearch.cli import steering
    from evosearch.sources import open_source

    if folder and not individual:
        name, individual = None, name
    steering.retry(open_source(name, folder, namespace, context), individual, failed, folder)
