"""The winner's test scores beside the baselines, its confusion matrix, and its score for each class."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evosearch.api.base import Json
from evosearch.history.roles import links_of
from evosearch.report import figure
from evosearch.report.figure import Card, Chart, Sheet
from evosearch.report.wording import counted, number, with_spread
from evosearch.sources import Snapshot
from evosearch.sources.score_file import ScoredSet, ScoreFile, Scores

_LABEL_PIXELS = 140
_MOST_SETS, _MOST_ROWS, _MOST_CLASSES, _MOST_COUNTS_SHOWN = 8, 30, 60, 16
_SCORE_NAMES = {"map": "MAP", "macroF1": "macro F1"}
_CLASS_SCORE_NAMES = {"map": "AP", "macroF1": "F1"}


class _Row(NamedTuple):
    label: str
    results: ScoredSet
    finalist: str | None


def held_out_cards(snapshot: Snapshot, found: Sequence[ScoreFile | str]) -> Iterator[Card]:
    """A text in `found` says why a file could not be read."""
    if faults := [each for each in found if isinstance(each, str)]:
        yield Sheet("test-faults", "Test scores that cannot be read", " ".join(faults[:3]), is_wide=True)
    best = snapshot.winner.name if snapshot.winner else None
    # A file that the user names may also have been found in the run folder.
    tested = {each.model_dump_json(): each for each in found if isinstance(each, ScoreFile)}.values()
    by_set: dict[str, list[_Row]] = {}
    for each in sorted(tested, key=lambda each: each.individual != best):
        individual = snapshot.by_name.get(each.individual or "")
        finalist = links_of(individual).finalist if individual else None
        label = each.individual or "the tested model"
        if label == best:
            label += ", the winner"
        elif finalist:
            label += f", a final of {finalist}"
        for results in each.sets:
            by_set.setdefault(results.name, []).append(_Row(label, results, finalist))
    for position, rows in enumerate(list(by_set.values())[:_MOST_SETS]):
        key, (label, results, _) = f"test{position or ''}", rows[0]
        yield _sheet(key, rows)
        if any(count for guesses in results.confusion.values() for count in guesses.values()):
            yield _confusion(f"{key}-confusion", label, results)
        for place, (score, values) in enumerate(results.by_class.items()):
            if values:
                yield _by_class(f"{key}-classes{place or ''}", label, results, score)


def _sheet(key: str, rows: list[_Row]) -> Sheet:
    """The baselines are those of the first row, since another model may have been tested on other data."""
    first = rows[0].results
    lines = [
        (_with_size(row.label, row.results, first), _written(row.results.scores)) for row in rows[:_MOST_ROWS]
    ]
    lines += _over_seeds([row for row in rows if row.results.examples == first.examples])
    lines += [(f"baseline: {name}", _written(scores)) for name, scores in first.baselines.items()]
    names = list(dict.fromkeys(name for _, cells in lines for name in cells))
    examples = f"On {counted(first.examples, 'example')}." if first.examples else ""
    return Sheet(
        key,
        f"Scores on {first.name}",
        examples + figure.shown_of(_MOST_ROWS, len(rows)),
        ["model", *(_SCORE_NAMES.get(name, name) for name in names)],
        [[label, *(cells.get(name, "") for name in names)] for label, cells in lines],
        leading=0,
    )


def _with_size(label: str, results: ScoredSet, first: ScoredSet) -> str:
    is_unlike = results.examples and results.examples != first.examples
    return f"{label}, on {counted(results.examples or 0, 'example')}" if is_unlike else label


def _written(scores: Scores) -> dict[str, str]:
    return {name: number(score) for name, score in scores.items()}


def _over_seeds(rows: list[_Row]) -> Iterator[tuple[str, dict[str, str]]]:
    """The mean and the spread, for each finalist of which several seeds were tested."""
    for finalist in dict.fromkeys(row.finalist for row in rows if row.finalist):
        seeds = [row.results.scores for row in rows if row.finalist == finalist]
        if len(seeds) > 1:
            shared = {
                name: [each[name] for each in seeds] for name in seeds[0] if all(name in s for s in seeds)
            }
            cells = {
                name: with_spread(statistics.mean(of), statistics.stdev(of)) for name, of in shared.items()
            }
            yield f"{finalist}, mean of {len(seeds)} seeds", cells


def _confusion(key: str, label: str, results: ScoredSet) -> Chart:
    """Drawn from bars, since plotly's heat map is a bitmap even in an SVG."""
    totals = Counter({truth: sum(guesses.values()) for truth, guesses in results.confusion.items()})
    guessed = (guess for guesses in results.confusion.values() for guess in guesses)
    everyone = list(dict.fromkeys([*results.confusion, *guessed]))
    most_frequent = set(sorted(everyone, key=lambda name: -totals[name])[:_MOST_CLASSES])
    classes = [name for name in everyone if name in most_frequent]
    places = {name: place for place, name in enumerate(classes)}
    cells = [
        (truth, guess, count)
        for truth in classes
        for guess, count in results.confusion.get(truth, {}).items()
        if count and guess in places
    ]
    shares = [count / totals[truth] for truth, _, count in cells]
    squares: Json = {
        "type": "bar",
        "orientation": "h",
        "base": [places[guess] - 0.5 for _, guess, _ in cells],
        "x": [1] * len(cells),
        "y": [places[truth] for truth, _, _ in cells],
        "width": 1,
        "marker": {
            "color": [f"rgba(47, 111, 208, {0.08 + 0.52 * share:.3f})" for share in shares],
            "line": {"color": figure.PAPER, "width": 1},
        },
        "hoverinfo": "text",
        "hovertext": [
            f"{figure.text(truth)} taken for {figure.text(guess)}: {count:,} ({share:.1%})"
            for (truth, guess, count), share in zip(cells, shares, strict=True)
        ],
    }
    if len(classes) <= _MOST_COUNTS_SHOWN:
        counts = [str(count) for _, _, count in cells]
        centred = {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
        squares |= {"text": counts, "textfont": {"color": figure.INK}} | centred
    axis = figure.labelled(classes, 16) | {"showgrid": False}
    drawing = figure.figure(
        [squares],
        figure.titled("guess") | axis | {"range": [-0.5, len(classes) - 0.5]},
        figure.titled("truth") | axis | {"range": [len(classes) - 0.5, -0.5]},
        barmode="overlay",
        height=max(310, 70 + 13 * len(classes)),
    )
    note = f"Of {label}. A square's colour is its share of the row."
    if len(classes) < len(everyone):
        note += f" The {len(classes)} most frequent of {len(everyone):,} classes are drawn."
    is_wide = len(classes) > 2 * _MOST_COUNTS_SHOWN
    width = _LABEL_PIXELS + 32 * len(classes)
    return Chart(key, f"Confusion matrix on {results.name}", note, drawing, is_wide, least_width=width)


def _by_class(key: str, label: str, results: ScoredSet, score: str) -> Chart:
    values, name = results.by_class[score], _CLASS_SCORE_NAMES.get(score, score)
    classes = sorted(values, key=values.__getitem__)[:_MOST_CLASSES]
    bars = {
        "type": "bar",
        "y": [values[each] for each in classes],
        "marker": {"color": figure.BLUE},
        "hoverinfo": "text",
        "hovertext": [f"{figure.text(each)}: {number(values[each])}" for each in classes],
        "showlegend": False,
    }
    ends = [-0.5, len(classes) - 0.5]
    levels = [
        figure.line(
            figure.text(f"baseline: {baseline}"), ends, [scores[score]] * 2, color=figure.ORANGE, dash="dash"
        )
        for baseline, scores in results.baselines.items()
        if score in scores
    ]
    note = f"Of {label}, the lowest first."
    if len(classes) < len(values):
        note += f" {len(classes)} of {len(values):,} are drawn."
    axes = figure.labelled(classes, 16), figure.titled(name)
    drawing = figure.figure([bars, *levels], *axes, showlegend=True)
    kind = "keyword" if score == "map" else "class"
    width = _LABEL_PIXELS + 16 * len(classes)
    return Chart(key, f"{name} of each {kind} on {results.name}", note, drawing, least_width=width)
