"""What can be set in the script that a command runs, and what the command must gain for that."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from evosearch.errors import UserError
from evosearch.specfile.init import declarations, signatures
from evosearch.specfile.init.config_file import ConfigFile, names_a_config
from evosearch.specfile.init.hydra import hydra_main, hydra_options
from evosearch.specfile.init.names import is_a_split
from evosearch.specfile.init.option import Option
from evosearch.specfile.init.ranges import Loader, count_familiar, is_a_rate
from evosearch.specfile.init.real_run import RealRun, parsed_in, with_its_writes
from evosearch.specfile.init.script import Script, argument
from evosearch.specfile.init.signatures import hugging_face_options, without_rivals, words_for_a_score
from evosearch.specfile.init.unread import (
    compared_words,
    fixed_by_inputs,
    keys_in_no_source,
    switched_off,
    under_its_choice,
)
from evosearch.specfile.kubectl_yaml import bare_word

_READERS = (
    declarations.argparse_options,
    declarations.looped_options,
    declarations.click_options,
    declarations.absl_options,
    signatures.typer_options,
    signatures.fire_options,
    signatures.tyro_options,
    signatures.simple_parsing_options,
    signatures.dotted_options,
    signatures.omegaconf_options,
    signatures.lightning_options,
    hugging_face_options,
)
_CONFIG_FLAG = re.compile(r"--?(c|opt|base|[\w-]*(conf|cfg|params|hyp|settings|yaml|recipe)[\w-]*)")


@dataclass(frozen=True)
class Settings:
    words: list[str]
    """Those after the script in the command."""
    options: list[Option]
    """Those of the command line."""
    config: ConfigFile | None = None
    config_position: int | None = None
    """Which of the words names the config. None if the script finds it by itself."""
    config_folder: Option | None = None
    """The option that names the folder from which the script reads only its config, and in which it saves."""
    warnings: list[str] = field(default_factory=list)
    overwritten: frozenset[str] = frozenset()
    """The last names of the settings to which the script gives values of its own."""
    unread: frozenset[str] = frozenset()
    """The flags of the options that a real run never used."""
    fixed: Collection[str] = ()
    """The flags of the widths that the run's inputs dictate."""
    passed_over: Collection[str] = ()
    """The settings that the config has for other models or data than those of the run."""
    choices: Collection[str] = ()
    """The words with which the run may have chosen a section of its config."""
    loaders: Collection[Loader] = ()
    inputs: Collection[Path] = ()


def read_settings(script: Script | None, words: list[str]) -> Settings:
    """As far as the script's source tells. The words gain what the script needs in order to train."""
    if not script:
        return _with_config(Settings(words, []))
    overwritten = frozenset(script.overwritten())
    if main := hydra_main(script):
        words = _as_hydra_flags(words)
        return Settings(words, hydra_options(script, main, words), overwritten=overwritten)
    options = _declared_options(script, words)
    settings = replace(_for_subcommand(script, words, options), overwritten=overwritten)
    positionals = declarations.positional_names(script)
    if not positionals and not script.uses("argv"):
        if not options:
            _refuse_a_fixed_config(script)
        settings = _with_flag_for_config(settings)
    settings = _with_config(_with_default_config(settings))
    if settings.config and any(script.calls("HfArgumentParser")):
        return _in_its_file_alone(settings)
    warnings = list(settings.warnings)
    if positionals and all(word.startswith("-") for word in words):
        warnings.append(f"{script.path} requires its argument {positionals[0]}; add it to the command")
    return replace(settings, words=settings.words + words_for_a_score(script, words), warnings=warnings)


