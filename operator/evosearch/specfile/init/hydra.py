"""The overrides that a script under `@hydra.main` takes, from the configuration that Hydra composes.

Hydra's own `compose` is of no use here: it knows a structured config only once the script has run, and
fails on a defaults list that names a plugin which is not installed beside evosearch.
"""

import ast
import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from evosearch.errors import UserError
from evosearch.specfile.init.config_file import WITH_EXPONENT, text_of, unreadable
from evosearch.specfile.init.option import Option
from evosearch.specfile.init.script import Function, Script, argument, name_of, owner_of
from evosearch.specfile.init.signatures import fields_of, with_defaults
from evosearch.specfile.kubectl_yaml import bare_word

_PACKAGE_HEADER = re.compile(r"\A(?:\s*#.*\n)*?\s*#\s*@package\s+(\S+)")
_MOST_VALUES, _LONGEST_KEY = 20_000, 1000


@dataclass(frozen=True)
class Config:
    options: list[Option]
    defaults: list[Any]
    package: str | None = None


class Configs:
    """The files in a folder, and the configs that the script puts in the ConfigStore."""

    def __init__(self, script: Script, folder: Path) -> None:
        self.folder = folder
        self._stored: dict[str, Config] = {}
        for call in script.calls("store"):
            name, node = script.literal(argument(call, "name", 0)), argument(call, "node", 1)
            group = script.literal(argument(call, "group", 2)) or ""
            path = posixpath.join(str(group), str(name))
            package = script.literal(argument(call, "package", 3))
            if isinstance(values := script.literal(node), dict):
                self._stored[path] = _config_of(values, package, script.path)
            elif isinstance(definition := script.definition(node), ast.ClassDef):
                options = with_defaults(script, fields_of(script, definition), node)
                self._stored[path] = Config(
                    [option for option in options if option.name != "defaults"],
                    _defaults_of(script, definition),
                    package,
                )

    def get(self, name: str) -> Config | None:
        file = self.folder / f"{name}.yaml"
        return _read(file) if file.is_file() else self._stored.get(name)

    def names_in(self, group: str) -> list[str]:
        stored = [posixpath.basename(name) for name in self._stored if posixpath.dirname(name) == group]
        return sorted({*stored, *(file.stem for file in (self.folder / group).glob("*.yaml"))})


@dataclass
class Composition:
    configs: Configs
    chosen: dict[str, Any]
    """Each group's choice, where the command or an `override` gives one."""
    options: dict[str, Option] = field(default_factory=dict)
    groups: dict[str, Any] = field(default_factory=dict)
    """Each group in the defaults lists, with its choice."""
    sections: set[str] = field(default_factory=set)
    """The keys that hold other keys."""
    including: list[str] = field(default_factory=list)
    """The configs whose defaults lists are being followed."""

    def include(self, name: str, package: str, has_own_package: bool = False) -> None:
        if not (config := self.configs.get(name)):
            return
        if name in self.including:
            raise UserError(f"{self.configs.folder / name}.yaml: its defaults list leads back to itself")
        if config.package and config.package != "_group_" and not has_own_package:
            package = _joined("", config.package)
        self.including.append(name)
        for entry in config.defaults if "_self_" in config.defaults else [*config.defaults, "_self_"]:
            if entry == "_self_":
                self._merge(config.options, package)
            else:
                self.include_entry(entry, posixpath.dirname(name), package)
        self.including.pop()

    def include_entry(self, entry: Any, folder: str, package: str) -> None:
        """An entry is `config`, or `group: choice`. `@package` may follow the config or the group."""
        is_group = isinstance(entry, dict) and len(entry) == 1
        key, choice = next(iter(entry.items())) if is_group else (entry, None)
        keywords, _, written = str(key).rpartition(" ")
        path, _, own_package = written.partition("@")
        name = posixpath.join("/", folder, path).lstrip("/").removesuffix(".yaml")
        group = path if is_group else posixpath.dirname(path)
        inner = _joined(package, own_package or group.strip("/").replace("/", "."))
        if not is_group:
            self.include(name, inner, bool(own_package))
            return
        address = name if inner == name.replace("/", ".") else f"{name}@{inner or '_global_'}"
        if "override" in keywords:
            self.chosen.setdefault(address, choice)
            return
        self.groups[address] = choice = self.chosen.get(address, choice)
        for item in choice if isinstance(choice, list) else [choice]:
            self.include(f"{name}/{item}".removesuffix(".yaml"), inner, bool(own_package))

    def _merge(self, options: list[Option], package: str) -> None:
        for option in options:
            name = f"{package}.{option.name}" if package else option.name
            earlier = self.options.get(name)
            # A missing value replaces nothing.
            if option.is_required and (earlier or name in self.sections):
                continue
            if name in self.sections:
                self.options = {key: o for key, o in self.options.items() if not key.startswith(f"{name}.")}
            section = name
            while section := section.rpartition(".")[0]:
                self.sections.add(section)
                self.options.pop(section, None)
            # A schema's type stays when a file gives the value.
            typed = earlier if earlier and not option.kind else option
            self.options[name] = replace(
                typed, name=name, prefix="", default=option.default, is_required=option.is_required
            )


def composed(configs: Configs, name: str, chosen: dict[str, Any], added: dict[str, str]) -> Composition:
    """`added` has the groups that the command appends, as in `+experiment=big`."""
    chosen = dict(chosen)
    # An `override` comes after the group that it changes, so it takes effect in the next pass.
    while True:
        composition = Composition(configs, dict(chosen))
        composition.include(name, "")
        for group, choice in added.items():
            composition.include_entry({group: choice}, "", "")
        if composition.chosen == chosen:
            return composition
        chosen = composition.chosen


