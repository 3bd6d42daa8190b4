"""Whether the best lies at the edge of a range, and the wider range that the search could go on with.

That the best is near an edge means little alone. A parameter that does nothing lies anywhere, and GP-UCB
likes corners. So the model of the score must also put the best value there, and be sure that
some other value is worse.
"""

import contextlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from evosearch.api.base import Json, Parameters, seconds
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.api.parameters import Parameter, plain
from evosearch.api.reasons import Reason
from evosearch.api.spec import MAX_INDIVIDUALS, SearchSpec
from evosearch.report.analysis.axes import Numbers
from evosearch.report.analysis.evidence import breaks_a_constraint
from evosearch.report.analysis.model import ScoreModel
from evosearch.report.figure import chosen
from evosearch.report.progress import finished_count
from evosearch.report.wording import brief, duration
from evosearch.sources import Snapshot
from evosearch.space.codecs import Choice, number_codec
from evosearch.space.ruled import RuledSpace

# Shares of a range: how near to the edge the best must lie, how near any individual must have come, how near
# to that one the model's best value must lie, and over what stretch a steep slope shows.
_NEAR, _REACHED, _AT, _STRETCH = 0.2, 0.1, 0.02, 0.25
_OUTWARDS = {"bottom": -1, "top": 1}


@dataclass(frozen=True)
class Edge:
    parameter: str
    side: str
    """Top or bottom."""
    best: float
    bound: float
    wider: float
    """The bound that is offered in its place."""
    changes: Json
    """The fields of the parameter that make it so."""

    @property
    def message(self) -> str:
        where = "at" if self.best == self.bound else "near"
        return (
            f"The best {self.parameter}, {self.best:.5g}, is {where} the {self.side} of its range, and the"
            f" score improves towards that end. The range could end at {brief(self.wider)}"
            f" in place of {brief(self.bound)}."
        )


def edges_of(snapshot: Snapshot, model: ScoreModel | None = None) -> list[Edge]:
    """Return the edges towards which the score improves. A model is fitted only if one is needed."""
    suspects = _suspects(snapshot)
    if not (suspects and (model := model or ScoreModel.of(snapshot)) and model.is_reliable):
        return []
    return [edge for span, edge in suspects if _improves(model, span, edge)]


def bounds_touched(snapshot: Snapshot, edges: Sequence[Edge]) -> list[Edge]:
    """Return the other movable bounds on which the best lies, where that may well be chance."""
    return [edge for _, edge in _suspects(snapshot) if edge.best == edge.bound and edge not in edges]


def _suspects(snapshot: Snapshot) -> list[tuple["_Range", Edge]]:
    """Return the edges that the best is near, and beyond which the search could go."""
    spec, best = snapshot.spec, chosen(snapshot)
    if not best or snapshot.state.reason == Reason.TARGET_REACHED:
        return []
    # Under PBT, the others are settled when a network is founded.
    free = spec.algorithm.pbt.perturbed(spec.parameters) if spec.algorithm.inherits else best.spec.parameters
    ranges = [_Range.of(parameter) for parameter in spec.parameters if parameter.name in free]
    return [
        (span, edge)
        for span in filter(None, ranges)
        for side in _OUTWARDS
        if (edge := span.edge(side, best.spec.parameters))
        and _rules_allow(spec, span, edge, best)
        and _is_open(spec, snapshot.tried, edge)
    ]


def widening(snapshot: Snapshot, edges: Sequence[Edge]) -> dict[str, str]:
    """Return the settings of `evosearch edit` that widen these ranges, as values by path.

    A search that has ended is also given room for half as much again as it has spent.
    """
    settings = {
        f"parameters[{edge.parameter}].{field}": json.dumps(value, separators=(",", ":"))
        for edge in edges
        for field, value in edge.changes.items()
    }
    status, limits = snapshot.status, snapshot.spec.budget.to_json()
    if not (edges and status.completion_time):
        return settings
    wanted: dict[str, Any] = {
        "maxIndividuals": min(math.ceil(1.5 * finished_count(status)), MAX_INDIVIDUALS),
        "maxGenerations": math.ceil(1.5 * status.generation),
        "maxGpuHours": float(f"{1.5 * (status.gpu_hours + status.idle_gpu_hours):.3g}"),
    }
    settings |= {f"budget.{name}": str(n) for name, n in wanted.items() if n > limits.get(name, math.inf)}
    time = math.ceil(1.5 * status.elapsed(snapshot.time))
    if "maxDuration" in limits and time > seconds(limits["maxDuration"]):
        settings["budget.maxDuration"] = duration(time)
    return settings


