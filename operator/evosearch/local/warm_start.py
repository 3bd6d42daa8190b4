"""Where `warmStart` finds earlier results without a cluster."""

import json
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import WarmStart
from evosearch.local.folder import FolderError, RunFolder
from evosearch.search.export import export_for_warm_start


def earlier_results(warm_start: WarmStart) -> list[list[Json]]:
    """An export of each earlier search. An `outputPath` is kept only where it can be made absolute."""
    if warm_start.individuals is not None:
        return [_without_paths(warm_start.individuals)]
    if field := next(iter(warm_start.named_searches), None):
        raise SpecError(f"{field}: needs a cluster; export that search and name the file")
    paths = {field: Path(name) for field, name in warm_start.named_files.items()}
    return [(_from_folder if path.is_dir() else _from_export)(field, path) for field, path in paths.items()]


def _from_folder(field: str, path: Path) -> list[Json]:
    folder = RunFolder(path)
    try:
        entries = export_for_warm_start(folder.search().spec, folder.individuals())
    except FolderError as error:
        raise SpecError(f"{field}: {error}") from None
    return [e | {"outputPath": e["outputPath"] and str(path.resolve() / e["outputPath"])} for e in entries]


def _from_export(field: str, path: Path) -> list[Json]:
    try:
        entries = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise SpecError(
            f"{field}: is no run folder or output of `evosearch export --format json`: {error}"
        ) from None
    if not isinstance(entries, list):
        raise SpecError(f"{field}: does not hold a list, as `evosearch export` prints")
    return _without_paths(entries)


def _without_paths(entries: list[Json]) -> list[Json]:
    return [entry | {"outputPath": None} for entry in entries if isinstance(entry, dict)]
