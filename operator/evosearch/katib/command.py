"""A trial's command: its placeholders, and whether it needs a shell.

Katib joins a trial's words with spaces, and gives them to `sh -c`. A shell is kept only where it does more
than split words and remove quotes, since it would stand between the trainer and the signal that stops it.
"""

import re
import shlex
from collections.abc import Iterable
from typing import Any

from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.katib.experiment import Job, Notes, TrialTemplate
from evosearch.katib.trial import JOB, POD, own_container

_PATH = f"{POD}.containers[].command"
_PLAIN = r"[\w@%+=:,./-]"
_ONLY_QUOTES = re.compile(rf"""(?:{_PLAIN}| |'[^'$]+'|"[^"$`\\]+")*""")
_SHELL_WORD = re.compile(r"\w+=.*|\.|:|cd|command|eval|exec|exit|export|set|source|time|ulimit|umask")
_SHELL = re.compile(r"(/usr)?(/bin/)?(ba)?sh -[a-z]*c")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.S)
_SILENT = re.compile(r"\s*($|#|(\.|cd|export|mkdir|pip3?|set|source|ulimit|umask)\s)")

_PLACEHOLDER = re.compile(r"\$\{trialParameters\.([^}]+)\}|\$\{trialSpec\.[^}]+\}")
_NAME, _NAMESPACE = "${trialSpec.Name}", "${trialSpec.Namespace}"
_NAMESPACE_VARIABLE = "TRIAL_NAMESPACE"
_TAKE_VARIABLES = ("command", "args", "env")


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


def substituted(
    trainer: Json, template: TrialTemplate, job: Job, names: dict[str, str], notes: Notes
) -> Json:
    """`names` gives each parameter's name in the search, by its name in the Experiment."""
    references = {parameter.name: parameter.reference for parameter in template.trial_parameters}
    varying = {old: f"$({new})" for old, new in names.items()}
    varying |= {_NAME: "$(EVOSEARCH_INDIVIDUAL)", _NAMESPACE: f"$({_NAMESPACE_VARIABLE})"}
    constant = _constants(job)
    used = set()

    def filled(value: Any, path: str, takes_variables: bool) -> Any:
        if isinstance(value, dict):
            return {key: filled(item, f"{path}.{key}", takes_variables) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item, path, takes_variables) for item in value]

        def replacement(match: re.Match[str]) -> str:
            reference = references.get(match[1]) if match[1] else match[0]
            used.add(reference)
            if reference in constant:
                return escape(constant[reference]) if takes_variables else constant[reference]
            if reference in varying and takes_variables:
                return varying[reference]
            if reference is None:
                cause = "is not among the trialParameters"
            elif reference in varying:
                cause = f"is in {path}; only the primary container's command, args and env can vary"
            else:
                cause = f"refers to {reference}, which is no parameter and nothing in trialSpec"
            notes.refuse(JOB, f"{match[0]} {cause}")
            return ""

        return _PLACEHOLDER.sub(replacement, value) if isinstance(value, str) else value

    trainer = {field: filled(value, field, field in _TAKE_VARIABLES) for field, value in trainer.items()}
    if _NAME in used:
        notes.state(JOB, f"{_NAME} becomes the individual's name")
    if _NAMESPACE in used:
        source = {"fieldRef": {"fieldPath": "metadata.namespace"}}
        own_container(trainer)["env"].append({"name": _NAMESPACE_VARIABLE, "valueFrom": source})
        notes.state(
            JOB, f"{_NAMESPACE} becomes the variable {_NAMESPACE_VARIABLE}, which only a cluster sets"
        )
    for name in (name for name in names if name not in used):
        notes.state("spec.parameters", f"{name} is in no placeholder, so only EVOSEARCH_PARAMETERS holds it")
    return trainer


def _constants(job: Job) -> dict[str, str]:
    values = {"Kind": job.kind, "APIVersion": job.api_version}
    values |= {f"Labels[{key}]": value for key, value in job.metadata.labels.items()}
    values |= {f"Annotations[{key}]": value for key, value in job.metadata.annotations.items()}
    return {f"${{trialSpec.{key}}}": value for key, value in values.items()}
