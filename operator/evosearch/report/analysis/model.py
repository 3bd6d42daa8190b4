"""A model of the score, from which importance, good values and the edges of ranges are all read.

A search crowds its individuals around the best, and stops the poor ones early. So neither ranks nor the
finished alone tell what a parameter does. GP-UCB's Gaussian process is fitted to all of them, and is then
asked about points of our own choosing. A point is a row of positions, with one for each axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosearch.api.base import Parameters
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.spec import SearchSpec
from evosearch.report.analysis.axes import Array, Axis, axes_of
from evosearch.report.analysis.evidence import breaks_a_constraint, gaps_of, telling
from evosearch.sources import Snapshot

_FEWEST, _FOLDS, _DRAWS = 8, 5, 400
_RELIABLE, _NEARLY_ALL = 0.5, 0.99
# A difference counts from this many of its standard deviations, and this share of the scores' own.
_SURE, _NOTABLE = 2.5, 0.1


@dataclass(frozen=True)
class Profile:
    """The expected gap to the best at each value that was tried, with the other parameters at the best's."""

    values: list[Any]
    positions: Array
    gaps: Array
    doubts: Array
    """The standard deviation of each of those."""

    def beats(self, place: int, position: float) -> bool:
        """Whether the value at this place in the list is surely better than one at that position."""
        gap, doubt = (np.interp(position, self.positions, each) for each in (self.gaps, self.doubts))
        return bool(gap - self.gaps[place] > max(_SURE * np.hypot(doubt, self.doubts[place]), _NOTABLE))

    @property
    def has_a_clear_best(self) -> bool:
        """Whether the best of these values is surely better than some other."""
        return any(self.beats(int(self.gaps.argmin()), position) for position in self.positions)


