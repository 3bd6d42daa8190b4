"""A YAML or JSON file of settings. Its text is kept as it is, but for the values that are tuned."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from evosearch.contract.references import escape
from evosearch.errors import UserError
from evosearch.specfile.init.option import Option
from evosearch.specfile.kubectl_yaml import MAX_BYTES, bare_word

WITH_EXPONENT = re.compile(r"[-+]?[\d.]+[eE][-+]?\d+")


def names_a_config(word: str) -> bool:
    return word.lower().endswith((".yaml", ".yml", ".json"))


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = text_of(path)
        try:
            # JSON may be indented with tabs, and YAML may not.
            root = yaml.compose(
                self._text.replace("\t", " ") if path.suffix.lower() == ".json" else self._text
            )
            self._scalars = dict(_scalars(root, "", set()))
        except (yaml.YAMLError, RecursionError) as error:
            raise unreadable(path, error) from None

    def options(self) -> list[Option]:
        return [Option(name, _value(node), prefix="") for name, node in self._scalars.items()]

    def passed_over(self, choices: Collection[str], others_known: Collection[str]) -> set[str]:
        """The options under `models.knn`, if the run chose `svm` and there is a `models.svm` beside it.

        `others_known` are the words that the script compares a choice with.
        """
        groups: dict[tuple[str, ...], dict[str, set[str]]] = {}
        for path in (tuple(name.split(".")) for name in self._scalars):
            for depth in range(len(path) - 1):
                groups.setdefault(path[:depth], {}).setdefault(path[depth], set()).add(path[depth + 1])
        others: list[str] = []
        for parent, children in groups.items():
            if len(chosen := [key for key in children if key in choices]) == 1:
                keys = children.pop(chosen[0])
                # Alternatives have settings in common. The top of a file holds other sections as well.
                alike = [key for key in children if children[key] & keys or key in others_known]
                others += [".".join([*parent, key, ""]) for key in (children if alike and parent else alike)]
        return {name for name in self._scalars if name.startswith(tuple(others))}

    def neighbours(self) -> list[str]:
        """The other configuration files that it names by a path from its own folder."""
        names = re.findall(r"(?<![\w./-])[\w.][\w./-]{0,200}\.(?:ya?ml|json)\b", self._text)
        return [name for name in names if (self.path.parent / name).is_file() and not Path(name).is_file()]

    def template(self, replacements: dict[str, str]) -> str:
        """The text as `trainer.files` takes it, with other text for the values of the named options."""
        pieces, done = [], 0
        for name, node in self._scalars.items():
            if name in replacements:
                end = node.end_mark.index
                # A node begins at its anchor or tag, which must stay.
                start = end - len(node.value) - (2 if node.style else 0)
                pieces += [escape(self._text[done:start]), replacements[name]]
                done = end
        return "".join(pieces) + escape(self._text[done:])


def text_of(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: is larger than {MAX_BYTES // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def unreadable(path: Path, error: Exception) -> UserError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return UserError(f"{path}: line {error.problem_mark.line + 1}: {error.problem}")
    return UserError(f"{path}: cannot be read as YAML: {error}")


def _scalars(node: yaml.Node | None, name: str, seen: set[int]) -> Iterator[tuple[str, yaml.ScalarNode]]:
    """In the order of the text. What an alias repeats is given once, where it is written."""
    if node is None or id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                yield from _scalars(value, f"{name}.{key.value}" if name else key.value, seen)
    elif isinstance(node, yaml.SequenceNode):
        # The items of a list of numbers have no names to go by.
        for position, item in enumerate(node.value):
            if isinstance(item, yaml.MappingNode):
                yield from _scalars(item, f"{name}.{position}", seen)
    elif isinstance(node, yaml.ScalarNode) and name and _is_written_as_it_is(node):
        yield name, node


def _value(node: yaml.ScalarNode) -> Any:
    # PyYAML reads 1e-5 as text with or without quotes, so a script that has one converts it.
    return node.value if node.style and not WITH_EXPONENT.fullmatch(node.value) else bare_word(node.value)


def _is_written_as_it_is(node: yaml.ScalarNode) -> bool:
    start, end = node.start_mark, node.end_mark
    written = (end.buffer or "")[start.index : end.index]
    quote = node.style or ""
    return bool(node.value) and written.endswith(f"{quote}{node.value}{quote}")
