"""YAML as kubectl reads it, so that a file means the same with and without a cluster.

libyaml parses. What a bare word means is decided here, by the rules of the Go library inside kubectl:
`1e-5` is a number, `y` and `off` are booleans, `010` is 8, and `1:30` and `2026-01-01` are text.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from evosearch.errors import UserError

# The API server stores no object above 1.5 MiB, which has room for fewer values than this.
MAX_BYTES, _MAX_VALUES, _MAX_DEPTH = 3 * 2**20, 500_000, 100

_WORDS: dict[str, Any] = {
    spelling: meaning
    for meaning, words in ((True, "y yes true on"), (False, "n no false off"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})", re.I)
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?", re.I)
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
# Outside double quotes, a reader folds these as it does a newline.
_RARE_LINE_BREAK = re.compile("[\x85\u2028\u2029]")
_TEXT_TAG = "tag:yaml.org,2002:str"
# Mappings from parameters to their values, where null is a value like any other.
_HOLD_PARAMETERS = ("parameters", "try")
_SLIPS = {
    rb" *\t": "indent with spaces, not tabs",
    rb"```": "remove the ``` lines",
    rb"( *|.*:)\xc2\xa0": "replace the non-breaking spaces with plain ones",
}


def load_all(data: bytes, origin: str) -> list[Any]:
    """Every document that is not empty. A key without a value is left out, as the API server does."""
    if len(data) > MAX_BYTES:
        raise UserError(f"{origin}: is larger than {MAX_BYTES // 2**20} MiB")
    # JSON is all but a part of YAML: its surrogate pairs, for one, are not.
    if data.lstrip().startswith(b"{"):
        with contextlib.suppress(ValueError, RecursionError):
            return [_without_nulls(json.loads(data, object_pairs_hook=_json_object))]
    try:
        return [_without_nulls(document) for document in _Reader(data).documents() if document is not None]
    except yaml.MarkedYAMLError as error:
        assert error.problem_mark
        where = f"line {error.problem_mark.line + 1}, column {error.problem_mark.column + 1}"
        raise UserError(f"{origin}: {where}: {error.problem}{_advice(data, error)}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{origin}: byte {error.position}: {error.reason}; save it as UTF-8 text") from None


def dump(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def in_flow(value: Any) -> str:
    """On one line, as in `{name: lr, values: [1, 2]}`."""
    listed = yaml.dump([value], Dumper=_Dumper, sort_keys=False, default_flow_style=True, width=2**30)
    return listed.strip()[1:-1]


def bare_word(word: str) -> Any:
    if word in _WORDS:
        return _WORDS[word]
    if _NOT_FINITE.fullmatch(word):
        return float(word.replace(".", ""))
    digits = word if word.startswith("_") else word.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        return int(digits, 8 if match["octal"] else 0)
    if _FRACTION.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return number
    return word


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._events: Iterator[Any] = yaml.parse(data, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _value(self, event: Any, depth: int) -> Any:
        before = self._values
        self._values += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _mistake(event, f"*{event.anchor} names no earlier anchor; put text in quotes")
            value, size = self._anchors[event.anchor]
            self._values += size
        elif isinstance(event, yaml.ScalarEvent):
            is_text = event.tag == _TEXT_TAG or (event.style and not event.tag)
            value = event.value if is_text else bare_word(event.value)
        elif depth > _MAX_DEPTH:
            raise _mistake(event, f"is nested more than {_MAX_DEPTH} deep")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(depth + 1)
        if self._values > _MAX_VALUES:
            raise _mistake(event, f"expands to more than {_MAX_VALUES:,} values")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written = set()
        for event in self._until_end():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if key is None or isinstance(key, dict | list):
                raise _mistake(event, "a key must be text; put a value with braces in quotes")
            key = key if isinstance(key, str) else json.dumps(key)
            if key == "<<":
                for merged in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(merged, dict):
                        raise _mistake(event, "<< takes a mapping, or a list of them")
                    mapping |= merged
            elif key in written:
                raise _mistake(event, f"{key} is given twice")
            else:
                written.add(key)
                mapping[key] = value
        return mapping

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _without_nulls(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in _HOLD_PARAMETERS and isinstance(item, dict) else _without_nulls(item)
        for key, item in value.items()
        if item is not None
    }


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice, and the YAML reader will say where")
    return dict(pairs)


def _mistake(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _advice(data: bytes, error: yaml.MarkedYAMLError) -> str:
    assert error.problem_mark
    # The parser may only stumble on the line after the slip.
    lines = data.splitlines()[max(error.problem_mark.line - 1, 0) : error.problem_mark.line + 1]
    return next(
        (f"; {advice}" for slip, advice in _SLIPS.items() if any(map(re.compile(slip).match, lines))), ""
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if _RARE_LINE_BREAK.search(text) or not isinstance(bare_word(text), str):
            style = '"'
        elif "\n" in text:
            style = "|"
        return self.represent_scalar(_TEXT_TAG, text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
