"""The operators and functions of a `where` rule. None of them can take long, whatever it is given."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

_MOST_BITS, _MOST_DIGITS = 1024, 300


class TooLarge(ArithmeticError):
    def __init__(self) -> None:
        super().__init__(f"it needs a number of more than {_MOST_DIGITS} digits")


def _on_numbers(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Python would also repeat, join or format text and lists, without bound."""

    def checked(*operands: Any) -> Any:
        for operand in operands:
            if not isinstance(operand, int | float):
                raise TypeError(f"{operand!r:.40} is not a number")
        result = operation(*operands)
        if isinstance(result, int) and result.bit_length() > _MOST_BITS:
            raise TooLarge
        return result

    return checked


def _power(base: float, exponent: float) -> float:
    if base and exponent * math.log2(abs(base)) > _MOST_BITS:
        raise TooLarge
    is_whole = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    # math.pow refuses a root of a negative number, where ** would give a complex one.
    return base**exponent if is_whole else math.pow(base, exponent)


def _round(number: float, digits: int | None = None) -> float:
    if abs(digits or 0) > _MOST_DIGITS:
        raise TooLarge
    return round(number, digits)


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _on_numbers(operator.add),
    ast.Sub: _on_numbers(operator.sub),
    ast.Mult: _on_numbers(operator.mul),
    ast.Div: _on_numbers(operator.truediv),
    ast.FloorDiv: _on_numbers(operator.floordiv),
    ast.Mod: _on_numbers(operator.mod),
    ast.Pow: _on_numbers(_power),
    ast.BitAnd: _on_numbers(operator.and_),
    ast.USub: _on_numbers(operator.neg),
    ast.UAdd: _on_numbers(operator.pos),
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "ceil": math.ceil,
    "floor": math.floor,
    "int": _on_numbers(int),
    "len": len,
    "log": math.log,
    "log10": math.log10,
    "log2": math.log2,
    "max": max,
    "min": min,
    "round": _on_numbers(_round),
    "sorted": sorted,
    "sqrt": math.sqrt,
    "sum": lambda numbers: sum(numbers),  # without `start`, which would let it join lists
}
