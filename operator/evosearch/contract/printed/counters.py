"""What counts a training's progress in one statement: `Epoch 3/10`, `global_step = 500`, `[50]`."""

import functools
import itertools
import re
from typing import NamedTuple

from evosearch.contract.printed.shapes import shape_of

EPOCH, STEP, NAMED = "epoch", "step", "named"
_SPELLINGS = {
    EPOCH: r"epoch(?:_(?:num|idx|id))?|ep",
    "global_step": r"global[_ ]?steps?|(?:num_)?updates?|total[_ ](?:time)?steps",
    STEP: r"step",
    "iteration": r"iter(?:ation)?|itr",
    "round": r"round|episode",
}
KINDS = list(_SPELLINGS)
"""Where several could be the step, the earlier one is."""

_PREFIX = r"(?:(?:cur|current|train|training|trainer)[_/])?"
_COUNT = r"\d{1,3}(?:,\d{3})++(?!\d)|\d{1,15}+(?:\.\d++)?(?:e[-+]?\d{1,2}+)?"
_VALUE = (
    r"""(?:\((?P<phase>\w{1,12})\))?["']?[ \t]{0,64}+(?P<sign>[=:])?[ \t]{0,64}+[\[(#"']?[ \t]{0,8}+"""
    rf"(?P<value>{_COUNT})(?:(?: {{0,4}}/ {{0,8}}| of )(?P<total>{_COUNT}))?+"
    r"(?![\w%]|[.:]\d| ?(?:m?s|secs?|seconds|min|minutes)\b(?![=:]))"
)
_HINTS = ("ep", "iter", "itr", "update", "round")

_MOST_IN_A_LINE, _LONGEST_CACHED = 16, 400
# "time per step: 3" and "best epoch: 7" do not say where the training is.
_QUALIFIER = re.compile(
    r"\b(?:per|each|every|avg|average|mean|best|max|min|num|total|start|warmup|decay|last|from|until|sec|ms"
    r"|this|one)[ \t]$|--$|\bbest\b[^|]{0,40}(?:\b(?:at|in|on) |@ ?|\()$"
)
_SETTINGS = re.compile(r"\b(?:namespace|config\w*|cfg|args|arguments|hparams|hyper\w+|options|settings)\b")
_EVALUATING = re.compile(r"\b(?:val|eval|test)\w*\W{1,3}$")
# XGBoost and LightGBM print "[50]\t", CatBoost "50:\t", and timm "Train: 5 [ 0/40".
_ROUND = re.compile(r"\[(\d{1,9})\](?:\t| {2,}| \S+(?:'s |-)\S+:)|^(\d{1,9}):(?:\t| +learn: )")
_TIMM_EPOCH = re.compile(r"\btrain: (\d{1,9}) \[ *\d+/")
_BATCHES = re.compile(r"\[ {0,8}(\d{1,12}) ?/ {0,8}(\d{1,12})")


class Counter(NamedTuple):
    value: float
    total: float | None = None
    is_heading: bool = False
    """As in `Epoch 3` or `epoch: 3/10`, which cannot be a setting."""


class _Place(NamedTuple):
    kind: str
    value: slice
    total: slice | None = None
    is_heading: bool = False


class Counters:
    def __init__(self, step_name: str | None) -> None:
        """The counter of that name is found under `NAMED`."""
        spellings, self._name = dict(_SPELLINGS), (step_name or "").lower()
        self._named_kind = next((k for k, s in spellings.items() if re.fullmatch(s, self._name)), None)
        if self._name and not self._named_kind:
            spellings = {NAMED: re.escape(shape_of(self._name))} | spellings
        self._kinds = list(spellings)
        names = "|".join(f"({spelling})" for spelling in spellings.values())
        self._counter = re.compile(rf"(?<![\w./@])(?<!\w-){_PREFIX}(?:{names}){_VALUE}")
        self._recall_places = functools.lru_cache(self._find_places)

    def found_in(self, text: str, may_be_settings: bool) -> dict[str, Counter]:
        text, found = text.lower(), dict[str, Counter]()
        places_in = self._recall_places if len(text) <= _LONGEST_CACHED else self._find_places
        for kind, digits, total_digits, is_heading in places_in(shape_of(text), may_be_settings):
            value = float(text[digits].replace(",", ""))
            total = float(text[total_digits].replace(",", "")) if total_digits else None
            # A second mention, as in "epoch 5: best at epoch 2", is about another time.
            found.setdefault(kind, Counter(value, total if total and total >= value else None, is_heading))
        if EPOCH in found and STEP in found and not found[STEP].value.is_integer() and not self._name:
            del found[STEP]  # a step's duration or size
        if self._named_kind and self._named_kind in found:
            found[NAMED] = found[self._named_kind]
        return found

    def _find_places(self, shape: str, may_be_settings: bool) -> list[_Place]:
        places = []
        if match := _ROUND.search(shape):
            places.append(_Place(self._named_kind or "round", slice(*match.span(match.lastindex or 0))))
        if match := _TIMM_EPOCH.search(shape):
            places.append(_Place(EPOCH, slice(*match.span(1)), is_heading=True))
        if not (any(hint in shape for hint in _HINTS) or self._name):
            return places
        settings = may_be_settings and _SETTINGS.search(shape)
        matches = self._counter.finditer(shape, 0, settings.start() if settings else len(shape))
        for match in itertools.islice(matches, _MOST_IN_A_LINE):
            kind = next(kind for kind, name in zip(self._kinds, match.groups(), strict=False) if name)
            if _counts_training(kind, match, shape[max(match.start() - 50, 0) : match.start()]):
                total = slice(*match.span("total")) if match["total"] else None
                is_heading = kind == EPOCH and bool(total or not match["sign"])
                places.append(_Place(kind, slice(*match.span("value")), total, is_heading))
        return places


def batch_in(text: str, counters: dict[str, Counter]) -> tuple[float, float] | None:
    """The `[20/40]` of a line that is printed in the middle of an epoch or an evaluation."""
    taken = {(counter.value, counter.total) for counter in counters.values()}
    batches = ((float(done), float(total)) for done, total in _BATCHES.findall(text))
    return next((batch for batch in batches if batch not in taken), None)


def _counts_training(kind: str, match: re.Match[str], before: str) -> bool:
    is_evaluating = match["phase"] not in (None, "train") or _EVALUATING.search(before)
    counts_evaluation_batches = kind != EPOCH and match["total"] and is_evaluating
    return not counts_evaluation_batches and not _QUALIFIER.search(before)
