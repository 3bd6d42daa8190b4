"""The settings that a search gains nothing from: those that a run did not use, or that its inputs fix."""

import ast
import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evosearch.specfile.init.option import Option
from evosearch.specfile.init.ranges import is_a_width
from evosearch.specfile.init.script import Script, name_of

_MOST_FILES, _MOST_FOLDERS = 500, 5000
_OF_A_MODEL = re.compile(r"model|algo|classifier|estimator|arch|optim", re.I)
_OF_VECTORS = re.compile(r"[._-](\d+)d[._]")
_FOR_A_LIBRARY = re.compile(r"params|parameters|kwargs|args")


def keys_in_no_source(keys: list[Option], script: Script) -> set[str]:
    """The keys of a config that no file of the project names, in a section that is read key by key.

    A dict does not tell who reads it, and one that did would no longer be a dict to `yaml.safe_dump`.
    """
    folder = Path() if script.path.resolve().is_relative_to(Path.cwd()) else script.path.parent
    if len(files := list(itertools.islice(_sources_in(folder), _MOST_FILES))) == _MOST_FILES:
        return set()
    source = "\n".join(file.read_text("utf-8", "replace") for file in files)
    # Another value may follow it, as in `${model.lr}`.
    words = set(re.findall(r"\w+", " ".join([source, *(str(key.default) for key in keys)])))
    unpacked = set(re.findall(r"\w+", " ".join(re.findall(r"[(,{]\s*\*\*[^,)]+", source))))
    sections: dict[str, list[Option]] = {}
    for key in keys:
        sections.setdefault(key.name.rpartition(".")[0], []).append(key)
    found: set[str] = set()
    for path, section in sections.items():
        name, missing = path.rpartition(".")[2], {key.name for key in section if key.last_name not in words}
        is_passed_on = name in unpacked or _FOR_A_LIBRARY.search(name) or f"{path}._target_" in missing
        if 2 * len(missing) <= len(section) and not is_passed_on:
            found |= missing
    return found


def _sources_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in itertools.islice(os.walk(folder), _MOST_FOLDERS):
        folders[:] = [name for name in folders if name[0] != "." and "pyvenv.cfg" not in names]
        files = (Path(parent, name) for name in names if name.endswith(".py"))
        yield from (file for file in files if os.access(file, os.R_OK))


def switched_off(options: list[Option]) -> set[str]:
    """The flags that are named after a model which the run did not take, or after a switch that is off.

    Such are `--knn-neighbors` under `--model tree`, and `lora.rank` under `use_lora: false`.
    """
    chosen = {str(option.default).lower() for option in options}
    models = (option for option in options if _OF_A_MODEL.search(option.name))
    off = {
        f"{str(value).lower()}_"
        for o in models
        for value in o.choices or ()
        if str(value).lower() not in chosen
    }
    features = [(_feature_of(option), option.default) for option in options if type(option.default) is bool]
    off |= {name for name, is_on in features if not is_on} - {name for name, is_on in features if is_on}
    return {
        option.flag
        for option in options
        if not option.choices
        and any(name.startswith(tuple(off)) for name in (_plain(option.name), _plain(option.last_name)))
    }


def _feature_of(switch: Option) -> str:
    """`model_lora_` for `model.use_lora`, `model.lora` and `model.lora.enabled`."""
    group, dot, _ = switch.name.rpartition(".")
    if group and re.fullmatch("enabled?|use|active", switch.last_name):
        return f"{_plain(group)}_"
    return _plain(group + dot + re.sub("^(use|enable|with|apply)_", "", switch.last_name)) + "_"


def _plain(name: str) -> str:
    return re.sub("[-.]", "_", name).lower()


def fixed_by_inputs(options: list[Option], inputs: list[Path]) -> set[str]:
    """The flags of the widths that must match a pretrained model, or vectors such as glove.6B.300d.txt."""
    widths: set[object] = {int(found) for path in inputs for found in _OF_VECTORS.findall(path.name)}
    for path in (path for path in inputs if path.name == "config.json"):
        with contextlib.suppress(ValueError, TypeError):
            if "model_type" in (config := json.loads(path.read_bytes())):
                widths |= {config.get(key) for key in ("hidden_size", "d_model", "dim", "n_embd")}
    return {o.flag for o in options if is_a_width(o) and o.default in widths}


def compared_words(script: Script) -> set[str]:
    """The values that the script tells apart, as in `if model == "knn"`."""
    tests = (node for node in script.nodes if isinstance(node, ast.Compare))
    return {word for test in tests for word in _words_in(test.comparators[0])}


def under_its_choice(option: Option, options: list[Option], script: Script) -> Option:
    """With a `when`, if the script reads it under some values of a choice, as it may a momentum."""
    for choice in (choice for choice in options if choice.choices and choice.kind == "str"):
        values = [str(value) for value in choice.choices or ()]
        reading = [value for value in values if _is_read(script, option.last_name, choice.last_name, value)]
        if reading and choice.default not in reading:
            return replace(option, when={choice.name: reading})
    return option


def _is_read(script: Script, key: str, choice: str, value: str) -> bool:
    skipped: set[ast.AST] = set()
    for node in script.nodes:
        if not (isinstance(node, ast.If | ast.IfExp) and isinstance(test := node.test, ast.Compare)):
            continue
        if choice in map(name_of, ast.walk(test.left)) and (words := _words_in(test.comparators[0])):
            holds = (value.lower() in map(str.lower, words)) == isinstance(test.ops[0], ast.Eq | ast.In)
            branch = node.orelse if holds else node.body
            parts = branch if isinstance(branch, list) else [branch]
            skipped.update(inner for part in parts for inner in ast.walk(part))
    return any(
        isinstance(node, ast.Attribute) and node.attr == key and node not in skipped for node in script.nodes
    )


def _words_in(node: ast.AST) -> list[str]:
    return [
        each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and type(each.value) is str
    ]
