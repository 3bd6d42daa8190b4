"""Katib's `metricsFormat`, or its default, as the objective's `pattern`."""

import re

import re2

from evosearch.api.objective import compile_pattern
from evosearch.katib.experiment import Notes

_PATH = "spec.metricsCollectorSpec.source.filter.metricsFormat"
# Katib's default takes `name=value` alone. A name is a run of \w, | and -, so `val/accuracy` is `accuracy`.
_DEFAULT = r"(?:^|[^\w|-]){name}\s*=\s*([+-]?(?:\d*\.)?\d+(?:[Ee][+-]?\d+)?|(?i:nan)\b)"


def pattern_of(formats: list[str], metric: str, notes: Notes) -> str:
    if not formats:
        return _DEFAULT.format(name=re.escape(metric))
    # Katib goes by a group's position, whatever its name.
    formats = [re.sub(r"\(\?P?<\w+>", "(", text) for text in formats]
    for position, text in enumerate(formats):
        try:
            if compile_pattern(text).groups < 2:
                notes.refuse(f"{_PATH}[{position}]", "needs two groups: the metric's name and its value")
        except re2.error as error:
            notes.refuse(f"{_PATH}[{position}]", f"is not an RE2 expression: {error.args[0].decode()}")
    return formats[0] if len(formats) == 1 else "|".join(f"(?:{text})" for text in formats)
