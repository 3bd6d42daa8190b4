"""One name for several things: `train loss` and `val loss`, `acc` and `best acc`, or the `acc` of each rank.

The words before a value say what it is. Of the kinds of value that a log holds, only the foremost is read.
"""

import functools
import re
from enum import IntEnum
from typing import NamedTuple

from evosearch.contract.printed.shapes import shape_of
from evosearch.contract.printed.spellings import Value


class Role(IntEnum):
    SETTING = 0
    BEST = 1
    TRAINING = 2
    PLAIN = 3
    TEST = 4
    VALIDATION = 5


class Standing(NamedTuple):
    """Of two, the greater is read."""

    is_plainly_spelled: bool
    role: Role
    minus_rank: int = 0

    @property
    def may_be_outdone(self) -> bool:
        return not self.is_plainly_spelled or self.role < Role.PLAIN


FOREMOST = Standing(True, Role.PLAIN)
"""Of a value that `objective.pattern` caught, since the user has said which is meant."""

_TRAINING = r"train(?:ing)?(?! (?:is |has )?(?:finished|complete|done|ended))(?<!after training)"
_ROLES = rf"(?:({_TRAINING})|(test(?:ing)?)|(val|valid|validation|validating|dev|eval|evaluation))"
_ROLE_OF_GROUP = {1: Role.TRAINING, 2: Role.TEST, 3: Role.VALIDATION}
_ROLE_WORD = re.compile(
    rf"(?<![\w/.-]){_ROLES}(?:_\d+'s|_inner|_set|_data)?(?![\w/-]|\.\w|[=:] ?[\d.]++(?! \[))"
)
_ROLE_FIELD = re.compile(
    rf"""(?:\b(?:split|mode|phase|stage|subset)["']? ?[=:] ?["']?|\((?=\w+\))){_ROLES}\b"""
)
_HEADING = re.compile(rf"\W{{0,8}}{_ROLES}(?: (?:results?|metrics|scores|set))?:")
_ROLE_IN_NAME = re.compile(r"train|val|test|dev|learn")
_BEST = re.compile(r"\b(?:best|max|min|highest|lowest|previous|prev|target)(?:[ \t]+[a-z'@-]+){0,3}[ \t(]+$")
# As torchrun, mpirun, srun and loggers label the lines of each process.
_RANK = re.compile(
    r"\[(?:rank|default)[ :=_]{0,2}(\d{1,6})\b|^rank[ :=]{0,2}(\d{1,6})\b"
    r"|^\[\d+,(\d{1,6})\]<|^ {0,3}(\d{1,4}): (?:epoch|step)\b"
)
_LOOK_BACK = 200
_WORDS = {
    Role.TRAINING: "training",
    Role.PLAIN: "unlabelled",
    Role.TEST: "test",
    Role.VALIDATION: "validation",
}


def role_of_heading(text: str) -> Role | None:
    """Of a line such as `Validation results:`, for the indented lines under it."""
    return _role_of(_HEADING.fullmatch(text[:60].lower()))


def standing_of(value: Value, text: str, heading: Role | None) -> Standing:
    before = text[max(value.start - _LOOK_BACK, 0) : value.start].lower()
    role, rank_digits = _read_words(shape_of(before), value.name)
    if role is None:
        role = _role_in_field(shape_of(text[:_LOOK_BACK])) or heading
    return Standing(not value.is_loose, Role.PLAIN if role is None else role, -int(before[rank_digits] or 0))


def doubt_about(name: str, one: Standing, other: Standing) -> str | None:
    """What to tell the user of a log that holds both."""
    ignored, read = sorted([one, other])
    if not (read.role != ignored.role and {read.role, ignored.role} <= _WORDS.keys()):
        return None
    if read.is_plainly_spelled != ignored.is_plainly_spelled and ignored.role < read.role:
        return None
    return (
        f"The name {name} is ambiguous: the log has {_WORDS[read.role]} and {_WORDS[ignored.role]} values of"
        f" it. The {_WORDS[read.role]} values are read; objective.pattern can choose others."
    )


@functools.lru_cache
def _read_words(before: str, name: str) -> tuple[Role | None, slice]:
    """The role that they give the value, and where its rank stands."""
    rank = _RANK.search(before)
    rank_digits = slice(*rank.span(rank.lastindex or 0)) if rank else slice(0)
    if "namespace(" in before:
        return Role.SETTING, rank_digits
    if _BEST.search(before[-60:]):
        return Role.BEST, rank_digits
    if _ROLE_IN_NAME.search(name.lower()):
        return Role.PLAIN, rank_digits
    words = list(_ROLE_WORD.finditer(before))
    return _role_of(words[-1] if words else None), rank_digits


@functools.lru_cache
def _role_in_field(shape: str) -> Role | None:
    return _role_of(_ROLE_FIELD.search(shape))


def _role_of(word: re.Match[str] | None) -> Role | None:
    return _ROLE_OF_GROUP[word.lastindex or 1] if word else None
