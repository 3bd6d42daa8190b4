"""A commented spec for a command, from its script's source or from one real run of it."""

import ast
import glob
import os
import re
import shlex
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.errors import UserError
from evosearch.specfile import kubectl_yaml
from evosearch.specfile.documents import written_search
from evosearch.specfile.init.config_file import ConfigFile, names_a_config
from evosearch.specfile.init.option import OUTPUT, Option, is_an_output_folder, own_output
from evosearch.specfile.init.ranges import holds, is_tunable, most_promising, parameters_for
from evosearch.specfile.init.real_run import watched
from evosearch.specfile.init.scores import Score, Scores
from evosearch.specfile.init.script import Script, module_file, name_of
from evosearch.specfile.init.settings import Settings, read_settings, watched_settings
from evosearch.specfile.init.source_score import score_in_source
from evosearch.specfile.kubectl_yaml import in_flow

Ask = Callable[[str, list[str], bool], int | None]
"""Takes a question, its answers, and whether Enter accepts the first. Gives the position of the user's
answer, or None if nobody can answer."""
_EXAMPLE = Option("lr", 0.001, "float")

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
_COPYING = ["sh", "-c", 'cp "$EVOSEARCH_FILES"/* "$EVOSEARCH_OUTPUT" && exec "$@"', "sh"]
_LAUNCHER_NAME = "with_own_files.py"
_LAUNCHER = """\
# Runs the script. When that opens one of these files, it gets this individual's own.
import builtins, fnmatch, functools, io, os, runpy, sys
own, start = {own!r}, os.getcwd()
def redirected(real_open, file, *args, **keywords):
    if isinstance(file, (str, os.PathLike)):
        for glob, (folder, name) in own.items():
            if fnmatch.fnmatch(os.path.relpath(os.path.realpath(file), start), glob):
                return real_open(os.path.join(os.environ[folder], name), *args, **keywords)
    return real_open(file, *args, **keywords)
builtins.open = io.open = functools.partial(redirected, open)
del sys.argv[0]
sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""
# In a file's path, a number may be the time or a setting's value.
_VARYING = re.compile(r"\d(?:[-+:._\de]*\d)?")
# No search starts with this, as it would with no direction and a name that suggests one.
_EITHER_WAY = "Maximize or Minimize"
_COMMENTS = {
    "metric": "the name under which the script reports its score",
    "series": "which of the log's values of that name",
    "pattern": "the spelling in which it is printed",
    "direction": "which way is better",
    "aggregate": "which of its values count: Last, Best or Mean",
    "window": "the last so many values",
}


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
    tuning = _tuning(command[: position + 1], settings, path, script, score, has_run=False)
    text = _text(path, tuning, score, file)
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
    tuning = _tuning(command[: position + 1], settings, path, script, score, has_run=True)
    text = _text(path, tuning, score, file)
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


@dataclass
class Tuning:
    """Which of a script's settings a first spec tunes, and how their values reach the script."""

    parameters: list[tuple[Option, Json]]
    program: list[str]
    """The command up to the script. This, the words, the args and the files are as a spec has them."""
    words: list[str]
    """The rest of the command."""
    args: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    own_files: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For the paths that the launcher redirects, the variable that names the new folder, and the new name."""
    metrics_file: str = ""


def _text(script: Path, tuning: Tuning, score: Score, file: str) -> str:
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


def _tuning(
    program: list[str], settings: Settings, script: Path, source: Script | None, score: Score, has_run: bool
) -> Tuning:
    # The config is copied to the trainer's own folder, which then takes the place of the one that holds it.
    options = [
        replace(o, is_output_folder=True) if o == settings.config_folder else o for o in settings.options
    ]
    in_file = settings.config.options() if settings.config else []
    options, in_file = (
        [replace(o, is_an_input=Path(os.path.abspath(str(o.default))) in settings.inputs) for o in group]  # noqa: PTH100
        for group in (options, in_file)
    )
    given = [option for option in options if option.is_among(settings.words)]
    variants = frozenset(settings.choices)
    in_file = [replace(o, variants=variants) for o in in_file if o.name not in settings.passed_over]
    # Where both have a setting, the file's value is the one in use, unless the command gives another.
    in_file_names, given_names = ({option.last_name for option in group} for group in (in_file, given))
    free = [o for o in options if o not in given and o.last_name not in in_file_names]
    in_file = [option for option in in_file if option.last_name not in given_names]

    measure = score.measure or score.objective.get("metric", "")
    calls = {name_of(node) for node in source.nodes if isinstance(node, ast.Call)} if source else set()
    guesses = parameters_for(in_file + free + given, measure, settings.loaders, calls)
    if has_run and not guesses:
        # The script has the values of its unset options elsewhere. A rate's range can do without them.
        guesses = parameters_for([replace(o, is_required=True) for o in free if o.kind == "float"], measure)
    lost = [option.name for option, _ in guesses if option.last_name in settings.overwritten]
    # An option that only another value of a choice uses is searched together with that choice.
    choices = {option.name for option, _ in most_promising(guesses) if option not in given}
    unread = [
        option.name
        for option, _ in guesses
        if option.flag in settings.unread and option.name not in lost
        if not (option.when and option.when.keys() <= choices)
    ]
    fixed = [option.name for option, _ in guesses if option.flag in settings.fixed]
    guesses = [guess for guess in guesses if guess[0].name not in lost + unread + fixed]
    open_ones = [
        guess for guess in guesses if guess[0] not in given or (has_run and _is_a_fraction(guess[0]))
    ]
    if has_run and not open_ones:
        open_ones = [guess for guess in guesses if not guess[0].takes_several]
    tuning = Tuning(most_promising(open_ones), list(map(escape, program)), list(map(escape, settings.words)))
    if lost:
        tuning.warnings.append(f"the script overwrites these, so they are not searched: {', '.join(lost)}")
    if unread:
        tuning.warnings.append(f"the run never used these, so they are not searched: {', '.join(unread)}")
    if fixed:
        tuning.warnings.append(
            f"these match a pretrained width, so they are not searched: {', '.join(fixed)}"
        )
    if left := ", ".join(guess[0].name for guess in open_ones if guess not in tuning.parameters):
        tuning.warnings.append(f"to keep the search small, these keep their values: {left}")
    names = {option.flag: parameter["name"] for option, parameter in tuning.parameters}
    _pass_as_args(tuning, free, names, script)
    if not tuning.parameters:
        raise _nothing_to_tune(script, settings, tuning.warnings, has_run)
    in_place = {o.name: f"$({names[o.flag]})" for o in in_file if o.flag in names}
    in_place |= _outputs_in_file(in_file, settings)
    if settings.config and (in_place or settings.config_folder):
        _pass_as_file(tuning, settings.config, settings, in_place)
    for option in given:
        # A script may write its config back, which makes the file no less an input.
        if settings.config and Path(str(option.default)) == settings.config.path:
            continue
        own = own_output(option) or (OUTPUT if is_an_output_folder(option) else None)
        if option.flag in names:
            _pass_in_place(tuning, option, f"$({names[option.flag]})")
        elif own and has_run:
            _pass_in_place(tuning, option, _quoted_for(option, own))
        elif own:
            tuning.warnings.append(f"all trainers would share {option.flag}; set it to {own} in the spec")
    if score.file:
        _read_from_file(tuning, score.file, in_file + free + given)
    return tuning


def _is_a_fraction(option: Option) -> bool:
    """A command that works today gives a rate to start from, but a size or a choice that it needs."""
    return not option.choices and (option.kind == "float" or isinstance(option.default, float))


def _pass_in_place(tuning: Tuning, option: Option, value: str) -> None:
    position = option.position_in(tuning.words) or 0
    flag, equals, _ = tuning.words[position].partition("=")
    if equals:
        tuning.words[position] = f"{flag}={value}"
    else:
        tuning.words[position + 1 : position + 2] = [value]


def _quoted_for(option: Option, path: str) -> str:
    # In Hydra's overrides, a path with a space or a comma needs quotes.
    return path if option.prefix else f"'{path}'"


def _pass_as_args(tuning: Tuning, options: list[Option], names: dict[str, str], script: Path) -> None:
    for option in {option.flag: option for option in options}.values():
        if option.flag in names and option.takes_several:
            tuning.args += [option.flag, f"$({names[option.flag]}...)"]
        elif option.flag in names:
            tuning.args.append(f"{option.flag}=$({names[option.flag]})")
        elif own := own_output(option):
            tuning.args.append(f"{option.flag}={_quoted_for(option, own)}")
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


def _pass_as_file(tuning: Tuning, config: ConfigFile, settings: Settings, tuned: dict[str, str]) -> None:
    name = re.sub(r"[^\w.-]|^\.", "_", config.path.name, flags=re.ASCII)
    tuning.files[name] = config.template(tuned)
    if (position := settings.config_position) is not None:
        flag, equals, _ = tuning.words[position].rpartition("=")
        tuning.words[position] = f"{flag}{equals}$(EVOSEARCH_FILES)/{name}"
        for neighbour in config.neighbours():
            tuning.warnings.append(
                f"{config.path} names {neighbour} beside it, but trainers get a copy in another folder;"
                " give that file's full path in trainer.files"
            )
    elif settings.config_folder:
        tuning.program[:0] = map(escape, _COPYING)
    else:
        _redirect(tuning, config.path, glob.escape(os.path.relpath(config.path.resolve())), "FILES", name)


def _read_from_file(tuning: Tuning, file: Path, options: list[Option]) -> None:
    """The search reads only what is written into the individual's own folder."""
    for option in (o for o in options if isinstance(o.default, str) and o.default and own_output(o)):
        place, own = Path(os.path.relpath(option.default)), str(own_output(option))
        if file.is_relative_to(place):
            inside = _VARYING.sub("*", glob.escape(str(file.relative_to(place))))
            tuning.metrics_file = os.path.normpath(f"{own}/{inside}")
            return
    tuning.metrics_file = f"scores{file.suffix}"
    _redirect(tuning, file, _VARYING.sub("*", glob.escape(str(file))), "OUTPUT", tuning.metrics_file)


