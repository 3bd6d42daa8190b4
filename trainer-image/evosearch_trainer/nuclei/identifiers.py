"""Find the columns that only say which row this is. In a table sorted by class they give the class away."""

import re
from collections.abc import Sequence

import numpy as np

from evosearch_trainer.numerals import is_number
from evosearch_trainer.tables import Table, column_key

_NAMES = re.compile(r"(.* )?(id|uuid|guid)|id .*|idx|index|#|row( ?(no|num|number|index))?|unnamed: \d+")
_FEWEST_ROWS = 20  # With fewer, a measurement may look like a counter by chance.


def identifier_columns(table: Table, names: Sequence[str]) -> list[str]:
    distinct = table.without_repeats()
    return [
        name
        for name in names
        if _is_named_as_one(name) or _tells_rows_apart(distinct.column(name, may_be_empty=True))
    ]


def _is_named_as_one(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\.", " ", name)  # PassengerId, sample.id
    return bool(_NAMES.fullmatch(column_key(spaced).strip()))


def _tells_rows_apart(cells: list[str]) -> bool:
    if len(cells) < _FEWEST_ROWS or len(set(cells)) < len(cells):
        return False
    if not any(map(is_number, cells)):
        # Amounts such as "$12" or "3 kg" are measurements, which the reader refuses by name.
        return not all(re.fullmatch(r"\W*\d[\d.,]*( ?[^\w\s]| \w+)?", cell) for cell in cells)
    if not all(re.fullmatch(r"\d{1,30}(\.0+)?", cell) for cell in cells):
        return False
    numbers = np.array([int(cell.partition(".")[0]) for cell in cells], object)
    steps = np.diff(numbers)
    is_in_order = (steps > 0).all() or (steps < 0).all()
    # A counter stays dense, or evenly spaced, when the rows are shuffled or some are removed.
    is_dense = numbers.max() - numbers.min() < 2 * len(numbers)
    is_evenly_spaced = len(set(np.diff(np.sort(numbers)))) == 1
    return bool(is_in_order or is_dense or is_evenly_spaced)
