"""The columns of a table that only name a row, or the patient, user or other group that it belongs to."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from evosearch_trainer.splits import HELD_OUT, Groups
from evosearch_trainer.tables import Table, column_key, is_amount, is_gap, is_number

# In one case throughout, only the word before it tells an id from "acid" or "paid".
_OWNER = r"patient|subject|participant|person|user|customer|client|speaker|author|session|group"
_ID = rf"(.* )?(({_OWNER})?id|uuid|guid)|id .*"
_ROW_NUMBER = r"idx|index|#|row( ?(no|num|number|index))?|unnamed: \d+"
_FEWEST_ROWS = 20  # With fewer, a measurement may look like a counter by chance.
_STRAY_REPEATS = 0.05  # Where fewer rows repeat an id, it names rows and not groups.
_SPLITS = 3


def groups_in(table: Table, used: Sequence[str], labels: Sequence[str]) -> Groups | None:
    """Return the widest groups that a column such as `PatientID` makes, among those that can be held out.

    `used` are the columns that the model reads or predicts.
    """
    keys, found = list(map(column_key, table.names)), []
    for name, key in zip(table.names, keys, strict=True):
        if not _is_named(name, _ID) or keys.count(key) > 1 or key in map(column_key, used):
            continue
        cells = table.names_in(name, may_be_empty=True)
        # A row without an identifier is a group of its own. No cell begins with a space.
        members = [f" {row}" if is_gap(cell) else cell for row, cell in enumerate(cells)]
        sizes = Counter(members)
        joins_rows = len(sizes) <= (1 - _STRAY_REPEATS) * len(table.without_repeats().rows)
        # Otherwise it is a category, or another spelling of the label.
        is_fine_enough = max(sizes.values(), default=0) <= HELD_OUT * len(members)
        fills_each_split = len(set(zip(members, labels, strict=True))) >= _SPLITS * len(set(labels))
        if joins_rows and is_fine_enough and fills_each_split:
            found.append(Groups(name, np.unique(members, return_inverse=True)[1]))
    return min(found, key=lambda groups: int(groups.of_rows.max()), default=None)


def identifier_columns(table: Table, names: Sequence[str]) -> list[str]:
    distinct = table.without_repeats()
    return [
        name
        for name in names
        if _is_named(name, f"{_ID}|{_ROW_NUMBER}")
        or _tells_rows_apart(distinct.column(name, may_be_empty=True))
    ]


def _is_named(name: str, pattern: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\.", " ", name)  # PassengerId, sample.id
    return bool(re.fullmatch(pattern, column_key(spaced).strip()))


def _tells_rows_apart(cells: list[str]) -> bool:
    if len(cells) < _FEWEST_ROWS or len(set(cells)) < len(cells):
        return False
    if not any(map(is_number, cells)):
        return not all(map(is_amount, cells))  # Those are measurements, which the reader refuses by name.
    if not all(re.fullmatch(r"\d{1,30}(\.0+)?", cell) for cell in cells):
        return False
    numbers = np.array([int(cell.partition(".")[0]) for cell in cells], object)
    steps = np.diff(numbers)
    is_in_order = (steps > 0).all() or (steps < 0).all()
    # A counter stays dense, or evenly spaced, when the rows are shuffled or some are removed.
    is_dense = numbers.max() - numbers.min() < 2 * len(numbers)
    is_evenly_spaced = len(set(np.diff(np.sort(numbers)))) == 1
    return bool(is_in_order or is_dense or is_evenly_spaced)