class ScoreModel:
    def __init__(
        self, spec: SearchSpec, individuals: Sequence[Individual], axes: Sequence[Axis], gaps: Array
    ) -> None:
        """The individuals come best first."""
        # scipy is slow to import, and `status` seldom needs a model.
        from evosearch.algorithms.gp.gaussian_process import GaussianProcess

        self.individuals, self.axes = individuals, axes
        self._points = [individual.spec.parameters for individual in individuals]
        self._allowed = [i.spec.parameters for i in individuals if not breaks_a_constraint(spec, i)]
        self._rows = np.column_stack([axis.positions(self._points) for axis in axes])
        self._features, self._gaps = self._features_of(self._rows), gaps / gaps.std()
        widths = [1 if axis.scale.is_ordered else len(self._tried(axis)[0]) for axis in axes]
        self._process = GaussianProcess(np.repeat(np.arange(len(axes)), widths), np.ones(len(axes), bool))
        self._process.fit(self._features, self._gaps, np.zeros(len(gaps)))
        self._posterior = self._trained_on(np.ones(len(gaps), bool))

    @classmethod
    def of(cls, snapshot: Snapshot) -> "ScoreModel | None":
        """Fit a model, unless there are too few results or they do not differ."""
        individuals = telling(snapshot.tried)
        axes = axes_of(snapshot.spec.parameters, [individual.spec.parameters for individual in individuals])
        if len(individuals) < _FEWEST or not axes or all(i.status.score is None for i in individuals):
            return None
        gaps = gaps_of(snapshot.spec.objective, individuals)
        return cls(snapshot.spec, individuals, axes, gaps) if gaps.std() else None

    @cached_property
    def explained(self) -> float:
        """The share of the scores' variance that it predicts under cross-validation."""
        folds, errors = np.arange(len(self._gaps)) % _FOLDS, self._gaps.copy()
        for fold in range(_FOLDS):
            errors[folds == fold] -= self._trained_on(folds != fold)(self._features[folds == fold])[0]
        return max(1 - float(np.mean(errors**2)), 0)

    @property
    def is_reliable(self) -> bool:
        return self.explained >= _RELIABLE

    @cached_property
    def importances(self) -> dict[str, float]:
        """Each axis's share of the total Sobol indices, largest first.

        That index is how much the score moves when this axis alone is drawn again, on average over the space.
        """
        rng = np.random.default_rng(0)
        rows = np.column_stack([self._drawn(axis, rng) for axis in self.axes])
        usual, effects = self._predicted(rows)[0], {}
        for place, axis in enumerate(self.axes):
            varied = rows.copy()
            varied[:, place] = self._drawn(axis, rng)
            effects[axis.name] = float(np.mean((self._predicted(varied)[0] - usual) ** 2))
        total = sum(effects.values()) or 1
        return {name: effects[name] / total for name in sorted(effects, key=lambda name: -effects[name])}

    def profile(self, axis: Axis) -> Profile:
        """A parameter that the best lacks is varied around the best individual that has it.

        Values that only ever broke a constraint are left out, since their scores are of no use.
        """
        place, has_value = self.axes.index(axis), ~np.isnan(self._rows)
        # Varying a parent may activate others, which take their values from the best that has each.
        spare = self._rows[has_value.argmax(axis=0), range(len(self.axes))]
        anchor = self._rows[has_value[:, place].argmax()]
        values, positions = self._tried(axis, self._allowed)
        rows = np.tile(np.where(np.isnan(anchor), spare, anchor), (len(values), 1))
        rows[:, place] = positions
        return Profile(values, positions, *self._predicted(rows))

    def is_better_everywhere(self, axis: Axis, position: float, other: float) -> bool:
        """Whether one position on the axis beats another, nearly whatever the other parameters are."""
        rng = np.random.default_rng(0)
        rows = np.column_stack([self._drawn(each, rng) for each in self.axes])
        is_varied = np.arange(len(self.axes)) == self.axes.index(axis)
        gaps, other_gaps = (self._predicted(np.where(is_varied, at, rows))[0] for at in (position, other))
        return bool(np.mean(gaps <= other_gaps) >= _NEARLY_ALL)

    def _tried(self, axis: Axis, points: Sequence[Parameters] = ()) -> tuple[list[Any], Array]:
        """Return the values of these points, or of all if these have none, with their positions."""
        used = set(axis.values(points)) - {None} or set(axis.values(self._points))
        values: list[Any] = [value for value in axis.scale.values if value in used]
        return values, axis.scale.positions(values)

    def _drawn(self, axis: Axis, rng: np.random.Generator) -> Array:
        """Draw values that were tried, evenly along the axis however the search has crowded them."""
        positions = self._tried(axis)[1]
        if not axis.scale.is_ordered:
            return rng.permutation(np.resize(positions, _DRAWS))
        margin = 0.5 / (len(positions) - 1)
        wanted = rng.permutation(np.linspace(-margin, 1 + margin, _DRAWS))
        return np.asarray(positions[np.abs(wanted[:, None] - positions).argmin(axis=1)])

    def _predicted(self, rows: Array) -> tuple[Array, Array]:
        """A parameter whose `when` is not met has no say, whatever the row holds for it."""
        is_active = np.column_stack([self._is_active(axis, rows) for axis in self.axes])
        return self._posterior(self._features_of(np.where(is_active, rows, np.nan)))

    def _is_active(self, axis: Axis, rows: Array) -> NDArray[np.bool_]:
        is_active, conditions = np.ones(len(rows), bool), axis.parameter.when or {}
        for place, parent in enumerate(self.axes):
            if parent.name in conditions:
                allowed = {identity(value) for value in conditions[parent.name]}
                having = (point for point in self._points if parent.name in point)
                meeting = [point for point in having if identity(point[parent.name]) in allowed]
                is_active &= np.isin(rows[:, place], parent.positions(meeting))
                is_active &= self._is_active(parent, rows)
        return is_active

    def _features_of(self, rows: Array) -> Array:
        """An inactive number lies in the middle. Choices without an order get a column each."""
        columns = [
            np.nan_to_num(along[:, None] - 0.5)
            if axis.scale.is_ordered
            else (along[:, None] == self._tried(axis)[1]) / 2
            for axis, along in zip(self.axes, rows.T, strict=True)
        ]
        return np.hstack(columns)

    def _trained_on(self, shown: NDArray[np.bool_]) -> Callable[[Array], tuple[Array, Array]]:
        features, gaps = self._features[shown], self._gaps[shown]
        return self._process.posterior(features, gaps, np.zeros(len(gaps)), features[:0])
