"""Which of the numbers that a script reports is its score: by its source, or by the log of a real run."""

import ast
import itertools
import math
import re
import statistics
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from evosearch.api.base import Json
from evosearch.api.direction import Direction, direction_of
from evosearch.contract.series import THEN
from evosearch.errors import UserError
from evosearch.specfile.init.listing import Listed, series_in
from evosearch.specfile.init.script import Script, argument, name_of

# These have a direction, but are what a training costs or is set to, and not how well it did.
_NO_SCORE = re.compile(
    r"time|duration|elapsed|latency|(?<![a-z])(sec|seconds?|fps|qps|gamma|size|params|parameters|macs)(?![a-z])"
    r"|flops|memory|vram|throughput|speed|(weight|scale|fn|type|coef|function|decay)$|^error$"
)
_SPLIT = r"val|valid|validation|dev|eval|test|train|training"
# A name, perhaps after its split, and then its value: a placeholder, or the next argument of print.
_NAMED_VALUE = re.compile(
    rf"(?<![\w./@-])(?P<name>(?i:(?:{_SPLIT}) )?[A-Za-z][\w./@-]{{0,40}})"
    r"""(?P<separator>["']? ?[=:] *| +)(?:\{|%[-\d.]*[fgesr]|$)"""
)
_PRINTING = ("print", "info", "write", "report", "dumps", "echo", "pprint", "set_postfix", "set_description")


_VALIDATION, _TEST, _UNLABELLED, _TRAINING = range(4)
_SPLITS = {
    _VALIDATION: re.compile(r"(?<![a-z])(e?val(?!ue)|dev(?!i)|vali|oo[bf]|cv(?![a-z]))"),
    _TEST: re.compile(r"test"),
    _TRAINING: re.compile(r"train|(?<![a-z])(trn?|batch)(?![a-z])"),
}
# Numbers that describe a score, or that are only one side of one.
_DERIVED = re.compile(
    r"best|highest|lowest|(?<![a-z])(max|min|std|stdev|var|len|length|time|target)(?![a-z])"
)
_SECONDARY = re.compile(r"precision|recall|(top|acc|@)\W?(5|10)\b|class|[_/]step$")
_AVERAGED = re.compile(r"(?<![a-z])(mean|avg|average|cv|oof|overall)(?![a-z])")
_REPETITION = re.compile(
    rb"(?<![a-z_-])(fold|run|trial|repeat|split)[ :=#_\[]{1,3}(\d{1,2})(?![\d.]\d)", re.I
)
# What is measured on each split, as in `accuracy train: 0.9 test: 0.8`.
_MEASURE = re.compile(rf"([A-Za-z][\w@-]*)\W{{1,3}}(?:{_SPLIT}) ?[=:]", re.I)
_RETURN = re.compile("rew|return", re.I)
_FEWEST_POINTS, _WINDOW = 3, 20


@dataclass(frozen=True)
class Score:
    objective: Json
    """The fields that are known. It is empty if no metric was found."""
    warnings: list[str] = field(default_factory=list)
    has_a_curve: bool = False
    comes_from_calls: bool = False
    description: str = ""
    """Where a real run showed it."""


def score_in_source(script: Script | None, metric: str | None) -> Score:
    """The likeliest name. It gets no direction, which would stay behind if the user chose another name."""
    readers = (_own, _of_keras, _of_transformers, _of_lightning)
    names = [name for read in readers for name in read(script)] if script else []
    found = [
        name for name in names if name.name == metric or (not metric and _sounds_like_a_score(name.name))
    ]
    if not found and metric:
        return Score({"metric": metric})
    if not found:
        return Score(
            {}, ["no printed score was found; run init with --run, or write its name in objective.metric"]
        )
    best = min(found, key=lambda n: (n.is_of_a_fold, _split_of(n.name), not n.is_shown, *_doubts(n.name)))
    averaging = {"aggregate": "Mean", "window": _WINDOW} if _is_of_one_episode(best.name) else {}
    warnings = []
    if not best.is_shown:
        warnings.append(
            f"{best.name} does not seem to be printed: turn on prog_bar in Lightning or verbose in Keras,"
            " or let init --run see where it goes"
        )
    return Score({"metric": best.name} | averaging, warnings)


def has_seen_enough(log: bytes, metric: str | None) -> bool:
    """Whether more of the run could no longer change the choice: it has a few scores on held-out data."""
    if _is_repeated(log) or not (ranked := _ranked(series_in(log), metric, (), False)):
        return False
    best = ranked[0]
    if _is_an_episodes(best):
        return len(best.curve) >= 2 * _WINDOW
    is_held_out = _split_of_series(best) < _UNLABELLED
    return len(best.curve) >= _FEWEST_POINTS and (is_held_out or bool(metric))


