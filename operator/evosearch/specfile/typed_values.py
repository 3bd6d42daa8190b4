"""Values of parameters as people type them, as in `lr=0.003`."""

from typing import Any

from evosearch.api.base import Parameters
from evosearch.api.parameters import Parameter
from evosearch.errors import UserError
from evosearch.specfile import kubectl_yaml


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
