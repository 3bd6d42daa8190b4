"""What a search aims for, and when it gives up on an individual."""

import hashlib
import json
import math
import re
import shlex
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import re2
from pydantic import Field, field_validator, model_validator

from evosearch.api.base import WHOLE, FieldError, Json, MetricName, Model, Record, cel
from evosearch.api.direction import Direction, direction_of

MAX_CANDIDATES = 20
StoppingPolicy = Literal["Adaptive", "Halving"]


def compile_pattern(pattern: str) -> Any:
    """RE2 matches in linear time, so no user's pattern can stall the operator."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def _usual_direction(fields: dict[str, Any]) -> Direction:
    # A new search is refused if its metric's name does not tell.
    return direction_of(fields.get("metric", "")) or "Maximize"


class Goal(Model):
    metric: MetricName
    """The name under which the trainer reports it."""
    direction: Direction = Field(default_factory=_usual_direction)
    """Whether higher or lower is better. If absent, Minimize for a name that is known as a cost, such as
    `val_loss`, `wer` or `latency`, and Maximize for a gain, such as `accuracy`, `reward` or `score`. Any
    other name needs it."""

    @property
    def is_direction_written(self) -> bool:
        return "direction" in self.model_fields_set

    def gain(self, value: float) -> float:
        """The value, signed so that higher is better."""
        return value if self.direction == "Maximize" else -value


class Objective(Goal):
    model_config = cel(
        (
            "!has(self.window) || (has(self.aggregate) && self.aggregate == 'Mean')",
            "window needs aggregate: Mean",
        )
    )

    target: float | None = None
    """The search ends as soon as a score is this good."""
    aggregate: Literal["Last", "Best", "Mean"] = "Last"
    """Which value is the score when a trainer reports several. Mean suits a noisy score, such as an
    episode's return."""
    window: Annotated[int, Field(ge=1, le=1000), WHOLE] | None = None
    """For Mean: how many of the last scores are averaged. If absent, all are."""
    series: Annotated[str, Field(min_length=1, max_length=255)] | None = None
    """Which of a log's series of this metric is the score, as a search's question or `validate --log` names
    it. If absent, it is chosen from the first log."""
    step: Annotated[str, Field(max_length=63)] | None = None
    """The name of the step, where a trainer reports several. With `""`, its scores are counted instead."""
    pattern: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    """An RE2 expression that finds metrics in a log line. One group is the score; two are a metric's name
    and its value; named groups are the metrics of those names."""

    @field_validator("pattern")
    @classmethod
    def _captures_a_value(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        try:
            compiled = compile_pattern(pattern)
        except re2.error as error:
            raise ValueError(f"is not an RE2 expression: {error.args[0].decode()}") from None
        if not compiled.groups:
            raise ValueError(r"needs a group around the number, as in 'score is (\S+)'")
        return pattern

    @model_validator(mode="after")
    def _averages_its_window(self) -> Self:
        if self.window and self.aggregate != "Mean":
            raise FieldError("window", "needs aggregate: Mean")
        return self

    @property
    def digest(self) -> str:
        """A digest of the fields that say how a trainer's output becomes a score."""
        return hashlib.sha256(
            self.model_dump_json(exclude={"target"}, exclude_none=True).encode()
        ).hexdigest()[:8]

    @property
    def counts_steps(self) -> bool:
        return self.step == ""


def _as_yaml(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w /@>-]{4,}", text) and text.lower() != "false"
    return text if is_plain else json.dumps(text or None, ensure_ascii=False)


class Candidate(Record):
    setting: dict[str, str]
    """The fields of `objective` that make it the score. An empty one is to be removed."""
    sample: str
    """The last line that gave it."""
    last: float | None = None
    """Its last value, if that was finite."""

    @classmethod
    def of(cls, setting: dict[str, str], sample: str, last: float) -> Self:
        shown = "".join(filter(str.isprintable, " ".join(sample.split())))
        return cls(setting=setting, sample=shown, last=last if math.isfinite(last) else None)

    @property
    def changes(self) -> Json:
        """The setting as a merge patch of `objective`."""
        return {field: value or None for field, value in self.setting.items()}

    @property
    def options(self) -> str:
        """The setting as options of `evosearch run`."""
        texts = (f"objective.{f}={_as_yaml(value)}" for f, value in self.setting.items())
        return " ".join(f"--set {shlex.quote(text)}" for text in texts)

    def __str__(self) -> str:
        fields = (
            f"objective.{f}: {value}" if value else f"no objective.{f}" for f, value in self.setting.items()
        )
        last = "" if self.last is None else f"{self.last:g} "
        return f"`{'` and `'.join(fields)}` reads {last}from `{self.sample}`."


class Question(Record):
    message: str
    """Which individual has no score, and why."""
    candidates: Annotated[tuple[Candidate, ...], Field(max_length=MAX_CANDIDATES)] = ()
    """What its output holds that could be the score."""
    about: str = ""
    """The objective under which it was asked. When that changes, the question is answered."""
    trainer: str | None = None
    """A digest of the trainer. When that changes, the individual is trained again."""
    since: datetime | None = None
    """When the attempt began whose output is in question."""


class Constraint(Model):
    model_config = cel(("has(self.min) || has(self.max)", "a constraint needs min or max"))

    metric: MetricName
    """The metric that is bounded."""
    min: float | None = None
    """The lowest value allowed."""
    max: float | None = None
    """The highest value allowed."""

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise FieldError("max", "a constraint needs min or max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise FieldError("min", f"{self.min:g} is above max {self.max:g}")
        return self

    def violation(self, value: float) -> float:
        """How far the value lies outside, as a share of the bound it crosses."""
        if self.min is not None and value < self.min:
            return (self.min - value) / (abs(self.min) or 1)
        if self.max is not None and value > self.max:
            return (value - self.max) / (abs(self.max) or 1)
        return 0


def _implied_policy(fields: dict[str, Any]) -> StoppingPolicy:
    return "Halving" if fields.get("min_steps") or fields.get("reduction_factor") else "Adaptive"


class EarlyStopping(Model):
    model_config = cel(
        (
            "!has(self.policy) || self.policy == 'Halving'"
            " || !(has(self.minSteps) || has(self.reductionFactor))",
            "minSteps and reductionFactor apply to policy Halving alone",
        )
    )

    min_steps: Annotated[float, Field(gt=0)] | None = None
    """For Halving: the step of the first comparison, 1 if absent."""
    reduction_factor: Annotated[int, Field(ge=2, le=16), WHOLE] | None = None
    """For Halving: one in this many goes on at each comparison, and the next comes this many times as late.
    3 if absent."""
    policy: StoppingPolicy = Field(default_factory=_implied_policy)
    """Adaptive compares an individual with the best ones so far, and needs no setting. Halving is
    asynchronous successive halving. If absent, Adaptive, unless `minSteps` or `reductionFactor` is set."""
    max_steps: Annotated[float, Field(gt=0)] | None = None
    """A full training's length. Nobody is stopped at this step or later. A step is what the trainer reports
    as `step` or `epoch`, or else the count of its scores so far."""

    @model_validator(mode="after")
    def _suits_the_policy(self) -> Self:
        if self.policy == "Adaptive":
            for field, value in (("minSteps", self.min_steps), ("reductionFactor", self.reduction_factor)):
                if value is not None:
                    raise FieldError(field, "applies to policy Halving alone; remove it, or remove policy")
        elif self.max_steps is not None and self.max_steps <= self.first_rung:
            raise FieldError("maxSteps", "must be above minSteps, or nobody could be stopped")
        return self

    @property
    def first_rung(self) -> float:
        return self.min_steps or 1
