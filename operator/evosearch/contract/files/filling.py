"""What one scalar of a template becomes, whatever the file's format."""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from evosearch.contract.references import SPREAD, expand, items_of, names_in, sole_reference, texts_of

_NUMBER_OR_BOOLEAN = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false")


class Filling:
    def __init__(
        self, parameters: Mapping[str, Any], variables: Mapping[str, str], inactive: Collection[str]
    ) -> None:
        self._parameters, self._inactive = parameters, inactive
        self._texts = dict(variables) | texts_of(parameters)

    def concerns(self, template: str) -> bool:
        return any(name in self._texts or name in self._inactive for name in names_in(template))

    def leaves_out(self, template: str) -> bool:
        return any(name in self._inactive for name in names_in(template))

    def text(self, template: str) -> str:
        """For a scalar in quotes."""
        return expand(template, self._texts)

    def value(self, template: str) -> Any:
        """For a scalar without quotes."""
        name = (sole_reference(template) or "").removesuffix(SPREAD)
        if name in self._parameters:
            return self._parameters[name]
        # Neither `1e-$(digits)` nor a variable has a type of its own, so the spelling decides.
        text = self.text(template)
        holds_text = any(isinstance(self._parameters.get(name), str) for name in names_in(template))
        if not holds_text and _NUMBER_OR_BOOLEAN.fullmatch(text) and math.isfinite(value := json.loads(text)):
            return value
        return text

    def items(self, template: str) -> list[Any]:
        """For a scalar without quotes in a list, where `$(name...)` stands for several items."""
        is_spread = (sole_reference(template) or "").endswith(SPREAD)
        return items_of(self.value(template)) if is_spread else [self.value(template)]
