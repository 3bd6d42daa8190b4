"""Test scores as tables for a person, on standard error."""

import statistics
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table

from evosearch_trainer.judging.scores import Record, baselines, own_scores

_MOST_CLASSES = 12  # A larger confusion matrix fits no terminal.


def summarise(records: Sequence[Record]) -> None:
    for record in records:
        _show_scores(record, {"model": _rounded(own_scores(record))})
    first = records[0]
    if precisions := first.get("keywordAp"):
        _show([f"{first['split']}: keyword", "AP"], _rounded(precisions).items())
    confusion = first["confusion"]
    classes = sorted({*confusion, *(guess for guesses in confusion.values() for guess in guesses)})
    if len(classes) <= _MOST_CLASSES:
        rows = ([truth, *(str(confusion[truth].get(guess, 0)) for guess in classes)] for truth in confusion)
        _show(["true \\ guessed", *classes], rows)


def summarise_seeds(tests: Sequence[Sequence[Record]]) -> None:
    """Each of `tests` has one model's records."""
    for records in zip(*tests, strict=True):
        scores = {name: [record[name] for record in records] for name in own_scores(records[0])}
        rows = {f"mean of {len(records)}": _rounded({name: statistics.mean(scores[name]) for name in scores})}
        if len(records) > 1:
            rows["standard deviation"] = _rounded({name: statistics.stdev(scores[name]) for name in scores})
        _show_scores(records[0], rows)


def _show_scores(record: Record, rows: dict[str, dict[str, str]]) -> None:
    names = list(own_scores(record))
    rows = rows | {title: _rounded(scores) for title, scores in baselines(record).items()}
    _show(
        [f"{record['split']}: {record['examples']:,} examples", *names],
        ([title, *(cells.get(name, "") for name in names)] for title, cells in rows.items()),
    )


def _rounded(scores: dict[str, float]) -> dict[str, str]:
    return {name: f"{score:.3f}" for name, score in scores.items()}


def _show(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    numbers = (Column(heading, justify="right", overflow="fold") for heading in headings[1:])
    table = Table(Column(headings[0], overflow="fold"), *numbers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    # Classes are the user's text, in which brackets and colons mean nothing.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    console.line()
    console.print(table)
