"""A search together with the code, requirements and data that `submit` sends along."""

import copy
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.errors import read_spec
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import Trainer
from evosearch.clock import utc_now
from evosearch.errors import UserError
from evosearch.local.inputs import data_of, is_an_environment, named_by_the_command, scripts_of
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search
from evosearch.shipping.archive import digest_of, packed
from evosearch.shipping.data import Data
from evosearch.shipping.selection import LEADS_OUT, MAY_HOLD_A_KEY, Selection, code_in
from evosearch.specfile.documents import WrittenSearch

_OWN_REQUIREMENTS = ".evosearch/requirements.txt"
_IS_THE_DATA = "it is sent as data"


@dataclass(frozen=True)
class Choices:
    """What the user asked to send."""

    code: Path | None = None
    requirements: Path | None = None
    data: Path | None = None
    secrets: Sequence[str] = ()
    spec_file: Path | None = None
    more_files: Mapping[str, bytes] = field(default_factory=dict)
    """To put in the archive, by their path there."""
    sends_notebooks: bool = True


@dataclass(frozen=True)
class Shipment:
    search: Json
    """The EvolutionSearch. Its `trainer.data` is filled in when the data is sent."""
    code: Selection | None = None
    parts: Mapping[str, bytes] = field(default_factory=dict)
    """The archive's parts, by their digest."""
    data: Data | None = None
    warnings: Sequence[str] = ()


def with_its_project(spec: SearchSpec, choices: Choices) -> Choices:
    """Unless the code is named, it is the folder in which the trainer starts, if its command names a file."""
    start = None if choices.code else _start_of(spec, choices)
    return replace(choices, code=not_the_home(start)) if start else choices


def _start_of(spec: SearchSpec, choices: Choices) -> Path | None:
    """`evosearch run` starts trainers in the current folder, so that one is tried before the spec's."""
    assert spec.trainer
    data = choices.data and choices.data.resolve()
    for folder in map(Path.resolve, [Path(), *([choices.spec_file.parent] if choices.spec_file else [])]):
        named = [path for path in named_by_the_command(spec, folder) if path.is_relative_to(folder)]
        # With an image of the user's, a word that is also the name of a folder here says too little.
        named = [path for path in named if path.is_file() or not spec.trainer.image]
        if any(not (data and path.resolve().is_relative_to(data)) for path in named):
            return folder
    return None


def not_the_home(folder: Path) -> Path:
    """For a folder that was inferred, and not named by the user."""
    if Path.home().resolve().is_relative_to(folder):
        raise UserError(
            f"{folder}: holds your home folder, which is not sent unasked. Move the project into a folder of"
            " its own, or name this one as the code"
        )
    return folder


def prepared(written: WrittenSearch, spec: SearchSpec, choices: Choices) -> Shipment:
    """Pack the code, and fill in what a cluster cannot read here. `spec` is `written`, once checked."""
    search = copy.deepcopy(written.document)
    trainer = search["spec"]["trainer"]
    if spec.warm_start and spec.warm_start.named_files:
        search["spec"]["warmStart"] = {"individuals": _results_to_send(spec)}
    if choices.secrets:
        trainer["secrets"] = list(dict.fromkeys([*trainer.get("secrets", ()), *choices.secrets]))
    if not (choices.code or choices.requirements or choices.data):
        return Shipment(search)
    data = Data.in_folder(choices.data) if choices.data else None
    code, more = _selected(choices), dict(choices.more_files)
    start = _start_of(spec, choices)
    start = start if start and start.is_relative_to(code.root) else code.root
    trainer["code"] = {} if start == code.root else {"workingDir": start.relative_to(code.root).as_posix()}
    if spec.trainer and (command := _without_its_environment(spec.trainer, start)):
        trainer["command"] = command
        spec = spec.model_copy(update={"trainer": spec.trainer.model_copy(update={"command": command})})
    if choices.requirements:
        trainer["code"]["requirements"] = _requirements(choices.requirements, code, more)
    if link := _data_link(choices, code.root):
        trainer["code"]["dataLink"] = link
    parts = packed(code, more)
    trainer["code"]["parts"] = list(map(digest_of, parts))
    read_spec(search["spec"])
    warnings = [*_about_the_code(spec, code, start, choices), *(_about_the_data(data) if data else ())]
    return Shipment(search, code, {digest_of(part): part for part in parts}, data, warnings)


def _results_to_send(spec: SearchSpec) -> list[Json]:
    assert spec.warm_start
    inherited = Search(spec, 0, str).take_warm_start(earlier_results(spec.warm_start), utc_now())
    return [
        {"parameters": each.spec.parameters, "metrics": each.status.metrics}
        | ({} if each.spec.source is None else {"source": each.spec.source})
        for each in inherited
    ]


