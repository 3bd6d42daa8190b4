"""Katib joins a trial's words with spaces, and gives them to `sh -c`.

A shell is kept only where it does more than split words and remove quotes, since it would stand between the
trainer and the signal that stops it.
"""

import re
import shlex
from collections.abc import Iterable

from evosearch.api.base import Json
from evosearch.katib.experiment import Notes
from evosearch.katib.trial import POD

_PATH = f"{POD}.containers[].command"
_PLAIN = r"[\w@%+=:,./-]"
_ONLY_QUOTES = re.compile(rf"""(?:{_PLAIN}| |'[^'$]+'|"[^"$`\\]+")*""")
_SHELL_WORD = re.compile(r"\w+=.*|\.|:|cd|command|eval|exec|exit|export|set|source|time|ulimit|umask")
_SHELL = re.compile(r"(/usr)?(/bin/)?(ba)?sh -[a-z]*c")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.S)
_SILENT = re.compile(r"\s*($|#|(\.|cd|export|mkdir|pip3?|set|source|ulimit|umask)\s)")


def as_katib_runs_it(trainer: Json, parameters: Iterable[Json], notes: Notes) -> Json:
    """The trainer with a command and args that do what Katib's shell did."""
    command, args = trainer["command"], trainer["args"]
    words = command + args
    if _names_its_shell(words):
        # Positional arguments would be lost by joining.
        if len(words) > 3 and re.search(r"\$\{?[0-9@*]", words[2]):
            return trainer
        if len(words) > 3:
            notes.state(_PATH, "the words after -c are joined, as Katib joins them")
        return trainer | {"command": words[:2], "args": [" ".join(words[2:])]}
    if _needs_no_shell(command, args, parameters):
        return trainer | {"command": shlex.split(" ".join(command)), "args": shlex.split(" ".join(args))}
    if not command:
        notes.refuse(_PATH, "is required, since the args need the shell that Katib adds")
    notes.state(_PATH, "relies on the shell that Katib adds, so it runs in sh -c")
    return trainer | {"command": ["sh", "-c"], "args": [" ".join(words)]}


def script_of(trainer: Json) -> str | None:
    """What the trainer gives to its shell, if it has one."""
    is_a_shell = _SHELL.fullmatch(" ".join(trainer["command"])) and len(trainer["args"]) == 1
    return trainer["args"][0] if is_a_shell else None


def prints_before_its_last_command(script: str) -> bool:
    """Katib adds its redirection at the end, so it collects the output of the last command alone."""
    *earlier, last = re.split(r"&&|\|\||[;\n]", bare := _QUOTED.sub("_", script))
    # After these, Katib's redirection belongs to no command, and the script was not written for it.
    if not last.strip() or "#" in last or "<<" in bare:
        return False
    return not all(map(_SILENT.match, earlier))


def is_within_quotes(script: str, position: int) -> bool:
    return bool(re.search("['\"]|<<", _QUOTED.sub("", script[:position])))


def _names_its_shell(words: list[str]) -> bool:
    """Katib knows only `sh -c` and `bash -c`. For `/bin/sh -c`, people quote the script a second time."""
    if len(words) < 3 or not _SHELL.fullmatch(" ".join(words[:2])):
        return False
    return words[:2] in (["sh", "-c"], ["bash", "-c"]) or not words[2].startswith(("'", '"'))


def _needs_no_shell(command: list[str], args: list[str], parameters: Iterable[Json]) -> bool:
    # Katib fills in its values first, so the shell also splits a category such as "64 32".
    plain = ["EVOSEARCH_INDIVIDUAL", "TRIAL_NAMESPACE"] + [
        parameter["name"]
        for parameter in parameters
        if all(re.fullmatch(f"{_PLAIN}+", str(value)) for value in parameter.get("values", ()))
    ]
    reference = re.compile(rf"\$\(({'|'.join(map(re.escape, plain))})\)")
    if not all(_ONLY_QUOTES.fullmatch(reference.sub("_", " ".join(words))) for words in (command, args)):
        return False
    program = " ".join(command).split()[:1]
    return not any(map(_SHELL_WORD.fullmatch, program))