def _joined(package: str, inner: str) -> str:
    steps = [step for step in f"{package}.{inner}".split(".") if step not in ("", "_here_")]
    while "_global_" in steps:
        steps = steps[steps.index("_global_") + 1 :]
    return ".".join(steps)


def _read(file: Path) -> Config:
    text = text_of(file)
    try:
        values = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise unreadable(file, error) from None
    header = _PACKAGE_HEADER.match(text)
    return _config_of(values if isinstance(values, dict) else {}, header[1] if header else None, file)


def _config_of(values: dict[Any, Any], package: str | None, file: Path) -> Config:
    defaults = values.pop("defaults", [])
    options, pending = [], [(str(key), value) for key, value in values.items()]
    # The list grows while it is read.
    for name, value in pending:
        if len(pending) > _MOST_VALUES or len(name) > _LONGEST_KEY:
            raise UserError(f"{file}: has more than {_MOST_VALUES:,} values, or is nested too deeply")
        if isinstance(value, dict):
            pending += [(f"{name}.{key}", item) for key, item in value.items()]
        elif isinstance(value, str) and WITH_EXPONENT.fullmatch(value):
            # To OmegaConf 1e-5 is a number, and to PyYAML it is text.
            options.append(Option(name, bare_word(value)))
        else:
            options.append(Option(name, None if value == "???" else value, is_required=value == "???"))
    return Config(options, defaults if isinstance(defaults, list) else [], package)


def _defaults_of(script: Script, definition: ast.ClassDef) -> list[Any]:
    for statement in definition.body:
        if isinstance(statement, ast.AnnAssign) and ast.unparse(statement.target) == "defaults":
            parts = map(script.followed, ast.walk(statement.value or statement))
            listed = next((part for part in parts if isinstance(part, ast.List)), None)
            return [_entry(script, item) for item in script.items(listed)]
    return []


def _entry(script: Script, item: ast.AST) -> Any:
    if isinstance(item, ast.Dict) and len(item.keys) == 1 and name_of(item.values[0]) == "MISSING":
        return {str(script.literal(item.keys[0])): "???"}
    return script.literal(item)


# Other groups choose the data, the logger or the hardware, and scores across those do not compare.
_TUNED_GROUP = re.compile(r"optim|sched|model|arch|backbone|net", re.I)
_SHARED_PART = re.compile(r"_|base")


def hydra_main(script: Script) -> ast.Call | None:
    functions = (node for node in script.nodes if isinstance(node, Function))
    for decorator in (decorator for function in functions for decorator in function.decorator_list):
        is_main = name_of(decorator) == "main" and owner_of(decorator) in ("hydra", "")
        if is_main and isinstance(decorator, ast.Call) and "hydra" in script.packages:
            return decorator
    return None


def hydra_options(script: Script, main: ast.Call, words: list[str]) -> list[Option]:
    """`words` follow the script in the command."""
    path = _given(words, "--config-path", "-cp") or script.literal(argument(main, "config_path", 0))
    name = _given(words, "--config-name", "-cn") or script.literal(argument(main, "config_name", 1))
    if not name:
        raise UserError(f"{script.path}: names no Hydra config; add --config-name to the command")
    configs, name = Configs(script, script.path.parent / str(path or "")), str(name).removesuffix(".yaml")
    if not configs.get(name):
        raise UserError(
            f"{script.path}: its Hydra config was not found at {configs.folder / name}.yaml;"
            " add --config-path and --config-name to the command"
        )
    overrides = dict(word.split("=", 1) for word in words if "=" in word and not word.startswith("-"))
    overrides |= {word[1:].partition("=")[0]: "null" for word in words if word.startswith("~")}
    added = {key.lstrip("+"): value for key, value in overrides.items() if key.startswith("+")}
    usual = composed(configs, name, overrides, added)
    options = {key: option for key, option in usual.options.items() if not key.startswith("hydra.")}
    groups = []
    for group, choice in usual.groups.items():
        if choice == "???":
            groups.append(Option(group, prefix="", is_required=True))
        elif _TUNED_GROUP.search(group) and group not in overrides | added and not set("@/") & set(group):
            others = {
                other: composed(configs, name, overrides | {group: other}, added)
                for other in configs.names_in(group)
                if other == choice or not _SHARED_PART.match(other)
            }
            others = {other: made for other, made in others.items() if _is_as_complete(made, usual)}
            if isinstance(choice, str) and choice in others and len(others) > 1:
                groups.append(Option(group, choice, choices=list(others), prefix=""))
                options = {key: _where_it_exists(option, group, others) for key, option in options.items()}
    return [*groups, *options.values(), Option("hydra.run.dir", prefix="", is_output_folder=True)]


def _is_as_complete(composition: Composition, usual: Composition) -> bool:
    missing = (name for name, option in composition.options.items() if option.is_required)
    return all(name in usual.options and usual.options[name].is_required for name in missing)


def _where_it_exists(option: Option, group: str, compositions: dict[str, Composition]) -> Option:
    """Hydra refuses an override of a key that the chosen configs lack."""
    having = [choice for choice, composition in compositions.items() if option.name in composition.options]
    return option if len(having) == len(compositions) else replace(option, when=option.when | {group: having})


def _given(words: list[str], *flags: str) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        flag, equals, value = word.partition("=")
        if flag in flags:
            return value if equals else following
    return None
