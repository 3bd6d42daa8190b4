"""How each library that builds a command line from signatures spells the options."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evosearch.specfile.options.config_file import ConfigFile
from evosearch.specfile.options.option import Option
from evosearch.specfile.options.signatures import command_name, fields_of, with_defaults
from evosearch.specfile.script import Function, Script, argument, name_of, owner_of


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
