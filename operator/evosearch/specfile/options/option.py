"""One setting of a script, however it is declared."""

from dataclasses import dataclass, field
from typing import Any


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
    """Whether a framework keeps checkpoints or logs there, so that trainers must not share it."""
    takes_several: bool = False
    """Whether each item of its list is a word of its own."""
    subcommand: str | None = None
    when: dict[str, list[str]] = field(default_factory=dict)
    """It exists only while these options have one of these values."""

    @property
    def flag(self) -> str:
        return self.prefix + self.name

    @property
    def last_name(self) -> str:
        """`weight_decay` for `optimizer.weight-decay`."""
        return self.name.rpartition(".")[2].replace("-", "_")

    def is_among(self, words: list[str]) -> bool:
        spellings = {_plain(flag) for flag in (self.flag, *self.aliases)}
        return any(_plain(word) in spellings for word in words)


def _plain(word: str) -> str:
    return word.partition("=")[0].lstrip("+~").replace("_", "-")
