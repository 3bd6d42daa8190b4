"""Notes the options that a script's parser really built, and which of them the script reads or overwrites.

An option is written with the fields of `Option`, and its value as its default.
"""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import enum
import functools
import os
import sys
import threading
import time
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from .notes import attributes_of, listen, note

_LOOK_SECONDS = 0.2
# For each option, by the id of the object that holds it and its key there: that object, its name, its value.
_held: dict[tuple[int, str], tuple[Any, str, Any]] = {}
_watched_classes: set[type] = set()
_open_parsers: list[Any] = []
_noted_reads: set[Any] = set()


def _held_option(holder: Any, key: str, name: str, **fields: Any) -> dict[str, Any]:
    """An option whose value is `holder.key`, where it is watched from now on."""
    # A second parser may fill the same object, and this look at it is not the script's.
    _held.pop((id(holder), key), None)
    value = getattr(holder, key, None)
    if isinstance(value, (int, float, str, os.PathLike)):
        if not _watched_classes:
            threading.Thread(target=_keep_looking, daemon=True).start()
            atexit.register(_look)
        if type(holder) not in _watched_classes:
            _watched_classes.add(type(holder))
            listen(type(holder), "__setattr__", _written, is_before=True)
            listen(type(holder), "__getattribute__", _read, is_before=True)
        _held[id(holder), key] = holder, name, value
        fields["is_watched"] = True
    return {"name": name, "default": value, **fields}


def _read(_: None, holder: Any, key: str) -> None:
    is_an_option, caller = (id(holder), key) in _held, sys._getframe(2)
    read = id(holder), key, caller.f_code, caller.f_lineno
    if _open_parsers or not (is_an_option or key == "__dict__") or read in _noted_reads:
        return
    _noted_reads.add(read)
    if is_an_option:
        note(read=_held[id(holder), key][1], key=key, place=_place_of(caller))
    # argparse takes the dict only to print it. Whoever else does may read from it unseen.
    elif caller.f_globals.get("__name__") != "argparse":
        note(is_copied=True)


def _place_of(caller: FrameType) -> tuple[str, int]:
    return str(Path(caller.f_code.co_filename).absolute()), caller.f_lineno


def _written(_: None, holder: Any, key: str, value: Any) -> None:
    if (id(holder), key) in _held and not _open_parsers:
        _, name, before = _held[id(holder), key]
        _held[id(holder), key] = holder, name, value
        note(written=name, key=key, place=_place_of(sys._getframe(2)), is_changed=bool(value != before))


def _look() -> None:
    """Finds the writes that no method sees, such as `vars(args).update(config)`."""
    for (address, key), held in list(_held.items()):
        holder, name, before = held
        with contextlib.suppress(Exception):
            value = attributes_of(holder).get(key, before)
            # The second test leaves out a write that was noted meanwhile.
            if value != before and _held[address, key] is held and not _open_parsers:
                del _held[address, key]
                note(written=name, key=key, place=None, is_changed=True)


def _keep_looking() -> None:
    # The script may be ended by a signal, and then nothing runs at its exit.
    while True:
        time.sleep(_LOOK_SECONDS)
        _look()


def _watch_argparse(argparse: Any) -> None:
    """This also serves the libraries that are built on argparse, such as HfArgumentParser."""
    parse = argparse.ArgumentParser.parse_known_args
    innermost: list[Any] = []

    @functools.wraps(parse)
    def parse_known_args(parser: Any, args: Any = None, *rest: Any, **more: Any) -> Any:
        # A subcommand's parser is called within its parent's, and takes the words at the command's end.
        _open_parsers.append(parser)
        innermost[:] = [parser]
        try:
            result = parse(parser, args, *rest, **more)
        finally:
            _open_parsers.pop()
        with contextlib.suppress(Exception):
            if not _open_parsers and (args is None or list(args) == sys.argv[1:]):
                actions = [
                    action
                    for action in innermost[0]._actions
                    if action.option_strings and isinstance(action, argparse._StoreAction)
                ]
                groups = innermost[0]._mutually_exclusive_groups
                rivals = [action for group in groups for action in group._group_actions]
                options = [_of_an_action(action, result[0]) for action in actions if action not in rivals]
                note(parser=type(parser).__name__, options=options)
        return result

    argparse.ArgumentParser.parse_known_args = parse_known_args


def _of_an_action(action: Any, namespace: Any) -> dict[str, Any]:
    flag = next((flag for flag in action.option_strings if flag.startswith("--")), action.option_strings[0])
    name, value = flag.lstrip("-"), getattr(namespace, action.dest, None)
    # The script's own function, such as positive_int, is taken to give what the value is.
    kind = action.type if action.type in (int, float, bool) else type(value) if action.type else str
    is_a_list = action.nargs in ("+", "*")
    return _held_option(
        namespace,
        action.dest,
        name,
        kind=None if is_a_list and kind is list else kind.__name__,
        choices=list(action.choices)[:1000] if action.choices and not action.nargs else None,
        prefix=flag[: -len(name)],
        aliases=action.option_strings,
        is_required=action.required,
        takes_several=is_a_list,
    )


