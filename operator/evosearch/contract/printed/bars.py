"""Progress bars. A bar shows a value at every redraw, which does not make each redraw an evaluation."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

# " 3/40 [00:01<00:12, 3.1it/s, loss=0.5]", or "3it [00:01, 3.1it/s]" where the length is unknown.
_TQDM = re.compile(
    r"(?:\| ?(?P<done>[\d.]{1,12}+[kMG]?)/(?P<total>[\d.?]{1,12}+[kMG]?)|\dit) "
    r"\[\d\d?:\d\d[^,\]]{0,24}+,[^,\]]{0,32}+(?P<postfix>(?:[^\[\]]++|\[[^\[\]]{0,99}+\])*+)\]?"
)
_KERAS = re.compile(r" {0,12}(?P<done>\d{1,12})/(?P<total>\d{1,12}|Unknown) (?:━|\[[=>.]|(?<=n )[-\d])")
RICH_BAR = re.compile(r"[━╸╺] {1,12}\d{1,12}/(?P<total>\d{1,12}|--) {1,12}\d{1,3}:\d\d")
_EVALUATING = re.compile(r"\s*(?:val|eval)", re.IGNORECASE)
_PERCENTAGE = re.compile(r" {0,3}\d{1,3}%\|[^|]*+$")
_DIGITS = re.compile(r"[\d.]+")
_LONGEST_LABEL = 40


class Bar(NamedTuple):
    text: str
    """Its description and the values that it shows."""
    drawn: str
    """All of it."""
    total: str
    is_full: bool
    keeps_values: bool
    """Whether a value stays on it until it is replaced, as it does in all bars but those of Keras."""
    after: str = ""
    """What was printed behind it, since a bar does not end its line."""


def bar_in(line: str) -> Bar | None:
    if ("it" in line or "|" in line) and (bar := _TQDM.search(line)):
        description = _PERCENTAGE.sub("", line[: bar.start()])
        is_full = bar["done"] is not None and bar["done"] == bar["total"]
        text, drawn, after = f"{description} | {bar['postfix']}", line[: bar.end()], line[bar.end() :]
        return Bar(text, drawn, bar["total"] or "", is_full, True, after)
    if bar := _KERAS.match(line):
        # Backspaces show that this line is about to be drawn again.
        is_full = bar["done"] == bar["total"] and not line.endswith("\b") and "ETA:" not in line
        return Bar(line[bar.end() :].rstrip("\b"), line, bar["total"], is_full, False)
    if "━" in line and (bar := RICH_BAR.search(line)):
        # Into a pipe it is drawn once, when training is over. So it is never taken as news of an epoch's end.
        return Bar(line, line, bar["total"], False, True)
    return None


@dataclass
class BarState:
    label: str | None = None
    """Of the bar that shows the score."""
    shown: str = ""
    """That score, as text so that NaN equals itself."""
    has_evaluated: bool = False
    """Whether a bar for validation was drawn since the score was last shown."""

    def news(self, bar: Bar, score: float | None) -> Literal["none", "so far", "final"]:
        """What this redraw says of the score. One "so far" counts if nothing replaces it within its step."""
        if not bar.keeps_values:
            return "none" if score is None else "final" if bar.is_full else "so far"
        if score is None:
            if _EVALUATING.match(bar.text):
                self.has_evaluated = True
            elif self.shown and "=" not in bar.text and _label(bar) == self.label:
                self.shown = ""  # a new bar, which has kept nothing
            return "none"
        has_changed, has_evaluated = repr(score) != self.shown, self.has_evaluated
        self.shown, self.has_evaluated = repr(score), False
        if has_changed:
            self.label = _label(bar)
            return "final" if bar.is_full else "so far"
        # Either the evaluation gave the same score again, or the bar has yet to show the new one.
        return "so far" if has_evaluated else "none"


def _label(bar: Bar) -> str:
    """What tells it from the other bars, in every epoch: its description's words and its length."""
    description = re.split("[:|]", bar.text, maxsplit=1)[0]
    return f"{_DIGITS.sub('', description).strip()[:_LONGEST_LABEL]}/{bar.total}"
