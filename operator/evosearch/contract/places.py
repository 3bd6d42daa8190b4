"""The place in a trainer that printed a value: the words around its name, with numbers masked.

The words also give it a label, such as validation or training. `series` chooses by the labels.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from evosearch.contract.steps import kinds_of

VALIDATION, TEST, PLAIN, TRAINING, BEST, REFERENCE = "validation", "test", "", "training", "best", "reference"
LABELS = (REFERENCE, BEST, TRAINING, PLAIN, TEST, VALIDATION)
"""From the least to the most likely to be the score."""
EVALUATION = "evaluation"
"""The label of a heading that names no data."""
FOLD, PART = "fold", "part"
"""The kinds of counter that say on which part of the data a value was measured."""
PARTS = {FOLD: FOLD} | dict.fromkeys(["class", "client", "task", "seed", "top"], PART)

_SPLITS = (
    r"(?:(?P<training>train(?:ing)?(?! (?:is |has )?(?:finished|complete|done|ended))(?<!after training))"
    r"|(?P<test>test(?:ing)?)|(?P<validation>val|vali|valid|validat(?:ion|ing|e)|dev|eval|evaluation|evaluating))"
)
_SPLIT_WORD = re.compile(
    rf"(?<![\w/.-]){_SPLITS}(?:_\d+'s|_inner|_set|_data)?(?![\w/-]|\.\w|[=:] ?[\d.]++(?! \[))"
    r"""(?!["']? *[=:] *(?:true|false|none|null)\b)"""  # a printed setting
)
_SPLIT_FIELD = re.compile(rf"""\b(?:split|mode|phase|stage|subset)["']? ?[=:] ?["']?{_SPLITS}\b""")
_SPLIT_AFTER = re.compile(rf"%? ?(?:[(\[]|on (?:the )?){_SPLITS}\b")
_SPLIT_FIRST = re.compile(rf"(?<![\d%] )(?<![\d%])[(\[]{_SPLITS}[)\]]")
_SPLIT_IN_NAME = re.compile(r"train|val|test|dev|learn", re.I)
_BEST = {"best", "max", "min", "maximum", "minimum", "highest", "lowest"}
_REFERENCE = re.compile(
    r"\b(?:target|goal|threshold|required|expected|prev|previous|baseline|chance|worst|std"
    r"|initial|untrained|sanity|zero.shot)\b"
)
_BEFORE_TRAINING = re.compile(r"namespace\(|\bsanity\b|\bbefore (?:training|fine)")
_WORD = re.compile(r"\w[\w./@-]*")
_OWN_WORDS = re.compile(r"""(?:(?<![\w'./@=-])[^\W\d][\w'@-]*+[ \t]++){0,4}[("']?$""")
# Words after a value that tell its place, unless they only say that the value is good.
_AFTER = re.compile(r"""^%? ?\(([a-z][a-z _-]*)\)|[=:] ?["']?([a-z_-]++)(?![\w./(=])""")
_REMARK = re.compile(r"best|sav|improv|new|^(?:true|false|none|null|yes|no|nan|inf)$")
_VOLATILE = re.compile(
    r"nan|inf|mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm"
)
_IS_A_NAME = re.compile(r"\d{3}|^(?=.{8}).*\d")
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

    def under(self, section: str) -> "Place":
        section = VALIDATION if section == EVALUATION else section
        return self._replace(
            full=f"{self.full} ({section})", short=f"{self.short} ({section})", label=section
        )


PATTERN = Place("pattern", "pattern")


def label_of_heading(line: str, name: str) -> str:
    """The label that a line without metrics, such as `Evaluating on the dev set`, gives to the next score."""
    words = line[-_LONGEST_HEADING:].lower()
    found = () if _REMARK.search(words) or _SPLIT_IN_NAME.search(name) else _SPLIT_WORD.finditer(words)
    splits = [EVALUATION if word[0].startswith("eval") else _split(word) for word in found]
    # "Start training" says nothing of the first score, but "Training results:" does.
    is_idle = splits == [TRAINING] and not words.endswith(":")
    return PLAIN if is_idle else functools.reduce(label_after, splits, PLAIN)


def label_after(earlier: str, later: str) -> str:
    """`Eval results` heads a validation, unless it follows `Evaluating on the test set`."""
    return TEST if (earlier, later) == (TEST, EVALUATION) else later


class Context(NamedTuple):
    """What a line says of all the metrics in it."""

    line: str
    counters: Sequence[str]
    is_running: bool
    bar_start: int | None
    values: frozenset[str]
    """The words that differ from one individual to the next."""

    def place_of(self, start: int, end: int, name: str) -> Place:
        """The place of the metric between `start` and `end`."""
        before, after = self.line[:start][-_LOOK_BACK:].lower(), self.line[end:][:_LOOK_BACK].lower()
        own = self._words_in((_OWN_WORDS.search(before[-60:]) or [""])[0])
        split = PLAIN if _SPLIT_IN_NAME.search(name) else _split_of(before, after)
        is_running = self.is_running or bool(_OF_A_BATCH.search(before))
        marks = [f"{kind} N" for kind in self.counters] + ["N/N"] * is_running
        said = [split] if split and not _SPLIT_WORD.search(" ".join(own)) else []
        later = [word for pair in _AFTER.findall(after) for word in pair if not _REMARK.search(word)]
        # The values on a bar come and go, so only its description counts.
        opening = before if self.bar_start is None else " ".join([self.line[: self.bar_start].lower(), *own])
        whole = [*marks, *self._words_in(opening), name, *self._words_in(" ".join(later)), *said]
        return Place(
            full="^" + " ".join(whole)[-_LONGEST_NAME:],
            short=" ".join([*marks, *said, *own, name])[-_LONGEST_NAME:],
            label=BEST if _BEST.intersection(own) else split,
            words=tuple(own),
            is_running=is_running,
            is_reference=bool(_REFERENCE.search(" ".join(own)) or _BEFORE_TRAINING.search(before)),
        )

    def _words_in(self, text: str) -> list[str]:
        """Without numbers, counters and dates. A run's name or a path is masked too."""
        words = (word.rstrip(".-") for word in _WORD.findall(text) if not word[0].isdigit())
        kept = (w for w in words if not (w in self.values or _VOLATILE.fullmatch(w) or kinds_of(w, None)))
        return ["N" if _IS_A_NAME.search(word) else word for word in kept]


def _split_of(before: str, after: str) -> str:
    if (follows := _SPLIT_AFTER.match(after)) and not _SPLIT_FIRST.search(before):
        return _split(follows)
    words = list(_SPLIT_WORD.finditer(before))
    return _split(words[-1] if words else _SPLIT_FIELD.search(before + after))


def _split(word: re.Match[str] | None) -> str:
    return (word and word.lastgroup) or PLAIN
