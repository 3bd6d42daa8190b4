"""A log's series of one name, and which of them is the score.

A series is the values that one place in a trainer prints. The place is the words around the name, with
numbers masked. The choice is made from all the series together, and where it is not certain there is none:
the search then asks.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evosearch.contract.steps import Counters, kinds_of

VALIDATION, TEST, PLAIN, TRAINING, BEST, REFERENCE = "validation", "test", "", "training", "best", "reference"
LABELS = (REFERENCE, BEST, TRAINING, PLAIN, TEST, VALIDATION)
"""From the least to the most likely to be the score."""
FOLD = "fold"
THEN = " > "
"""Joins the names of a curve and of the closing value that is its score."""

_SPLITS = (
    r"(?:(?P<training>train(?:ing)?(?! (?:is |has )?(?:finished|complete|done|ended))(?<!after training))"
    r"|(?P<test>test(?:ing)?)|(?P<validation>val|valid|validation|validating|dev|eval|evaluation|evaluating))"
)
_SPLIT_WORD = re.compile(
    rf"(?<![\w/.-]){_SPLITS}(?:_\d+'s|_inner|_set|_data)?(?![\w/-]|\.\w|[=:] ?[\d.]++(?! \[))"
)
_SPLIT_FIELD = re.compile(rf"""\b(?:split|mode|phase|stage|subset)["']? ?[=:] ?["']?{_SPLITS}\b""")
_SPLIT_AFTER = re.compile(rf"%? ?(?:[(\[]|on (?:the )?){_SPLITS}\b")
_SPLIT_FIRST = re.compile(rf"(?<![\d%] )(?<![\d%])[(\[]{_SPLITS}[)\]]")
_SPLIT_IN_NAME = re.compile(r"train|val|test|dev|learn")
_BEST = {"best", "max", "min", "maximum", "minimum", "highest", "lowest"}
_REFERENCE = re.compile(
    r"\b(?:target|goal|threshold|required|expected|prev|previous|baseline|chance|worst|std"
    r"|initial|untrained|sanity|zero.shot)\b"
)
_BEFORE_TRAINING = re.compile(r"namespace\(|\bsanity\b|\bbefore (?:training|fine)")
_MEAN = {"mean", "average", "avg", "averaged", "cv", "oof", "overall"}
_WORD = re.compile(r"\w[\w./@-]*")
_OWN_WORDS = re.compile(r"""(?:(?<![\w'./@=-])[^\W\d][\w'@-]*+[ \t]++){0,4}[("']?$""")
# Words after a value that tell its place, unless they only say that the value is good.
_AFTER = re.compile(r"""^%? ?\(([a-z][a-z _-]*)\)|[=:] ?["']?([a-z_-]++)(?![\w./(])""")
_REMARK = re.compile(r"best|sav|improv|new|^(?:true|false|none|null|yes|no|nan|inf)$")
_VOLATILE = re.compile(
    r"nan|inf|mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm"
)
_OF_A_BATCH = re.compile(r"\b(?:mini.?)?batch(?:_id|_idx)?(?:[ :=]+\d| *$)")
_LOOK_BACK, _LONGEST_NAME, _LONGEST_HEADING = 300, 110, 50


class Place(NamedTuple):
    full: str
    """All the words of its line, which tell it from the other places of one log."""
    short: str
    """Only its counters, its label and the words next to the name, which all individuals share."""
    label: str = PLAIN
    words: tuple[str, ...] = ()
    """The words next to the name."""
    is_running: bool = False
    """Whether it is printed in the middle of an epoch or an evaluation."""
    is_reference: bool = False
    """Whether it is called a target, a baseline or the like."""
    is_loose: bool = False
    takes_heading: bool = False
    """Whether neither its line nor its name says on which data it was measured."""

    def under(self, section: str) -> "Place":
        return self._replace(
            full=f"{self.full} ({section})", short=f"{self.short} ({section})", label=section
        )


REPORTED, PATTERN = Place("report()", "report()"), Place("pattern", "pattern")


def label_of_heading(line: str) -> str:
    """The label that a line without metrics, such as `Evaluating on the dev set`, gives to the next score."""
    words = line[-_LONGEST_HEADING:].lower()
    splits = [] if _REMARK.search(words) else [_split(word) for word in _SPLIT_WORD.finditer(words)]
    # "Start training" says nothing of the first score, but "Training results:" does.
    is_idle = splits == [TRAINING] and not words.endswith(":")
    return splits[-1] if splits and not is_idle else PLAIN


class Context(NamedTuple):
    """What a line says of all the metrics in it."""

    line: str
    counters: Sequence[str]
    is_running: bool
    bar_start: int | None
    values: frozenset[str]
    """The words that differ from one individual to the next."""

    def place_of(self, start: int, end: int, name: str, path: str = "") -> Place:
        """The place of the metric between `start` and `end`. `path` is its whole name, if it is nested."""
        before, after = self.line[:start][-_LOOK_BACK:].lower(), self.line[end:][:_LOOK_BACK].lower()
        own = self._words_in((_OWN_WORDS.search(before[-60:]) or [""])[0])
        has_no_split = not path and not _SPLIT_IN_NAME.search(name.lower())
        split = _split_of(before, after) if has_no_split else PLAIN
        is_running = self.is_running or bool(_OF_A_BATCH.search(before))
        marks = [f"{kind} N" for kind in self.counters] + ["N/N"] * is_running
        said = [split] if split and not _SPLIT_WORD.search(" ".join(own)) else []
        later = [word for pair in _AFTER.findall(after) for word in pair if not _REMARK.search(word)]
        # The values on a bar come and go, so only its description counts.
        opening = before if self.bar_start is None else " ".join([self.line[: self.bar_start].lower(), *own])
        whole = [*marks, *self._words_in(opening), path or name, *self._words_in(" ".join(later)), *said]
        return Place(
            full="^" + " ".join(whole)[-_LONGEST_NAME:],
            short=" ".join([*marks, *said, *own, path or name])[-_LONGEST_NAME:],
            label=BEST if _BEST.intersection(own) else split,
            words=tuple(own),
            is_running=is_running,
            is_reference=bool(_REFERENCE.search(" ".join(own)) or _BEFORE_TRAINING.search(before)),
            takes_heading=has_no_split and not split and not _BEST.intersection(own),
        )

    def _words_in(self, text: str) -> list[str]:
        """Without numbers, counters and dates. A long word with a digit is a run's name or a path."""
        words = (word.rstrip(".-") for word in _WORD.findall(text) if not word[0].isdigit())
        kept = (w for w in words if not (w in self.values or _VOLATILE.fullmatch(w) or kinds_of(w, None)))
        return ["N" if len(word) > 7 and re.search(r"\d", word) else word for word in kept]


def _split_of(before: str, after: str) -> str:
    if (follows := _SPLIT_AFTER.match(after)) and not _SPLIT_FIRST.search(before):
        return _split(follows)
    words = list(_SPLIT_WORD.finditer(before))
    return _split(words[-1] if words else _SPLIT_FIELD.search(before + after))


def _split(word: re.Match[str] | None) -> str:
    return (word and word.lastgroup) or PLAIN


def are_alike(one: float, other: float) -> bool:
    """Whether they are one number, which may have been printed with different numbers of digits."""
    fewest = 1 if abs(one) >= 10 else 2
    is_rounded = any(round(one, n) == other or round(other, n) == one for n in range(fewest, 8))
    return is_rounded or math.isclose(one, other, rel_tol=1e-6)


@dataclass
class Sighting:
    """An evaluation that is kept for later."""

    metrics: dict[str, float]
    own: list[str]
    at: Counters


@dataclass
class Series:
    place: Place
    label: str
    began: int
    """How many values of any series came before its first."""
    ended: int = 0
    count: int = 0
    """Its evaluations. The running values of one pass count as one."""
    last: float = math.nan
    low: float = math.inf
    high: float = -math.inf
    total: float = 0
    sample: str = ""
    first: Sighting | None = None
    """Kept in case it turns out to be the score, until it has a second."""
    is_echo: bool = True
    """Whether each of its values only repeated one of another series."""
    is_stepped: bool = False
    """Whether a counter moved between its first two values."""
    fold: float | None = None
    has_folds: bool = False
    fault: str = ""
    """Set if the last thing that it printed was no number."""
    progress: list[float] = field(default_factory=list)
    """Of a running series: the epoch and the batch of its last value."""

    @property
    def standing(self) -> int:
        is_fixed = self.place.is_reference and not self.low < self.high
        return LABELS.index(REFERENCE if is_fixed else self.label)

    def answers_to(self, name: str) -> bool:
        return name in (self.place.short, self.place.full)

    def closes(self, curve: "Series") -> bool:
        """Whether it is a single value that comes after the last of that series."""
        return self.count == 1 and self.began > curve.ended

    def repeats(self, value: float) -> bool:
        return any(are_alike(value, known) for known in (self.last, self.low, self.high))

    def name_among(self, all_series: Sequence["Series"]) -> str:
        is_shared = any(other is not self and other.place.short == self.place.short for other in all_series)
        return self.place.full if is_shared else self.place.short


def contenders(all_series: Sequence[Series]) -> list[Series]:
    """The series that could be the curve. Each rule leaves some out, unless it would leave none."""
    left = list(all_series)

    def leave_out(is_out: Callable[[Series], bool]) -> None:
        left[:] = [series for series in left if not is_out(series)] or left

    foremost = max((series.standing for series in left), default=0)
    leave_out(lambda series: series.standing < foremost)
    curves = [series for series in left if series.count > 1]
    leave_out(lambda series: any(series.closes(curve) for curve in curves))
    leave_out(lambda series: series.place.is_running)
    leave_out(lambda series: series.is_echo)
    # What comes once before training is a setting, or the score of a checkpoint.
    leave_out(
        lambda series: series.count == 1 and any(c.is_stepped and series.ended < c.began for c in curves)
    )
    return left


class Verdict(NamedTuple):
    closing: Series | None = None
    """The single value after the curve that is the score, if one is."""
    is_required: bool = False
    """Whether every individual must print that value, since it is none of the curve's."""
    is_certain: bool = True


def verdict_on(lead: Series, all_series: Sequence[Series], curve: Sequence[float], sign: float) -> Verdict:
    """What the rest of a finished log says of the series that was read. `sign` is 1 if higher is better."""
    others = [series for series in all_series if series is not lead]
    closing = [
        s for s in others if s.closes(lead) and s.standing > 0 and s.label in (lead.label, PLAIN, BEST)
    ]
    labelled = [series for series in closing if _MEAN.intersection(series.place.words)]
    computed = [series for series in closing if are_alike(series.last, lead.total / lead.count)]
    if means := (labelled or computed) if lead.has_folds else [s for s in labelled if s in computed]:
        return Verdict(means[0], True, len(means) == 1)
    is_unclear = lead.has_folds or lead.standing == 0 or len(contenders(all_series)) > 1
    if is_unclear or (lead.count == 1 and not _stands_alone(lead, others)):
        return Verdict(is_certain=False)
    curves = [series for series in others if series.count > 1 and series.label != BEST and not series.is_echo]
    finals, summary = [], None
    for series in closing:
        may_be_of_another = bool(curves) and series.label != lead.label
        is_on_curve = "best" in series.place.words and any(are_alike(series.last, score) for score in curve)
        if "final" in series.place.words and series.label != BEST and not may_be_of_another:
            finals.append(series)
        elif is_on_curve or are_alike(series.last, lead.high if sign > 0 else lead.low):
            summary = series
        elif not any(other.repeats(series.last) for other in [lead, *curves]):
            return Verdict(is_certain=False)
    return Verdict(finals[0], True, len(finals) == 1) if finals else Verdict(summary)


def _stands_alone(single: Series, others: Sequence[Series]) -> bool:
    """Whether a value that was printed once outranks the other series beyond doubt."""
    for other in others:
        is_unlabelled_curve = other.standing == LABELS.index(PLAIN) and other.count > 1 and not other.is_echo
        if is_unlabelled_curve and not other.place.is_running and not single.is_echo:
            if single.ended < other.began or single.label != VALIDATION:
                return False
        elif other.standing == 0 and single.label == PLAIN and set(single.place.words) - {"final"}:
            return False  # as with `source accuracy` and `target accuracy`
    return True
