"""The score that a script seems to report, as far as its source tells."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evosearch.specfile.init.names import (
    SPLIT_WORDS,
    doubts,
    is_of_one_episode,
    sounds_like_a_score,
    split_of,
)
from evosearch.specfile.init.scores import WINDOW, Score
from evosearch.specfile.init.script import Script, argument, name_of

# A name, perhaps after its split, and then its value: a placeholder, or the next argument of print.
_NAMED_VALUE = re.compile(
    rf"(?<![\w./@-])(?P<name>(?i:(?:{SPLIT_WORDS}) )?[A-Za-z][\w./@-]{{0,40}})"
    r"""(?P<separator>["']? ?[=:] *| +)(?:\{|%[-\d.]*[fgesr]|$)"""
)
_PRINTING = ("print", "info", "write", "report", "dumps", "echo", "pprint", "set_postfix", "set_description")


@dataclass(frozen=True)
class PrintedScore:
    name: str
    is_shown: bool = True
    """False if it goes to a logger only."""
    is_of_a_fold: bool = False


def score_in_source(script: Script | None, metric: str | None) -> Score:
    """The likeliest name. It gets no direction, which would stay behind if the user chose another name."""
    readers = (_own, _of_keras, _of_transformers, _of_lightning)
    names = [name for read in readers for name in read(script)] if script else []
    found = [name for name in names if name.name == metric or (not metric and sounds_like_a_score(name.name))]
    if not found and metric:
        return Score({"metric": metric})
    if not found:
        return Score(
            {}, ["no printed score was found; run init with --run, or write its name in objective.metric"]
        )
    best = min(found, key=lambda n: (n.is_of_a_fold, split_of(n.name), not n.is_shown, *doubts(n.name)))
    averaging = {"aggregate": "Mean", "window": WINDOW} if is_of_one_episode(best.name) else {}
    warnings = []
    if not best.is_shown:
        warnings.append(
            f"{best.name} does not seem to be printed: turn on prog_bar in Lightning or verbose in Keras,"
            " or let init --run see where it goes"
        )
    return Score({"metric": best.name} | averaging, warnings)


def _own(script: Script) -> Iterator[PrintedScore]:
    for call in script.calls(*_PRINTING):
        values = [script.followed(value) or value for value in call.args]
        is_of_a_fold = bool(re.search(r"""(?<![\w-])fold[ :=#]*[{%'"]""", ast.unparse(call), re.I))
        for part in (part for value in (*values, *call.keywords) for part in ast.walk(value)):
            yield from map(PrintedScore, _keys(script, script.followed(part)))
            if isinstance(part, ast.keyword) and part.arg:
                yield PrintedScore(part.arg)
            elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                is_followed = part is not values[-1] if values else False
                # print puts a space between its arguments.
                space = " " if is_followed and part in values else ""
                for name in _in_text(part.value + space, is_followed):
                    yield PrintedScore(name, is_of_a_fold=is_of_a_fold)


def _in_text(text: str, is_followed: bool) -> Iterator[str]:
    for match in _NAMED_VALUE.finditer(text):
        if match.end("separator") == len(text) and not is_followed:
            continue
        yield match["name"]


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
