"""The overrides that a script under `@hydra.main` takes."""

import ast
import re
from dataclasses import replace

from evosearch.errors import UserError
from evosearch.specfile.options.hydra_config import Composition, Configs, composed
from evosearch.specfile.options.option import Option
from evosearch.specfile.script import Function, Script, argument, name_of, owner_of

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
