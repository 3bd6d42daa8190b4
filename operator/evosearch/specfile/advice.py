"""What `validate` and `run` say about a valid spec before anything trains.

The warnings are about slips in how a trainer is given its parameters, and about values that would mean
something else to its parser. A spec with them can still run.
"""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from evosearch.api.errors import suggestion
from evosearch.api.finals import Finals
from evosearch.api.parameters import Parameter, leaves
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import BUNDLED_COMMAND, Trainer
from evosearch.contract.invocation import CONTRACT_VARIABLES, PARENT, RENDEZVOUS_VARIABLES
from evosearch.contract.passing import (
    Template,
    all_templates,
    env_templates,
    file_templates,
    spelling_warnings,
    unpassed_parameters,
    word_templates,
)
from evosearch.contract.references import SPREAD, names_in, sole_reference, spelt
from evosearch.contract.words import follows_an_option
from evosearch.local.inputs import python_nodes, scripts_of
from evosearch.local.machine import PORT_VARIABLES
from evosearch.space.checks import step_warnings


def option_warnings(spec: SearchSpec, sources: list[str]) -> Iterator[str]:
    """`sources` holds the trainer's scripts, as far as they are on this machine."""
    assert spec.trainer
    words = spec.trainer.program + spec.trainer.args
    declared = dict(option for source in sources + words for option in _argparse_options(source))
    is_unseen = not sources and not declared and any(re.search(r"python|\.py$", word) for word in words)
    for option, reference in _options_with_a_reference(words):
        for position, parameter in enumerate(spec.parameters):
            if parameter.name == reference.removesuffix(SPREAD):
                keywords = declared.get(option, {"type": "unseen"} if is_unseen else {})
                if slip := _slip(parameter, option, reference.endswith(SPREAD), keywords):
                    yield f"spec.parameters[{position}]: {slip}"


def _slip(parameter: Parameter, option: str, is_spread: bool, keywords: dict[str, str]) -> str | None:
    kind, name = keywords.get("type"), parameter.name
    values = [spelt(value) for value in leaves(parameter.values)]
    denials = [value for value in values if value.lower() in ("false", "0", "no", "off")]
    flag = f'give it the values [{option}=true, ""] and pass $({name}) alone'
    if denials and kind == "bool":
        return f"{option} has type=bool in argparse, where both true and {denials[0]} are true; {flag}"
    if kind == "unseen" and "false" in values:
        return f"if {option} has type=bool in argparse, both true and false are true there; then {flag}"
    if kind == "int" and parameter.is_fractional:
        return f"{option} has type=int, and would be given fractions; make {name} an Integer"
    is_a_list = parameter.type == "Sequence" or any(isinstance(v, list) for v in parameter.values or ())
    if is_a_list and not is_spread and keywords.get("nargs", "'?'") != "'?'":
        return f"{option} takes several words, and would be given one of JSON; write [{option}, $({name}...)]"
    may_be_empty = parameter.min_length == 0 or [] in (parameter.values or ())
    if is_spread and may_be_empty and keywords.get("nargs") != "'*'":
        return f'may be empty, and {option} then stands alone, which in argparse needs nargs="*"'
    return None


def _options_with_a_reference(words: list[str]) -> Iterator[tuple[str, str]]:
    for position, word in enumerate(words):
        if (reference := sole_reference(word)) and follows_an_option(words, position):
            yield words[position - 1], reference
        # Within one word, which may be a shell's script.
        yield from re.findall(r"""(?<!\S)(--?[A-Za-z][\w.-]*)[= ]["']?\$\(([^()$]+)\)""", word)


