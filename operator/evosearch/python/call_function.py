"""The program that calls a submitted function in a pod, for one individual.

`shipped_function.py` packs it beside the pickled function, cloudpickle and `calling.py`. The image's own
Python runs it, so it needs only the standard library of version 3.10.
"""

import contextlib
import importlib.util
import itertools
import json
import linecache
import marshal
import os
import pickle
import platform
import reprlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

FINAL = "--final"
_TERMINATION_MESSAGE = Path("/dev/termination-log")


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code of a file, and of every function and class in it, in the order of the source."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def candidates(source: str, file: str, name: str, line: int) -> list[CodeType]:
    """The functions of this name that begin on this line. Only lambdas can be several."""
    whole = compile(source, file, "exec", dont_inherit=True)
    return [code for code in codes_in(whole) if (code.co_name, code.co_firstlineno) == (name, line)]


class _Unpickler(pickle.Unpickler):
    """Bytecode works only in the version of Python that made it. Another compiles the source again."""

    def __init__(self, file: Any, about: dict[str, Any]) -> None:
        super().__init__(file)
        self._about = about

    def persistent_load(self, pid: Any) -> CodeType:
        marshalled, file, name, line = pid
        if self._about["bytecode"] == importlib.util.MAGIC_NUMBER.hex():
            code: CodeType = marshal.loads(marshalled)
            return code
        found = candidates("".join(self._about["sources"].get(file, ())), file, name, line)
        if len(found) != 1:
            sys.exit(
                f"{name} in {file} was made by Python {self._about['python']}, and cannot be made again for"
                f" this image's {platform.python_version()}. Move it into a module, or name another image."
            )
        return found[0]


def _record(result: Any) -> dict[str, Any]:
    named = result if isinstance(result, Mapping) else {os.environ["EVOSEARCH_METRIC"]: result}
    record: dict[str, Any] = {}
    for name, value in named.items():
        if isinstance(value, Mapping):
            record[str(name)] = _record(value)
        elif not isinstance(value, str | bool):
            # torch raises RuntimeError for a tensor of several numbers.
            with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
                record[str(name)] = float(value)
    return record


def main() -> None:
    here, env = Path(__file__).parent, os.environ
    about = json.loads((here / "function.json").read_bytes())
    for file, lines in about["sources"].items():
        linecache.cache[file] = (0, None, lines, file)
    calling = importlib.import_module("evosearch_calling")
    sys.path[1:1] = [str(here.parent / folder) for folder in about["path"]]
    is_final, sys.argv[1:] = FINAL in sys.argv, []
    with (here / "function.pickle").open("rb") as pickled:
        function = _Unpickler(pickled, about).load()
    trial = calling.TrialContext(
        name=env["EVOSEARCH_INDIVIDUAL"],
        index=int(env["EVOSEARCH_INDIVIDUAL"].rpartition("-")[2]),
        parameters=json.loads(env["EVOSEARCH_PARAMETERS"]),
        seed=int(env["EVOSEARCH_SEED"]),
        is_final=is_final,
        parent=Path(env["EVOSEARCH_PARENT"]) if "EVOSEARCH_PARENT" in env else None,
        last_step=int(env["EVOSEARCH_LAST_STEP"]) if "EVOSEARCH_LAST_STEP" in env else None,
        _output=Path(env["EVOSEARCH_OUTPUT"]),
    )
    numbers = itertools.count(1)

    def report(result: Any) -> bool:
        print("\n" + json.dumps({"evosearch": next(numbers), **_record(result)}), flush=True)
        return False  # the operator stops a trainer by ending its pod

    outcome = calling.call(function, trial, report)
    if isinstance(outcome, calling.Raised):
        sys.exit(outcome.traceback)
    if outcome and not _record(outcome.value):
        sys.exit(
            f"The function returned {reprlib.repr(outcome.value)}. Return a number or a dict of numbers."
        )
    if outcome:
        line = json.dumps({"evosearch": (number := next(numbers)), **_record(outcome.value)})
        if number > 1 and _TERMINATION_MESSAGE.exists():
            # There it takes the place of the last evaluation, and is no further step of training.
            _TERMINATION_MESSAGE.write_text(line)
        else:
            print(f"\n{line}")


if __name__ == "__main__":
    main()
