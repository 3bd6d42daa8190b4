"""A Python function as a trainer for a cluster. `call_function.py` is the other half, in the pod.

A function of a module is imported there, from the folder that is sent. One of a notebook or of the main
script is pickled with the values that it uses, so that the script is not run again.
"""

import ast
import contextlib
import dataclasses
import importlib.util
import inspect
import io
import json
import linecache
import marshal
import platform
import sys
from collections import defaultdict
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from evosearch.api.base import Json
from evosearch.api.code import FUNCTION_PROGRAM
from evosearch.api.parameters import leaves
from evosearch.errors import UserError
from evosearch.python import call_function, calling
from evosearch.python.calling import Function
from evosearch.shipping.shipment import Choices, not_the_home


def calling_it(spec: Json) -> Json:
    """The spec with the trainer that calls the function."""
    trainer = spec.get("trainer") or {}
    if trainer.get("command") or trainer.get("args"):
        raise UserError("spec.trainer: cannot have a command or args, since the function is the trainer")
    spec = spec | {"trainer": trainer | {"command": ["python3", FUNCTION_PROGRAM]}}
    if spec.get("finals") is not None:
        spec["finals"] = spec["finals"] | {"args": [call_function.FINAL]}
    if isinstance(spec.get("parameters"), list):
        spec["parameters"] = list(map(_keeping_its_fractions, spec["parameters"]))
    return spec


def _keeping_its_fractions(parameter: Any) -> Any:
    """A `Study` gives the function 1.0 where that was written, but the API server stores it as 1."""
    values = leaves(parameter.get("values")) if isinstance(parameter, dict) else ()
    has_only_floats = {type(value) for value in values} & {int, float} == {float}
    return {"wholeNumbers": "Real"} | parameter if has_only_floats else parameter


def with_function(choices: Choices, function: Function) -> Choices:
    """Notebooks stay here, since they change with every run and their outputs may show anything."""
    folder = choices.code.resolve() if choices.code else _folder_of(function)
    files = _files_for(function, folder)
    return dataclasses.replace(choices, code=folder, more_files=files, sends_notebooks=False)


def _folder_of(function: Function) -> Path:
    """The current folder, or that from which the function's module is imported if it lies elsewhere."""
    module, here = inspect.getmodule(getattr(function, "func", function)), Path.cwd().resolve()
    file = Path(getattr(module, "__file__", None) or here).resolve()
    if not module or file.is_relative_to(here) or "site-packages" in file.parts:
        return not_the_home(here)
    return not_the_home(file.parents[module.__name__.count(".") + (file.name == "__init__.py")])


def _files_for(function: Function, folder: Path) -> dict[str, bytes]:
    """What is added to the folder's archive. The image need have neither evosearch nor cloudpickle."""
    pickled = io.BytesIO()
    pickler = _Pickler(pickled)
    try:
        pickler.dump(function)
    except Exception as error:
        raise UserError(
            f"the function cannot be sent: {error}. Make that object inside the function"
        ) from error
    path = [Path(entry).resolve() for entry in sys.path]
    inside = [entry.relative_to(folder).as_posix() for entry in path if entry.is_relative_to(folder)]
    about = {
        "python": platform.python_version(),
        "bytecode": importlib.util.MAGIC_NUMBER.hex(),
        "path": list(dict.fromkeys([*inside, "."])),
        "sources": {file: _statements_at(lines, file) for file, lines in pickler.first_lines.items()},
    }
    library = Path(cloudpickle.__file__).parent
    files = {
        Path(FUNCTION_PROGRAM).name: Path(call_function.__file__).read_bytes(),
        "evosearch_calling.py": Path(calling.__file__).read_bytes(),
        "function.pickle": pickled.getvalue(),
        "function.json": json.dumps(about).encode(),
        **{f"cloudpickle/{file.name}": file.read_bytes() for file in sorted(library.glob("*.py"))},
    }
    return {
        Path(FUNCTION_PROGRAM).parent.joinpath(name).as_posix(): content for name, content in files.items()
    }


def _statements_at(numbers: set[int], file: str) -> list[str]:
    """The file's lines, blank but for the statements that reach over these. The rest may hold a key."""
    lines, kept = linecache.getlines(file), set[int]()
    with contextlib.suppress(SyntaxError, ValueError):
        for statement in ast.parse("".join(lines)).body:
            first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])
            span = range(first, (statement.end_lineno or first) + 1)
            if not numbers.isdisjoint(span) or getattr(statement, "module", None) == "__future__":
                kept.update(span)
    return [line if number in kept else "\n" for number, line in enumerate(lines, 1)]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.first_lines: dict[str, set[int]] = defaultdict(set)

    def persistent_id(self, value: Any) -> tuple[bytes, str, str, int] | None:
        if not isinstance(value, CodeType):
            return None
        self.first_lines[value.co_filename].add(value.co_firstlineno)
        # Version 2 has no references between objects, so the same function gives the same bytes each time.
        return marshal.dumps(value, 2), value.co_filename, value.co_name, value.co_firstlineno
