"""What a Python script's source tells about its options and its score. The script is never run."""

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_SCORE = re.compile(r"(?<![\w./-])([\w./-]{0,30}?(?:accuracy|acc|auc|f1|score|loss|error))\s?[=:]", re.I)
_HELD_OUT = re.compile(r"val|dev", re.I)


@dataclass(frozen=True)
class ScriptOption:
    flag: str
    default: Any
    choices: list[Any] | None
    is_real: bool
    is_required: bool


def options_in(script: ast.AST) -> Iterator[ScriptOption]:
    """Those of argparse and click that take one value."""
    calls = (node for node in ast.walk(script) if _is_call_to(node, "add_argument", "option"))
    for call in sorted((c for c in calls if isinstance(c, ast.Call)), key=lambda call: call.lineno):
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        flags = [
            flag for flag in map(_literal, call.args) if re.fullmatch(r"--[A-Za-z][\w.-]{0,62}", str(flag))
        ]
        if not flags or keywords.keys() & {"action", "nargs", "is_flag", "multiple"}:
            continue
        kind, default = keywords.get("type"), _literal(keywords.get("default"))
        is_choice = isinstance(kind, ast.Call) and _is_call_to(kind, "Choice") and kind.args
        choices = _literal(
            kind.args[0] if isinstance(kind, ast.Call) and is_choice else keywords.get("choices")
        )
        yield ScriptOption(
            flag=flags[0],
            default=default,
            choices=list(choices) if isinstance(choices, list | tuple) else None,
            is_real=isinstance(default, float) or (isinstance(kind, ast.Name) and kind.id == "float"),
            is_required=_literal(keywords.get("required")) is True,
        )


def likely_metric(script: ast.AST) -> str | None:
    """Of the names that it seems to print: one on held-out data first, and an accuracy before a loss."""
    names: list[str] = []
    for node in ast.walk(script):
        if isinstance(node, ast.Call) and _is_call_to(node, "print", "info", "write", "report", "dumps"):
            for part in ast.walk(node):
                if isinstance(part, ast.keyword):
                    names += _SCORE.findall(f"{part.arg}=")
                elif isinstance(part, ast.Dict):
                    names += _SCORE.findall(" ".join(f"{_literal(key)}:" for key in part.keys))
                elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                    names += _SCORE.findall(part.value)
    return min(names, key=lambda name: (not _HELD_OUT.search(name), is_a_cost(name)), default=None)


def is_a_cost(metric: str) -> bool:
    return re.search(r"loss|err|mse|mae|perplexity", metric, re.I) is not None


def _is_call_to(node: ast.AST, *names: str) -> bool:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", getattr(function, "id", None)) in names


def _literal(node: ast.expr | None) -> Any:
    with contextlib.suppress(ValueError, TypeError):
        return ast.literal_eval(node) if node else None
    return None
