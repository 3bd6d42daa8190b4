"""Values as people type them: `--set seed=5` for a field, and `lr=0.003` for a parameter."""

import json
import re
from collections.abc import Iterable
from typing import Any

from evosearch.api.base import Json, Parameters
from evosearch.api.parameters import Parameter
from evosearch.errors import UserError
from evosearch.specfile import kubectl_yaml

_STEP = re.compile(r"\[([^\[\]]+)\]|([^.\[\]]+)")


def overridden(spec: Json, settings: Iterable[str]) -> Json:
    """A step of a path is a field or, in a list, a position or a `name`. The value `null` removes."""
    # Through JSON, which also parts what a YAML alias had joined.
    result: Json = json.loads(json.dumps(spec))
    for setting in settings:
        path, equals, text = setting.partition("=")
        steps = [bracketed or bare for bracketed, bare in _STEP.findall(path.removeprefix("spec."))]
        if not equals or not steps:
            raise UserError(f"--set {setting}: must be path=value, such as budget.maxIndividuals=50")
        values = kubectl_yaml.load_all(text.encode(errors="surrogateescape"), f"--set {path}")
        try:
            _set(result, steps, values[0] if values else None)
        except LookupError as error:
            raise UserError(f"--set {path}: {error}") from None
    return result


def _set(parent: Any, steps: list[str], value: Any) -> None:
    step, *rest = steps
    key: Any = step
    if isinstance(parent, list):
        key = _position(parent, step)
    elif not isinstance(parent, dict):
        raise LookupError(f"{parent!r} has no field {step}")
    elif step not in parent:
        if value is None:
            return
        parent[step] = {}
    if rest:
        _set(parent[key], rest, value)
    elif value is None:
        del parent[key]
    else:
        parent[key] = value


def _position(items: list[Any], step: str) -> int:
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    if step in names:
        return names.index(step)
    if step.isdecimal() and int(step) < len(items):
        return int(step)
    raise LookupError(f"{step} is neither a name nor a position in that list of {len(items)}")


def typed_values(settings: list[str], parameters: list[Parameter]) -> Parameters:
    choices = {parameter.name: parameter.values or [] for parameter in parameters}
    values: Parameters = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not (name and equals):
            raise UserError(f"{setting}: must be name=value, such as lr=0.003")
        if name in values:
            raise UserError(f"{name}: is given twice")
        # A choice that is text stays text, even if YAML would read `no`, `1.10` or `a: b` as something else.
        values[name] = text if text in choices.get(name, ()) else _read(name, text)
    return values


def _read(name: str, text: str) -> Any:
    if not text.strip():
        raise UserError(f"{name}: has no value after the =")
    documents = kubectl_yaml.load_all(text.encode(errors="surrogateescape"), name)
    return documents[0] if documents else None
