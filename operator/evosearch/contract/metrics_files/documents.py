"""A JSON file that is one document: an evaluation, a list of them, or a list for each metric."""

import json
from typing import Any

from evosearch.contract.metrics_files.rows import Entry, Row, UnreadableFile, Wanted
from evosearch.contract.readings import numbers_in

LARGEST_DOCUMENT = 8 * 2**20


def flattened(record: Any) -> dict[str, float]:
    return numbers_in(_leaves(record))


def rows_of_document(data: bytes, wanted: Wanted) -> list[Entry]:
    try:
        return list(_rows(json.loads(data), wanted))
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(f"is not JSON: {error}") from None


def _rows(document: Any, wanted: Wanted) -> list[Row]:
    if isinstance(document, list):
        return [wanted.row(flattened(record)) for record in document]
    leaves = _leaves(document)
    lists = {name: value for name, value in leaves.items() if isinstance(value, list)}
    if wanted.score in numbers_in(leaves):
        return [wanted.row(numbers_in(leaves))]
    # Of what stands beside a history, most is settings: the `epoch` of trainer_state.json is no evaluation's.
    beside = numbers_in({name: leaves.get(name) for name in wanted.metrics})
    if wanted.score in lists:
        return [*_transposed(lists, wanted), Row(beside, ())]
    histories = [_rows(records, wanted) for records in lists.values() if records and type(records[0]) is dict]
    scored = [rows for rows in histories if any(wanted.score in row.metrics for row in rows)]
    if len(scored) > 1:
        raise UnreadableFile(f"has {wanted.score} in several lists")
    if histories:
        return [*(scored or histories)[0], Row(beside, ())]
    # No score yet. The names are passed on for the message that says what was there instead.
    return [wanted.row(numbers_in(leaves | {name: values[-1] for name, values in lists.items() if values}))]


def _transposed(lists: dict[str, list[Any]], wanted: Wanted) -> list[Row]:
    """Keras' `history`. A list of another length than the score's cannot be matched to its evaluations."""
    length = len(lists[wanted.score])
    columns = {name: values for name, values in lists.items() if len(values) == length}
    rows = []
    for position in range(length):
        metrics = numbers_in({name: values[position] for name, values in columns.items()})
        rows.append(Row(wanted.fewer(metrics), wanted.steps_in(metrics) or (position + 1,)))
    return rows


def _leaves(record: Any, prefix: str = "") -> dict[str, Any]:
    """`{"val": {"loss": 1}}` is `val/loss`."""
    leaves: dict[str, Any] = {}
    for name, value in record.items() if isinstance(record, dict) else ():
        leaves |= _leaves(value, f"{prefix}{name}/") if isinstance(value, dict) else {prefix + name: value}
    return leaves