def watched_settings(script: Script | None, words: list[str], run: RealRun) -> Settings:
    """As a real run showed them. The source serves for a library whose parser cannot be watched."""
    parsed = parsed_in(run, script)
    options = parsed.options
    declared = (
        [o for o in _declared_options(script, words) if o.subcommand in (None, *words)] if script else []
    )
    if script and _ignores_its_command_line(script):
        options = []
    elif not any(type(option.default) in (int, float) for option in options):
        options = list({option.flag: option for option in options + declared}.values())
    elif "HfArgumentParser" in parsed.parsers and declared:
        # Of the hundred and more options of TrainingArguments, only a few are safe to search.
        values = {option.flag: option.default for option in options}
        options = [replace(o, default=values[o.flag]) for o in declared if o.flag in values]
    # Without a type, argparse hands over text, and only the source shows whether the script converts it.
    kinds = {option.flag: option.kind for option in declared if option.kind in ("int", "float")}
    options = [replace(o, kind=kinds.get(o.flag, o.kind)) if o.kind == "str" else o for o in options]
    settings = Settings(words, [with_its_writes(option, run) for option in options])
    if "hydra" not in parsed.parsers:
        # Of several parsers, only a later one may know the flag of a second config.
        named = _with_config(settings)
        settings = named if named.config else _with_config(_with_default_config(settings))
        if script and not (settings.config and any(map(is_a_rate, settings.config.options()))):
            settings = _with_opened_config(settings, run)
        if settings.config:
            others = compared_words(script) if script else set()
            choices = _choices_in(settings, run)
            settings = replace(
                settings, passed_over=settings.config.passed_over(choices, others), choices=choices
            )
    # An option that the script overwrites from its config can still be searched in that file.
    in_file = {option.last_name for option in settings.config.options()} if settings.config else set()
    overwritten = {option.last_name for option in options if option.name in parsed.overwritten} - in_file
    unread = {option.flag for option in options if option.name in parsed.unread}
    everything = [*options, *(settings.config.options() if settings.config else [])]
    unread |= switched_off(everything)
    if script:
        options = [under_its_choice(o, options, script) if o.flag in unread else o for o in settings.options]
        keys = settings.config.options() if settings.config else [o for o in options if not o.prefix]
        unread |= keys_in_no_source(keys, script) if keys else set()
        settings = replace(settings, options=options)
    settings = replace(
        settings,
        loaders=run.loaders,
        inputs=run.inputs,
        overwritten=frozenset(overwritten.union(script.overwritten() if script else ())),
        unread=frozenset(unread),
        fixed=fixed_by_inputs(everything, run.inputs),
    )
    return _in_its_file_alone(settings) if script and any(script.calls("HfArgumentParser")) else settings


def _declared_options(script: Script, words: list[str]) -> list[Option]:
    options = [option for read in _READERS for option in read(script)]
    options = without_rivals(options, words) or declarations.constant_options(script, words)
    return [_with_given_value(option, words) for option in options]


def _with_given_value(option: Option, words: list[str]) -> Option:
    if (position := option.position_in(words)) is None:
        return option
    _, equals, value = words[position].partition("=")
    value = value if equals else "".join(words[position + 1 : position + 2])
    return replace(option, default=value if option.kind == "str" else bare_word(value))


def _ignores_its_command_line(script: Script) -> bool:
    """As one that comes from a notebook does, with `parse_args([])`."""
    given = [
        script.literal(argument(call, "args", 0)) for call in script.calls("parse_args", "parse_known_args")
    ]
    return bool(given) and None not in given


def _in_its_file_alone(settings: Settings) -> Settings:
    """A script under HfArgumentParser reads its file only if that is the sole argument."""
    if not settings.config:
        return settings
    in_file = {option.name for option in settings.config.options()}
    return replace(settings, options=[option for option in settings.options if option.name in in_file])


def _refuse_a_fixed_config(script: Script) -> None:
    for call in script.calls("open", "load", "Path"):
        if names_a_config(file := str(script.literal(argument(call, "file", 0)))) and Path(file).is_file():
            raise UserError(
                f"{script.path}: reads {file} from a fixed path; with --run, init gives each trainer its own"
            )


def _as_hydra_flags(words: list[str]) -> list[str]:
    """Hydra takes no path to a file, but the file's folder and its name."""
    if len(words) == 1 and words[0].endswith(".yaml") and "=" not in words[0]:
        file = Path(words[0]).absolute()
        return [f"--config-path={file.parent}", f"--config-name={file.stem}"]
    return words


def _for_subcommand(script: Script, words: list[str], options: list[Option]) -> Settings:
    """Words are added at the end, where only the options of the chosen subcommand are known."""
    subcommands = list(dict.fromkeys(option.subcommand for option in options if option.subcommand))
    if not subcommands:
        return Settings(words, options)
    chosen = next((word for word in words if word in subcommands), None)
    if not chosen:
        likely = [name for name in subcommands if name in ("train", "fit")] or subcommands
        if len(likely) > 1:
            raise UserError(f"{script.path}: has the commands {', '.join(likely)}; add one to the command")
        chosen = likely[0]
        is_outer = bool(words) and any(o.is_among(words[:1]) for o in options if not o.subcommand)
        words = [*words, chosen] if is_outer else [chosen, *words]
    return Settings(words, [option for option in options if option.subcommand == chosen])


