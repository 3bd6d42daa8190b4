"""Metrics in dicts within dicts, named by their path as in `val/loss`, and why one of them is no score."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

_DEEPEST = 8


def leaves_of(mapping: Mapping[Any, Any], depth: int = 1) -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for key, value in mapping.items():
        if isinstance(value, Mapping) and depth < _DEEPEST:
            leaves |= {f"{key}/{name}": leaf for name, leaf in leaves_of(value, depth + 1).items()}
        else:
            leaves[str(key)] = value
    return leaves


def names_ending_in(name: str, names: Iterable[str]) -> list[str]:
    return [longer for longer in names if longer.endswith(f"/{name}")]


def is_ambiguous(name: str, longer: Iterable[str]) -> str:
    choices = " or ".join(itertools.islice(longer, 4))
    return f"The name {name} is ambiguous: it may mean {choices}. Give the whole name."


def is_a_list(name: str, shown: str) -> str:
    return f"Its {name} is a list, as in `{shown}`. Report one number, such as the mean or the last."
