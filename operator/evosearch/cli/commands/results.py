"""The commands that show a search, from a cluster or a run folder alike."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from evosearch.cli.commands import (
    Context,
    Folder,
    Name,
    Namespace,
    Output,
    examples,
    search_and_individual,
    source_of,
)
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError

if TYPE_CHECKING:
    from evosearch.api.individual import Individual
    from evosearch.sources import Snapshot, Source

commands = typer.Typer()


@commands.command(epilog=examples("status tune -n research --watch", "status --dir runs/first -o json"))
def status(
    name: Name = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Keep it up to date until the search ends.")] = False,
    top: Annotated[int, Option(min=1, metavar="N", help="How many of the best to list.")] = 5,
    output: Output = "text",
) -> None:
    """Show progress, the best so far, and why a search waits."""
    from evosearch.cli import status

    status.show(source_of(name, folder, namespace, context), top, watch, output == "json")


@commands.command(epilog=examples("logs tune 17 -n research --follow", "logs --dir runs/first first-0017"))
def logs(
    name: Name = None,
    individual: Annotated[
        str | None, Argument(help="Its name or index. If absent, the best, or else the latest.")
    ] = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until its trainer ends.")] = False,
) -> None:
    """Print what an individual's trainer printed."""
    name, individual = search_and_individual(name, individual, folder)
    _print_log(source_of(name, folder, namespace, context), individual, follow)


def _print_log(source: "Source", wanted: str | None, follow: bool) -> None:
    snapshot = source.snapshot()
    individual = _logged(snapshot, wanted)
    if individual.name != wanted:
        notice(f"{individual.name}:")
    pieces = source.log(individual, follow)
    if pieces is not None:
        for piece in pieces:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
    elif individual.status.log_tail:
        notice("The whole log is gone. These last lines were kept:")
        say(individual.status.log_tail)
    else:
        status = individual.status
        raise UserError(
            f"{individual.name}: has no log; it is {status.phase}. {status.message or ''}".strip()
        )


def _logged(snapshot: "Snapshot", wanted: str | None) -> "Individual":
    if wanted is not None:
        # A duplicate was never trained, so its original stands for it.
        return snapshot.original_of(snapshot.find(wanted))
    for individual in (snapshot.winner, *snapshot.ranked, *reversed(snapshot.originals)):
        if individual and individual.status.attempts:
            return individual
    raise UserError(f"{snapshot.name}: no trainer has started; see `evosearch status`")


@commands.command(epilog=examples("best tune -n research --download winner", "best --dir runs/first -o json"))
def best(
    name: Name = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
    download: Annotated[Path | None, Option(metavar="DIR", help="Copy its files into this folder.")] = None,
    image: Annotated[
        str | None, Option(help="An image with sleep and tar, to read the claim. If absent, the trainer's.")
    ] = None,
    output: Output = "text",
) -> None:
    """Show the best individual, and the command that repeats it."""
    from evosearch.cli import winner

    winner.show(source_of(name, folder, namespace, context, image), download, output == "json")


@commands.command(epilog=examples("report tune -n research", "report --dir runs/first -o first.html"))
def report(
    name: Name = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
    file: Annotated[
        Path | None,
        Option("--output", "--out", "-o", metavar="FILE", help="If absent, NAME.html; - is standard output."),
    ] = None,
    test_scores: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH", help="Also show this test-scores.json, or the one in this folder. Repeatable."
        ),
    ] = None,
) -> None:
    """Write one HTML page about a search. It works offline."""
    from evosearch.report.page import page
    from evosearch.sources.score_file import read_score_file

    named, source = map(read_score_file, test_scores or ()), source_of(name, folder, namespace, context)
    snapshot = source.snapshot()
    html = page(snapshot, [*named, *source.test_scores()]).encode()
    if str(file) == "-":
        sys.stdout.buffer.write(html)
    else:
        file = file or Path(f"{snapshot.name[:240]}.html")
        file.write_bytes(html)
        print(f"Wrote {file}")


@commands.command(
    epilog=examples("export tune -n research > tune.json", "export --dir runs/first --format csv > first.csv")
)
def export(
    name: Name = None,
    folder: Folder = None,
    namespace: Namespace = None,
    context: Context = None,
    form: Annotated[
        Literal["json", "csv"], Option("--format", "--output", "-o", help="The format.")
    ] = "json",
) -> None:
    """Print every individual, in order of creation."""
    from evosearch.cli.csv_export import write_csv
    from evosearch.search.export import whole_export

    snapshot = source_of(name, folder, namespace, context).snapshot()
    entries = [dict(entry) for entry in whole_export(snapshot.spec, snapshot.individuals)]
    if form == "csv":
        write_csv(entries, sys.stdout)
    else:
        print(json.dumps(entries, indent=2))


@commands.command(epilog=examples("dashboard --dir runs", "dashboard -n research --port 9000 --no-open"))
def dashboard(
    folder: Annotated[
        Path | None,
        Option("--dir", metavar="DIR", help="A run folder, or a folder of them. If absent, the cluster."),
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    # Between runs, another user could take a known port and serve a page that waits there for the next key.
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", show_default=False, help="If absent, any free one.")
    ] = 0,
    opens_browser: Annotated[bool, Option("--open/--no-open", help="Open it in your browser.")] = True,
    test_scores: Annotated[
        list[str] | None,
        Option(metavar="SEARCH=PATH", help="Also show this test-scores.json, or the one in this folder."),
    ] = None,
) -> None:
    """Watch, compare and steer searches in your browser."""
    from evosearch.sources import open_catalog

    catalog, files = open_catalog(folder, namespace, context), _by_search(test_scores or [])
    if folder and not folder.is_dir():
        raise UserError(f"{folder}: is not a folder")

    from evosearch.dashboard.app import serve
    from evosearch.dashboard.cache import Cache

    serve(Cache(catalog, files), port, opens_browser, say)


def _by_search(settings: list[str]) -> dict[str, list[Path]]:
    from evosearch.sources.score_file import read_score_file

    files: dict[str, list[Path]] = {}
    for setting in settings:
        search, _, path = setting.partition("=")
        if not (search and path):
            raise UserError(f"--test-scores {setting}: must be SEARCH=PATH, such as tune=winner")
        file = Path(path).expanduser()
        read_score_file(file)
        files.setdefault(search, []).append(file)
    return files
