"""Which of a log's counters is its step.

The first score decides where it can. Where it has several counters, or one that may be an echoed setting,
it stays off the curve until the log shows which of them moves. `report()` follows the same rules.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from evosearch.contract.printed.counters import EPOCH, KINDS, NAMED, STEP, Counter
from evosearch.contract.printed.tracks import Track, advance
from evosearch.contract.readings import Readings

_COUNT = "count"
_RECENT_POINTS = 4


@dataclass
class FirstScore:
    score: float
    counters: dict[str, float]
    is_stepped: bool
    """Whether one of those is sure to be a step, and no setting."""
    prefers_step: bool
    times: int = 1


@dataclass
class StepsState:
    tracks: dict[str, Track] = field(default_factory=dict)
    """The one that was printed last comes last."""
    chosen: str | None = None
    first: FirstScore | None = None
    """Until a counter is chosen."""
    recent: list[tuple[float, float]] = field(default_factory=list)
    replaced: int = 0
    """How many scores gave way to another at the same step."""


class Steps:
    def __init__(self, state: StepsState, readings: Readings) -> None:
        self._state, self._readings, self._name = state, readings, readings.spec.objective.step
        if readings.spec.objective.counts_steps:
            state.chosen = _COUNT

    @property
    def is_counting(self) -> bool:
        first = self._state.first
        return self._state.chosen == _COUNT or bool(first and not first.counters and not self._name)

    @property
    def has_counter(self) -> bool:
        return bool(self._state.tracks)

    def note(self, counters: dict[str, Counter], has_score: bool, stands_alone: bool) -> None:
        state = self._state
        advance(state.tracks, counters, stands_alone, must_rise=has_score and not state.chosen)
        if state.first and not has_score and (kind := self._evident_kind(state.first)):
            self._choose(kind)

    def step_of(self, counters: Collection[str]) -> float | None:
        """Of metrics that came without a score, where the log leaves no doubt of it."""
        track = self._state.tracks.get(self._state.chosen or "")
        return track.step if track and (self._state.chosen in counters or track.stands_alone) else None

    def add(self, metrics: dict[str, float], own: Collection[str]) -> None:
        """An evaluation. `own` are the counters that were printed with it."""
        state, score = self._state, metrics[self._readings.spec.objective.metric]
        if not state.chosen and not state.first:
            self._add_first(metrics, score, own)
            return
        if state.first and not (kind := self._kind_at_next_score(state.first, score)):
            state.first.times += 1
            if self.is_counting:
                self._readings.add(metrics)
            return
        if state.first:
            self._choose(kind or _COUNT)
        self._add_point(metrics, score)

    def withdraw(self) -> None:
        """The scores so far were something else."""
        self._readings.withdraw_curve()
        self._state.first, self._state.recent, self._state.replaced = None, [], 0
        self._state.chosen = _COUNT if self._name == "" else None

    def close(self) -> None:
        if first := self._state.first:
            is_step = first.counters and (first.is_stepped or first.times == 1)
            self._choose(self._preferred(first) if is_step else _COUNT)

    def _add_first(self, metrics: dict[str, float], score: float, own: Collection[str]) -> None:
        state, tracks = self._state, self._state.tracks
        if NAMED in tracks or self._name:
            kinds = [NAMED] if NAMED in tracks else []
        else:
            kinds = [kind for kind in KINDS if kind in tracks and (not own or kind in own or kind == EPOCH)]
        is_stepped = any(kind in own or kind == NAMED or tracks[kind].is_heading for kind in kinds)
        if is_stepped and (len(kinds) == 1 or EPOCH not in kinds):
            state.chosen = kinds[0]
            self._add_point(metrics, score)
            return
        prefers_step = STEP in kinds and (STEP in own or list(tracks)[-1] == STEP)
        state.first = FirstScore(score, {kind: tracks[kind].step for kind in kinds}, is_stepped, prefers_step)
        if self.is_counting:
            self._readings.add(metrics)
        else:
            self._readings.hold(metrics)

    def _evident_kind(self, first: FirstScore) -> str | None:
        """The step, if the lines since the first score show it."""
        tracks = self._state.tracks
        risen = [kind for kind, was in first.counters.items() if kind in tracks and tracks[kind].step > was]
        if EPOCH not in first.counters:
            return risen[0] if risen and len(first.counters) == 1 else None
        if EPOCH not in risen:
            return None
        if not first.prefers_step or STEP not in tracks or tracks[STEP].carried:
            return EPOCH
        return STEP if STEP in risen and tracks[STEP].epoch == tracks[EPOCH].value else None

    def _kind_at_next_score(self, first: FirstScore, score: float) -> str | None:
        """None if this is the first score again, as each rank prints it."""
        tracks = self._state.tracks
        kinds = [NAMED] if self._name or NAMED in tracks else KINDS
        moved = [kind for kind in kinds if kind in tracks and tracks[kind].step != first.counters.get(kind)]
        if moved:
            return self._evident_kind(first) or next((k for k in moved if k in first.counters), moved[0])
        if repr(score) == repr(first.score):
            return None
        return self._preferred(first) if first.is_stepped else _COUNT

    def _preferred(self, first: FirstScore) -> str:
        step = self._state.tracks.get(STEP)
        return (
            STEP if first.prefers_step and step and not step.carried else next(iter(first.counters), _COUNT)
        )

    def _choose(self, kind: str) -> None:
        state, readings, first = self._state, self._readings, self._state.first
        assert first
        was_counting = self.is_counting
        state.chosen, state.first = kind, None
        if kind == _COUNT:
            if self._name:
                readings.warn(
                    "step",
                    f"objective.step is {self._name}, which the log does not give with its first scores."
                    " They are counted instead.",
                )
            if not was_counting:
                readings.place(1)
                for _ in range(first.times - 1):
                    readings.add({readings.spec.objective.metric: first.score})
        elif was_counting:
            readings.withdraw_curve()  # it was an evaluation before training began
        elif kind in state.tracks and first.counters.get(kind, math.inf) <= state.tracks[kind].step:
            readings.place(first.counters[kind])
            self._remember(first.counters[kind], first.score)
        if EPOCH in first.counters and kind not in (EPOCH, STEP, _COUNT) and readings.spec.early_stopping:
            readings.warn(
                "step",
                f"It gave several scores in one epoch, so its step is the {kind}. Name the step in"
                " objective.step if other individuals give only one.",
            )

    def _add_point(self, metrics: dict[str, float], score: float) -> None:
        state, readings = self._state, self._readings
        if not (track := state.tracks.get(state.chosen or "")):
            readings.add(metrics)
            return
        readings.state.last_step = track.last_step
        if (track.step, score) in state.recent[:-1] and track.step < state.recent[-1][0]:
            readings.add_final(metrics)  # from a rank that lags, or a summary that repeats the best epoch
            return
        readings.add(metrics, track.step)
        self._remember(track.step, score)

    def _remember(self, step: float, score: float) -> None:
        state = self._state
        if state.recent and state.recent[-1][0] == step:
            # A closing table repeats the last score with fewer digits.
            state.replaced += not math.isclose(state.recent.pop()[1], score, rel_tol=0.01, abs_tol=1e-4)
            if state.replaced == 3:
                self._readings.warn(
                    "crowded",
                    f"It gave several scores at one step, such as {step:g}, and the curve keeps one."
                    ' If each is an evaluation, name a finer step in objective.step, or "" to count them.'
                    " If some are not, choose with objective.pattern.",
                )
        if math.isfinite(score):
            state.recent = [*state.recent[1 - _RECENT_POINTS :], (step, score)]