def _config_options(settings: Settings) -> list[Option]:
    """Those that may name a config, and that the command does not set yet."""
    return [
        option
        for option in settings.options
        if _CONFIG_FLAG.fullmatch(option.flag)
        and (option.default is None or names_a_config(str(option.default)))
        and option.kind not in ("int", "float", "bool")
        and not option.choices
        and not option.is_among(settings.words)
    ]


def _with_flag_for_config(settings: Settings) -> Settings:
    """`train.py config.yaml` becomes `train.py --config config.yaml`, if that is how the script takes it."""
    words, options = settings.words, _config_options(settings)
    for position, word in enumerate(words):
        if options and names_a_config(word) and not _flag_of(words, position):
            return replace(settings, words=[*words[:position], options[0].flag, *words[position:]])
    return settings


def _with_default_config(settings: Settings) -> Settings:
    for option in _config_options(settings):
        if option.default and Path(str(option.default)).is_file():
            return replace(settings, words=[*settings.words, option.flag, str(option.default)])
    return settings


def _with_config(settings: Settings) -> Settings:
    """Of several files the last is taken, since its values win where they are merged."""
    for position, word in reversed(list(enumerate(settings.words))):
        flag, path = _flag_of(settings.words, position), Path(word.rpartition("=")[2])
        is_sole = len(settings.words) == 1
        is_config = _CONFIG_FLAG.fullmatch(flag) if flag else is_sole or path.suffix.lower() != ".json"
        if names_a_config(word) and is_config:
            if not path.is_file():
                return replace(settings, warnings=[f"{path} is not here, so nothing in it is tuned"])
            return replace(settings, config=ConfigFile(path), config_position=position)
    return settings


def _with_opened_config(settings: Settings, run: RealRun) -> Settings:
    """Of the files that the run read, the last with a learning rate, or else with the most to tune.

    A file without a rate may describe the data or a pretrained model, so the command line comes before it.
    """
    found = _configs_in(run)
    with_a_rate = [config for config in found if any(map(is_a_rate, config.options()))]
    fullest = max(found, key=lambda config: count_familiar(config.options()), default=None)
    if with_a_rate:
        config = with_a_rate[-1]
    elif settings.config:
        return settings
    elif fullest and count_familiar(fullest.options()) and not count_familiar(settings.options):
        config = fullest
    else:
        return settings
    folder = config.path.parent.absolute()
    is_alone = sum(path.is_relative_to(folder) for path in run.inputs) == 1
    naming = (
        o for o in settings.options if isinstance(o.default, str) and Path(o.default).absolute() == folder
    )
    option = next(naming, None) if is_alone and folder != Path.cwd() else None
    return replace(settings, config=config, config_position=None, config_folder=option)


def _configs_in(run: RealRun) -> list[ConfigFile]:
    found = []
    for path in run.inputs:
        if names_a_config(path.name) and path.is_relative_to(Path.cwd()):
            with contextlib.suppress(UserError):
                found.append(ConfigFile(path.relative_to(Path.cwd())))
    return found


def _choices_in(settings: Settings, run: RealRun) -> set[str]:
    """The words among the settings' values. `--mode test` chooses no section, but `--config test` does."""
    given = {word.lstrip("-").partition("=")[0].replace("-", "_") for word in settings.words}
    in_files = [o for config in _configs_in(run) for o in config.options() if o.last_name not in given]
    values = [option.default for option in settings.options + in_files]
    values += [word.rpartition("=")[2] for word in settings.words]
    named = {str(option.default) for option in settings.options if _CONFIG_FLAG.fullmatch(option.flag)}
    return named | {value for value in values if isinstance(value, str) and not is_a_split(value)}


def _flag_of(words: list[str], position: int) -> str:
    """The flag whose value the word is or holds. Empty for a positional argument."""
    if "=" in words[position]:
        return "--" + words[position].partition("=")[0].lstrip("-")
    before = words[position - 1] if position else ""
    return before if before.startswith("-") and "=" not in before else ""
