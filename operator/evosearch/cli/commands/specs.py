"""The commands that write and check a spec."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from evosearch.cli.commands import Output, Settings, examples
from evosearch.cli.terminal import notice

commands = typer.Typer()


@commands.command(
    epilog=examples("init train.py", "init --metric val_loss --file tune.yaml -- python train.py --epochs 5")
)
def init(
    command: Annotated[
        list[str] | None, Argument(metavar="[COMMAND]...", help="Your script, or the command that runs it.")
    ] = None,
    metric: Annotated[str | None, Option(help="The score that it prints. If absent, it is guessed.")] = None,
    file: Annotated[
        Path, Option("--file", "-f", metavar="FILE", help="Where to write; - is standard output.")
    ] = Path("search.yaml"),
) -> None:
    """Write a commented spec for your script.

    Its options, or the numbers in its Hydra, YAML or JSON config, become parameters. It is never run.
    """
    from evosearch.cli.init import write_first_spec

    write_first_spec(command or ["train.py"], metric, file)


@commands.command(epilog=examples("validate search.yaml", "validate search.yaml --log train.log"))
def validate(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Specs; - is standard input.")],
    log: Annotated[
        Path | None, Option(metavar="FILE", help="A trainer's saved output, to try the objective on.")
    ] = None,
    settings: Settings = None,
    output: Output = "text",
) -> None:
    """Check a spec, and show some command lines that it would run.

    Exits with 2 for a bad spec, and with 1 if the log gives no score.
    """
    from evosearch.cli import validating

    raise typer.Exit(validating.validate(files, settings or [], log, output == "json"))


_KATIB_EXAMPLES = examples("import katib experiment.yaml > search.yaml", "import katib - < experiment.yaml")
importers = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(importers, name="import", help="Convert another tuner's search.", epilog=_KATIB_EXAMPLES)


@importers.command(epilog=_KATIB_EXAMPLES)
def katib(
    file: Annotated[Path, Argument(help="Experiments; - is standard input.")],
    output: Annotated[Literal["yaml", "json"], Option("--output", "-o", help="The format.")] = "yaml",
) -> None:
    """Print a Katib Experiment as an EvolutionSearch.

    Substitutions are stated on standard error. What cannot be carried over is refused, with exit code 2.
    """
    from evosearch.api.errors import SpecError
    from evosearch.katib import converted
    from evosearch.specfile import kubectl_yaml
    from evosearch.specfile.documents import documents_in, of_kind, written_search

    documents = documents_in(file)
    experiments, searches = of_kind("Experiment", documents, file), []
    for position, experiment in enumerate(experiments, 1):
        which = f"Experiment {position}: " if len(experiments) > 1 else ""
        try:
            search, substitutions = converted(experiment)
            written_search(search)
        except SpecError as error:
            raise SpecError(*(which + problem for problem in error.problems)) from None
        for substitution in substitutions:
            notice(f"note: {which}{substitution}")
        searches.append(search)
    if others := sorted({str(document["kind"]) for document in documents} - {"Experiment"}):
        notice(f"note: {file} also holds {', '.join(others)}, which is not printed")
    if output == "json":
        listed = {"apiVersion": "v1", "kind": "List", "items": searches}
        print(json.dumps(searches[0] if len(searches) == 1 else listed, indent=2))
    else:
        print("---\n".join(map(kubectl_yaml.dump, searches)), end="")
