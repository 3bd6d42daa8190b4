"""The score that a script seems to print, by itself or through its framework."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evosearch.api.direction import is_a_cost
from evosearch.specfile.init.script import Script, argument, name_of

_SCORE_WORD = re.compile(
    r"(accuracy|acc|auc|auroc|f1|score|loss|error|err|[wc]er|perplexity|ppl|r?mse|mae|mape|nll|fid|bleu|rouge\w*"
    r"|reward|return|r2|m?iou|dice|map|precision|recall|ndcg|mrr|psnr|ssim|top\d)\d*",
    re.I,
)
_SPLIT = r"val|valid|validation|dev|eval|test|train|training"
# A name, perhaps after its split, and then its value: a placeholder, or the next argument of print.
_NAMED_VALUE = re.compile(
    rf"(?<![\w./@-])(?P<name>(?i:(?:{_SPLIT}) )?[A-Za-z][\w./@-]{{0,40}})"
    r"""(?P<separator>["']? ?[=:] *| +)(?:\{|%[-\d.]*[fgesr]|$)"""
)
_NUMBER = r"([-+]?[\d.]*\d(?:e[-+]?\d+)?|nan|inf)"
_PRINTING = ("print", "info", "write", "report", "dumps", "echo", "pprint", "set_postfix", "set_description")


@dataclass(frozen=True)
class PrintedScore:
    name: str
    pattern: str | None = None
    """Set if only a space parts the name from the value."""
    is_shown: bool = True
    """False if it goes to a logger only."""


def printed_scores(script: Script) -> list[PrintedScore]:
    """The likeliest first: one on held-out data, and then an accuracy before a loss."""
    scores = [*_own(script), *_of_keras(script), *_of_transformers(script), *_of_lightning(script)]
    return sorted((score for score in scores if _sounds_like_a_score(score.name)), key=_unlikeliness)


def _sounds_like_a_score(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*", name) + re.split(r"[\W_]", name)
    is_a_setting = re.search(r"(weight|scale|fn|type|coef|function)$", name)
    return name not in ("Error", "ERROR") and not is_a_setting and any(map(_SCORE_WORD.fullmatch, words))


def _unlikeliness(score: PrintedScore) -> tuple[int, bool, bool, bool, bool]:
    name = score.name.lower()
    if re.search(r"(?<![a-z])(e?val|dev)", name):
        split = 0
    elif "test" in name:
        split = 1
    else:
        split = 3 if "train" in name else 2
    return split, not score.is_shown, "best" in name, bool(score.pattern), is_a_cost(score.name)


def _own(script: Script) -> Iterator[PrintedScore]:
    for call in script.calls(*_PRINTING):
        values = [script.followed(value) or value for value in call.args]
        for part in (part for value in (*values, *call.keywords) for part in ast.walk(value)):
            yield from map(PrintedScore, _keys(script, script.followed(part)))
            if isinstance(part, ast.keyword) and part.arg:
                yield PrintedScore(part.arg)
            elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                is_followed = part is not values[-1] if values else False
                # print puts a space between its arguments.
                space = " " if is_followed and part in values else ""
                yield from _in_text(part.value + space, is_followed)


def _in_text(text: str, is_followed: bool) -> Iterator[PrintedScore]:
    for match in _NAMED_VALUE.finditer(text):
        if match.end("separator") == len(text) and not is_followed:
            continue
        is_spaced = match["separator"].isspace()
        spelling = re.escape(match["name"]).replace("\\ ", " ")
        yield PrintedScore(match["name"], rf"\b{spelling} +{_NUMBER}" if is_spaced else None)


def _keys(script: Script, node: ast.AST | None) -> list[str]:
    keys = map(script.literal, node.keys) if isinstance(node, ast.Dict) else ()
    return [key for key in keys if isinstance(key, str)]


def _of_keras(script: Script) -> Iterator[PrintedScore]:
    if not script.packages & {"keras", "tensorflow", "tf_keras"}:
        return
    compiled = [item for call in script.calls("compile") for item in script.items(argument(call, "metrics"))]
    names = [argument(item, "name") if isinstance(item, ast.Call) else item for item in compiled]
    metrics = [name for name in map(script.literal, names) if isinstance(name, str)]
    for call in script.calls("fit"):
        validates = argument(call, "validation_data") or argument(call, "validation_split")
        is_shown = script.literal(argument(call, "verbose")) != 0
        for name in (*metrics, "loss"):
            yield PrintedScore(f"val_{name}" if validates else name, is_shown=is_shown)


def _of_transformers(script: Script) -> Iterator[PrintedScore]:
    if not script.packages & {"transformers", "trl"}:
        return
    for call in script.nodes:
        if isinstance(call, ast.Call) and name_of(call).endswith("Trainer"):
            function = script.definition(argument(call, "compute_metrics"))
            for node in ast.walk(function) if function else ():
                if isinstance(node, ast.Return):
                    yield from (PrintedScore(f"eval_{key}") for key in _keys(script, node.value))
            if argument(call, "eval_dataset"):
                yield PrintedScore("eval_loss")
    if any(script.calls("HfArgumentParser")) and any(script.calls("Trainer", "Seq2SeqTrainer")):
        yield PrintedScore("eval_loss")


def _of_lightning(script: Script) -> Iterator[PrintedScore]:
    if not script.packages & {"lightning", "pytorch_lightning"}:
        return
    for call in script.calls("log", "log_dict"):
        logged = script.followed(argument(call, "name", 0))
        is_shown = script.literal(argument(call, "prog_bar")) is True
        for name in (script.literal(logged), *_keys(script, logged)):
            if isinstance(name, str):
                yield PrintedScore(name, is_shown=is_shown)
