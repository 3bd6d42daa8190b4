"""The numbers in a record, which is a dict that may hold dicts, and the names that they answer to."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

TAG = "evosearch"
"""The key under which a record of `report()` holds its running number."""
_DEEPEST = 8


def finite_numbers(mapping: Any) -> dict[str, float]:
    numbers = numbers_in(mapping).items()
    return {name: value for name, value in numbers if math.isfinite(value)}


def numbers_in(mapping: Any) -> dict[str, float]:
    numbers = {}
    for name, value in mapping.items() if isinstance(mapping, Mapping) else ():
        if not isinstance(value, bool):
            try:  # noqa: SIM105 (`suppress` would take most of the time)
                numbers[str(name)[:63]] = float(value)
            except (TypeError, ValueError, OverflowError, RuntimeError):  # the last is torch's
                pass
    return numbers


class AmbiguousName(ValueError):
    def __init__(self, name: str, paths: Iterable[str]) -> None:
        choices = " or ".join(list(paths)[:4])
        super().__init__(f"The name {name} is ambiguous: it may mean {choices}. Give the whole name.")


def leaves_of(record: Mapping[Any, Any], needed: Iterable[str], meanings: dict[str, str]) -> dict[str, Any]:
    """The values of a dict that may hold dicts, each named by its path, as in `val/loss`."""
    leaves = _by_path(record, 1)
    for name in needed:
        if name not in leaves and (
            path := path_meant_by(name, (p for p in leaves if p not in record), meanings)
        ):
            leaves[name] = leaves[path]
    return leaves


def _by_path(record: Mapping[Any, Any], depth: int) -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for key, value in record.items():
        if type(value) not in (float, int) and isinstance(value, Mapping) and depth < _DEEPEST:
            leaves |= {f"{key}/{name}": leaf for name, leaf in _by_path(value, depth + 1).items()}
        else:
            leaves[str(key)] = value
    return leaves


def path_meant_by(name: str, nested: Iterable[str], meanings: dict[str, str]) -> str | None:
    """A nested metric also answers to its bare name, if it alone does. `meanings` spans the records."""
    paths = [path for path in nested if path.endswith(f"/{name}")]
    if paths and len(rivals := dict.fromkeys([meanings.setdefault(name, paths[0]), *paths])) > 1:
        raise AmbiguousName(name, rivals)
    return paths[0] if paths else None


def is_a_list(name: str, shown: str) -> str:
    return f"Its {name} is a list, as in `{shown}`. Report one number, such as the mean or the last."