def score_in_log(log: bytes, metric: str | None, settings: Collection[str]) -> Score:
    """`settings` are the names of the script's options, whose values it may print."""
    everything, is_repeated = series_in(log), _is_repeated(log)
    if not (ranked := _ranked(everything, metric, settings, is_repeated)):
        raise _no_score(everything, metric)
    best, warnings = ranked[0], []
    if not metric:
        _refuse_to_pass_over_an_evaluation(best, everything)
    objective: Json = dict(best.setting)
    if rival := next((other for other in ranked[1:] if _cannot_be_told_apart(best, other)), None):
        objective = {"metric": best.metric}
        warnings.append(
            f"{best.metric} is in lines of two kinds, {best.sample!r} and {rival.sample!r};"
            " the search will ask which is the score"
        )
    if direction := _direction_shown_by(best):
        objective["direction"] = direction
    if not _direction_named_by(best):
        how = (
            "comes from its curve; check it" if direction else "is not known; write it in objective.direction"
        )
        warnings.append(f"the direction of {best.metric} {how}")
    if _split_of_series(best) == _TRAINING and not _is_an_episodes(best) and not metric:
        warnings.append(
            f"{best.metric} is measured on the training data, so the search may favour overfitting"
        )
    is_of_folds = is_repeated and not _is_single(best)
    if is_of_folds and _REPETITION.search(best.sample.encode()) and len(best.curve) == _repetitions(log):
        objective["aggregate"] = "Mean"
    elif is_of_folds:
        warnings.append("the script trains several times, and only the last would count; print their mean")
    elif not _is_single(best) and _is_noisy(best):
        objective |= {"aggregate": "Mean", "window": min(_WINDOW, max(len(best.curve) // 2, 2))}
    has_a_curve = len(best.curve) >= _FEWEST_POINTS and not is_repeated
    origin = "which the script passes to a tracker" if best.is_reported else f"as in {best.sample!r}"
    return Score(objective, warnings, has_a_curve, best.is_reported, f"{best.metric}, {origin}")


def _ranked(
    series: list[Listed], metric: str | None, settings: Collection[str], is_repeated: bool
) -> list[Listed]:
    """Those that could be the score, with the likeliest first."""

    def could_be(one: Listed) -> bool:
        if metric:
            return one.metric == metric
        is_a_setting = one.metric in settings and len(one.curve) < 2
        # As in `Val: 0.81, Test: 0.79`, but not in `valid: 24`, which is its size.
        is_a_split = _is_named_by_its_split(one) and not _is_a_count(one)
        return (
            one.label != "reference"
            and not is_a_setting
            and bool(is_a_split or _sounds_like_a_score(one.metric))
        )

    def unlikeliness(one: Listed) -> tuple[int, ...]:
        is_of_all_repetitions = is_repeated and _is_single(one) and _is_averaged(one)
        split = _split_of_series(one)
        if split == _TRAINING and _is_an_episodes(one):
            split = _UNLABELLED
        is_derived, *doubts = _doubts(one.metric)
        return (
            not is_of_all_repetitions or split == _TRAINING,
            is_derived or one.label == "best",
            split,
            not direction_of(one.metric),
            *doubts,
            len(one.curve) < 2,
            # What is reported for each batch is a rougher measure than what is reported for each epoch.
            # An agent's return is its goal, however seldom it reports anything else.
            not _is_an_episodes(one) and len(one.curve) > 1.5 * fewest_points.get(split, math.inf),
            # A tracker gets every digit, under a name that is exact.
            not one.is_reported,
            not one.is_chosen,
        )

    candidates = list(filter(could_be, series))
    longest_first = sorted(candidates, key=lambda one: -len(one.curve))
    fewest_points = {_split_of_series(one): len(one.curve) for one in longest_first if len(one.curve) > 1}
    return sorted(candidates, key=unlikeliness)


def _refuse_to_pass_over_an_evaluation(best: Listed, series: list[Listed]) -> None:
    """A curve on held-out data is likelier to be the score than one of the training, whatever its name."""
    if _split_of_series(best) < _UNLABELLED or _is_single(best):
        return
    for other in series:
        is_held_out = _split_of_series(other) < _UNLABELLED and len(other.curve) >= _FEWEST_POINTS
        is_no_score = _is_a_count(other) or _NO_SCORE.search(other.metric.lower()) or _doubts(other.metric)[0]
        if is_held_out and not is_no_score:
            raise UserError(
                f"The score may be {other.metric}, as in {other.sample!r}, or {best.metric}, as in"
                f" {best.sample!r}. Name it with --metric."
            )


def _is_named_by_its_split(series: Listed) -> bool:
    return bool(re.fullmatch(_SPLIT, series.metric, re.I))


def _is_a_count(series: Listed) -> bool:
    """Whether it is one whole number, however often it is printed."""
    return float(series.last).is_integer() and series.last > 1 and len(set(series.curve.scores)) < 2


def _split_of(*texts: str) -> int:
    """By the first text that names one."""
    found = (split for text in texts for split, word in _SPLITS.items() if word.search(text.lower()))
    return next(found, _UNLABELLED)


def _split_of_series(series: Listed) -> int:
    """Its name counts first, then the reader's label, and then words that the reader does not know."""
    return _split_of(series.metric, series.label, series.setting.get("series", "").rpartition(THEN)[2])


def _doubts(name: str) -> tuple[bool, bool, bool]:
    """Among scores of one split, an accuracy comes before a loss, and both before a precision."""
    return (
        bool(_DERIVED.search(name.lower())),
        bool(_SECONDARY.search(name.lower())),
        direction_of(name) != "Maximize",
    )


def _cannot_be_told_apart(one: Listed, other: Listed) -> bool:
    is_alike = (one.metric, one.label, one.is_reported) == (other.metric, other.label, other.is_reported)
    return is_alike and not one.is_chosen and len(one.curve) == len(other.curve) and not _is_averaged(one)


def _is_repeated(log: bytes) -> bool:
    """Whether the script trains several times, as in cross-validation."""
    return _repetitions(log) > 1


def _repetitions(log: bytes) -> int:
    found = {(word.lower(), int(number)) for word, number in _REPETITION.findall(log)}
    return max((sum(other == word for other, _ in found) for word, _ in found), default=0)


def _is_single(series: Listed) -> bool:
    """Whether it is one value. One that closes another series is listed with that series' curve."""
    return len(series.curve) < 2 or THEN in series.setting.get("series", "")


def _is_averaged(series: Listed) -> bool:
    words = series.metric if series.is_reported else series.sample
    return bool(_AVERAGED.search(words.lower())) and not _REPETITION.search(words.encode())


def _is_an_episodes(series: Listed) -> bool:
    return bool(_RETURN.search(series.metric))


def _is_of_one_episode(name: str) -> bool:
    return bool(_RETURN.search(name)) and not re.search("mean|avg|average|running", name, re.I)


def _is_noisy(series: Listed) -> bool:
    """A single episode's return is, and so is any long training curve that turns at every other point."""
    scores = series.curve.scores
    if _is_of_one_episode(series.metric):
        return len(scores) > _FEWEST_POINTS
    moves = [later - earlier for earlier, later in itertools.pairwise(scores)]
    turns = sum(one * other < 0 for one, other in itertools.pairwise(moves))
    is_held_out = _split_of_series(series) < _UNLABELLED
    return not is_held_out and len(scores) >= _WINDOW and turns > len(scores) / 2


def _direction_named_by(series: Listed) -> Direction | None:
    measure = _MEASURE.search(series.sample) if _is_named_by_its_split(series) else None
    return direction_of(measure[1] if measure else series.metric)


def _direction_shown_by(series: Listed) -> Direction | None:
    """By its name, or else by a curve that moves one way both at its start and as a whole."""
    scores = series.curve.scores
    if (direction := _direction_named_by(series)) or len(scores) < _FEWEST_POINTS:
        return direction
    moves = statistics.median(scores[1 : len(scores) // 3 + 1]) - scores[0], scores[-1] - scores[0]
    return "Maximize" if min(moves) > 0 else "Minimize" if max(moves) < 0 else None


def _no_score(series: list[Listed], metric: str | None) -> UserError:
    wanted = f"no {metric}" if metric else "nothing that is named like a score"
    if names := ", ".join(dict.fromkeys(one.metric for one in series)):
        return UserError(f"The run reported {wanted}, only {names:.600}. Name the score with --metric.")
    return UserError(f"The run reported {wanted}. Let the script print its score, as in accuracy=0.93.")


@dataclass(frozen=True)
class PrintedScore:
    name: str
    is_shown: bool = True
    """False if it goes to a logger only."""
    is_of_a_fold: bool = False


def _sounds_like_a_score(name: str) -> bool:
    return name == "error" or bool(direction_of(name) and not _NO_SCORE.search(name.lower()))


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
