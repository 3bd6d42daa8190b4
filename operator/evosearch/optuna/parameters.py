"""The space of an Optuna study, found from what its trials have asked for.

An objective states its parameters only as it runs, so each has the range that it was last asked with, and its
condition is the simplest one that explains which trials asked for it.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from evosearch.api.base import Json, Parameters
from evosearch.api.parameters import Parameter
from evosearch.space import Gene
from evosearch.space.space import CODECS, MAX_LOCI

_MOST_VALUES_OF_A_PARENT = 64
# A range that has changed this often in its last so many trials depends on other parameters, and is no edit.
_CHANGES, _RECENT = 3, 20
_PLACE = FloatDistribution(0, 1)


class Axis:
    """One of Optuna's distributions as a parameter with one locus."""

    def __init__(self, name: str, distribution: BaseDistribution) -> None:
        self.distribution = distribution
        self._stand_ins: list[Any] = []
        """For each choice of a categorical distribution, which may be any object, a number or a text."""
        fields: Json
        if isinstance(distribution, CategoricalDistribution):
            self._stand_ins = _stand_ins(distribution.choices)
            fields = {"type": "Choice", "values": list(dict.fromkeys(self._stand_ins))}
        else:
            assert isinstance(distribution, FloatDistribution | IntDistribution)
            fields = {
                "type": "Integer" if isinstance(distribution, IntDistribution) else "Real",
                "min": distribution.low,
                "max": distribution.high,
                "step": distribution.step,
                "scale": "Log" if distribution.log else None,
            }
        # Not validated, since Optuna has none of the limits on names and sizes that a cluster needs.
        self.parameter = Parameter.model_construct(name=name, **fields)
        self.codec = CODECS[self.parameter.type](self.parameter)

    def value_at(self, position: float) -> Any:
        """The value that the objective gets."""
        value, distribution = self.codec.decode([position]), self.distribution
        if isinstance(distribution, CategoricalDistribution):
            return distribution.choices[self._stand_ins.index(value)]
        if isinstance(distribution, IntDistribution):  # beyond 2^53 the codec gives floats
            return min(max(int(value), distribution.low), distribution.high)
        return float(value)

    def position_of(self, value: Any) -> float | None:
        """That of the nearest value in range, or None for a value of another kind."""
        try:
            number = self.distribution.to_internal_repr(value)
            return self.codec.encode(self._stand_ins[int(number)] if self._stand_ins else number)[0]
        except ValueError:
            return None

    def holds(self, value: Any) -> bool:
        if self.position_of(value) is None:
            return False
        low, high = self.parameter.min, self.parameter.max
        return low is None or high is None or low <= float(value) <= high


def _stand_ins(choices: Sequence[Any]) -> list[Any]:
    """Numbers keep their order, and words stay as they are. Anything else becomes a text like no word."""
    if all(type(choice) in (int, float) and math.isfinite(choice) for choice in choices):
        return list(choices)
    return [choice if isinstance(choice, str) else f"\0{place}" for place, choice in enumerate(choices)]


class StudySpace:
    def __init__(self, trials: Sequence[FrozenTrial]) -> None:
        self._askers: defaultdict[str, list[FrozenTrial]] = defaultdict(list)
        for trial in trials:
            for name in trial.distributions:
                self._askers[name].append(trial)
        self._moving = set(filter(self._moves, self._askers))
        """The parameters whose range depends on others. The gene holds their place in each trial's range."""
        self.axes = {
            name: Axis(name, _PLACE if name in self._moving else self._askers[name][-1].distributions[name])
            for name in sorted(self._askers)[:MAX_LOCI]
        }
        """In the order of the gene."""
        # A trial that failed, or was pruned before it trained, may not have come to all its parameters.
        self._whole = [
            trial
            for trial in trials
            if trial.state == TrialState.COMPLETE
            or (trial.state == TrialState.PRUNED and trial.intermediate_values)
        ]
        self.parameters = [
            axis.parameter.model_copy(update={"when": self._condition(name)})
            for name, axis in self.axes.items()
        ]

    def gene_of(self, trial: FrozenTrial, proposed: dict[str, float]) -> Gene:
        """From the values that a trial has got or was enqueued with, and else from what was proposed."""
        positions = dict(proposed)
        for name, value in (trial.system_attrs.get("fixed_params", {}) | trial.params).items():
            axis = self.axes.get(name)
            if name in self._moving:
                axis = Axis(name, trial.distributions[name]) if name in trial.params else None
                # Many places give one whole number, and the model has to hear of the one that it chose.
                if axis and name in proposed and axis.value_at(proposed[name]) == value:
                    continue
            if axis and (position := axis.position_of(value)) is not None:
                positions[name] = position
        return tuple(positions.get(name, 0.5) for name in self.axes)

    def outside(self, trial: FrozenTrial) -> Parameters:
        """A trial's values that today's ranges do not hold."""
        return {
            name: value if isinstance(value, int | float) else str(value)
            for name, value in trial.params.items()
            if name in self.axes and name not in self._moving and not self.axes[name].holds(value)
        }

    def _moves(self, name: str) -> bool:
        recent = [trial.distributions[name] for trial in self._askers[name][-_RECENT:]]
        is_numeric = not isinstance(recent[-1], CategoricalDistribution)
        return is_numeric and sum(one != next_one for one, next_one in itertools.pairwise(recent)) >= _CHANGES

    def _condition(self, name: str) -> dict[str, list[Any]] | None:
        """A parent that had some values whenever this was asked for, and others whenever it was not.

        A value that the parent has not had yet counts among the first. A parent was asked for in more trials
        than its child, so conditions never go in a circle.
        """
        askers = self._askers[name]
        others = [trial for trial in self._whole if name not in trial.params]
        conditions = []
        for parent in sorted(askers[0].params.keys() & self.axes.keys()) if others else ():
            axis = self.axes[parent]
            if axis.parameter.type == "Real" or not all(parent in trial.params for trial in askers):
                continue
            values = list(itertools.islice(axis.codec.values(), _MOST_VALUES_OF_A_PARENT + 1))
            inactive = self._values_in(others, parent) if len(values) <= _MOST_VALUES_OF_A_PARENT else set()
            if inactive and inactive.isdisjoint(self._values_in(askers, parent)):
                conditions.append((len(values), parent, [value for value in values if value not in inactive]))
        return {parent: active for _, parent, active in sorted(conditions)[:1]} or None

    def _values_in(self, trials: Sequence[FrozenTrial], name: str) -> set[Any]:
        axis = self.axes[name]
        distinct = {id(trial.params[name]): trial.params[name] for trial in trials if name in trial.params}
        positions = {axis.position_of(value) for value in distinct.values()}
        return {axis.codec.decode([position]) for position in positions if position is not None}