def _watch_click(click: Any) -> None:
    def parsed(_: Any, command: Any, context: Any, *rest: Any, **more: Any) -> None:
        options = []
        for option in command.params:
            flags = [flag for flag in option.opts if flag.startswith("--")]
            if flags and not (option.is_flag or option.multiple or option.count):
                # The newer versions of typer keep in the option what click keeps in its type.
                value, kind = context.params.get(option.name), getattr(option, "type", option)
                choices = type(value) if isinstance(value, enum.Enum) else getattr(kind, "choices", ())
                options.append(
                    {
                        "name": flags[0][2:],
                        "default": value,
                        "kind": type(value).__name__,
                        "choices": list(choices) or None,
                        "low": getattr(kind, "min", None),
                        "high": getattr(kind, "max", None),
                        "aliases": option.opts,
                        "is_required": option.required,
                    }
                )
        # A subcommand is parsed after its group, and takes the words at the command's end.
        note(parser="click", options=options, replaces=True)

    listen(click.Command, "parse_args", parsed)


def _watch_absl(absl: Any) -> None:
    def parsed(_: Any, values: Any, *rest: Any, **more: Any) -> None:
        options: list[dict[str, Any]] = []
        for module, flags in values.flags_by_module_dict().items():
            # Libraries define flags too.
            if "-packages" in (getattr(sys.modules.get(module), "__file__", None) or ""):
                continue
            for flag in flags:
                if hasattr(flag.value, "to_dict"):  # a configuration of ml_collections
                    options += _of_a_mapping(flag.value, f"{flag.name}.", "--")
                    continue
                described = {
                    "kind": {"string": "str", "string enum": "str"}.get(flag.flag_type(), flag.flag_type()),
                    "choices": getattr(flag.parser, "enum_values", None),
                    "low": getattr(flag.parser, "lower_bound", None),
                    "high": getattr(flag.parser, "upper_bound", None),
                }
                options.append(_held_option(values, flag.name, flag.name, **described))
        note(parser="absl", options=options)

    listen(absl.FlagValues, "__call__", parsed)


def _watch_tyro(tyro: Any) -> None:
    def parsed(result: Any, *rest: Any, **more: Any) -> None:
        note(parser="tyro", options=list(_of_a_dataclass(result, "")))

    listen(tyro, "cli", parsed)


def _of_a_dataclass(instance: Any, group: str) -> Iterator[dict[str, Any]]:
    hints = typing.get_type_hints(type(instance))
    for field in dataclasses.fields(instance):
        hint, name = hints[field.name], group + field.name.replace("_", "-")
        members = list(getattr(hint, "__args__", ()))
        if dataclasses.is_dataclass(hint):
            yield from _of_a_dataclass(getattr(instance, field.name), f"{name}.")
        elif field.init:
            kind = float if float in (hint, *members) else type(getattr(instance, field.name))
            choices = members if "Literal" in str(getattr(hint, "__origin__", "")) else None
            yield _held_option(instance, field.name, name, kind=kind.__name__, choices=choices)


def _watch_hydra(hydra: Any) -> None:
    def composed(_: None, *args: Any, **keywords: Any) -> None:
        is_config = sys.modules["omegaconf"].OmegaConf.is_dict
        config = next(filter(is_config, [*args, *keywords.values()]))
        options = [option for option in _of_a_mapping(config, "", "") if option["name"][:6] != "hydra."]
        options.append({"name": "hydra.run.dir", "prefix": "", "is_output_folder": True})
        # Hydra's own flags were noted before, through argparse.
        note(parser="hydra", options=options, replaces=True)

    listen(hydra, "run_job", composed, is_before=True)


def _of_a_mapping(config: Any, group: str, prefix: str) -> Iterator[dict[str, Any]]:
    if hasattr(config, "to_dict"):
        config = config.to_dict()
    elif not isinstance(config, dict):
        # Unresolved, so that a value which follows another stays text, and is left alone.
        config = sys.modules["omegaconf"].OmegaConf.to_container(config)
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _of_a_mapping(value, f"{group}{key}.", prefix)
        else:
            # ml_collections takes only the type that a value has.
            kind = type(value).__name__ if prefix else None
            yield {"name": f"{group}{key}", "default": value, "kind": kind, "prefix": prefix}


def _watch_loaders(torch_loaders: Any) -> None:
    """The sizes of the data say which batch sizes fit."""

    def made(_: None, loader: Any, *rest: Any, **more: Any) -> None:
        if loader.batch_size and not isinstance(loader.dataset, torch_loaders.IterableDataset):
            note(loader=[len(loader.sampler), loader.batch_size, loader.drop_last])

    listen(torch_loaders.DataLoader, "__init__", made)


HOOKS = {
    "torch.utils.data.dataloader": _watch_loaders,
    "argparse": _watch_argparse,
    "click.core": _watch_click,
    "typer._click.core": _watch_click,
    "absl.flags._flagvalues": _watch_absl,
    "tyro._cli": _watch_tyro,
    "hydra.core.utils": _watch_hydra,
}
