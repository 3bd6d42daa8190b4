"""A trainer's words and variables with one individual's values in them, and what is left out."""

import re

from evosearch.api.base import Parameters
from evosearch.api.spec import SearchSpec
from evosearch.contract.references import (
    REFERENCE,
    SPREAD,
    escape,
    items_of,
    names_in,
    sole_reference,
    spelt,
    texts_of,
)

_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")


class Words:
    def __init__(self, spec: SearchSpec, parameters: Parameters, unset: set[str]) -> None:
        """`unset` names the variables of the contract that this individual does not get."""
        assert spec.trainer
        self._spec, self._trainer, self._parameters = spec, spec.trainer, parameters
        self._texts = texts_of(parameters)
        self.inactive = {parameter.name for parameter in spec.parameters} - parameters.keys() | unset
        """The inactive parameters, and the variables that are left out with them."""
        for variable in self._trainer.env:
            if self._is_inactive(variable.value) and variable.name not in parameters:
                self.inactive.add(variable.name)

    def env(self) -> dict[str, str]:
        wanted = [variable for variable in self._trainer.env if not self._is_inactive(variable.value)]
        return {variable.name: value for variable in wanted if (value := self._filled(variable.value))}

    def command_and_args(self) -> tuple[list[str], list[str]]:
        templates = self._trainer.program + self._trainer.args
        # One list for each template, which may become no word or several.
        groups: list[list[str]] = []
        for position, template in enumerate(templates):
            has_an_option = is_value_of_an_option(self._spec, templates, position)
            if self._is_inactive(template):
                if has_an_option:
                    groups[-1] = []
                groups.append([])
            else:
                groups.append(self._words(template, may_be_empty=has_an_option))
        split = len(self._trainer.program)
        command = [word for group in groups[:split] for word in group]
        return command, [word for group in groups[split:] for word in group]

    def _words(self, template: str, may_be_empty: bool) -> list[str]:
        reference = sole_reference(template) or ""
        name = reference.removesuffix(SPREAD)
        if name != reference and name in self._parameters:
            return [escape(spelt(item)) for item in items_of(self._parameters[name])]
        word = self._filled(template)
        return [word] if word or may_be_empty else []

    def _filled(self, template: str) -> str:
        return REFERENCE.sub(lambda m: escape(self._texts[m[1]]) if m[1] in self._texts else m[0], template)

    def _is_inactive(self, template: str) -> bool:
        return not self.inactive.isdisjoint(names_in(template))


def follows_an_option(templates: list[str], position: int) -> bool:
    """True for the second word of `--momentum 0.9` or `-c script`, and not of `--cuda --momentum=0.9`."""
    if position == 0 or templates[position].startswith("-"):
        return False
    return bool(_OPTION.fullmatch(templates[position - 1]))


def is_value_of_an_option(spec: SearchSpec, templates: list[str], position: int) -> bool:
    """True for the second word of `--momentum $(m)`, unless the values of `m` are options themselves."""
    reference = sole_reference(templates[position])
    if not reference or not follows_an_option(templates, position):
        return False
    name = reference.removesuffix(SPREAD)
    options = next((parameter.values for parameter in spec.parameters if parameter.name == name), None)
    first_words = [spelt(word) for option in options or () for word in items_of(option)[:1]]
    return not any(map(_OPTION.match, first_words))
