"""Values that would reach the trainer and mean something else there."""

import ast
import re
from collections.abc import Iterator

from evosearch.api.parameters import Parameter, leaves
from evosearch.api.spec import SearchSpec
from evosearch.contract.references import SPREAD, sole_reference, spelt
from evosearch.contract.words import follows_an_option
from evosearch.local.inputs import python_nodes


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