def _without_its_environment(trainer: Trainer, start: Path) -> list[str] | None:
    """The command with `python3` in place of `.venv/bin/python`, since that environment stays here."""
    program = Path(trainer.command[0] if trainer.command else "")
    may_be_the_images = trainer.image and program.is_absolute()
    if (
        may_be_the_images
        or program.parent.name != "bin"
        or not is_an_environment(start / program.parent.parent)
    ):
        return None
    return [re.sub(r"^python[\d.]*$", "python3", program.name), *trainer.command[1:]]


def _selected(choices: Choices) -> Selection:
    if not choices.code:
        return Selection(Path.cwd().resolve())
    if not choices.code.is_dir():
        raise UserError(f"{choices.code}: is not a folder")
    root, withheld = choices.code.resolve(), {}
    if choices.data:
        if root.is_relative_to(choices.data.resolve()):
            raise UserError(f"{choices.data}: holds the code; put the data in a folder of its own")
        withheld[_place_of(choices.data)] = _IS_THE_DATA
    if choices.spec_file:
        # Otherwise a larger budget would count as other code.
        withheld[_place_of(choices.spec_file)] = "it is the spec"
    code = code_in(root, withheld)
    for name in [name for name in code.files if name.endswith(".ipynb") and not choices.sends_notebooks]:
        del code.files[name]
    return code


def _place_of(path: Path) -> Path:
    """Its absolute path, which is that of the link if it is one."""
    return path.parent.resolve() / path.name if path.is_symlink() else path.resolve()


def _data_link(choices: Choices, root: Path) -> str | None:
    """The path by which the trainer finds the data here, if a pod can have the same."""
    if not choices.data:
        return None
    link = Path(os.path.relpath(_place_of(choices.data), root))
    return link.as_posix() if link.name not in ("", "..") and link.parts.count("..") <= 1 else None


def _requirements(file: Path, code: Selection, more: dict[str, bytes]) -> Json:
    """A file that is not among the code is added to `more`."""
    name = Path(os.path.relpath(file.resolve(), code.root)).as_posix()
    content = file.read_bytes()
    if name not in code.files:
        more[name := _OWN_REQUIREMENTS] = content
    used = {name: content}
    _add_what_it_names(name, used, code)
    digests = sorted((name, digest_of(content)) for name, content in used.items())
    return {"file": name, "digest": digest_of(ascii(digests).encode())}


def _add_what_it_names(name: str, used: dict[str, bytes], code: Selection) -> None:
    """Other requirements files, wheels, and the folders of local packages."""
    text = re.sub(r"(?m)(^|\s)#.*", "", used[name].decode("utf-8-sig", errors="replace"))
    paths = {word.removeprefix("file:") for word in re.split(r"[\s=\[]+", text) if "." in word or "/" in word}
    places = {os.path.normpath(Path(base, path)) for path in paths for base in (".", Path(name).parent)}
    for other in code.files:
        if other not in used and not places.isdisjoint(map(str, [Path(other), *Path(other).parents])):
            used[other] = (code.root / other).read_bytes()
            if other.endswith((".txt", ".in")):
                _add_what_it_names(other, used, code)


def _about_the_code(spec: SearchSpec, code: Selection, start: Path, choices: Choices) -> Iterator[str]:
    """Raises UserError if a script stays here, since then every trainer would fail."""
    scripts, told = scripts_of(spec, start), set()
    for path in [*scripts, *data_of(spec, start, scripts)]:
        name = Path(os.path.relpath(path, code.root)).as_posix()
        if choices.data and path.is_relative_to(_place_of(choices.data)):
            continue
        if not path.is_relative_to(code.root):
            if path.is_relative_to(Path.home()) or path.is_relative_to(code.root.parent):
                yield f"The trainer names {path}, which is outside {code.root}. --code or --data can send it."
        elif reason := code.why_left_out(name):
            if path in scripts and path in named_by_the_command(spec, start):
                raise UserError(f"{name}: is the trainer's script, and is not sent since {reason}")
            told.add(name)
            remedy = "--secret" if reason == MAY_HOLD_A_KEY else "--data"
            advice = "" if path in scripts else f" If it is an input, use {remedy}."
            yield f"The trainer names {name}, which is not sent since {reason}.{advice}"
    for reason in (MAY_HOLD_A_KEY, LEADS_OUT):
        for name in (name for name, why in code.left_out.items() if why == reason and name not in told):
            yield f"{name} is not sent, since {reason}."
    if (
        "requirements.txt" in code.files
        and not choices.requirements
        and not (spec.trainer and spec.trainer.image)
    ):
        yield "requirements.txt is installed only if you name it with --requirements."


def _about_the_data(data: Data) -> Iterator[str]:
    for name, reason in data.selection.left_out.items():
        if reason == MAY_HOLD_A_KEY:
            yield f"{data.selection.root / name} is not sent, since {reason}."
