"""Options that are declared with one call each, as in argparse, click and absl."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evosearch.specfile.init.option import Option
from evosearch.specfile.init.script import Function, Script, argument, name_of, owner_of
from evosearch.specfile.init.signatures import command_name, fields_of
from evosearch.specfile.kubectl_yaml import bare_word

_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")
_ABSL_KINDS = {"float": "float", "integer": "int", "enum": "str", "string": "str", "config_file": "str"}
_CLICK_KINDS = {"FLOAT": "float", "FloatRange": "float", "INT": "int", "IntRange": "int"}


def argparse_options(script: Script) -> Iterator[Option]:
    defaults = {
        given.arg: script.literal(given.value)
        for call in script.calls("set_defaults")
        for given in call.keywords
    }
    for call, subcommands in _arguments_by_subcommand(script):
        if option := _flagged(script, call):
            destination = script.literal(argument(call, "dest")) or option.name.replace("-", "_")
            option = replace(
                option,
                default=defaults.get(str(destination), option.default),
                kind=option.kind or _conversion(script, str(destination)),
                takes_several=script.literal(argument(call, "nargs")) in ("+", "*"),
            )
            yield from (replace(option, subcommand=subcommand) for subcommand in subcommands)


def positional_names(script: Script) -> list[str]:
    """Those of argparse that cannot be left out."""
    required = (call for call, subcommands in _arguments_by_subcommand(script) if subcommands == [None])
    names = (script.literal(argument(call, "", 0)) for call in required if argument(call, "nargs") is None)
    return [name for name in names if isinstance(name, str) and not name.startswith("-")]


def _arguments_by_subcommand(script: Script) -> Iterator[tuple[ast.Call, list[str | None]]]:
    # A group shares its parser's list, and a parent's list grows as parsers name it.
    parsers: dict[str, list[str | None]] = {}
    exclusive, found = set(), []
    for node in script.nodes:
        if isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call):
            variable = name_of(node.targets[0])
            if name_of(call) == "add_parser":
                parsers[variable] = [str(script.literal(argument(call, "name", 0)))]
                for parent in script.items(argument(call, "parents")):
                    parsers.setdefault(name_of(parent), []).extend(parsers[variable])
            elif name_of(call) == "add_argument_group":
                parsers[variable] = parsers.setdefault(owner_of(call), [])
            elif name_of(call) == "add_mutually_exclusive_group":
                exclusive.add(variable)
        elif isinstance(node, ast.Call) and name_of(node) == "add_argument":
            found.append((node, parsers.setdefault(owner_of(node), [])))
    return ((call, subcommands or [None]) for call, subcommands in found if owner_of(call) not in exclusive)


def _conversion(script: Script, destination: str) -> str:
    """Without `type=`, argparse hands over text, which the script may convert itself."""
    calls = script.calls("float", "int")
    return next((name_of(call) for call in calls if name_of(argument(call, "", 0)) == destination), "str")


def looped_options(script: Script) -> Iterator[Option]:
    """Those that a loop adds to argparse, one for each field of a dataclass."""
    for loop in (node for node in script.nodes if isinstance(node, ast.For)):
        adding = [node for node in ast.walk(loop) if name_of(node) == "add_argument"]
        flags = [argument(call, "", 0) for call in adding if isinstance(call, ast.Call)]
        spelling = "".join(ast.unparse(flag) for flag in map(script.followed, flags) if flag)
        classes = (script.definition(node) for node in ast.walk(loop.iter))
        fields = next((found for found in classes if isinstance(found, ast.ClassDef)), None)
        if fields and re.match(r"f'--\{|f\"--\{|'--' \+", spelling):
            for option in fields_of(script, fields):
                if "." not in option.name:
                    name = option.name.replace("_", "-") if ".replace(" in spelling else option.name
                    yield replace(option, name=name)


def click_options(script: Script) -> Iterator[Option]:
    subcommands: dict[ast.AST, str] = {}
    for function in (node for node in script.nodes if isinstance(node, Function)):
        for decorator in function.decorator_list:
            if name_of(decorator) == "command" and owner_of(decorator) not in ("", "click"):
                subcommands |= dict.fromkeys(
                    function.decorator_list, command_name(script, function, decorator)
                )
    for call in script.calls("option"):
        if (option := _flagged(script, call)) and option.prefix == "--":
            kind = option.kind or (None if option.default is None else type(option.default).__name__)
            option = replace(option, kind=kind or "str", subcommand=subcommands.get(call))
            declared = argument(call, "type")
            if isinstance(declared, ast.Call) and name_of(declared) == "Choice":
                option = replace(option, choices=_choices(script, argument(declared, "choices", 0)))
            elif isinstance(declared, ast.Call) and name_of(declared).endswith("Range"):
                low, high = argument(declared, "min", 0), argument(declared, "max", 1)
                option = replace(option, low=script.literal(low), high=script.literal(high))
            yield option


def absl_options(script: Script) -> Iterator[Option]:
    for call in script.calls(*(f"DEFINE_{kind}" for kind in _ABSL_KINDS)):
        kind = name_of(call).removeprefix("DEFINE_")
        if isinstance(name := script.literal(argument(call, "name", 0)), str):
            yield Option(
                name,
                default=script.literal(argument(call, "default", 1)),
                kind=_ABSL_KINDS[kind],
                choices=_choices(script, argument(call, "enum_values", 2)) if kind == "enum" else None,
                low=script.literal(argument(call, "lower_bound")),
                high=script.literal(argument(call, "upper_bound")),
            )


def _flagged(script: Script, call: ast.Call) -> Option | None:
    """What argparse and click spell alike. None for an option that takes no value, or several times."""
    flags = [flag for flag in map(script.literal, call.args) if _FLAG.fullmatch(str(flag))]
    given = {keyword.arg: script.literal(keyword.value) for keyword in call.keywords}
    is_plain = given.get("action", "store") == "store" and not given.keys() & {"is_flag", "multiple", "count"}
    if not flags or not is_plain:
        return None
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    default, declared = given.get("default"), argument(call, "type")
    kind = _CLICK_KINDS.get(name_of(declared), name_of(declared))
    # A default that is text goes through the type, as a given value does.
    if kind in ("int", "float") and isinstance(default, str):
        default = bare_word(default)
    elif declared and kind not in ("int", "float", "str", "bool") and type(default) in (int, float):
        # The script's own function, such as positive_int, is taken to give what the default is.
        kind = type(default).__name__
    return Option(
        flag.lstrip("-"),
        default=default,
        kind=kind or None,
        choices=None if "nargs" in given else _choices(script, argument(call, "choices")),
        prefix="--" if flag.startswith("--") else "-",
        aliases=tuple(flags),
        is_required=given.get("required") is True,
    )


def _choices(script: Script, node: ast.expr | None) -> list[Any] | None:
    if isinstance(node, ast.Call) and name_of(node) == "range":
        bounds = [script.literal(bound) for bound in node.args]
        is_known = 0 < len(bounds) < 4 and all(type(bound) is int for bound in bounds) and 0 not in bounds[2:]
        return list(range(*bounds)[:1000]) if is_known else None
    values = script.literal(node)
    if isinstance(values, set):
        return sorted(values, key=str)
    return list(values) if isinstance(values, list | tuple | dict) else None
