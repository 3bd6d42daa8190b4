"""What a name says of a number: whether it is a score, and on which data it was measured."""

import re

from evosearch.api.direction import direction_of

VALIDATION, TEST, UNLABELLED, TRAINING = range(4)
"""The splits of the data, from the one that gives the best score to the worst."""
SPLIT_WORDS = r"val|valid|validation|dev|eval|test|train|training"
_SPLITS = {
    VALIDATION: re.compile(r"(?<![a-z])(e?val(?!ue)|dev(?!i)|vali|oo[bf]|h[eo]ld.?out|(cv|va|vld)(?![a-z]))"),
    TEST: re.compile(r"(?<!la)test|(?<![a-z])(te|tst)(?![a-z])"),
    TRAINING: re.compile(r"train|(?<![a-z])(trn?|batch)(?![a-z])"),
}
# These have a direction, but are what a training costs or is set to, and not how well it did.
_NO_SCORE = re.compile(
    r"time|duration|elapsed|latency|(?<![a-z])(sec|seconds?|fps|qps|gamma|size|params|parameters|macs)(?![a-z])"
    r"|flops|memory|vram|throughput|speed|(weight|scale|fn|type|coef|function|decay)$"
    r"|(?<![a-z])(lr|eps|epsilon|eta|norm|mfu)(?![a-z])|learning.?rate"
)
# Numbers that describe a score, or that are only one side or one term of one.
_DERIVED = re.compile(r"best|highest|lowest|(?<![a-z])(max|min|std|stdev|var|len|length|target)(?![a-z])")
_SECONDARY = re.compile(
    r"precision|recall|(top|acc|prec)\W?5\b|class|[_/]step(?![a-z])|(?<![a-z])(kl|mmd|recon)|divergence"
)
_WAYS_TO_AVERAGE = {"micro", "macro", "weighted"}
_RETURN = re.compile("rew|return", re.I)
_AVERAGE = re.compile(r"(?<![a-z])(mean|avg|ave|average|running|cv|oof|overall)(?![a-z])", re.I)


def is_no_score(name: str) -> bool:
    return bool(_NO_SCORE.search(name.lower()))


def sounds_like_a_score(name: str) -> bool:
    return bool(direction_of(name)) and not is_no_score(name)


def is_vague(name: str) -> bool:
    """Whether only the word `score` gives it a direction. Scripts call an error their score too."""
    return not direction_of(re.sub("(?i)scores?", "", name))


def has_the_wrong_sign(name: str, values: list[float]) -> bool:
    """scikit-learn's scorers negate an error, and scripts print a negated likelihood under its own name."""
    if re.search("likelihood|loglik|elbo", name, re.I):
        return direction_of(name) == "Maximize" and min(values) > 0
    return direction_of(name) == "Minimize" and "loss" not in name.lower() and max(values) < 0


def is_a_split(name: str) -> bool:
    return bool(re.fullmatch(SPLIT_WORDS, name, re.I))


def splits_in(text: str) -> list[int]:
    return [split for split, word in _SPLITS.items() if word.search(text.lower())]


def split_of(*texts: str) -> int:
    """By the first text that names one. In `eval/train_acc`, the word `eval` does not say on which data."""
    found = (splits_in(re.sub("(?i)eval[a-z]*", "", text)) or splits_in(text) for text in texts)
    return next((splits[0] for splits in found if splits), UNLABELLED)


def doubts(name: str) -> tuple[bool, bool, bool]:
    """Among scores of one split, an accuracy comes before a loss, and both before a precision."""
    return is_derived(name), is_secondary(name), direction_of(name) != "Maximize"


def is_derived(name: str) -> bool:
    return bool(_DERIVED.search(name.lower()))


def is_secondary(name: str) -> bool:
    return bool(_SECONDARY.search(name.lower()))


def differ_in_subject(one: str, other: str) -> bool:
    """Whether they are one measure of two things, as `acc` and `vacc` are, but not `f1` and `macro_f1`."""
    first, second = (set(re.findall("[a-z]+", name.lower())) - _WAYS_TO_AVERAGE for name in (one, other))
    measures = [word for word in first if direction_of(word) and not is_vague(word)]
    return first != second and any(word.endswith(measure) for word in second for measure in measures)


def is_a_return(name: str) -> bool:
    return bool(_RETURN.search(name))


def is_an_average(name: str) -> bool:
    return bool(_AVERAGE.search(name))


def is_of_one_episode(name: str) -> bool:
    return is_a_return(name) and not is_an_average(name)


def is_plain(name: str) -> bool:
    """True for `val/total_loss`, and false for `policy_loss`, which may be only a part."""
    words = re.findall("[a-z]{2,}", name.lower())
    return (
        sum(not (splits_in(word) or is_an_average(word) or word in ("total", "epoch")) for word in words) < 2
    )


def as_a_metric(name: str) -> str:
    return "_".join(re.findall(r"[A-Za-z][\w@]*", name))[-63:]
