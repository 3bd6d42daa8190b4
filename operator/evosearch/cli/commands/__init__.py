"""The commands, with their options and help.

Each imports what is slow only when it is called, so that help and completion answer at once.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from evosearch.sources import Source

Name = Annotated[str | None, Argument(help="A search on the cluster.", show_default=False)]
Folder = Annotated[Path | None, Option("--dir", metavar="DIR", help="A run folder, in place of NAME.")]
Namespace = Annotated[str | None, Option("--namespace", "-n", help="If absent, the context's.")]
Context = Annotated[str | None, Option(help="The kubeconfig context. If absent, the current one.")]
Output = Annotated[Literal["text", "json"], Option("--output", "-o", help="The format.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="PATH=VALUE", help="Change a field of the spec; null removes it. Repeatable."),
]


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  evosearch {line}" for line in lines)


def source_of(
    name: str | None,
    folder: Path | None,
    namespace: str | None,
    context: str | None,
    image: str | None = None,
) -> "Source":
    from evosearch.sources import open_source

    return open_source(name, folder, namespace, context, reader_image=image)


def search_and_individual(
    name: str | None, individual: str | None, folder: Path | None
) -> tuple[str | None, str | None]:
    """With --dir there is no NAME, so a single argument is the individual."""
    return (None, name) if folder and not individual else (name, individual)
