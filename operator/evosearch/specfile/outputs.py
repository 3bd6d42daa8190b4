"""Settings that say where a script saves its work. Trainers that shared one would overwrite each other."""

import re
from pathlib import PurePosixPath

from evosearch.specfile.options.option import Option

OUTPUT = "$(EVOSEARCH_OUTPUT)"
_FOLDER = re.compile(r"(out|output|save|log|work|results?)_?(dir|directory|folder)")
_PLACE = re.compile(r"(out|output|save|log)(_?(path|file|to))?")
_PLAIN_FILE = re.compile(r"[\w.-]+\.[a-z][a-z0-9]*", re.ASCII)
# Under such a group, it is where an earlier step has put what the training reads.
_INPUT_GROUP = re.compile(r"(data|cache|pretrain|preprocess|tokenizer)[^.]*\.")


def is_an_output_folder(option: Option) -> bool:
    is_named_so = _FOLDER.fullmatch(option.last_name.lower()) and not _INPUT_GROUP.search(option.name)
    return option.is_output_folder or bool(is_named_so)


def own_output(option: Option) -> str | None:
    """The value that points a setting at the individual's own folder, or None if it is to stay as it is."""
    if option.is_output_folder or (option.is_required and is_an_output_folder(option)):
        return OUTPUT
    default = option.default
    # A default with a placeholder, as in `${paths.root}/logs`, is the script's own to work out.
    if not isinstance(default, str) or not default or option.choices or re.search(r"[${%]", default):
        return None
    # A script may join a file's name on with `+`.
    folder = f"{OUTPUT}/" if default.endswith("/") else OUTPUT
    if is_an_output_folder(option):
        return folder
    if not _PLACE.fullmatch(option.last_name.lower()) or _INPUT_GROUP.search(option.name):
        return None
    if default.startswith("/dev/"):
        return None
    name = PurePosixPath(default).name
    if _PLAIN_FILE.fullmatch(name) and not default.endswith("/"):
        return f"{OUTPUT}/{name}"
    return folder if default.endswith("/") else None
