"""The options that libraries build from a dataclass's fields or a function's parameters."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from evosearch.specfile.init.config_file import ConfigFile
from evosearch.specfile.init.option import Option
from evosearch.specfile.init.script import Definition, Function, Script, argument, name_of, owner_of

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


def typer_options(script: Script) -> Iterator[Option]:
    if "typer" not in script.packages:
        return
    commands = {
        command_name(script, function, decorator): function
        for function in script.nodes
        if isinstance(function, Function)
        for decorator in function.decorator_list
        if name_of(decorator) == "command"
    }
    for call in script.calls("run"):
        function = script.definition(argument(call, "function", 0))
        if owner_of(call) in ("typer", "") and isinstance(function, Function):
            commands = {function.name: function}
    is_a_group = len(commands) > 1 or any(script.calls("callback"))
    for command, function in commands.items():
        for option in fields_of(script, function):
            # Without a default or a flag, a parameter is a positional argument.
            if option.aliases or not option.is_required:
                flags = [flag for flag in option.aliases if flag.startswith("--")]
                name = flags[0][2:] if flags else option.name.lower().replace("_", "-")
                if flags or not option.aliases:
                    kind = option.kind or "str"
                    yield replace(option, name=name, kind=kind, subcommand=command if is_a_group else None)


def fire_options(script: Script) -> Iterator[Option]:
    for call in script.calls("Fire"):
        component = argument(call, "component", 0)
        definition = script.definition(component)
        if isinstance(definition, Function):
            yield from fields_of(script, definition)
            continue
        members = definition.body if definition else script.body
        commands = {member.name: member for member in members if isinstance(member, Function)}
        if isinstance(component, ast.Dict):
            named = zip(
                map(script.literal, component.keys), map(script.definition, component.values), strict=True
            )
            commands = {str(name): function for name, function in named if isinstance(function, Function)}
        shared = fields_of(script, definition) if definition and not isinstance(component, ast.Call) else []
        for command, function in commands.items():
            if not command.startswith("_"):
                yield from (
                    replace(option, subcommand=command) for option in shared + fields_of(script, function)
                )


def tyro_options(script: Script) -> Iterator[Option]:
    for call in _calls_into(script, "tyro", "cli"):
        options = with_defaults(script, _fields(script, argument(call, "f", 0)), argument(call, "default"))
        yield from (replace(option, name=option.name.replace("_", "-")) for option in options)


def simple_parsing_options(script: Script) -> Iterator[Option]:
    calls = _calls_into(script, "simple_parsing", "parse")
    calls += script.calls("add_arguments") if "simple_parsing" in script.packages else []
    classes = [argument(call, "config_class", 0) for call in calls]
    options = [replace(o, name=o.last_name) for node in classes for o in _fields(script, node)]
    # It gives a name that occurs twice a prefix, whose form depends on its settings.
    counts = Counter(option.name for option in options)
    return (option for option in options if counts[option.name] == 1)


def dotted_options(script: Script) -> Iterator[Option]:
    """Those of draccus, pyrallis, jsonargparse and Tap, which keep Python's names."""
    for package in ("draccus", "pyrallis"):
        for call in _calls_into(script, package, "parse"):
            yield from _fields(script, argument(call, "config_class", 0))
    for call in _calls_into(script, "jsonargparse", "CLI", "auto_cli"):
        yield from _fields(script, argument(call, "components", 0))
    for node in script.nodes:
        if isinstance(node, Function) and script.packages & {"draccus", "pyrallis"}:
            if "wrap" in map(name_of, node.decorator_list) and node.args.args:
                yield from _fields(script, node.args.args[0].annotation)
        elif isinstance(node, ast.ClassDef) and "Tap" in map(name_of, node.bases):
            yield from fields_of(script, node)


