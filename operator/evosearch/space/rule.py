"""One rule of `where`, which is a Python expression about the parameters.

Its operators and functions are chosen so that none can take long, whatever it is given.
"""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from simpleeval import EvalWithCompoundTypes, NameNotDefined

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError, suggestion

_MOST_BITS, _MOST_DIGITS = 1024, 300

_CONSTANTS = {"true": True, "false": False, "null": None}
_MOST_NODES = 200
_QUOTED = r"""'[^']*'|"[^"]*\""""
# What a rule raises for a point at which it has no answer, as `width % heads` has none for 0 heads.
NO_ANSWER = (ArithmeticError, LookupError, TypeError, ValueError)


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


_SYNTAX = (
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call, ast.And, ast.Or),
    *(ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Subscript, ast.Slice),
    *OPERATORS,
)


class Rule:
    def __init__(self, text: str, position: int, parameters: Sequence[str]) -> None:
        self.text, self.field = text, f"spec.where[{position}]"
        self._variables: dict[str, str] = {}
        self._tree = self._parsed(parameters)
        self.names = frozenset(self._variables)
        """The parameters that it speaks of."""
        self.size = sum(isinstance(node, ast.expr) for node in ast.walk(self._tree))
        self._check_syntax(parameters)
        self._evaluator = EvalWithCompoundTypes(OPERATORS, dict(FUNCTIONS))

    def __str__(self) -> str:
        return f"{self.field} ({self.text})"

    def holds(self, parameters: Parameters) -> bool:
        try:
            return bool(self.value(parameters))
        except NO_ANSWER:
            return False

    def value(self, parameters: Parameters) -> object:
        """Evaluate the rule, which holds if it needs an inactive parameter. May raise any of NO_ANSWER."""
        active = {
            variable: parameters[name] for name, variable in self._variables.items() if name in parameters
        }
        self._evaluator.names = _CONSTANTS | active
        try:
            return self._evaluator.eval(self.text, self._tree)
        except NameNotDefined:
            return True

    def _parsed(self, parameters: Sequence[str]) -> ast.expr:
        """Parameters get plain names first, since `model.width`, `batch-size` and `lambda` are not Python."""
        names = "|".join(map(re.escape, sorted(parameters, key=len, reverse=True)))

        def renamed(match: re.Match[str]) -> str:
            if not (name := match["name"]):
                return match[0]
            return self._variables.setdefault(name, f"parameter·{len(self._variables)}")

        source = re.sub(rf"{_QUOTED}|(?<![\w.])(?P<name>{names})(?![\w.(])", renamed, self.text)
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(" ".join(source.splitlines()).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._mistake(
                "is not a Python expression; write it like `width % heads == 0 and not (a < b or c != 1)`"
            ) from None

    def _check_syntax(self, parameters: Sequence[str]) -> None:
        if self.size > _MOST_NODES:
            raise self._mistake(f"has more than {_MOST_NODES} parts; split it into several rules")
        nodes = list(ast.walk(self._tree))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        known = {*_CONSTANTS, *self._variables.values()}
        for node in nodes:
            if node in called:
                if not (isinstance(node, ast.Name) and node.id in FUNCTIONS):
                    raise self._mistake(f"may call only {', '.join(FUNCTIONS)}")
            elif isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and node.id not in known):
                name = self._as_written(node)
                raise self._mistake(f"{name} is not a parameter{suggestion(name, list(parameters))}")
            elif not isinstance(node, _SYNTAX):
                raise self._mistake(
                    "may hold only comparisons, and, or, not, if, lists, calls and + - * / // % ** &"
                )
        if not self.names:
            raise self._mistake("names no parameter")

    def _as_written(self, node: ast.AST) -> str:
        names = {variable: name for name, variable in self._variables.items()}
        return re.sub(r"parameter·\d+", lambda match: names.get(match[0], match[0]), ast.unparse(node))

    def _mistake(self, message: str) -> SpecError:
        return SpecError(f"{self.field}: {message}")
