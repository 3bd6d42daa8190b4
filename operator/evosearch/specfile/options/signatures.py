"""A dataclass's fields and a function's parameters, which many libraries turn into options."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evosearch.specfile.options.option import Option
from evosearch.specfile.script import Definition, Function, Script, argument, name_of

_DESCRIBERS = ("field", "Field", "HfArg", "hf_field", "Option", "Argument")
_NO_OPTION = {"ClassVar", "Argument", "Positional", "Fixed", "Suppress"}
_KINDS = ("list", "List", "tuple", "Tuple", "Sequence", "dict", "Dict", "bool", "float", "int", "str", "Path")

_Member = tuple[ast.expr | None, ast.expr | None]
"""An annotation and a default."""


def fields_of(script: Script, definition: Definition, inside: tuple[Definition, ...] = ()) -> list[Option]:
    """Named as in Python, with a dot for each level of nesting."""
    options: list[Option] = []
    for name, (annotation, default) in _members(script, definition, ()).items():
        nested = script.definition(annotation)
        if not isinstance(nested, ast.ClassDef) or _is_enum(nested):
            options += filter(None, [_option(script, name, annotation, default)])
        elif nested not in inside:
            inner = with_defaults(script, fields_of(script, nested, (*inside, nested)), default)
            options += [replace(option, name=f"{name}.{option.name}") for option in inner]
    return options


def with_defaults(script: Script, options: list[Option], instance: ast.AST | None) -> list[Option]:
    """The options, with the values of an instance such as `Optimizer(lr=0.1)` as their defaults."""
    calls = [node for node in ast.walk(instance) if isinstance(node, ast.Call)] if instance else []
    made = next((call for call in calls if script.definition(call)), None)
    values = {given.arg: script.literal(given.value) for given in made.keywords} if made else {}
    return [
        replace(option, default=values[option.name], is_required=False) if option.name in values else option
        for option in options
    ]


def command_name(script: Script, function: Function, decorator: ast.expr) -> str:
    """What click and typer call a decorated function."""
    given = script.literal(argument(decorator, "name", 0)) if isinstance(decorator, ast.Call) else None
    return str(given or function.name.lower().replace("_", "-"))


def _members(script: Script, definition: Definition, heirs: tuple[Definition, ...]) -> dict[str, _Member]:
    if isinstance(definition, Function):
        return dict(_parameters(definition))
    members: dict[str, _Member] = {}
    for base in filter(None, map(script.definition, reversed(definition.bases))):
        if base is not definition and base not in heirs:
            members |= _members(script, base, (*heirs, definition))
    for statement in definition.body:
        if isinstance(statement, ast.AnnAssign):
            members[name_of(statement.target)] = (statement.annotation, statement.value)
        elif isinstance(statement, Function) and statement.name == "__init__":
            return dict(_parameters(statement))
    return members


def _parameters(function: Function) -> Iterator[tuple[str, _Member]]:
    signature = function.args
    missing: list[ast.expr | None] = [None] * (len(signature.args) - len(signature.defaults))
    defaults = [*missing, *signature.defaults, *signature.kw_defaults]
    for parameter, default in zip(signature.args + signature.kwonlyargs, defaults, strict=False):
        if parameter.arg not in ("self", "cls"):
            yield parameter.arg, (parameter.annotation, default)


def _option(
    script: Script, name: str, annotation: ast.expr | None, default: ast.expr | None
) -> Option | None:
    parts = list(ast.walk(annotation)) if annotation else []
    names = {name_of(part) for part in parts}
    if name.startswith("_") or _NO_OPTION & (names | {name_of(default)}):
        return None
    option = Option(
        name,
        default=script.literal(default),
        kind=next((kind for kind in _KINDS if kind in names), None),
        choices=_allowed(script, parts),
        is_required=default is None or name_of(default) == "MISSING",
    )
    if isinstance(default, ast.Attribute) and option.choices:
        option = replace(option, default=default.attr)
    for call in (*parts, default):
        if isinstance(call, ast.Call) and name_of(call) in _DESCRIBERS:
            if script.literal(argument(call, "init")) is False:
                return None
            option = _described(script, option, call, holds_default=call is default)
    return option


def _described(script: Script, option: Option, call: ast.Call, holds_default: bool) -> Option:
    """With what `field(...)`, `Field(...)` or `typer.Option(...)` says of it."""
    given = {keyword.arg: script.literal(keyword.value) for keyword in call.keywords}
    words = [script.literal(word) for word in call.args]
    if holds_default:
        default = given.get("default", words[0] if words else None)
        has_default = bool(words) or bool(given.keys() & {"default", "default_factory"})
        option = replace(option, default=default, is_required=default is ... or not has_default)
    choices = given["metadata"].get("choices") if isinstance(given.get("metadata"), dict) else None
    return replace(
        option,
        default=None if option.default is ... else option.default,
        choices=list(choices) if isinstance(choices, list | tuple) else option.choices,
        low=given.get("min", given.get("ge")),
        high=given.get("max", given.get("le")),
        aliases=tuple(word for word in words if isinstance(word, str) and word.startswith("-")),
    )


def _allowed(script: Script, annotation: list[ast.AST]) -> list[Any] | None:
    for part in annotation:
        if isinstance(part, ast.Subscript) and name_of(part.value) == "Literal":
            return [script.literal(item) for item in script.items(part.slice)]
        if isinstance(enum := script.definition(part), ast.ClassDef) and _is_enum(enum):
            members = [member for member in enum.body if isinstance(member, ast.Assign)]
            names = [name_of(member.targets[0]) for member in members]
            # Some libraries take a member's name and some its value, so only those that agree are safe.
            return names if names == [script.literal(member.value) for member in members] else None
    return None


def _is_enum(definition: ast.ClassDef) -> bool:
    return any(name_of(base).endswith("Enum") for base in definition.bases)
