"""The learning curves: how each individual's score moved while it trained, and where it was stopped."""

import math
import statistics
from dataclasses import dataclass

from evosearch.api.base import Json, whole_if_possible
from evosearch.api.curve import Curve
from evosearch.api.individual import Individual
from evosearch.api.objective import Objective
from evosearch.history.ranking import rank_key
from evosearch.history.roles import Role, role_of
from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.wording import number
from evosearch.sources import Snapshot


@dataclass(frozen=True)
class _Look:
    """How one kind of individual is drawn, and how many of that kind at most."""

    colour: str
    symbol: str
    """Marks the end of the curve."""
    size: int
    most: int
    width: float = 1
    dash: str = "solid"


# Later kinds are drawn over earlier ones.
_LOOKS = {
    "succeeded": _Look(figure.PALE_BLUE, "circle", size=5, most=100),
    "stopped": _Look(figure.GREY, "x", size=8, most=100),
    "failed": _Look(figure.RED, "triangle-down", size=8, most=20, dash="dot"),
    "final": _Look(figure.BLUE, "diamond", size=7, most=40),
    "interrupted": _Look(figure.INK, "square-open", size=7, most=20, dash="dot"),
    "running": _Look(figure.GREEN, "triangle-right", size=11, most=40, width=2, dash="dash"),
    "winner": _Look(figure.ORANGE, "star", size=16, most=1, width=3),
}
# Curves are cut off only if the worst lies this many times as far from the best score as the usual ones.
_FAR_BEHIND = 3

_Training = tuple[Individual, Curve]


def curves_chart(snapshot: Snapshot) -> Chart | None:
    """Draw the learning curves, unless no trainer gave more than one score."""
    kinds = _by_kind(snapshot)
    everyone = [training for trainings in kinds.values() for training in trainings]
    if all(len(curve) == 1 for _, curve in everyone):
        return None
    drawn = {kind: figure.thinned(trainings, _LOOKS[kind].most) for kind, trainings in kinds.items()}
    lines = [_lines(kind, trainings) for kind, trainings in drawn.items()]
    ends = [_ends(kind, trainings) for kind, trainings in drawn.items()]
    curves = [curve for trainings in drawn.values() for _, curve in trainings]

    note = "Click the legend to hide a kind."
    winner = kinds["winner"][0][1] if "winner" in kinds else None
    score_axis = _score_axis(snapshot.spec.objective, curves, winner)
    if "range" in score_axis:
        note += " Double-click to see those far behind."
    note += figure.shown_of(len(curves), len(everyone))
    drawing = figure.figure([*lines, *ends], figure.titled("step"), score_axis)
    return Chart("curves", "Learning curves", note, drawing)


def own_curve_chart(snapshot: Snapshot, individual: Individual) -> Chart | None:
    """One individual's curve, over the winner's."""
    if not (curve := individual.status.curve):
        return None
    own = figure.line(figure.text(individual.name), list(curve.steps), list(curve.scores), color=figure.BLUE)
    marks = {"mode": "lines+markers", "marker": {"size": 5}, "hoverinfo": "text"}
    traces, scores = [own | marks | {"hovertext": _hovers(individual, curve)}], list(curve.scores)
    best = snapshot.winner or individual
    if best.name != individual.name and (lead := best.status.curve):
        name = "the winner's best final" if role_of(best) is Role.FINAL else "winner"
        traces.insert(0, _lines("winner", [(best, lead)]) | {"name": name, "showlegend": True})
        scores += lead.scores
    note = "Evaluations were left out, but not the first, the best or the last." if curve.thinned else ""
    axes = figure.titled("step"), figure.titled(snapshot.spec.objective.metric, scores)
    return Chart("curve", "Learning curve", note, figure.figure(traces, *axes))


def _by_kind(snapshot: Snapshot) -> dict[str, list[_Training]]:
    """The kinds that occur, each with its best individuals first."""
    kinds: dict[str, list[_Training]] = {kind: [] for kind in _LOOKS}
    for individual in sorted(snapshot.originals, key=lambda i: rank_key(snapshot.spec, i)):
        if curve := individual.status.curve:
            kinds[_kind(snapshot, individual)].append((individual, curve))
    return {kind: trainings for kind, trainings in kinds.items() if trainings}


def _kind(snapshot: Snapshot, individual: Individual) -> str:
    if snapshot.winner and individual.index == snapshot.winner.index:
        return "winner"
    if role_of(individual) is Role.FINAL and individual.status.phase == "Succeeded":
        return "final"
    if individual.finished:
        return individual.status.phase.lower()
    # One that waits for its next repeat has not been interrupted, and counts as running.
    is_cut_short = individual.status.phase == "Pending" and individual.status.reason is not None
    return "interrupted" if is_cut_short else "running"


def _lines(kind: str, trainings: list[_Training]) -> Json:
    steps = figure.joined(map(whole_if_possible, curve.steps) for _, curve in trainings)
    scores = figure.joined(curve.scores for _, curve in trainings)
    hovers = [hover for training in trainings for hover in (*_hovers(*training), "")]
    names = [individual.name for individual, curve in trainings for _ in range(len(curve) + 1)]
    look = _LOOKS[kind]
    trace = figure.line("", steps, scores, color=look.colour, width=look.width, dash=look.dash)
    return trace | {"legendgroup": kind, "hoverinfo": "text", "hovertext": hovers, "customdata": names}


def _hovers(individual: Individual, curve: Curve) -> list[str]:
    """The last point tells all that its mark does, since plotly may pick either of the two."""
    name = figure.text(individual.name)
    hovers = [f"{name}: {number(score)} at step {number(step)}" for step, score in curve.points()]
    hovers[-1] = figure.hover(individual)
    return hovers


def _ends(kind: str, trainings: list[_Training]) -> Json:
    look = _LOOKS[kind]
    individuals = [individual for individual, _ in trainings]
    x, y = [curve.steps[-1] for _, curve in trainings], [curve.scores[-1] for _, curve in trainings]
    trace = figure.dots(kind, individuals, x, y, color=look.colour, symbol=look.symbol, size=look.size)
    return trace | {"legendgroup": kind, "cliponaxis": False}


def _score_axis(objective: Objective, curves: list[Curve], winner: Curve | None) -> Json:
    """A training that diverged must not squash the rest. The winner's curve is always whole."""
    best = max((max(curve.scores, key=objective.gain) for curve in curves), key=objective.gain)
    worst_scores = [min(curve.scores, key=objective.gain) for curve in curves]
    distances = [abs(score - best) for score in worst_scores]
    usual = statistics.median_low(distances)
    if winner:
        usual = max(usual, *(abs(score - best) for score in winner.scores))
    kept = [best, *(score for score in worst_scores if abs(score - best) <= _FAR_BEHIND * usual)]
    if not usual or max(distances) <= _FAR_BEHIND * usual:
        return figure.titled(objective.metric, [best, *worst_scores])
    low, high = min(kept), max(kept)
    # plotly takes the range of a logarithmic axis in powers of ten.
    if figure.spans_decades(kept):
        low, high = math.log10(low), math.log10(high)
    return figure.titled(objective.metric, kept) | {"range": figure.with_margin(low, high)}
