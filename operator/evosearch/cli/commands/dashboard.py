"""The command that serves the live page."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from evosearch.cli.commands.options import Context, Namespace, examples
from evosearch.errors import UserError

commands = typer.Typer()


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

    from evosearch.cli.terminal import say
    from evosearch.dashboard.board import Board
    from evosearch.dashboard.serving import serve

    serve(Board(catalog, files), port, opens_browser, say)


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