def _argparse_options(source: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each option's name, with the source of each keyword that declares it."""
    for node in python_nodes(source) if "add_argument" in source else ():
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "add_argument":
            keywords = {keyword.arg or "": ast.unparse(keyword.value) for keyword in node.keywords}
            for name in node.args:
                if isinstance(name, ast.Constant) and isinstance(name.value, str):
                    yield name.value, keywords


_OTHER_SPELLING = re.compile(r"\$?\{+ *(?:trialParameters\.)?([\w.-]+) *\}+|\$([A-Za-z_]\w*)")
_SHELLS = ("sh", "bash", "dash", "zsh")
_USES_ARGUMENTS = re.compile(r"\$\{?[0-9@*]|\bfor \w+;? do\b|\bgetopts\b")


def placeholder_warnings(spec: SearchSpec, sources: list[str]) -> Iterator[str]:
    """`sources` holds the trainer's scripts, as far as they are on this machine."""
    trainer = spec.trainer
    assert trainer
    parameters = [parameter.name for parameter in spec.parameters]
    unpassed = unpassed_parameters(spec)
    for (field, text), variables in _with_their_variables(trainer):
        for name in dict.fromkeys(names_in(text)):
            if name not in parameters + variables:
                yield from _about_an_unknown(field, name, trainer, parameters + variables)
        # In a file that has the parameter too, `${lr}` is Hydra's own way to refer to it.
        is_a_file = field.startswith("spec.trainer.files")
        for match in _OTHER_SPELLING.finditer(text):
            if (name := match[1] or match[2]) in (
                unpassed if is_a_file else parameters
            ) and name not in variables:
                yield f"{field}: {match[0]} is not replaced; write $({name})"
    if not any("EVOSEARCH_PARAMETERS" in source for source in sources):
        for name in unpassed:
            yield (
                f"spec.parameters[{parameters.index(name)}]: no $({name}) passes it to the trainer,"
                " which sees it only in EVOSEARCH_PARAMETERS"
            )
    texts = [template.text for template in all_templates(trainer)]
    if trainer.files and not any("EVOSEARCH_FILES" in text for text in texts + sources):
        first = next(iter(trainer.files))
        yield f"spec.trainer.files: nothing tells the trainer where they are; pass $(EVOSEARCH_FILES)/{first}"
    is_bundled = trainer.program[:1] == [BUNDLED_COMMAND]
    if spec.algorithm.inherits and not is_bundled and not any(PARENT in text for text in texts + sources):
        yield (
            f"spec.trainer: nothing passes on $({PARENT}), so unless the trainer reads that variable itself,"
            " every individual starts from nothing"
        )
    if spec.finals:
        yield from _about_finals(spec.finals, trainer, parameters)
    yield from _about_words_that_a_shell_ignores(word_templates(trainer), parameters)
    yield from _about_overridden_options(word_templates(trainer), parameters)


def _with_their_variables(trainer: Trainer) -> Iterator[tuple[Template, list[str]]]:
    """Each text that takes placeholders, and the variables that it may name."""
    templated = trainer.template_container.get("env")
    entries = templated if isinstance(templated, list) else []
    from_outside = [str(entry.get("name")) for entry in entries if isinstance(entry, dict)]
    from_outside += ["EVOSEARCH_GPUS", *(RENDEZVOUS_VARIABLES if trainer.nodes > 1 else ())]
    own = list(CONTRACT_VARIABLES)
    for template, variable in zip(env_templates(trainer), trainer.env, strict=True):
        yield template, own + from_outside
        is_final = set(names_in(variable.value)).isdisjoint([*from_outside, *os.environ])
        (own if is_final else from_outside).append(variable.name)
    for template in word_templates(trainer):
        yield template, own + from_outside
    for template in file_templates(trainer):
        yield template, own


def _about_an_unknown(field: str, name: str, trainer: Trainer, known: list[str]) -> Iterator[str]:
    is_set_here = name in os.environ or name in PORT_VARIABLES
    if field.startswith("spec.trainer.files"):
        yield (
            f"{field}: $({name}) stays as it is, since a file takes only parameters and variables whose"
            f" value stands in the spec{suggestion(name, known)}"
        )
    elif name.isupper() and trainer.template_container.get("envFrom"):
        return
    elif not is_set_here:
        hint = suggestion(name, known)
        yield f"{field}: $({name}) matches no parameter or variable, and is passed on as it is{hint}"
    elif trainer.image:
        yield f"{field}: $({name}) is set only on this machine; on a cluster, set it in trainer.jobTemplate"


def _about_finals(finals: Finals, trainer: Trainer, parameters: list[str]) -> Iterator[str]:
    """They would otherwise show only when the budget is spent."""
    if finals.args and _ignores_further_words(word_templates(trainer)):
        yield 'spec.finals.args: go to the shell and no further; use finals.env, or end the script with "$@"'
    variables = [name for _, names in _with_their_variables(finals.applied_to(trainer)) for name in names]
    known = list(dict.fromkeys(parameters + variables))
    for field, texts in (("args", finals.args), ("env", [variable.value for variable in finals.env])):
        for name in dict.fromkeys(name for text in texts for name in names_in(text)):
            if name not in known:
                yield from _about_an_unknown(f"spec.finals.{field}", name, trainer, known)


def _ignores_further_words(words: list[Template]) -> bool:
    if len(words) < 3 or PurePath(words[0].text).name not in _SHELLS:
        return False
    _, option, script = words[:3]
    return bool(re.fullmatch(r"-[a-z]*c", option.text)) and not _USES_ARGUMENTS.search(script.text)


def _about_words_that_a_shell_ignores(words: list[Template], parameters: list[str]) -> Iterator[str]:
    if _ignores_further_words(words):
        for field, text in words[3:]:
            if not set(names_in(text)).isdisjoint(parameters):
                remedy = 'end the script with "$@", and follow it with the word sh'
                yield f"{field}: goes to the shell and no further; {remedy}"


def _about_overridden_options(words: list[Template], parameters: list[str]) -> Iterator[str]:
    """Most parsers keep the last value of an option that is given twice."""
    varied: set[str] = set()
    for (field, text), following in zip(words, [*words[1:], None], strict=False):
        option, equals, value = text.partition("=")
        if not option.startswith("--") or (not equals and not following):
            continue
        if not equals and following:
            value = following.text
        if not set(names_in(value)).isdisjoint(parameters) and "=" not in value:
            varied.add(option)
        elif option in varied and "=" not in value:
            yield f"{field}: gives {option} again with a fixed value, and most trainers keep the last"


def spec_warnings(spec: SearchSpec, directory: Path) -> list[str]:
    """`directory` is where the trainer would start."""
    sources = list(scripts_of(spec, directory).values())
    return [
        *placeholder_warnings(spec, sources),
        *option_warnings(spec, sources),
        *spelling_warnings(spec),
        *step_warnings(spec.parameters),
    ]


def aims(spec: SearchSpec) -> str:
    """The direction of each goal, in a sentence."""
    goals = " and ".join(f"{goal.direction.lower()}s {goal.metric}" for goal in spec.goals)
    if all(goal.is_direction_written for goal in spec.goals):
        return f"The search {goals}."
    return f"The search {goals}. If that is the wrong way, set `direction`."
