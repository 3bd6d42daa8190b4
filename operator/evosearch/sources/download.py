"""What the sources share when they copy an individual's files: all arrive or none, and replace nothing."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from evosearch.api.individual import Individual
from evosearch.errors import UserError


def output_path_of(individual: Individual) -> str:
    if path := individual.status.output_path:
        return path
    if individual.index < 0:
        raise UserError(
            f"{individual.name}: was inherited by warmStart, and its files are with the earlier search"
        )
    raise UserError(f"{individual.name}: has no files; it is {individual.status.phase}")


def download_into(target: Path, copy_to: Callable[[Path], object]) -> int:
    """`copy_to` makes the folder that it is given, and fills it. Returns the number of files."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".download-") as staging:
        copy = Path(staging, "files")
        copy_to(copy)
        names = sorted(child.name for child in copy.iterdir())
        if taken := [name for name in names if os.path.lexists(target / name)]:
            raise UserError(f"{target}: already has {', '.join(taken)}; name another folder")
        count = sum(not file.is_dir() for file in copy.rglob("*"))
        for name in names:
            (copy / name).rename(target / name)
    return count
