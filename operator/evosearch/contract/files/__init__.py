"""`trainer.files`: templates with an individual's values in them.

A value must read back as that value, which no replacing of text can promise: PyYAML takes `1e-05` for text
and `no` for false. So YAML, JSON and TOML are parsed, filled, and written by the library for that format.
"""

from collections.abc import Collection, Mapping
from typing import Any

from evosearch.contract.files.filling import Filling
from evosearch.contract.files.json_and_toml import filled_json, filled_toml
from evosearch.contract.files.yaml_nodes import filled_yaml
from evosearch.contract.references import expand

_FORMATS = {".yaml": filled_yaml, ".yml": filled_yaml, ".json": filled_json, ".toml": filled_toml}
_PYTHON_SYNTAX = (".py", ".gin")


def filled_file(
    name: str,
    template: str,
    values: Mapping[str, Any],
    variables: Mapping[str, str],
    inactive: Collection[str],
) -> str:
    """Raises ValueError if the template is not in the format that its name says."""
    suffix = name[name.rfind(".") :].lower()
    if suffix in _PYTHON_SYNTAX:
        values = {key: value if isinstance(value, str) else repr(value) for key, value in values.items()}
    filling = Filling(values, variables, inactive)
    if not filling.concerns(template):
        return expand(template, {})
    if suffix in _FORMATS:
        return _FORMATS[suffix](template.removeprefix("\ufeff"), filling)
    lines = template.splitlines(keepends=True)
    return "".join(filling.text(line) for line in lines if not filling.leaves_out(line))
