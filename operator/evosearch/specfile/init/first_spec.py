"""A commented spec for a command, from its script's source or from one real run of it."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from evosearch.errors import UserError
from evosearch.specfile.init.config_file import names_a_config
from evosearch.specfile.init.option import Option
from evosearch.specfile.init.real_run import watched
from evosearch.specfile.init.scores import Score, Scores
from evosearch.specfile.init.script import Script, module_file
from evosearch.specfile.init.settings import read_settings, watched_settings
from evosearch.specfile.init.source_score import score_in_source
from evosearch.specfile.init.spec_text import spec_text
from evosearch.specfile.init.tuning import tuning_for

Ask = Callable[[str, list[str], bool], int | None]
"""Takes a question, its answers, and whether Enter accepts the first. Gives the position of the user's
answer, or None if nobody can answer."""
_EXAMPLE = Option("lr", 0.001, "float")
# No search starts with this, as it would with no direction and a name that suggests one.
_EITHER_WAY = "Maximize or Minimize"


@dataclass(frozen=True)
class FirstSpec:
    text: str
    score: Score
    warnings: list[str]


def spec_from_source(command: list[str], metric: str | None, file: str) -> FirstSpec:
    """Nothing is run."""
    warnings: list[str] = []
    command = _runnable(command, warnings)
    position, path, script = _script_in(command)
    settings = read_settings(script, command[position + 1 :])
    if not script and not settings.config:
        cause = "is not here" if path.suffix == ".py" else "is no Python script"
        warnings.append(
            f"{path} {cause}, so the spec has --lr as an example; put its own options there, or try --run"
        )
        settings.options.append(_EXAMPLE)
    score = score_in_source(script, metric)
    tuning = tuning_for(command[: position + 1], settings, path, script, score, has_run=False)
    text = spec_text(path, tuning, score, file)
    return FirstSpec(text, score, [*settings.warnings, *tuning.warnings, *warnings, *score.warnings])


def spec_from_run(
    command: list[str], metric: str | None, file: str, show: Callable[[bytes], None], ask: Ask
) -> FirstSpec:
    """The command is run once, and `show` gets what it prints."""
    warnings: list[str] = []
    command = _runnable(command, warnings)
    position, path, script = _script_in(command)
    _refuse_a_closed_shell_script(command)
    run = watched(command, lambda so_far: Scores(so_far, script, metric).are_enough(), show)
    settings = watched_settings(script, command[position + 1 :], run)
    options = [*settings.options, *(settings.config.options() if settings.config else [])]
    score = _chosen(Scores(run, script, metric, {option.last_name for option in options}), ask)
    tuning = tuning_for(command[: position + 1], settings, path, script, score, has_run=True)
    text = spec_text(path, tuning, score, file)
    return FirstSpec(text, score, [*settings.warnings, *tuning.warnings, *warnings, *score.warnings])


def _chosen(scores: Scores, ask: Ask) -> Score:
    choices = scores.choices()
    score, descriptions = choices.scores[0], [choice.description for choice in choices.scores]
    flags = [f"--metric {shlex.quote(one.answer)}  # {one.origin}" for one in choices.scores]
    doubt = f"The run does not show which is the score: {choices.doubt}." if choices.doubt else ""
    if doubt or len(flags) > 1:
        if (answer := ask(f"{doubt} Which is the score?".lstrip(), descriptions, not doubt)) is not None:
            score = choices.scores[answer]
        elif doubt:
            raise UserError("\n".join([f"{doubt} Run init again with one of:", *flags]))
        else:
            score = replace(score, alternatives=flags[1:])
    if "direction" in score.objective:
        return score
    metric = score.objective["metric"]
    if (answer := ask(f"Which way is {metric} better?", ["higher", "lower"], False)) is not None:
        return replace(score, objective=score.objective | {"direction": ("Maximize", "Minimize")[answer]})
    warning = f"the run does not show which way {metric} is better; choose in objective.direction"
    return replace(
        score, objective=score.objective | {"direction": _EITHER_WAY}, warnings=[*score.warnings, warning]
    )


def _runnable(command: list[str], warnings: list[str]) -> list[str]:
    if names_a_config(command[0]):
        if not Path(command[0]).is_file():
            raise UserError(f"{command[0]}: No such file or directory")
        scripts = [file.name for file in Path().glob("*.py")]
        usual = "main.py" if "main.py" in scripts and "train.py" not in scripts else "train.py"
        script = scripts[0] if len(scripts) == 1 else usual
        warnings.append(f"no script was named, so the spec gives {command[0]} to {script}; check its command")
        command = [script, *command]
    return ["python", *command] if command[0].endswith(".py") else command


def _script_in(command: list[str]) -> tuple[int, Path, Script | None]:
    """The position of its word, its path, and its source if it is a Python file that is here."""
    for position, word in enumerate(command):
        if word.endswith(".py"):
            return position, Path(word), Script(Path(word)) if Path(word).is_file() else None
        is_a_module = position and command[position - 1] == "-m"
        if is_a_module and (file := module_file(f"{word}.__main__", [Path()]) or module_file(word, [Path()])):
            return position, file, Script(file)
    return 0, Path(command[0]), None


def _refuse_a_closed_shell_script(command: list[str]) -> None:
    """The Python inside it would show its options, and then never get the values of the search."""
    for file in (Path(word) for word in command[:2] if word.endswith(".sh") and Path(word).is_file()):
        if not re.search(rb"\$\{?[@*]", file.read_bytes()):
            raise UserError(f'{file}: passes no options on; end its training command with "$@"')
