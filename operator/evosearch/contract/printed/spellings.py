"""Metrics in one statement, as scripts spell them: `a=1`, `a: 1`, a dict, a table's row, or a pattern."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from evosearch.api.objective import compile_pattern
from evosearch.api.spec import SearchSpec
from evosearch.contract.nesting import is_a_list, is_ambiguous, names_ending_in
from evosearch.contract.printed.counters import EPOCH, NAMED, STEP

_START = r"(?<![\w./@])(?<!\w-)"
_NAME = r"[^\W\d][\w./@-]{0,62}+"
_NUMBER = r"(?i:[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?))"
_DECIMAL = r"(?i:[-+]?(?:\d*+\.\d++(?:e[-+]?\d++)?|\d++e-\d++|nan))"
# A number must not be the start of something longer: 0,93 is not 0, and neither are 1.2.3, 12:30 and 45/50.
_END = r"(?!\w|[.,:/]\d)"
_EQUALS = r"""["']?[ \t]{0,64}+[=:][ \t]{0,64}+"""
# It may sit in quotes, in np.float64(...) or tensor(...), or alone in tensor([...]).
_WRAPPER = r"""(?:[\w.]{1,20}\((?:\[++(?=[^\s,\]]{1,32}+\]\]*+[,)]))?)?["']?"""
_LIST = re.compile(rf"{_EQUALS}(?:[\w.]{{1,20}}\()?[\[(]++\s*+(?:[\w.]{{1,20}}\()?{_NUMBER}")
_BRACE = re.compile(r"""(?:["']([^"'{}]{1,63})["']\s{0,8}:\s{0,8})?\{|\}""")
_MEAN = re.compile(rf"\s{{0,8}}\(\s{{0,8}}({_DECIMAL})\)")
_RULES = " \t|│┃"
_DEEPEST = 8


class Value(NamedTuple):
    """One mention of a needed metric."""

    name: str
    number: float
    start: int
    is_loose: bool = False
    """Spelled as `name 0.5`, which may also be a piece of a sentence."""
    mean: float | None = None
    """The number in brackets in `0.5 (0.6)`."""


@dataclass(slots=True)
class Found:
    others: dict[str, float]
    needed: list[Value] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    """Why a needed metric that the statement names was not read."""
    counters: dict[str, float] = field(default_factory=dict)
    """What the pattern caught, by kind."""


class Spellings:
    def __init__(self, spec: SearchSpec) -> None:
        objective = spec.objective
        self._needed, self._score = spec.needed_metrics, objective.metric
        self._custom = compile_pattern(objective.pattern) if objective.pattern else None
        self._step_groups = [objective.step, STEP, EPOCH]
        groups = self._custom.groupindex if self._custom else {}
        self._named_step = objective.step or next((name for name in (STEP, EPOCH) if name in groups), None)
        # A needed name may hold anything, as in "Test accuracy" or "top-1 (%)".
        needed = "|".join(map(re.escape, sorted(self._needed, key=len, reverse=True)))
        self._names_needed = re.compile(rf"(?:{needed})")
        self._pair = re.compile(rf"{_START}({needed}|{_NAME}){_EQUALS}{_WRAPPER}({_NUMBER}){_END}")
        self._mention = re.compile(rf"{_START}({needed})(?![\w/@-])")
        self._loose_value = re.compile(
            rf"[ \t|│┃]{{1,64}}+({_DECIMAL}){_END}(?![ \t|│┃]++[\d.]++[ \t|│┃]*+$)"
        )
        self._row = re.compile(rf"({needed})[{_RULES}]{{2,}}+({_NUMBER})")

    def found_in(self, text: str, whole: str) -> Found:
        """`whole` is what the pattern sees: of a bar, more than its text."""
        has_pairs = "=" in text or ":" in text
        if has_pairs and text.count("{") > 1:
            found = self._nested(text)
        elif self._names_needed.search(text):
            found = self._sorted(text, [(pair[1], pair) for pair in self._pair.finditer(text)])
        else:
            found = Found({name: float(n) for name, n in self._pair.findall(text)} if has_pairs else {})
        if self._custom:
            self._apply_pattern(whole, found)
        return found

    def _sorted(self, text: str, pairs: list[tuple[str, re.Match[str]]]) -> Found:
        found = Found({})
        for name, pair in pairs:
            if name in self._needed:
                mean = _MEAN.match(text, pair.end())
                found.needed.append(Value(name, float(pair[2]), pair.start(), mean=mean and float(mean[1])))
            else:
                found.others[name[:63]] = float(pair[2])
        read = {value.name for value in found.needed} | {pair[1] for _, pair in pairs}
        if not read.issuperset(self._needed):
            self._add_other_spellings(text, found, read)
        return found

    def _add_other_spellings(self, text: str, found: Found, read: set[str]) -> None:
        if row := self._row.fullmatch(text.strip(_RULES)):
            found.needed.append(Value(row[1], float(row[2]), text.find(row[1])))
            return
        for mention in self._mention.finditer(text):
            name, start = mention[1], mention.start()
            if name in read:
                continue
            if loose := self._loose_value.match(text, mention.end()):
                mean = _MEAN.match(text, loose.end())
                found.needed.append(Value(name, float(loose[1]), start, True, mean and float(mean[1])))
            elif _LIST.match(text, mention.end()):
                found.faults[name] = is_a_list(name, text[start : start + 80])
            elif name not in found.faults and re.search(r"\d", text[mention.end() : mention.end() + 30]):
                found.faults[name] = (
                    f"It printed `{text[start : start + 80]}`, where no plain number follows {name}."
                    " objective.pattern reads other spellings."
                )

    def _nested(self, text: str) -> Found:
        """`{"val": {"loss": 1}}` gives `val/loss`, and `loss` too if nothing else is called so."""
        braces, keys, pairs = _BRACE.finditer(text), list[str](), []
        brace = next(braces, None)
        for pair in self._pair.finditer(text):
            while brace and brace.end() <= pair.start():
                keys = keys[:-1] if brace[0] == "}" else [*keys[-_DEEPEST:], brace[1] or ""]
                brace = next(braces, None)
            pairs.append(("/".join([*filter(None, keys), pair[1]]), pair))
        by_name = dict(pairs)
        ambiguous = {}
        for name in self._needed:
            longer = [] if name in by_name else names_ending_in(name, by_name)
            if len(longer) == 1:
                pairs.append((name, by_name[longer[0]]))
            elif longer:
                ambiguous[name] = is_ambiguous(name, longer)
        found = self._sorted(text, pairs)
        for name in self._needed:
            listed = "/" in name and re.search(
                rf"""["']{re.escape(name.rpartition("/")[2])}(?=["']:)""", text
            )
            if listed and name not in by_name and _LIST.match(text, listed.end()):
                found.faults[name] = is_a_list(name, text[listed.start() : listed.start() + 80])
        found.faults |= ambiguous
        return found

    def _apply_pattern(self, text: str, found: Found) -> None:
        # The pattern was given because the usual spellings are not the score.
        found.needed = [value for value in found.needed if value.name != self._score]
        found.faults.pop(self._score, None)
        for name, caught in dict(self._caught(text)).items():
            try:
                number = float(caught.strip().rstrip(",;:%|)]}'\"").removesuffix(".").lstrip("([{'\""))
            except ValueError:
                found.faults[name] = f"objective.pattern caught `{caught[:80]}`, which is not a number."
                continue
            if name in self._needed:
                found.needed = [value for value in found.needed if value.name != name]
                found.needed.append(Value(name, number, start=0))
            else:
                found.others[name[:63]] = number
                if name in self._step_groups and math.isfinite(number):
                    found.counters[NAMED if name == self._named_step else name] = number

    def _caught(self, text: str) -> Iterator[tuple[str, str]]:
        assert self._custom
        for match in self._custom.finditer(text):
            named = match.groupdict()
            yield from ((name, caught) for name, caught in named.items() if caught is not None)
            if self._score in named:
                continue
            # Of alternatives, only the groups that took part count.
            named_places = self._custom.groupindex.values()
            taken = [g for at, g in enumerate(match.groups(), 1) if g is not None and at not in named_places]
            taken = taken or [g for name, g in named.items() if g and name not in self._step_groups][:1]
            if len(taken) == 1 or (taken and re.fullmatch(rf"\s*{_NUMBER}\W*", taken[0])):
                yield self._score, taken[0]
            elif taken:
                yield taken[0].strip(), taken[1]