def _redirect(tuning: Tuning, file: Path, pattern: str, folder: str, name: str) -> None:
    if not tuning.program[-1].endswith(".py"):
        raise UserError(f"{file}: is not named in the command; run the script by its path, without -m")
    if not tuning.own_files:
        tuning.program.insert(-1, f"$(EVOSEARCH_FILES)/{_LAUNCHER_NAME}")
    tuning.own_files[pattern] = f"EVOSEARCH_{folder}", name
    tuning.files[_LAUNCHER_NAME] = escape(_LAUNCHER.format(own=tuning.own_files))


def _nothing_to_tune(script: Path, settings: Settings, warnings: list[str], has_run: bool) -> UserError:
    causes = "".join(f"; {warning}" for warning in warnings)
    if settings.config:
        return UserError(
            f"{settings.config.path}: has no number to tune, other than seeds, epochs and the like{causes}"
        )
    hint = "" if has_run else ". With --run, init sees the options that only a real run shows"
    if settings.options:
        flags = ", ".join(option.flag for option in settings.options)
        return UserError(
            f"{script}: has no option to tune among {flags:.300}{causes}."
            f" If it reads a YAML or JSON file, add that to the command{hint}"
        )
    return UserError(
        f"{script}: no option was found that the command line can set. Give it one, as in"
        ' parser.add_argument("--lr", type=float, default=0.001), or add its YAML or JSON file to the'
        f" command{hint}"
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
