"""Where `warmStart` finds earlier results without a cluster."""

import json
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import WarmStart
from evosearch.local.folder import FolderError, RunFolder
from evosearch.search.export import export_for_warm_start


def earlier_results(source: WarmStart) -> list[Json]:
    """Entries of an export. An `outputPath` is kept only where it can be made absolute."""
    if source.individuals is not None:
        entries = source.individuals
    elif source.file is None:
        raise SpecError("spec.warmStart.search: needs a cluster; export that search and name the file")
    elif (path := Path(source.file)).is_dir():
        return _from_folder(path)
    else:
        entries = _from_export(path)
    return [entry | {"outputPath": None} for entry in entries if isinstance(entry, dict)]


def _from_folder(path: Path) -> list[Json]:
    folder = RunFolder(path)
    try:
        entries = export_for_warm_start(folder.search().spec, folder.individuals())
    except FolderError as error:
        raise SpecError(f"spec.warmStart.file: {error}") from None
    return [e | {"outputPath": e["outputPath"] and str(path.resolve() / e["outputPath"])} for e in entries]


def _from_export(path: Path) -> list[Json]:
    try:
        entries = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise SpecError(
            f"spec.warmStart.file: is no run folder or output of `evosearch export --format json`: {error}"
        ) from None
    if not isinstance(entries, list):
        raise SpecError("spec.warmStart.file: does not hold a list, as `evosearch export` prints")
    return entries
