"""Which of a script's settings a first spec tunes, and how their values reach the script."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.errors import UserError
from evosearch.specfile.options.config_file import ConfigFile
from evosearch.specfile.options.option import Option
from evosearch.specfile.outputs import OUTPUT, is_an_output_folder, own_output
from evosearch.specfile.ranges import MOST_PARAMETERS, is_tunable, parameters_for
from evosearch.specfile.script_settings import Settings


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
