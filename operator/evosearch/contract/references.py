"""The syntax of a container spec, where `$(NAME)` names something and `$$` is a dollar sign."""

import json
import re
from collections.abc import Mapping
from typing import Any

REFERENCE = re.compile(r"\$\$|\$\(([^()$]*)\)")
SPREAD = "..."


def names_in(text: str) -> list[str]:
    """What the text refers to. `$(layers...)` refers to `layers`."""
    return [name.removesuffix(SPREAD) for name in REFERENCE.findall(text) if name]


def sole_reference(text: str) -> str | None:
    """What stands in the brackets, if the text is one reference and nothing else."""
    match = REFERENCE.fullmatch(text)
    return match[1] if match else None


def expand(text: str, variables: Mapping[str, str]) -> str:
    """What the kubelet makes of the text. A reference to an unknown variable stays as it is."""
    return REFERENCE.sub(lambda match: "$" if match[1] is None else variables.get(match[1], match[0]), text)


def escape(text: str) -> str:
    return text.replace("$", "$$")


def spelt(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, separators=(",", ":"))


def items_of(value: Any) -> list[Any]:
    """What `$(name...)` spreads. A Choice may hold single values beside its lists."""
    return value if isinstance(value, list) else [value]


def texts_of(values: Mapping[str, Any]) -> dict[str, str]:
    """What each `$(name)` and `$(name...)` becomes within a longer text."""
    spread = {name + SPREAD: " ".join(map(spelt, items_of(value))) for name, value in values.items()}
    return spread | {name: spelt(value) for name, value in values.items()}
