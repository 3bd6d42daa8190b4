"""An individual's training as a command for a shell."""

import os
import re
import shlex
from pathlib import PurePosixPath

from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.contract.invocation import Invocation, invocation
from evosearch.contract.references import names_in
from evosearch.history.roles import links_of
from evosearch.local.machine import resolved

# Stands on both sides of a variable's name. No word of a command can hold it.
_MARK = "\0"


def command_line(spec: SearchSpec, individual: Individual, seed: int, contract: bool) -> str:
    """`contract` adds the variables that every trainer is given, and first writes its files."""
    assert spec.trainer
    call = call_in_a_shell(spec, individual, seed)
    words, variables = resolved(call, {name: f"{_MARK}{name}{_MARK}" for name in _left_to_the_shell(call)})
    writing = _writing(call.files, variables["EVOSEARCH_FILES"]) if contract and call.files else []
    if not contract:
        variables = {name: value for name, value in variables.items() if not name.startswith("EVOSEARCH_")}
    entry_point = [] if spec.trainer.program else ["ENTRYPOINT"]
    settings = [f"{name}={_quoted(value)}" for name, value in variables.items()]
    # A shell cannot assign to a name such as `optim.lr`, and env can.
    prefix = [] if all(map(str.isidentifier, variables)) else ["env"]
    return " && ".join([*writing, " ".join([*prefix, *settings, *entry_point, *map(_quoted, words)])])


def call_in_a_shell(spec: SearchSpec, individual: Individual, seed: int) -> Invocation:
    name = individual.name
    return invocation(spec, individual, seed, name, f"{name}/files", links_of(individual).parent)


def _left_to_the_shell(call: Invocation) -> set[str]:
    """Variables from outside the spec. They may be secrets, so the command names them without a value."""
    names = {name for text in [*call.command, *call.args, *call.env.values()] for name in names_in(text)}
    shell_names = {name for name in names if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)}
    return {name for name in shell_names if name.isupper() or name in os.environ}


def _quoted(word: str) -> str:
    if _MARK not in word:
        return shlex.quote(word)
    quoted = ""
    for position, piece in enumerate(word.split(_MARK)):
        if position % 2:
            quoted += f'"${piece}"'
        elif piece:
            quoted += shlex.quote(piece)
    return quoted


def _writing(files: dict[str, str], folder: str) -> list[str]:
    paths = {PurePosixPath(folder, name): text for name, text in files.items()}
    folders = sorted({str(path.parent) for path in paths})
    commands = [f"printf %s {shlex.quote(text)} > {shlex.quote(str(path))}" for path, text in paths.items()]
    return [shlex.join(["mkdir", "-p", *folders]), *commands]
