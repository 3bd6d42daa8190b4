"""`evosearch init`: a commented spec, with ranges guessed from the defaults of a script's options."""

import ast
import re
from pathlib import Path
from typing import Any

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.parameters import Parameter
from evosearch.contract.references import escape
from evosearch.errors import UserError
from evosearch.specfile.kubectl_yaml import in_flow
from evosearch.specfile.script import ScriptOption, is_a_cost, likely_metric, options_in

_NOT_TUNED = re.compile(
    r"(^|[-_.])(seed|epochs?|workers|threads|jobs|gpus?|device|rank|port|log|interval|every|freq|classes|backend)"
    r"($|[-_.])",
    re.I,
)
_SHARE = re.compile(r"drop|momentum|smoothing", re.I)
_EXAMPLE = ScriptOption("--lr", 0.001, None, is_real=True, is_required=False)

_TEMPLATE = """\
# Check it with `evosearch validate {file}`. Then `evosearch run {file}`, or `kubectl apply -f {file}`.
apiVersion: {version}
kind: EvolutionSearch
metadata:
  name: {name}
spec:
  objective:
    # The script must print its score under this name: `name=0.93`, `name: 0.93` or JSON. The last counts.
    metric: {metric}
    direction: {direction}  # Maximize or Minimize
  algorithm:
    name: GP-UCB  # or GA, CMA-ES or Random
  # The ranges are guesses. A Log scale gives each decade the same weight.
  parameters:
{parameters}
  # The script's defaults are tried first, so there is a score to beat.
  initial:
    - {initial}
  # The first limit reached ends the search. Raise it later to go on.
  budget:
    maxIndividuals: 30
    # maxDuration: 2h
  parallelism: 1  # trainers at once
  # If the script prints its score after each epoch, this stops those that trail.
  # earlyStopping: {{minSteps: 2}}
  trainer:
    # A cluster needs an image that holds the script.
    # image: registry.example/train:1
    command: {command}
    # $(name) becomes that parameter's value. No shell is involved.
    args:
{args}
    gpus: 1  # for each trainer; `evosearch run` uses the CPU where there is none
    # timeout: 1h
"""


def first_spec(command: list[str], metric: str | None, file: str) -> tuple[str, list[str]]:
    """The text, and what its reader must be warned of."""
    warnings = []
    path = next((Path(word) for word in command if word.endswith(".py")), Path(command[0]))
    script = _parsed(path)
    given = {word.partition("=")[0] for word in command}
    options = {option.flag: option for option in options_in(script) if option.flag not in given}
    tuned = {option.flag: (option, guess) for option in options.values() if (guess := _parameter(option))}
    for option in options.values():
        if option.is_required and option.flag not in tuned:
            warnings.append(f"{path} requires {option.flag}; add it to the command")
    if not tuned:
        warnings.append(f"no option to tune was found in {path}, so the spec has --lr as an example")
        tuned = {_EXAMPLE.flag: (_EXAMPLE, _parameter(_EXAMPLE) or {})}
    metric = metric or likely_metric(script) or "accuracy"
    text = _TEMPLATE.format(
        file=file,
        version=API_VERSION,
        name=in_flow(re.sub("[^a-z0-9]+", "-", path.stem.lower())[:63].strip("-") or "search"),
        metric=in_flow(metric),
        direction="Minimize" if is_a_cost(metric) else "Maximize",
        parameters="\n".join(f"    - {in_flow(guess)}" for _, guess in tuned.values()),
        initial=in_flow(
            {g["name"]: option.default for option, g in tuned.values() if _holds(g, option.default)}
        ),
        command=in_flow(["python"] * command[0].endswith(".py") + list(map(escape, command))),
        args="\n".join(f"      - {flag}=$({guess['name']})" for flag, (_, guess) in tuned.items()),
    )
    return text, warnings


def _parsed(path: Path) -> ast.AST:
    if path.suffix != ".py" or not path.exists():
        return ast.parse("")
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{path}: cannot be read as Python: {error}") from None


def _parameter(option: ScriptOption) -> Json | None:
    name = option.flag.removeprefix("--")
    if _NOT_TUNED.search(name) or not (guess := _range(name, option)):
        return None
    try:
        Parameter.model_validate(parameter := {"name": name} | guess)
    except ValueError:
        return None
    return parameter


def _range(name: str, option: ScriptOption) -> Json | None:
    default = option.default
    if option.choices:
        return {"type": "Choice", "values": option.choices}
    if type(default) not in (int, float) or default < 0:
        return None
    if not option.is_real:
        return {"type": "Integer", "min": max(default // 4, 1), "max": default * 4, "scale": "Log"}
    if _SHARE.search(name) or 0.5 <= default < 1:
        return {"type": "Real", "min": 0, "max": max(default, 0.99 if default > 0.5 else 0.7)}
    low, high = (float(f"{default * factor:.2g}") for factor in (0.1, 10))
    return {"type": "Real", "min": low, "max": high, "scale": "Log"}


def _holds(parameter: Json, default: Any) -> bool:
    return default in parameter.get("values", [default])
