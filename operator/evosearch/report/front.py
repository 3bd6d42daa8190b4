"""The Pareto front: of the spec's goals, or else of score against size."""

from collections.abc import Iterator

import numpy as np

from evosearch.api.individual import Individual
from evosearch.api.objective import Goal
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.wording import counted
from evosearch.sources.snapshot import Snapshot


def front_charts(snapshot: Snapshot) -> Iterator[Chart]:
    """The score against each further goal."""
    objective = snapshot.spec.objective
    further = snapshot.spec.secondary_objectives or [Goal(metric=snapshot.size_metric, direction="Minimize")]
    measured = [i for i in snapshot.ranked if all(goal.metric in i.status.metrics for goal in further)]
    if not measured or further[0].metric == objective.metric:
        return
    front = undominated(measured, [objective, *further])
    members, shown = figure.thinned(front, figure.MOST_POINTS // 3), figure.thinned(measured)
    note = f"{counted(len(front), 'individual')} that no other beats on every goal."
    for position, goal in enumerate(further):
        everyone, best = (
            ([i.status.metrics[goal.metric] for i in group], figure.scores_of(group))
            for group in (shown, members)
        )
        steps = {"mode": "lines+markers", "line": {"shape": "vh", "width": 1.5}} if len(further) == 1 else {}
        traces = [
            figure.dots("individual", shown, *everyone, color=figure.PALE_BLUE),
            figure.dots("front", members, *best, color=figure.BLUE, size=8) | steps,
            figure.star(shown[0], everyone[0][0], everyone[1][0]),
        ]
        # The front is never cut off, however poor the scores at its far end.
        axis, _ = figure.score_axis(objective.metric, measured)
        low, high = axis.get("range", (0, 0))
        is_whole = low <= min(best[1]) and max(best[1]) <= high
        axes = (
            figure.titled(goal.metric, everyone[0]),
            axis if is_whole else figure.titled(objective.metric, everyone[1]),
        )
        yield Chart(
            f"front{position or ''}",
            "Pareto front",
            note + figure.shown_of(len(shown), len(measured)),
            figure.figure(traces, *axes),
        )


def undominated(individuals: list[Individual], goals: list[Goal]) -> list[Individual]:
    """By the first goal, best first. Of equals, the first in the list is kept."""
    gains = np.array([[goal.gain(i.status.metrics[goal.metric]) for goal in goals] for i in individuals])
    # In this order nobody is beaten by a later one, so whoever leads the remainder is on the front.
    remaining = np.lexsort(-gains.T[::-1])
    front = []
    while len(remaining):
        front.append(individuals[remaining[0]])
        remaining = remaining[(gains[remaining] > gains[remaining[0]]).any(axis=1)]
    return front
