"""The one rule that says at which step a score was measured, whichever way it was reported.

A trainer may keep several counters. The first score decides between them where it can. Where it comes with
an epoch and another counter, or after a number that may be an echoed setting, the next score shows which of
them moves.
"""

import functools
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

EPOCH, GLOBAL_STEP, STEP, NAMED, COUNT = "epoch", "global_step", "step", "named", "count"
SPELLINGS = {
    EPOCH: r"epoch(?:_(?:num|idx|id))?|ep",
    GLOBAL_STEP: r"global[_ ]?steps?|(?:num_)?updates?|total[_ ](?:time)?steps",
    STEP: r"step",
    "iteration": r"iter(?:ation)?|itr",
    "round": r"round|episode",
}
"""The names of each kind of counter. Where several could be the step, the earlier one is."""
PREFIX = r"(?:(?:cur|current|train|training|trainer)[_/])?"

Counters = dict[str, float]
"""By kind. The counter that `objective.step` names is also there as `NAMED`."""


@functools.lru_cache(4096)
def kinds_of(name: str, step_name: str | None) -> tuple[str, ...]:
    """The kinds of counter that a metric of this name is. Most metrics are none."""
    usual, named = (
        tuple(kind for kind, names in SPELLINGS.items() if re.fullmatch(f"{PREFIX}(?:{names})", text.lower()))
        for text in (name, step_name or "")
    )
    is_named = step_name and (name.lower() == step_name.lower() or (usual and usual == named))
    return (*usual, NAMED) if is_named else usual


def counters_among(metrics: Mapping[str, float], step_name: str | None) -> Counters:
    counters: Counters = {}
    for name, value in metrics.items():
        for kind in kinds_of(name, step_name):
            if 0 <= value < math.inf and (kind not in counters or name == step_name):
                counters[kind] = value
    return counters


@dataclass
class FirstScore:
    score: float
    at: Counters
    """The counters that could be its step."""
    is_stepped: bool
    """Whether one of those is sure to be a step, and no setting."""
    has_trained: bool
    """Whether it came with a count of updates above 0."""
    times: int = 1
    """How often it was reported, as each rank of a distributed training may do."""

    def was_a_check(self, at: Counters, kind: str) -> bool:
        """Whether the next score shows that this one was measured before training, as in a sanity check."""
        if kind not in self.at or (at[kind] < self.at[kind] and not self.is_stepped):
            return True
        if at[kind] <= self.at[kind]:
            return at[kind] == self.at[kind] and not self.has_trained
        is_same_epoch = EPOCH in self.at and at[EPOCH] == self.at[EPOCH]
        return self.at.get(GLOBAL_STEP) == 0 or (is_same_epoch and self.at[kind] == 0)


@dataclass
class Steps:
    """Where a trainer's counters stand, and which of them is its step."""

    at: Counters = field(default_factory=dict)
    """With the counts of earlier epochs added, if a counter starts again in each."""
    carried: Counters = field(default_factory=dict)
    epoch_of: Counters = field(default_factory=dict)
    """The epoch in which each counter was last reported."""
    totals: Counters = field(default_factory=dict)
    """Where each will end, if the trainer has said so, as in `Epoch 2/3`."""
    announced: str = ""
    """The kind whose value came as a heading, such as `Epoch 3`, so that all that follows belongs to it."""
    chosen: str | None = None
    first: FirstScore | None = None
    """It is kept until the second evaluation."""

    def note(self, counters: Counters, has_score: bool, is_heading: bool = False) -> None:
        at = self.at
        epoch = counters.get(EPOCH, at.get(EPOCH))
        for kind, value in counters.items():
            if epoch is not None and kind != EPOCH and kind in SPELLINGS:
                value += self._carried(kind, value, epoch, must_rise=has_score and not self.chosen)
            if at.get(kind) != value:
                at[kind] = value
                if is_heading or self.announced == kind:
                    self.announced = kind if is_heading else ""

    def begin(self, score: float, own: Collection[str], at: Counters, step_name: str | None) -> FirstScore:
        """Note the first score, and choose the step if it leaves no doubt. `own` came with the score."""
        usual = [kind for kind in SPELLINGS if kind in at and (not own or kind in own or kind == EPOCH)]
        kinds = [NAMED] if NAMED in at else [] if step_name else usual
        is_stepped = any(kind in own or kind == NAMED or kind == self.announced == EPOCH for kind in kinds)
        if is_stepped and (len(kinds) == 1 or EPOCH not in kinds):
            self.chosen = kinds[0]
        has_trained = any(at.get(kind) for kind in own if kind in SPELLINGS and kind != EPOCH)
        self.first = FirstScore(score, {kind: at[kind] for kind in kinds}, is_stepped, has_trained)
        return self.first

    def preferred(self, first: FirstScore) -> list[str]:
        """The kinds that could be the step, the likeliest first. A `step` that keeps rising leads."""
        return [*sorted(first.at, key=lambda kind: kind != STEP or kind in self.carried), COUNT]

    def kind_that_moved(
        self, first: FirstScore, own: Collection[str], at: Counters, name: str | None
    ) -> str | None:
        """The step, if a counter has moved since the first score."""
        usual = [NAMED] if name or NAMED in at else [*self.preferred(first), *SPELLINGS]
        kinds = [self.chosen] if self.chosen else usual
        moved = [kind for kind in kinds if kind in at and at[kind] != first.at.get(kind)]
        if moved and not first.at and moved[0] not in (*own, NAMED) and self.announced not in moved:
            return COUNT  # the counter follows its score, as in `epoch 1 done`
        return moved[0] if moved else None

    def _carried(self, kind: str, value: float, epoch: float, must_rise: bool) -> float:
        carried = self.carried.get(kind, 0)
        if epoch > self.epoch_of.get(kind, epoch):
            before = self.at[kind] - carried
            if value < before or (must_rise and value == before):
                carried = self.carried[kind] = carried + before + (value == 0)
        self.epoch_of[kind] = epoch
        return carried
