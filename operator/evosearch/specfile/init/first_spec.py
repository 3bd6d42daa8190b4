"""A commented spec for a command, with ranges guessed from the defaults of its script."""

import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.direction import is_a_cost
from evosearch.contract.references import escape
from evosearch.errors import UserError
from evosearch.specfile import kubectl_yaml
from evosearch.specfile.documents import written_search
from evosearch.specfile.init.config_file import ConfigFile, names_a_config
from evosearch.specfile.init.option import OUTPUT, Option, is_an_output_folder, own_output
from evosearch.specfile.init.ranges import MOST_PARAMETERS, holds, is_tunable, parameters_for
from evosearch.specfile.init.scores import PrintedScore, printed_scores
from evosearch.specfile.init.script import Script, module_file
from evosearch.specfile.init.settings import Settings, settings_of
from evosearch.specfile.kubectl_yaml import in_flow


@dataclass
class Tuning:
    parameters: list[tuple[Option, Json]]
    words: list[str]
    """Those after the script in the command. These, the args and the files are as a spec has them."""
    args: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def tuning_of(settings: Settings, script: Path) -> Tuning:
    given = [option for option in settings.options if option.is_among(settings.words)]
    in_file = settings.config.options() if settings.config else []
    # Where both have a setting, the file's value is the one in use, unless the command gives another.
    in_file_names, given_names = ({option.last_name for option in group} for group in (in_file, given))
    free = [o for o in settings.options if o not in given and o.last_name not in in_file_names]
    in_file = [option for option in in_file if option.last_name not in given_names]

    guesses = parameters_for(in_file + free)
    tuning = Tuning(guesses[:MOST_PARAMETERS], list(map(escape, settings.words)))
    if left := ", ".join(option.name for option, _ in guesses[MOST_PARAMETERS:]):
        tuning.warnings.append(f"to keep the search small, these keep their defaults: {left}")
    names = {option.flag: parameter["name"] for option, parameter in tuning.parameters}
    _pass_as_args(tuning, free, names, script)
    if not guesses:
        raise _nothing_to_tune(script, settings, tuning.warnings)
    in_place = {o.name: f"$({names[o.flag]})" for o in in_file if o.flag in names}
    in_place |= _outputs_in_file(in_file, settings)
    if settings.config and in_place:
        _pass_as_file(tuning, settings.config, settings.config_position, in_place)
    for option in given:
        if own_output(option) or is_an_output_folder(option):
            own = own_output(option) or OUTPUT
            tuning.warnings.append(f"all trainers would share {option.flag}; set it to {own} in the spec")
    return tuning


def _pass_as_args(tuning: Tuning, options: list[Option], names: dict[str, str], script: Path) -> None:
    for option in {option.flag: option for option in options}.values():
        if option.flag in names and option.takes_several:
            tuning.args += [option.flag, f"$({names[option.flag]}...)"]
        elif option.flag in names:
            tuning.args.append(f"{option.flag}=$({names[option.flag]})")
        elif own := own_output(option):
            # In Hydra's overrides, a path with a space or a comma needs quotes.
            tuning.args.append(f"{option.flag}={own}" if option.prefix else f"{option.flag}='{own}'")
        elif option.is_required:
            tuning.warnings.append(f"{script} requires {option.flag}; add it to the command")
        elif option.kind == "str" and type(option.default) in (int, float) and is_tunable(option):
            tuning.warnings.append(
                f"{option.flag} is not tuned: with no type, the script would get it as text"
            )


def _outputs_in_file(in_file: list[Option], settings: Settings) -> dict[str, str]:
    of_framework = {option.name for option in settings.options if option.is_output_folder}
    outputs = {o.name: OUTPUT if o.name in of_framework else own_output(o) for o in in_file}
    return {name: f'"{own}"' for name, own in outputs.items() if own}


def _pass_as_file(tuning: Tuning, config: ConfigFile, position: int, tuned: dict[str, str]) -> None:
    name = re.sub(r"[^\w.-]|^\.", "_", config.path.name, flags=re.ASCII)
    flag, equals, _ = tuning.words[position].rpartition("=")
    tuning.words[position] = f"{flag}{equals}$(EVOSEARCH_FILES)/{name}"
    tuning.files[name] = config.template(tuned)
    for neighbour in config.neighbours():
        tuning.warnings.append(
            f"{config.path} names {neighbour} beside it, but trainers get a copy in another folder;"
            " give that file's full path in trainer.files"
        )


