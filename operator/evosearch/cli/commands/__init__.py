"""The commands, with their options and help.

Each imports what is slow only when it is called, so that help and completion answer at once.
"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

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
