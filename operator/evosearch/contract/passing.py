"""Which parameters a trainer's words, variables and files pass on, and the ways in which that goes wrong."""

from collections.abc import Iterator
from typing import NamedTuple

from evosearch.api.parameters import identity, leaves
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import Trainer
from evosearch.contract.invocation import LAST_STEP, PARENT
from evosearch.contract.references import names_in, sole_reference, spelt
from evosearch.contract.words import follows_an_option

_AT_TIMES = (PARENT, LAST_STEP)


class Template(NamedTuple):
    field: str
    text: str


def word_templates(trainer: Trainer) -> list[Template]:
    command = [Template(f"spec.trainer.command[{n}]", word) for n, word in enumerate(trainer.command)]
    return command + [Template(f"spec.trainer.args[{n}]", word) for n, word in enumerate(trainer.args)]


def env_templates(trainer: Trainer) -> list[Template]:
    return [Template(f"spec.trainer.env[{n}].value", entry.value) for n, entry in enumerate(trainer.env)]


def file_templates(trainer: Trainer) -> list[Template]:
    return [Template(f"spec.trainer.files[{name}]", text) for name, text in trainer.files.items()]


def all_templates(trainer: Trainer) -> list[Template]:
    return [*word_templates(trainer), *env_templates(trainer), *file_templates(trainer)]


def unpassed_parameters(spec: SearchSpec) -> list[str]:
    """Those that a trainer can know only by reading `EVOSEARCH_PARAMETERS`."""
    if not spec.trainer:
        return []
    texts = [template.text for template in all_templates(spec.trainer)]
    if any("EVOSEARCH_PARAMETERS" in text for text in texts):
        return []
    passed = {name for text in texts for name in names_in(text)}
    return [parameter.name for parameter in spec.parameters if parameter.name not in passed]


def problems_when_inactive(spec: SearchSpec) -> Iterator[str]:
    """A word that names an inactive parameter is left out whole. These are the words that cannot be."""
    if not spec.trainer:
        return
    words = word_templates(spec.trainer)
    texts = [word.text for word in words]
    conditions = _conditions(spec)
    for position, template in enumerate([*words, *env_templates(spec.trainer)]):
        name = next((name for name in names_in(template.text) if conditions.get(name)), None)
        if not name:
            continue
        start = (
            f"{template.field}: is left out while {name} is {'unset' if name in _AT_TIMES else 'inactive'}"
        )
        is_a_word = position < len(words)
        if position == 0 and spec.trainer.command:
            yield f"{start}, and then nothing names the program"
        elif is_a_word and follows_an_option(texts, position) and not sole_reference(template.text):
            option = texts[position - 1]
            yield f"{start}, and {option} would stand alone; {_remedy(option, name)}"
        elif lost := _lost_with(template, spec.trainer, conditions):
            yield f"{start}, and {lost} would not reach the trainer; give each a word or variable of its own"


def _remedy(option: str, name: str) -> str:
    if option.startswith("--"):
        return f"write both as one word, {option}=..., or if {option} takes no value, move it to the end"
    return (
        f"to a script, pass it in trainer.env as {{name: VALUE, value: $({name})}}, which a shell can use as"
        f" ${{VALUE:+--{name}=$VALUE}}; if {option} takes no value, move it to the end"
    )


def _conditions(spec: SearchSpec) -> dict[str, dict[str, set[str]]]:
    """For each parameter, and each variable that holds one: the values that its parents must have."""
    assert spec.trainer
    conditions = {
        parameter.name: {
            parent: set(map(identity, values)) for parent, values in (parameter.when or {}).items()
        }
        for parameter in spec.parameters
    }
    # A founder has no parent. That depends on no parameter, so the variable stands as its own condition.
    conditions[PARENT] = {PARENT: {"set"}}
    if spec.algorithm.name != "PBT":
        conditions[LAST_STEP] = {LAST_STEP: {"set"}}
    for variable in spec.trainer.env:
        conditions.setdefault(variable.name, _needed_by(variable.value, conditions))
    return conditions


def _needed_by(text: str, conditions: dict[str, dict[str, set[str]]]) -> dict[str, set[str]]:
    needed: dict[str, set[str]] = {}
    for name in names_in(text):
        for parent, values in conditions.get(name, {}).items():
            needed[parent] = needed.get(parent, values) & values
    return needed


def _lost_with(
    template: Template, trainer: Trainer, conditions: dict[str, dict[str, set[str]]]
) -> str | None:
    """A parameter that may be active while this template, the only one to pass it on, is left out."""
    needed = _needed_by(template.text, conditions)
    others = [other for other in all_templates(trainer) if other.field != template.field]
    elsewhere = {name for other in others for name in names_in(other.text)}
    for name in names_in(template.text):
        if name in conditions and name not in elsewhere and conditions[name] != needed:
            return name
    return None


def spelling_warnings(spec: SearchSpec) -> Iterator[str]:
    for position, parameter in enumerate(spec.parameters):
        # A Python function gets 1.0 where that was written.
        if parameter.whole_numbers or not (spec.trainer or parameter.is_fractional):
            continue
        # Zero means the same as a count and as a share.
        written = [leaf for leaf in leaves(parameter.values) if leaf]
        if changed := [leaf for leaf in written if type(parameter.as_defined(leaf)) is not type(leaf)]:
            kept = "Integer" if parameter.is_fractional else "Real"
            yield (
                f"spec.parameters[{position}].values: {spelt(changed[0])} arrives as"
                f" {spelt(parameter.as_defined(changed[0]))}, and scikit-learn, for one, reads 1 as a count"
                f" and 1.0 as a share; to keep it as written, add wholeNumbers: {kept}"
            )