def _nothing_to_tune(script: Path, settings: Settings, warnings: list[str]) -> UserError:
    if settings.config:
        return UserError(
            f"{settings.config.path}: has no number to tune, other than seeds, epochs and the like"
        )
    if settings.options:
        flags = ", ".join(option.flag for option in settings.options)
        causes = "".join(f"; {warning}" for warning in warnings)
        return UserError(
            f"{script}: has no option to tune among {flags:.300}{causes}."
            " If it reads a YAML or JSON file, add that to the command"
        )
    return UserError(
        f"{script}: no option was found in it. Give it one, as in"
        ' parser.add_argument("--lr", type=float, default=0.001), or add its YAML or JSON file to the command'
    )


_EXAMPLE = Option("lr", 0.001, "float")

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
{pattern}\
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
  # earlyStopping: {{}}
  trainer:
    # A cluster needs an image that holds the script.
    # image: registry.example/train:1
    command: {command}
    # $(name) becomes that parameter's value. No shell is involved.
    args:{args}
{files}\
    gpus: 1  # for each trainer; `evosearch run` uses the CPU where there is none
    # timeout: 1h
"""


def first_spec(command: list[str], metric: str | None, file: str) -> tuple[str, list[str]]:
    """The text, and what its reader must be warned of."""
    warnings: list[str] = []
    command = _runnable(command, warnings)
    position, path = _script_in(command)
    script = Script(path) if path.suffix == ".py" and path.is_file() else None
    settings = settings_of(script, command[position + 1 :])
    if not script and not settings.config:
        cause = "is not here" if path.suffix == ".py" else "is no Python script"
        warnings.append(f"{path} {cause}, so the spec has --lr as an example; put its own options there")
        settings.options.append(_EXAMPLE)
    tuning = tuning_of(settings, path)
    score = _score(script, metric, warnings)
    text = _TEMPLATE.format(
        file=in_flow(file),
        version=API_VERSION,
        name=in_flow(re.sub("[^a-z0-9]+", "-", path.stem.lower())[:63].strip("-") or "search"),
        metric=in_flow(score.name),
        direction="Minimize" if is_a_cost(score.name) else "Maximize",
        pattern=f"    pattern: {in_flow(score.pattern)}\n" if score.pattern else "",
        parameters="\n".join(f"    - {in_flow(parameter)}" for _, parameter in tuning.parameters),
        initial=in_flow(_defaults(tuning)),
        command=in_flow([*map(escape, command[: position + 1]), *tuning.words]),
        args="".join(f"\n      - {kubectl_yaml.dump([arg])[2:].rstrip()}" for arg in tuning.args) or " []",
        files=_files_field(tuning.files),
    )
    # A command or a config may be more than a spec can hold.
    written_search(kubectl_yaml.load_all(text.encode(), file)[0]).checked()
    return text, [*settings.warnings, *tuning.warnings, *warnings]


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


def _script_in(command: list[str]) -> tuple[int, Path]:
    for position, word in enumerate(command):
        if word.endswith(".py"):
            return position, Path(word)
        is_a_module = position and command[position - 1] == "-m"
        if is_a_module and (file := module_file(f"{word}.__main__", [Path()]) or module_file(word, [Path()])):
            return position, file
    return 0, Path(command[0])


def _score(script: Script | None, metric: str | None, warnings: list[str]) -> PrintedScore:
    found = [score for score in (printed_scores(script) if script else ()) if metric in (None, score.name)]
    if found and not found[0].is_shown:
        warnings.append(
            f"{found[0].name} does not seem to be printed: turn on prog_bar in Lightning or verbose in Keras,"
            " or name a logger's file in trainer.metricsFile"
        )
    if not found and not metric:
        warnings.append(
            "no printed score was found, so the spec asks for one as in `accuracy=0.93`;"
            " print that, or name yours with --metric"
        )
    return found[0] if found else PrintedScore(metric or "accuracy")


def _files_field(files: dict[str, str]) -> str:
    # After a text that ends in empty lines, the dumper would mark the end of the document.
    trimmed = {name: text.rstrip() + "\n" for name, text in files.items()}
    return textwrap.indent(kubectl_yaml.dump({"files": trimmed}), "    ") if files else ""


def _defaults(tuning: Tuning) -> Json:
    held = ((o.default, parameter) for o, parameter in tuning.parameters if holds(parameter, o.default))
    return {
        parameter["name"]: list(value) if isinstance(value, tuple) else value for value, parameter in held
    }
