"""One setting of a script, however it is declared, and whether it says where the script saves its work."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from evosearch.contract.references import escape


@dataclass(frozen=True)
class Option:
    name: str
    default: Any = None
    """None if it has none, or if only running the script would tell."""
    kind: str | None = None
    """The name of its declared type, such as `float`. None where the script takes any number."""
    choices: list[Any] | None = None
    low: float | None = None
    high: float | None = None
    prefix: str = "--"
    aliases: tuple[str, ...] = ()
    is_required: bool = False
    is_output_folder: bool = False
    """Whether checkpoints or logs are known to go there, so that trainers must not share it."""
    is_output_file: bool = False
    is_an_input: bool = False
    """Whether a real run read the file that it names, and did not write it."""
    takes_several: bool = False
    """Whether each item of its list is a word of its own."""
    subcommand: str | None = None
    when: dict[str, list[str]] = field(default_factory=dict)
    """It exists only while these options have one of these values."""
    variants: frozenset[str] = frozenset()
    """The groups in its name that the run chose among others, so that their names say nothing of it."""

    @property
    def flag(self) -> str:
        return self.prefix + self.name

    @property
    def last_name(self) -> str:
        """`weight_decay` for `optimizer.weight-decay`."""
        return self.name.rpartition(".")[2].replace("-", "_")

    def is_among(self, words: list[str]) -> bool:
        return self.position_in(words) is not None

    def position_in(self, words: list[str]) -> int | None:
        """Of the last word that gives it, which is the one that a parser keeps."""
        spellings = {_plain(flag) for flag in (self.flag, *self.aliases)}
        return max((at for at, word in enumerate(words) if _plain(word) in spellings), default=None)


def _plain(word: str) -> str:
    return word.partition("=")[0].lstrip("+~").replace("_", "-")


OUTPUT = "$(EVOSEARCH_OUTPUT)"
_FOLDER = re.compile(r"(out|output|save|log|work|results?)_?(dir|directory|folder)")
_PLACE = re.compile(r"(out|output|save|log)(_?(path|file|to))?")
_PLAIN_FILE = re.compile(r"[\w.-]+\.[a-z][a-z0-9]*", re.ASCII)
# Under such a group, it is where an earlier step has put what the training reads.
_INPUT_GROUP = re.compile(r"(data|cache|pretrain|preprocess|tokenizer)[^.]*\.")


def is_an_output_folder(option: Option) -> bool:
    is_named_so = _FOLDER.fullmatch(option.last_name.lower()) and not _INPUT_GROUP.search(option.name)
    return option.is_output_folder or bool(is_named_so)


def own_output(option: Option) -> str | None:
    """The value that points a setting at the individual's own folder, or None if it is to stay as it is."""
    if option.is_an_input:
        return None
    default = option.default
    # A script may join a file's name on with `+`.
    folder = f"{OUTPUT}/" if str(default).endswith("/") else OUTPUT
    if option.is_output_folder or (option.is_required and is_an_output_folder(option)):
        return folder
    if option.is_output_file:
        return f"{OUTPUT}/{escape(PurePosixPath(default).name)}"
    # A default with a placeholder, as in `${paths.root}/logs`, is the script's own to work out.
    if not isinstance(default, str) or not default or option.choices or re.search(r"[${%]", default):
        return None
    if is_an_output_folder(option):
        return folder
    if not _PLACE.fullmatch(option.last_name.lower()) or _INPUT_GROUP.search(option.name):
        return None
    if default.startswith("/dev/"):
        return None
    name = PurePosixPath(default).name
    if _PLAIN_FILE.fullmatch(name) and not default.endswith("/"):
        return f"{OUTPUT}/{name}"
    return folder if default.endswith("/") else None