@dataclass(frozen=True)
class _Range:
    """The values of a Real, an Integer or a Choice of numbers, if there are more than two."""

    parameter: Parameter
    low: float
    high: float
    listed: list[float]
    """Those of a Choice, in order."""

    @classmethod
    def of(cls, parameter: Parameter) -> "_Range | None":
        if parameter.type in ("Real", "Integer"):
            low, middle, high = (number_codec(parameter).decode([at]) for at in (0, 0.5, 1))
            return cls(parameter, low, high, []) if low < middle < high else None
        if parameter.type == "Choice" and (choice := Choice(parameter)).ordered and len(choice.options) > 2:
            return cls(parameter, choice.options[0], choice.options[-1], choice.options)
        return None

    def distance(self, side: str, value: float) -> float:
        """From that end, as a share of the range."""
        if self.listed:
            return float(value != self.bound(side))
        # 0.01 is not near the bottom of 0.001 to 1, even on a linear scale.
        is_log = self.parameter.scale == "Log" or side == "bottom"
        [position] = Numbers.of([self.low, self.high], is_log).positions([value])
        return float(position if side == "bottom" else 1 - position)

    def bound(self, side: str) -> float:
        return self.low if side == "bottom" else self.high

    def edge(self, side: str, best: Parameters) -> Edge | None:
        """Return the edge, if the best is near it and it is no natural bound."""
        name, bound = self.parameter.name, self.bound(side)
        value = best.get(name)
        if not isinstance(value, int | float) or self.distance(side, value) > _NEAR:
            return None
        if (wider := self._beyond(side)) == bound:
            return None
        field = {"values": sorted([*self.listed, wider])} if self.listed else {}
        return Edge(
            name, side, value, bound, wider, field or {"min" if side == "bottom" else "max": plain(wider)}
        )

    def _beyond(self, side: str) -> float:
        """Return a bound further out, or the same one if it is natural.

        The spec does not say what a parameter means, so its bounds have to. No value reaches or crosses 0,
        since sizes and rates cannot. What lies within 1 of zero may be a share, and stays below 1, unless it
        spans decades as rates and penalties do.
        """
        parameter, bound, outwards = self.parameter, self.bound(side), _OUTWARDS[side]
        is_whole = all(type(value) is int for value in self.listed or [bound])
        is_log = parameter.scale == "Log" or (bool(self.listed) and self.low > 0)
        wanted = self._extended(side)
        if bound * outwards <= 0:
            wanted = outwards * min(outwards * wanted, outwards * bound / 10)
        elif not is_whole and max(-self.low, self.high) <= 1 and not (is_log and self.high >= 100 * self.low):
            wanted = outwards * min(outwards * wanted, 0.99)
        if not 0 < (added := outwards * (wanted - bound)) < 1e299:
            return bound
        if step := parameter.step or is_whole:
            # Whole steps, so that every value of today's grid stays on it.
            further = outwards * math.floor(added / step + 1e-9) * Decimal(repr(float(step)))
            return type(bound)(Decimal(repr(bound)) + further)
        return round(wanted, 1 - math.floor(math.log10(min(added, abs(wanted)))))

    def _extended(self, side: str) -> float:
        """By half the range but at most tenfold, or in a list by one more value at the same spacing."""
        bound, outwards = self.bound(side), _OUTWARDS[side]
        if self.listed:
            before, next_to = self.listed[::outwards][-3:-1]
            is_even = math.isclose(bound - next_to, next_to - before) or bound * next_to <= 0
            return 2 * bound - next_to if is_even else bound * bound / next_to
        if self.parameter.scale == "Log":
            return float(bound * min(max(math.sqrt(self.high / self.low), 2), 10) ** outwards)
        return bound + outwards * (self.high - self.low) / 2


def _rules_allow(spec: SearchSpec, span: _Range, edge: Edge, best: Individual) -> bool:
    """Whether `where` lets the best move to some value beyond the bound."""
    if not spec.where:
        return True
    values = [edge.wider]
    if not span.listed:
        wider = number_codec(span.parameter.model_copy(update=edge.changes))
        values = [wider.decode([position]) for position in np.linspace(0, 1, 200).tolist()]
    # A command also reads a search whose rules an edit has broken.
    with contextlib.suppress(SpecError):
        space = RuledSpace(spec.parameters, spec.where)
        beyond = (value for value in values if _is_beyond(edge, value, edge.bound))
        return any(not space.broken_rule(best.spec.parameters | {edge.parameter: v}) for v in beyond)
    return False


def _is_beyond(edge: Edge, value: Any, limit: float) -> bool:
    return type(value) in (int, float) and _OUTWARDS[edge.side] * (value - limit) > 0


def _is_open(spec: SearchSpec, individuals: Sequence[Individual], edge: Edge) -> bool:
    """It is not if the range has been narrowed, or if most beyond the best crashed or broke a constraint."""

    def beyond(value: float) -> list[Individual]:
        return [i for i in individuals if _is_beyond(edge, i.spec.parameters.get(edge.parameter), value)]

    further = beyond(edge.best)
    lost = sum(i.status.phase == "Failed" or breaks_a_constraint(spec, i) for i in further)
    return not beyond(edge.bound) and 2 * lost <= len(further)


def _improves(model: ScoreModel, span: _Range, edge: Edge) -> bool:
    """Whether the model's best value is the outermost that was tried, and surely beats one further in."""
    if not (axis := next((axis for axis in model.axes if axis.name == edge.parameter), None)):
        return False
    profile, outermost = model.profile(axis), -1 if edge.side == "top" else 0
    end = profile.positions[outermost]
    is_reached = span.listed or span.distance(edge.side, profile.values[outermost]) <= _REACHED
    is_the_best = abs(profile.positions[profile.gaps.argmin()] - end) <= _AT
    if not (is_reached and is_the_best):
        return False
    # A gentler slope counts only if it does not hang on the others, as that of a batch size does on the rate.
    return profile.beats(outermost, end - _OUTWARDS[edge.side] * _STRETCH) or (
        profile.has_a_clear_best
        and model.is_better_everywhere(axis, end, profile.positions[profile.gaps.argmax()])
    )
