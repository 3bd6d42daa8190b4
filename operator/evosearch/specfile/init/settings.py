"""What can be set in the script that a command runs, and what the command must gain for that."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from evosearch.errors import UserError
from evosearch.specfile.init import declarations, signatures
from evosearch.specfile.init.config_file import ConfigFile, names_a_config
from evosearch.specfile.init.hydra import hydra_main, hydra_options
from evosearch.specfile.init.option import Option
from evosearch.specfile.init.script import Script, argument
from evosearch.specfile.init.signatures import hugging_face_options, without_rivals, words_for_a_score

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
    config_position: int = 0
    """Which of the words names the config."""
    warnings: list[str] = field(default_factory=list)


def settings_of(script: Script | None, words: list[str]) -> Settings:
    if not script:
        return _with_config(Settings(words, []))
    if main := hydra_main(script):
        words = _as_hydra_flags(words)
        return Settings(words, hydra_options(script, main, words))
    options = without_rivals([option for read in _READERS for option in read(script)], words)
    settings = _for_subcommand(script, words, options)
    positionals = declarations.positional_names(script)
    if not positionals and not script.uses("argv"):
        if not options:
            _refuse_a_fixed_config(script)
        settings = _with_flag_for_config(settings)
    settings = _with_config(_with_default_config(settings))
    if settings.config and any(script.calls("HfArgumentParser")):
        # Such a script reads its file only if that is the sole argument.
        in_file = {option.name for option in settings.config.options()}
        return replace(settings, options=[option for option in settings.options if option.name in in_file])
    warnings = list(settings.warnings)
    if positionals and all(word.startswith("-") for word in words):
        warnings.append(f"{script.path} requires its argument {positionals[0]}; add it to the command")
    return replace(settings, words=settings.words + words_for_a_score(script, words), warnings=warnings)


def _refuse_a_fixed_config(script: Script) -> None:
    for call in script.calls("open", "load", "Path"):
        if names_a_config(file := str(script.literal(argument(call, "file", 0)))) and Path(file).is_file():
            raise UserError(
                f"{script.path}: reads {file} from a fixed path, so trainers cannot each have their own;"
                f" take the path from sys.argv[1], and add {file} to the command"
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


def _flag_of(words: list[str], position: int) -> str:
    """The flag whose value the word is or holds. Empty for a positional argument."""
    if "=" in words[position]:
        return "--" + words[position].partition("=")[0].lstrip("-")
    before = words[position - 1] if position else ""
    return before if before.startswith("-") and "=" not in before else ""
