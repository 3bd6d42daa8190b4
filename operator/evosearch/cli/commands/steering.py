"""The commands that steer a search, on a cluster or in a run folder, running or finished."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evosearch.cli.commands import (
    Context,
    Folder,
    Name,
    Namespace,
    Settings,
    examples,
    search_and_individual,
    source_of,
)
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError

if TYPE_CHECKING:
    from evosearch.sources import Source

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
    from evosearch.history.roles import links_of
    from evosearch.report.wording import in_full
    from evosearch.specfile.overrides import typed_values

    settings = list(values or [])
    if name and "=" in name:
        settings.insert(0, name)
        name = None
    source = source_of(name, folder, namespace, context)
    if not settings:
        raise UserError("give at least one parameter, as in lr=0.003")
    receipt = source.try_point(typed_values(settings, source.snapshot().spec.parameters))
    [expected] = receipt.expected
    links = links_of(expected)
    again = f", as {links.retried} was" if links.retried else ""
    start = f", from the weights of {links.parent}" if links.parent else ""
    say("\n  ".join([f"This will be trained next{again}{start}:", *in_full(expected.spec.parameters)]))
    _tell_if_it_waits(source, folder)


@commands.command(epilog=examples("stop tune 17 -n research", "stop --dir runs/first first-0017"))
def stop(
    name: Name = None,
    individual: Which = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Stop one individual. It keeps its curve, and the search goes on."""

    name, individual = search_and_individual(name, individual, folder)
    source = source_of(name, folder, namespace, context)
    if not individual:
        raise UserError("name the individual to stop; to pause the whole search, set spec.suspend")
    receipt = source.stop(individual)
    if not receipt.expected:
        say(f"Stopping {individual} was asked for already.")
        return
    say(f"{receipt.expected[0].name} will be stopped.")
    _tell_if_it_waits(source, folder)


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
    from evosearch.history.roles import links_of
    from evosearch.report.wording import counted

    name, individual = search_and_individual(name, individual, folder)
    source = source_of(name, folder, namespace, context)
    if failed == bool(individual):
        raise UserError("name either one individual or, with --failed, all that have failed")
    receipt = source.retry(individual) if individual else source.retry_failed()
    first, count = links_of(receipt.expected[0]).retried or individual, len(receipt.expected)
    say(f"{first if count == 1 else counted(count, 'individual')} will be trained again.")
    _tell_if_it_waits(source, folder)


@commands.command(
    epilog=examples("edit tune --set 'parameters[lr].max=0.1'", "edit --dir runs/first --set suspend=true")
)
def edit(
    name: Name = None,
    settings: Settings = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Change the parameters, the budget or `suspend`, while the search runs or afterwards."""
    source = source_of(name, folder, namespace, context)
    if not settings:
        raise UserError("give at least one --set, as in --set budget.maxIndividuals=200")
    source.set_fields(settings)
    say("The search is edited.")
    _tell_if_it_waits(source, folder)


def _tell_if_it_waits(source: "Source", folder: Path | None) -> None:
    if not source.has_a_runner():
        command = f"Go on with: evosearch run --dir {shlex.quote(str(folder))}"
        advice = command if source.snapshot().spec.trainer else "Its Study takes this up at the next `ask`."
        notice(f"Nothing runs this folder now. {advice}")
