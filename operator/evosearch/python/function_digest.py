"""A digest of what a function does. Comments, layout and its place in the file make no difference."""

import dis
import functools
import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType

from evosearch.python.calling import Function


def digest_of(function: Function) -> str:
    """It takes in the functions of the same module that this one names, since a notebook is one module."""
    first = _plain_function(function)
    functions, instructions = [first] if first else [], []
    for each in functions:
        for operation, argument in _instructions(each.__code__):
            instructions.append((operation, repr(argument)))
            named = each.__globals__.get(str(argument)) if operation == "LOAD_GLOBAL" else None
            if isinstance(named, FunctionType) and named.__module__ == each.__module__:
                named = _plain_function(named)
                if named and named not in functions:
                    functions.append(named)
    return hashlib.sha256(repr(instructions).encode()).hexdigest()[:16]


def _plain_function(function: Function) -> FunctionType | None:
    """What stands behind a decorator, a partial, a method or an object that can be called."""
    found = inspect.unwrap(function)
    if isinstance(found, functools.partial):
        return _plain_function(found.func)
    if not inspect.isroutine(found):
        found = type(found).__call__
    found = getattr(found, "__func__", found)
    return found if isinstance(found, FunctionType) else None


def _instructions(code: CodeType) -> Iterator[tuple[str, object]]:
    for instruction in dis.get_instructions(code):
        argument = instruction.argval
        if isinstance(argument, CodeType):
            yield from _instructions(argument)
        elif isinstance(argument, frozenset):  # whose order differs from one process to the next
            yield instruction.opname, sorted(map(repr, argument))
        else:
            yield instruction.opname, argument
