"""Slips in how a trainer is given its parameters. They are only warnings: a spec with them can run."""

import re
from collections.abc import Iterator

from evosearch.api.errors import suggestion
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import Trainer
from evosearch.contract.references import names_in

_CONTRACT = [
    f"EVOSEARCH_{name}" for name in ("PARAMETERS", "INDIVIDUAL", "SEED", "OUTPUT", "METRIC", "FILES")
]
_OTHER_SPELLING = re.compile(r"\$?\{+ *(?:trialParameters\.)?([\w.-]+) *\}+|\$([A-Za-z_]\w*)")


def placeholder_warnings(spec: SearchSpec) -> Iterator[str]:
    assert spec.trainer
    parameters = [parameter.name for parameter in spec.parameters]
    used = set()
    for field, text, variables in _texts(spec.trainer):
        for name in names_in(text):
            used.add(name)
            if name not in parameters + variables:
                hint = suggestion(name, parameters + variables)
                yield f"{field}: $({name}) matches no parameter or variable, and is passed on as it is{hint}"
        for match in _OTHER_SPELLING.finditer(text):
            if (name := match[1] or match[2]) in parameters and name not in variables:
                yield f"{field}: {match[0]} is not replaced; write $({name})"
    # A trainer that is given none of them by name must be reading EVOSEARCH_PARAMETERS.
    if used.intersection(parameters) and "EVOSEARCH_PARAMETERS" not in used:
        for position, name in enumerate(parameters):
            if name not in used:
                yield (
                    f"spec.parameters[{position}]: no $({name}) passes it to the trainer,"
                    " which sees it only in EVOSEARCH_PARAMETERS"
                )


def _texts(trainer: Trainer) -> Iterator[tuple[str, str, list[str]]]:
    """Each text that takes placeholders: its field, itself, and the variables that it may name."""
    templated = trainer.template_container.get("env")
    variables = _CONTRACT + [
        str(entry.get("name"))
        for entry in (templated if isinstance(templated, list) else ())
        if isinstance(entry, dict)
    ]
    for position, variable in enumerate(trainer.env):
        yield f"spec.trainer.env[{position}].value", variable.value, variables
        variables = [*variables, variable.name]
    for field, words in (("command", trainer.command), ("args", trainer.args)):
        for position, word in enumerate(words):
            yield f"spec.trainer.{field}[{position}]", word, variables
    for name, text in trainer.files.items():
        yield f"spec.trainer.files[{name}]", text, variables
