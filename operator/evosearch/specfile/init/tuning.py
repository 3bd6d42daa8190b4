"""Which of a script's settings a first spec tunes, and how their values reach the script."""

import ast
import glob
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.errors import UserError
from evosearch.specfile.init.config_file import ConfigFile
from evosearch.specfile.init.option import OUTPUT, Option, is_an_output_folder, own_output
from evosearch.specfile.init.ranges import is_tunable, most_promising, parameters_for
from evosearch.specfile.init.scores import Score
from evosearch.specfile.init.script import Script, name_of
from evosearch.specfile.init.settings import Settings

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


@dataclass
class Tuning:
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


def tuning_for(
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
