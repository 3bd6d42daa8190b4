"""A first spec as commented YAML."""

import re
import textwrap
from pathlib import Path

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.specfile import kubectl_yaml
from evosearch.specfile.documents import written_search
from evosearch.specfile.init.ranges import holds
from evosearch.specfile.init.scores import Score
from evosearch.specfile.init.tuning import Tuning
from evosearch.specfile.kubectl_yaml import in_flow

_TEMPLATE = """\
# Check it with `evosearch validate {file}`. Then `evosearch run {file}`, or `kubectl apply -f {file}`.
apiVersion: {version}
kind: EvolutionSearch
metadata:
  name: {name}
spec:
  objective:
{objective}
  algorithm:
    name: GP-UCB  # or GA, CMA-ES or Random
  # The ranges are guesses. A Log scale gives each decade the same weight.
  parameters:
{parameters}
  # The script's own values are tried first, so there is a score to beat.
  initial:
    - {initial}
  # The first limit reached ends the search. Raise it later to go on.
  budget:
    maxIndividuals: 30
    # maxDuration: 2h
  parallelism: 1  # trainers at once
  # If the script reports its score as it trains, this stops those that trail.
  {no_curve}earlyStopping: {{}}
  trainer:
    # `evosearch submit` sends the script to a cluster. For `kubectl apply`, name an image that holds it.
    # image: registry.example/train:1
    command: {command}
    # $(name) becomes that parameter's value. No shell is involved.
    args:{args}
{files}{report}\
    gpus: 1  # for each trainer; `evosearch run` uses the CPU where there is none
    # timeout: 1h
"""
_CALLS = "    report: Calls  # the score is what the script passes to W&B, MLflow or TensorBoard\n"
_COMMENTS = {
    "metric": "the name under which the script reports its score",
    "series": "which of the log's values of that name",
    "pattern": "the spelling in which it is printed",
    "direction": "which way is better",
    "aggregate": "which of its values count: Last, Best or Mean",
    "window": "the last so many values",
}


def spec_text(script: Path, tuning: Tuning, score: Score, file: str) -> str:
    objective = [
        f"    {key}: {in_flow(value)}" + (f"  # {_COMMENTS[key]}" if key in _COMMENTS else "")
        for key, value in score.objective.items()
    ]
    if not score.objective:
        objective.append(f"    metric:  # write here {_COMMENTS['metric']}")
    if "direction" not in score.objective:
        objective.append("    # direction: Maximize or Minimize, if the metric's name does not tell")
    text = _TEMPLATE.format(
        file=in_flow(file),
        version=API_VERSION,
        name=in_flow(re.sub("[^a-z0-9]+", "-", script.stem.lower())[:63].strip("-") or "search"),
        objective="\n".join(objective),
        parameters="\n".join(f"    - {in_flow(parameter)}" for _, parameter in tuning.parameters),
        initial=in_flow(_defaults(tuning)),
        no_curve="" if score.has_a_curve else "# ",
        command=in_flow([*tuning.program, *tuning.words]),
        args="".join(f"\n      - {kubectl_yaml.dump([arg])[2:].rstrip()}" for arg in tuning.args) or " []",
        files=_files_field(tuning.files),
        report=_CALLS if score.comes_from_calls else _metrics_file_field(tuning.metrics_file),
    )
    # A command or a config may be more than a spec can hold. What the user has yet to fill in is no mistake.
    search = written_search(kubectl_yaml.load_all(text.encode(), file)[0])
    search.spec["objective"] = {"metric": "score"} | score.objective | {"direction": "Maximize"}
    search.checked()
    return text


def _metrics_file_field(file: str) -> str:
    return f"    metricsFile: {in_flow(file)}  # the score is read from here\n" if file else ""


def _files_field(files: dict[str, str]) -> str:
    # After a text that ends in empty lines, the dumper would mark the end of the document.
    trimmed = {name: text.rstrip() + "\n" for name, text in files.items()}
    return textwrap.indent(kubectl_yaml.dump({"files": trimmed}), "    ") if files else ""


def _defaults(tuning: Tuning) -> Json:
    chosen = {option.name: option.default for option, _ in tuning.parameters}
    held = (
        (option.default, parameter)
        for option, parameter in tuning.parameters
        if holds(parameter, option.default)
        and all(chosen.get(n) in values for n, values in option.when.items())
    )
    return {
        parameter["name"]: list(value) if isinstance(value, tuple) else value for value, parameter in held
    }
