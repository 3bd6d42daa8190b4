"""The Pareto front: of the spec's goals, or else of score against size."""

from collections.abc import Iterator

from evosearch.api.individual import Individual
from evosearch.api.objective import Goal
from evosearch.history.front import front_of
from evosearch.report import figure
from evosearch.report.figure import Chart, chosen
from evosearch.report.wording import counted
from evosearch.sources import Snapshot


def front_charts(snapshot: Snapshot) -> Iterator[Chart]:
    """The score against each further goal."""
    objective = snapshot.spec.objective
    further = snapshot.spec.secondary_objectives or [Goal(metric=snapshot.size_metric, direction="Minimize")]
    measured = [i for i in snapshot.ranked if all(goal.metric in i.status.metrics for goal in further)]
    if not measured or further[0].metric == objective.metric:
        return
    front, best = front_of([objective, *further], measured), chosen(snapshot)
    members, shown = figure.thinned(front, figure.MOST_POINTS // 3), figure.thinned(measured)
    note = f"{counted(len(front), 'individual')} that no other beats on every goal."
    note += figure.shown_of(len(shown), len(measured))
    for position, goal in enumerate(further):
        x, y = _coordinates(shown, goal)
        front_x, front_y = _coordinates(members, goal)
        front_dots = figure.dots("front", members, front_x, front_y, color=figure.BLUE, size=8)
        # Only with two goals in all does the front form a staircase.
        if len(further) == 1:
            front_dots |= {"mode": "lines+markers", "line": {"shape": "vh", "width": 1.5}}
        traces = [figure.dots("individual", shown, x, y, color=figure.PALE_BLUE), front_dots]
        if best and goal.metric in (metrics := best.status.metrics):
            traces.append(figure.star(best, metrics[goal.metric], metrics[objective.metric]))
        # The front is never cut off, however poor the scores at its far end.
        axis, _ = figure.score_axis(objective.metric, measured)
        if "range" in axis and (min(front_y) < axis["range"][0] or max(front_y) > axis["range"][1]):
            axis = figure.titled(objective.metric, y)
        drawing = figure.figure(traces, figure.titled(goal.metric, x), axis)
        yield Chart(f"front{position or ''}", "Pareto front", note, drawing)


def _coordinates(individuals: list[Individual], goal: Goal) -> tuple[list[float], list[float]]:
    return [i.status.metrics[goal.metric] for i in individuals], figure.scores_of(individuals)