def omegaconf_options(script: Script) -> Iterator[Option]:
    if script.uses("from_cli") or script.uses("merge_with_cli"):
        for call in script.calls("structured"):
            yield from (replace(option, prefix="") for option in _fields(script, argument(call, "obj", 0)))
        for call in script.calls("load"):
            file = Path(str(script.literal(argument(call, "file_", 0))))
            if owner_of(call) == "OmegaConf" and file.is_file():
                yield from ConfigFile(file).options()


def lightning_options(script: Script) -> Iterator[Option]:
    """Those of LightningCLI."""
    heirs = [
        name
        for name, definition in script.definitions.items()
        if isinstance(definition, ast.ClassDef) and "LightningCLI" in map(name_of, definition.bases)
    ]
    # The target of a link is computed, and is no option.
    linked = [script.literal(argument(call, "target", 1)) for call in script.calls("link_arguments")]
    for call in script.calls("LightningCLI", *heirs):
        options = [
            Option("config", aliases=("-c",)),
            Option("trainer.default_root_dir", is_output_folder=True),
        ]
        for group, keyword, position in (("model", "model_class", 0), ("data", "datamodule_class", 1)):
            if not script.literal(argument(call, f"subclass_mode_{group}")):
                fields = _fields(script, argument(call, keyword, position))
                options += [replace(o, name=f"{group}.{o.name}") for o in fields if "." not in o.name]
        subcommand = None if script.literal(argument(call, "run")) is False else "fit"
        yield from (replace(option, subcommand=subcommand) for option in options if option.name not in linked)


def _calls_into(script: Script, package: str, *names: str) -> list[ast.Call]:
    calls = script.calls(*names) if package in script.packages else ()
    return [call for call in calls if owner_of(call) in (package, "")]


def _fields(script: Script, node: ast.AST | None) -> list[Option]:
    definition = script.definition(node)
    return fields_of(script, definition) if definition else []


# These have the same names and defaults in versions 4 and 5 of Transformers.
_TRAINING_ARGUMENTS = [
    Option("learning_rate", 5e-5, "float"),
    Option("per_device_train_batch_size", 8, "int"),
    Option("weight_decay", 0.0, "float"),
    Option("warmup_steps", 0, "int"),
    Option("output_dir", is_output_folder=True),
]


def hugging_face_options(script: Script) -> list[Option]:
    options = _TRAINING_ARGUMENTS * _takes_training_arguments(script)
    for definition in filter(None, map(script.definition, _parsed_classes(script))):
        options += fields_of(script, definition)
    # A subclass's field replaces that of TrainingArguments.
    return list({option.name: option for option in options if "." not in option.name}.values())


def words_for_a_score(script: Script, given: list[str]) -> list[str]:
    """By its defaults, a Trainer script neither trains nor evaluates."""
    if not _takes_training_arguments(script):
        return []
    words = [f"--{switch}" for switch in ("do_train", "do_eval") if script.uses(switch)]
    if not any(script.calls("evaluate")) and not Option("evaluation_strategy").is_among(given):
        words.append("--eval_strategy=epoch")
    return [word for word in words if not Option(word[2:].partition("=")[0]).is_among(given)]


def without_rivals(options: list[Option], given: list[str]) -> list[Option]:
    """TrainingArguments ignores `warmup_ratio` once `warmup_steps` is above 0."""
    if Option("warmup_ratio").is_among(given) or any(option.name == "warmup_ratio" for option in options):
        return [option for option in options if option.name != "warmup_steps"]
    return options


def _parsed_classes(script: Script) -> list[ast.AST]:
    calls = script.calls("HfArgumentParser")
    return [item for call in calls for item in script.items(argument(call, "dataclass_types", 0))]


def _takes_training_arguments(script: Script) -> bool:
    for node in _parsed_classes(script):
        definition = script.definition(node)
        origins = definition.bases if isinstance(definition, ast.ClassDef) else [node]
        if any(name_of(origin) in ("TrainingArguments", "Seq2SeqTrainingArguments") for origin in origins):
            return True
    return False
