"""Tables with a column for each metric and a row for each epoch, as skorch and fastai print them."""

import re
from dataclasses import dataclass, field

_BETWEEN_CELLS = re.compile(r"\s*[|│┃\t]\s*|\s{2,}")
_MOST_COLUMNS, _LONGEST_NAME = 16, 63


@dataclass
class ColumnsState:
    names: list[str] = field(default_factory=list)
    """From the latest heading that named the score."""

    def spelled_out(self, line: str, score_name: str) -> str:
        """A row as `epoch 3 | acc 0.9`, and any other line as it is."""
        if not (self.names or score_name in line) or "=" in line:
            return line
        cells = _BETWEEN_CELLS.split(line.strip(" \t|│┃"), _MOST_COLUMNS + 1)
        if score_name in cells and 1 < len(cells) <= _MOST_COLUMNS:
            if all(cell[:1].isalpha() and len(cell) <= _LONGEST_NAME for cell in cells):
                self.names = cells
        elif len(cells) == len(self.names) and cells[0][:1].isdigit():
            return " | ".join(f"{name} {cell}" for name, cell in zip(self.names, cells, strict=True))
        return line
