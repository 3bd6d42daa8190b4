"""Filling JSON and TOML. Neither allows a bare `$(name)`, so each is quoted and marked before parsing."""

import json
import re
import tomllib
from typing import Any

import tomli_w

from evosearch.contract.files.filling import Filling

# A spec cannot hold this character.
_BARE = "\0"
_TOKEN = re.compile(
    r'"""(?:[^\\]|\\.)*?"{3,5}'
    r"|'''.*?'{3,5}"
    r'|"(?:[^"\\\n]|\\.)*"?'
    r"|'[^'\n]*'?"
    r"|#[^\n]*"
    r"|(?P<bare>(?:[\w+-]|(?<=[0-9])\.|\$\([^()$\n]*\))+)",
    re.DOTALL,
)


def filled_json(template: str, filling: Filling) -> str:
    try:
        document = json.loads(_marked(template, filling))
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON: line {error.lineno}: {error.msg}") from None
    return json.dumps(_filled(document, filling), indent=2) + "\n"


def filled_toml(template: str, filling: Filling) -> str:
    try:
        document = tomllib.loads(_marked(template, filling))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"is not TOML: {error}") from None
    return tomli_w.dumps(_without_nulls(_filled(document, filling)))


def _marked(template: str, filling: Filling) -> str:
    def mark(token: re.Match[str]) -> str:
        return json.dumps(_BARE + token[0]) if token["bare"] and filling.concerns(token[0]) else token[0]

    return _TOKEN.sub(mark, template)


def _filled(part: Any, filling: Filling) -> Any:
    def is_kept(item: Any) -> bool:
        return not (isinstance(item, str) and filling.leaves_out(item))

    if isinstance(part, dict):
        kept = {key: item for key, item in part.items() if is_kept(key) and is_kept(item)}
        return {filling.text(key.removeprefix(_BARE)): _filled(item, filling) for key, item in kept.items()}
    if isinstance(part, list):
        items = []
        for item in filter(is_kept, part):
            items += filling.items(item[1:]) if _is_bare(item) else [_filled(item, filling)]
        return items
    if _is_bare(part):
        return filling.value(part[1:])
    return filling.text(part) if isinstance(part, str) else part


def _is_bare(part: Any) -> bool:
    return isinstance(part, str) and part.startswith(_BARE)


def _without_nulls(part: Any) -> Any:
    """TOML says null by leaving a key out."""
    if isinstance(part, dict):
        return {key: _without_nulls(item) for key, item in part.items() if item is not None}
    if isinstance(part, list):
        if None in part:
            raise ValueError("would get null in a list, which TOML cannot hold")
        return list(map(_without_nulls, part))
    return part
